package gitlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v3"

	"gitlab.com/tofubot/tofubot/internal/thread"
)

type (
	// Thread is a merge request or an issue.
	Thread = thread.Ref
	// Note is a comment on one.
	Note = thread.Note
	// User is its author.
	User = thread.User
)

// Comments makes the calls about the notes on merge requests and issues.
type Comments struct{ *session }

func noteOf(n *api.Note, discussion string) Note {
	return Note{
		ID: n.ID, Discussion: discussion, Author: User{ID: n.Author.ID, Username: n.Author.Username}, Body: n.Body,
		CreatedAt: value(n.CreatedAt), UpdatedAt: value(n.UpdatedAt), System: n.System, Resolvable: n.Resolvable, Resolved: n.Resolved,
	}
}

// ActiveThreads lists the merge requests and issues that changed or got a comment since a time.
func (c *Client) ActiveThreads(ctx context.Context, since time.Time) ([]Thread, error) {
	since = since.UTC()
	mergeRequests, err := c.mergeRequests(ctx, &api.ListProjectMergeRequestsOptions{UpdatedAfter: &since})
	if err != nil {
		return nil, err
	}
	issues, err := c.Issues.list(ctx, &api.ListProjectIssuesOptions{UpdatedAfter: &since})
	if err != nil {
		return nil, err
	}
	return append(
		convert(mergeRequests, func(m MergeRequest) Thread { return Thread{IID: m.IID} }),
		convert(issues, func(i *api.Issue) Thread { return Thread{Issue: true, IID: i.IID} })...), nil
}

// List lists a thread's notes, oldest first.
func (c Comments) List(ctx context.Context, t Thread) ([]Note, error) {
	// Only the list of discussions says which one a note belongs to.
	discussions, err := list(ctx, c.session, needs(Reporter, "read the comments on %s", t), func(o options) ([]*api.Discussion, *api.Response, error) {
		if t.Issue {
			return c.api.Discussions.ListIssueDiscussions(c.project, t.IID, nil, o...)
		}
		return c.api.Discussions.ListMergeRequestDiscussions(c.project, t.IID, nil, o...)
	})
	var notes []Note
	for _, d := range discussions {
		for _, n := range d.Notes {
			notes = append(notes, noteOf(n, d.ID))
		}
	}
	// By id, since an Owner can give a note any date.
	slices.SortFunc(notes, func(a, b Note) int { return cmp.Compare(a.ID, b.ID) })
	return notes, err
}

// Post adds a note exactly once: to a discussion, or on its own if that is "". GitLab does not say
// which discussion a note on its own has started; List does.
func (c Comments) Post(ctx context.Context, t Thread, discussion, body string) (Note, error) {
	a := needs(Reporter, "comment on %s", t)
	note, err := create(ctx, c.session, a, func(o options) (Note, *api.Response, error) {
		n, response, err := c.postNote(t, discussion, body, o)
		return noteOf(new(value(n)), discussion), response, err
	}, func(since time.Time) (Note, bool, error) {
		notes, err := c.List(ctx, t)
		return first(notes, err, func(n Note) bool {
			return (discussion == "" || n.Discussion == discussion) && sameText(n.Body, body) &&
				c.justMade(creation{note: n.ID}, n.Author, n.CreatedAt, since)
		})
	})
	if err == nil && note.ID == 0 {
		return note, fmt.Errorf("%s: GitLab took the whole text for quick actions and stored no comment", a.what)
	}
	c.created.Store(creation{note: note.ID}, true)
	return note, err
}

func (c Comments) postNote(t Thread, discussion, body string, o options) (*api.Note, *api.Response, error) {
	switch {
	case t.Issue && discussion != "":
		return c.api.Discussions.AddIssueDiscussionNote(c.project, t.IID, discussion, &api.AddIssueDiscussionNoteOptions{Body: &body}, o...)
	case t.Issue:
		return c.api.Notes.CreateIssueNote(c.project, t.IID, &api.CreateIssueNoteOptions{Body: &body}, o...)
	case discussion != "":
		return c.api.Discussions.AddMergeRequestDiscussionNote(c.project, t.IID, discussion, &api.AddMergeRequestDiscussionNoteOptions{Body: &body}, o...)
	}
	return c.api.Notes.CreateMergeRequestNote(c.project, t.IID, &api.CreateMergeRequestNoteOptions{Body: &body}, o...)
}

