package sim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

// post is a comment of the bot, or an issue's description, as a person sees it.
type post struct {
	thread gitlabtest.Thread
	// id is 0 for a description.
	id                         int64
	discussion, text           string
	environment, jobURL, title string
	at                         int
	edited                     bool
}

// sighting is one stack's plan, as a post showed it.
type sighting struct {
	post                       int64
	environment, stack, commit string
	plan                       Things
	// began is when its job did. fresh is set unless it was made for the review of an open merge request.
	began int
	fresh bool
	// usable is set if nothing in the post speaks against applying it.
	usable bool
}

// reader keeps what the bot has posted.
type reader struct {
	posts map[gitlabtest.Thread][]post
	shown map[gitlabtest.Thread][]sighting
	texts map[[2]int64]string
}

func newReader() reader {
	return reader{posts: map[gitlabtest.Thread][]post{}, shown: map[gitlabtest.Thread][]sighting{}, texts: map[[2]int64]string{}}
}

func reference(t gitlabtest.Thread) string {
	return fmt.Sprint(map[bool]string{true: "#", false: "!"}[t.Issue], t.IID)
}

func environmentOf(title string) string {
	return map[bool]string{true: production, false: staging}[strings.Contains(title, production)]
}

func between(text, start, end string) string {
	_, rest, _ := strings.Cut(text, start)
	inside, _, _ := strings.Cut(rest, end)
	return inside
}

// read returns what is new or edited, all of which is a job's work.
func (r reader) read(p Project, a *attempt) (posts []post) {
	add := func(where gitlabtest.Thread, id int64, discussion, body string) {
		earlier, edited := r.texts[[2]int64{where.IID, id}]
		if earlier == body {
			return
		}
		r.texts[[2]int64{where.IID, id}] = body
		text, _, _ := strings.Cut(body, "<!-- tofubot:")
		title, _, _ := strings.Cut("### "+between(text, "### ", "\n"), " <!--")
		posts = append(posts, post{
			thread: where, id: id, discussion: discussion, text: text, title: title, edited: edited, at: a.began,
			environment: a.Environment, jobURL: between(text, "[job log](", ")"),
		})
	}
	for _, issue := range p.GitLab.Issues() {
		add(gitlabtest.OnIssue(issue.IID), 0, "", issue.Description)
	}
	for _, where := range threadsOf(p) {
		for _, note := range p.GitLab.Comments(where) {
			if note.Author == p.Bot || note.Author == p.PlanBot {
				add(where, note.ID, note.Discussion, note.Body)
			}
		}
	}
	for _, post := range posts {
		if !strings.Contains(post.text, "This plan is out of date") {
			r.keep(post, a)
		}
	}
	return posts
}

func (r reader) keep(p post, a *attempt) {
	r.posts[p.thread] = append(slices.DeleteFunc(r.posts[p.thread], func(old post) bool { return old.id == p.id }), p)
	// When the bot closes an issue, the plan in it is over.
	r.shown[p.thread] = slices.DeleteFunc(r.shown[p.thread], func(s sighting) bool { return s.post == p.id })
	isPlan, text := strings.Contains(p.title, " Plan for "), p.text
	if !isPlan && p.id != 0 {
		_, text, _ = strings.Cut(text, "\n#### ")
	} else if !isPlan {
		_, text, _ = strings.Cut(text, "#### What an apply would do")
	}
	obstacle := strings.Contains(p.text, "holds this stack") || strings.Contains(p.text, "starts from no state") || isPlan && strings.ContainsAny(p.title, "⛔❌")
	plan, commit := planIn(text), plannedAt.FindStringSubmatch(p.text)
	for stack := range strings.SplitSeq("abcde", "") {
		if own := plan.in(stack); len(own) > 0 {
			s := sighting{post: p.id, environment: p.environment, stack: stack, commit: commit[1], plan: own, began: a.began, fresh: !isPlan, usable: !obstacle}
			r.shown[p.thread] = append(r.shown[p.thread], s)
		}
	}
}

var (
	hunk      = regexp.MustCompile(`(?m)^@@ (\w+) (?:local_file|output)\.(\w+).*@@\n((?:.+\n)*)`)
	newValue  = regexp.MustCompile(`(?m)^[+~] .*"(v\d+)"`)
	plannedAt = regexp.MustCompile(`(?:Planned|Run|Checked) at (\w{8})`)
)

// planIn reads diffs as a reviewer does.
func planIn(text string) Things {
	plan := Things{}
	for _, match := range hunk.FindAllStringSubmatch(text, -1) {
		if plan[match[2]] = ""; match[1] != "destroy" && match[1] != "remove" {
			plan[match[2]] = newValue.FindStringSubmatch(match[3])[1]
		}
	}
	return plan
}

// standingPlans returns the newest usable plan of a stack, and any that came after it.
func standingPlans(all []sighting, environment, stack string) (plans []sighting) {
	for _, s := range slices.Backward(all) {
		if s.environment == environment && s.stack == stack {
			if plans = append(plans, s); s.usable {
				break
			}
		}
	}
	return plans
}

func threadsOf(p Project) (all []gitlabtest.Thread) {
	for _, mr := range p.GitLab.MergeRequests() {
		all = append(all, gitlabtest.OnMergeRequest(mr.IID))
	}
	for _, issue := range p.GitLab.Issues() {
		all = append(all, gitlabtest.OnIssue(issue.IID))
	}
	return all
}

func (o *oracle) threads() []gitlabtest.Thread { return threadsOf(o.Project) }

func (o *oracle) openIssues(environment string) []gitlabtest.Issue {
	return slices.DeleteFunc(o.GitLab.Issues(), func(i gitlabtest.Issue) bool { return i.State != "opened" || environmentOf(i.Title) != environment })
}

// lastWord is what the bot last said of an environment in a thread. A note on an issue may point to its description.
func (o *oracle) lastWord(where gitlabtest.Thread, environment string) (text string) {
	description := ""
	for _, p := range o.posts[where] {
		if p.environment == environment && !strings.Contains(p.title, " Plan for ") {
			if text = p.text; p.id == 0 {
				description = p.text
			}
		}
	}
	switch advises := applyAdvice.MatchString(text) || unlockAdvice.MatchString(text); {
	case where.Issue && o.GitLab.Issues()[where.IID-1].State != "opened":
		return ""
	case where.Issue && !advises && !keyAdvice.MatchString(text):
		return description
	}
	return text
}

func (r reader) transcript(p Project) string {
	var all strings.Builder
	for _, where := range threadsOf(p) {
		for _, post := range r.posts[where] {
			fmt.Fprintf(&all, "\n--- on %s\n%s", reference(where), strings.ReplaceAll(post.text, "\n\n", "\n"))
		}
	}
	return all.String()
}
