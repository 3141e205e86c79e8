package bot

import (
	"context"
	"fmt"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/state"
)

// thread is a merge request's or an issue's comments, oldest first.
type thread struct {
	notes []gitlab.Note
	// posts are the comments of the bot's two users, for any environment.
	posts []post
}

type post struct {
	report.Marker
	note gitlab.Note
	body string
	// trusted is set if the protected token wrote it. Every Developer can write as the plan token.
	trusted bool
}

// thread reads a thread once, until forget is called.
func (j *job) thread(ctx context.Context, where state.Thread) (*thread, error) {
	if t := j.threads[where]; t != nil {
		return t, nil
	}
	self, err := j.gitlab.Self(ctx)
	if err != nil {
		return nil, err
	}
	planUser := self
	if j.planBot != nil {
		if planUser, err = j.planBot.Self(ctx); err != nil {
			return nil, err
		}
	}
	t := &thread{}
	if t.notes, err = j.gitlab.Notes(ctx, gitlab.Thread(where)); err != nil {
		return nil, err
	}
	for _, note := range t.notes {
		if note.System || note.Author.ID != self.ID && note.Author.ID != planUser.ID {
			continue
		}
		marker, body, err := report.ReadMarker(note.Body)
		if err == nil {
			t.posts = append(t.posts, post{Marker: marker, note: note, body: body, trusted: note.Author.ID == self.ID})
		} else if marker.Stops(j.env.Environment, err) {
			return nil, fmt.Errorf("comment %d on %s: %w", note.ID, gitlab.Thread(where), err)
		}
	}
	j.threads[where] = t
	return t, nil
}

func (j *job) forget(where state.Thread) { delete(j.threads, where) }

// records returns the plans that were shown for an environment.
func (t *thread) records(environment string) []report.Record {
	var records []report.Record
	for _, p := range t.posts {
		if p.Environment == environment && p.Record != nil {
			records = append(records, *p.Record)
		}
	}
	return records
}

// latest returns the newest post that fits, or nil.
func (t *thread) latest(fits func(post) bool) *post {
	for _, p := range slices.Backward(t.posts) {
		if fits(p) {
			return &p
		}
	}
	return nil
}

func (t *thread) planComment(environment string) *post {
	return t.latest(func(p post) bool { return p.Kind == report.PlanMarker && p.Environment == environment })
}

// lastResult returns the newest result that tells of a stack, or nil.
func (t *thread) lastResult(environment, stack string) *post {
	return t.latest(func(p post) bool { return p.trusted && p.Environment == environment && p.Outcomes[stack].ID != "" })
}

// say posts a comment, unless one with the marker's ID is there already.
func (j *job) say(ctx context.Context, where state.Thread, discussion string, marker report.Marker, body string) error {
	if marker.ID != "" {
		t, err := j.thread(ctx, where)
		if err != nil || t.latest(func(p post) bool { return p.trusted && p.ID == marker.ID }) != nil {
			return err
		}
	}
	marker.Environment = j.env.Environment
	defer j.forget(where)
	_, err := j.gitlab.Post(ctx, gitlab.Thread(where), discussion, marker.Sign(body))
	return err
}
