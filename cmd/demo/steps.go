package main

import (
	"fmt"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// step is one job, and what came of it.
type step struct {
	Title, Job, Log string
	Posts           []post
	Checks          []string
}

// post is a comment or an issue's description, as it stood after a step.
type post struct{ Author, Place, Markdown string }

// step runs a pipeline's job, which must end with exitCode.
func (d *demo) step(title string, pipeline *sandbox.Pipeline, exitCode int) {
	fmt.Printf("\n%d. %s.\n", len(d.steps)+1, title)
	started := time.Now()
	result := pipeline.Run().Want(exitCode)
	job := fmt.Sprintf("%s, in a %s pipeline: exit code %d after %.1f s", result.Name, pipeline.Source, result.Code, time.Since(started).Seconds())
	fmt.Println("   " + job)

	posts := d.newPosts()
	for _, p := range posts {
		headline, _, _ := strings.Cut(p.Markdown, "\n")
		fmt.Printf("   %s on %s: %s\n", p.Author, p.Place, strings.TrimLeft(headline, "# "))
	}
	d.steps = append(d.steps, step{Title: title, Job: job, Log: result.Log(), Posts: posts})
}

// expect ends the demo unless a claim about the last step is true.
func (d *demo) expect(claim string, isTrue bool) {
	last := &d.steps[len(d.steps)-1]
	if !isTrue {
		d.check(fmt.Errorf("it is not true that %s\n%s\n%+v", claim, last.Log, last.Posts))
	}
	fmt.Println("   ✓ " + claim)
	last.Checks = append(last.Checks, claim)
}

// newPosts are those written since the last step.
func (d *demo) newPosts() (posts []post) {
	add := func(id int64, p post) {
		if !d.shown[id] {
			d.shown[id], posts = true, append(posts, p)
		}
	}
	for _, issue := range d.GitLab.Issues() {
		add(issue.ID, post{issue.Author.Username, d.Issue(issue.IID).String(), "# " + issue.Title + "\n\n" + issue.Description})
	}
	for _, thread := range d.Threads() {
		for _, note := range d.GitLab.Comments(thread.Thread) {
			add(note.ID, post{note.Author.Username, thread.String(), note.Body})
		}
	}
	return posts
}
