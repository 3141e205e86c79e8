package gitlab_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

func TestNotesAreReadPastEmptyPagesAndFaults(t *testing.T) {
	f := start(t)
	first := f.comment(f.author, "first")
	f.AddHiddenNotes(thread, 220)
	f.comment(f.author, "second")
	must(f.client.Comments.Post(t.Context(), onMR, first.Discussion, "reply"))
	check(f.Resolve(thread, first.Discussion, true))
	f.Inject(gitlabtest.Fault{Path: "/discussions$", Nth: 2, Status: 500})

	var got []string
	for _, n := range must(f.client.Comments.List(t.Context(), onMR)) {
		got = append(got, fmt.Sprint(n.Body, " ", n.Author.Username, " ", n.Discussion == first.Discussion, n.Resolvable, n.Resolved))
	}
	equal(t, "notes", strings.Join(got, "; "), "first author true true true; second author false false false; reply bot true true true")
	equal(t, "requests for three pages, one repeated", f.count(http.MethodGet), 4)
	equal(t, "time", must(f.client.Comments.List(t.Context(), onMR))[0].CreatedAt, first.CreatedAt)
}

func TestEditAndReact(t *testing.T) {
	f, ctx := start(t), t.Context()
	issue := must(f.client.Issues.Create(ctx, gitlab.NewIssue{Title: "Drift"}))
	for _, on := range []gitlab.Thread{onMR, {Issue: true, IID: issue.IID}} {
		note := must(f.client.Comments.Post(ctx, on, "", "before"))
		check(f.client.Comments.Edit(ctx, on, note.ID, "after"))
		wantError(t, f.as(f.author).Comments.Edit(ctx, on, note.ID, "forged"), "403")
		f.Inject(gitlabtest.Fault{Method: http.MethodPost, Drop: true, Stored: true})
		check(f.client.Comments.React(ctx, on, note.ID, "eyes"))
		check(f.client.Comments.React(ctx, on, note.ID, "eyes"))
		wantError(t, f.client.Comments.React(ctx, on, 1, "eyes"), "not found")

		stored := f.Comments(gitlabtest.Thread(on))[0]
		equal(t, "body", stored.Body, "after")
		equal(t, "reactions", len(stored.Reactions), 1)
	}
}

func TestPostSaysWhyNothingWasStored(t *testing.T) {
	f := start(t)
	wantError(t, errOf(f.client.Comments.Post(t.Context(), onMR, "", strings.Repeat("é", 1_000_001))), "too long")
	wantError(t, errOf(f.client.Comments.Post(t.Context(), onMR, "", "/todo")), "quick actions")
}

func TestIssues(t *testing.T) {
	f, ctx := start(t), t.Context()
	must(f.OpenIssue(f.maintainer, gitlabtest.Issue{Title: "Another author's", Labels: []string{"drift"}}))
	must(f.client.Issues.Create(ctx, gitlab.NewIssue{Title: "Another label"}))
	issue := must(f.client.Issues.Create(ctx, gitlab.NewIssue{
		Title: strings.Repeat("é", 300), Description: "old", Labels: []string{"drift", "muted", "on call"},
		Assignees: []string{"gone", "@Maintainer"}, Confidential: true,
	}))
	equal(t, "title", issue.Title, strings.Repeat("é", 254)+"…")
	equal(t, "assignees", fmt.Sprint(f.Issues()[2].Assignees), fmt.Sprint([]gitlabtest.User{f.maintainer}))

	check(f.client.Issues.Update(ctx, issue.IID, gitlab.IssueUpdate{}))
	check(f.client.Issues.Update(ctx, issue.IID, gitlab.IssueUpdate{Description: new("new"), Open: new(false), RemoveLabels: []string{"muted"}}))
	issue.Description, issue.Open, issue.Labels = "new", false, []string{"drift", "on call"}
	equal(t, "issues", fmt.Sprint(must(f.client.Issues.By(ctx, "drift", f.bot.ID))), fmt.Sprint([]gitlab.Issue{issue}))

	check(f.client.Issues.Update(ctx, issue.IID, gitlab.IssueUpdate{Open: new(true)}))
	issue.Open = true
	equal(t, "issue", fmt.Sprint(must(f.client.Issues.Get(ctx, issue.IID))), fmt.Sprint(issue))
	wantError(t, errOf(f.as(f.AddUser("guest", gitlabtest.Guest)).Issues.Get(ctx, issue.IID)), "not found")
}

func TestActiveThreads(t *testing.T) {
	f := start(t)
	must(f.OpenIssue(f.author, gitlabtest.Issue{Title: "Old"}))
	f.Advance(2 * time.Hour)
	since := f.Now().Add(-time.Hour).In(time.FixedZone("", 5*3600))
	equal(t, "threads", len(must(f.client.ActiveThreads(t.Context(), since))), 0)

	f.comment(f.maintainer, "/apply")
	must(f.OpenIssue(f.author, gitlabtest.Issue{Title: "New"}))
	equal(t, "threads", fmt.Sprint(must(f.client.ActiveThreads(t.Context(), since))), "[!1 #2]")
}