// creation names a note by its id, or an issue by its number.
type creation struct{ note, issue int64 }

// justMade reports whether a note or issue can be the one whose answer was lost. GitLab's clock is
// known only to a second, so the time alone would not rule out one that we made just before.
func (c *session) justMade(what creation, author User, at, since time.Time) bool {
	c.selfMu.Lock()
	defer c.selfMu.Unlock()
	_, earlier := c.created.Load(what)
	return !earlier && author.ID == c.self.ID && !at.Before(since)
}

// sameText compares as GitLab stores: without carriage returns or space at the ends.
func sameText(a, b string) bool {
	stored := func(s string) string { return strings.TrimSpace(strings.ReplaceAll(s, "\r", "")) }
	return stored(a) == stored(b)
}

// first picks from the result of a listing.
func first[T any](items []T, err error, wanted func(T) bool) (item T, found bool, _ error) {
	if i := slices.IndexFunc(items, wanted); err == nil && i >= 0 {
		return items[i], true, nil
	}
	return item, false, err
}

// Edit replaces the text of one of the token's own notes.
func (c Comments) Edit(ctx context.Context, t Thread, noteID int64, body string) error {
	_, err := call(ctx, c.session, needs(Reporter, "edit comment %d on %s", noteID, t), func(o options) (*api.Note, *api.Response, error) {
		if t.Issue {
			return c.api.Notes.UpdateIssueNote(c.project, t.IID, noteID, &api.UpdateIssueNoteOptions{Body: &body}, o...)
		}
		return c.api.Notes.UpdateMergeRequestNote(c.project, t.IID, noteID, &api.UpdateMergeRequestNoteOptions{Body: &body}, o...)
	})
	return err
}

// Resolve resolves a discussion on a merge request.
func (c Comments) Resolve(ctx context.Context, iid int64, discussion string) error {
	_, err := call(ctx, c.session, needs(Developer, "resolve a thread on !%d", iid), func(o options) (*api.Discussion, *api.Response, error) {
		return c.api.Discussions.ResolveMergeRequestDiscussion(c.project, iid, discussion, &api.ResolveMergeRequestDiscussionOptions{Resolved: new(true)}, o...)
	})
	return err
}

// React adds a reaction, such as "eyes", to a note. One that is already there is no error.
func (c Comments) React(ctx context.Context, t Thread, noteID int64, emoji string) error {
	add, read := c.api.AwardEmoji.CreateMergeRequestAwardEmojiOnNote, c.api.AwardEmoji.ListMergeRequestAwardEmojiOnNote
	if t.Issue {
		add, read = c.api.AwardEmoji.CreateIssuesAwardEmojiOnNote, c.api.AwardEmoji.ListIssuesAwardEmojiOnNote
	}
	a := needs(Reporter, "react to comment %d on %s", noteID, t)
	_, err := call(ctx, c.session, a, func(o options) (*api.AwardEmoji, *api.Response, error) {
		return add(c.project, t.IID, noteID, &api.CreateAwardEmojiOptions{Name: emoji}, o...)
	})
	if !errors.Is(err, ErrNotFound) {
		return err
	}

	// GitLab answers 404 to every failure, a repeat included.
	self, selfErr := c.Self(ctx)
	reactions, readErr := list(ctx, c.session, a, func(o options) ([]*api.AwardEmoji, *api.Response, error) {
		return read(c.project, t.IID, noteID, nil, o...)
	})
	if slices.ContainsFunc(reactions, func(r *api.AwardEmoji) bool { return r.Name == emoji && r.User.ID == self.ID }) {
		return nil
	}
	return cmp.Or(selfErr, readErr, err)
}
