package history

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/command"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/job"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/thread"
)

// Comment is a command, with the note that gave it.
type Comment struct {
	command.Command
	Thread thread.Ref
	Note   thread.Note
	// Issue is the marker of the drift issue that the comment is on, if any.
	Issue *report.Marker
	// MaybeEdited is set if the note has changed, and no webhook vouches that it was written as this command.
	MaybeEdited bool
}

// Origin says who asks for a commit.
func (c Comment) Origin(commit string) ledger.Origin {
	return ledger.Origin{Commit: commit, Actor: c.Note.Author.Username, ActorID: c.Note.Author.ID, Command: c.Note.ID, Thread: c.Thread, Discussion: c.Note.Discussion}
}

// payload is all that is taken from the webhook's body. Whoever has the trigger token can write any.
type payload struct {
	Kind string `json:"object_kind"`
	Note struct {
		ID     int64  `json:"id"`
		Action string `json:"action"`
		Body   string `json:"note"`
	} `json:"object_attributes"`
	MergeRequest numbered `json:"merge_request"`
	Issue        numbered `json:"issue"`
}

type numbered struct {
	IID int64 `json:"iid"`
}

// Comments reads the commands that people have written.
type Comments struct {
	Job *job.Job
	// Payload reads the webhook's body.
	Payload func() ([]byte, error)
}

// ToHandle returns the command that the webhook's body points to or, with no payload, the unanswered ones, oldest first.
func (c Comments) ToHandle(ctx context.Context) ([]Comment, error) {
	if c.Job.Env.Payload == "" {
		return c.unanswered(ctx)
	}
	data, err := c.Payload()
	var p payload
	if err == nil {
		err = json.Unmarshal(data, &p)
	}
	if err != nil {
		return nil, fmt.Errorf("TRIGGER_PAYLOAD is not the file with a comment webhook's default payload; `tofubot setup` makes that webhook: %w", err)
	}
	where := thread.Ref{Issue: p.MergeRequest.IID == 0, IID: cmp.Or(p.MergeRequest.IID, p.Issue.IID)}
	if p.Kind != "note" || p.Note.Action == "update" || where.IID <= 0 {
		return nil, nil
	}
	comments, err := c.in(ctx, where, func(_ *thread.Thread, note thread.Note) bool { return note.ID == p.Note.ID })
	// A reaction moves the time of an edit too, so the text that GitLab sent decides.
	if written, _ := command.Parse(p.Note.Body); len(comments) > 0 && !reflect.DeepEqual(written, comments[0].Command) {
		comments[0].MaybeEdited = comments[0].Note.UpdatedAt.After(comments[0].Note.CreatedAt)
	}
	return comments, err
}

func (c Comments) unanswered(ctx context.Context) ([]Comment, error) {
	if _, err := c.Job.GitLab.Self(ctx); err != nil { // sets GitLab's clock
		return nil, err
	}
	since, err := c.lastPoll(ctx)
	if err != nil {
		return nil, err
	}
	// GitLab moves a thread's updated_at at most once a minute.
	threads, err := c.Job.GitLab.ActiveThreads(ctx, since.Add(-time.Minute))
	if err != nil {
		return nil, err
	}
	var comments []Comment
	for _, where := range threads {
		found, err := c.in(ctx, where, func(t *thread.Thread, note thread.Note) bool {
			return note.CreatedAt.After(since) && t.AnswerTo(note.ID) == nil
		})
		if err != nil {
			return nil, err
		}
		comments = append(comments, found...)
	}
	for i := range comments {
		comments[i].MaybeEdited = comments[i].Note.UpdatedAt.After(comments[i].Note.CreatedAt)
	}
	slices.SortFunc(comments, func(a, b Comment) int { return cmp.Compare(a.Note.ID, b.Note.ID) })
	return comments, nil
}

// lastPoll returns a time before which no command waits for its answer, however far apart these jobs run.
// The last one that passed may have left some to the next, but none that was too old to run.
func (c Comments) lastPoll(ctx context.Context) (time.Time, error) {
	env, ci := c.Job.Env, c.Job.GitLab.CI
	passed, err := ci.Pipelines(ctx, env.Branch, env.Source, "success", 100)
	for _, p := range passed {
		if jobs, err := ci.Jobs(ctx, p.ID); err != nil || jobs[env.JobName] == "success" {
			return p.CreatedAt.Add(-gate.MaxCommandAge), err
		}
	}
	first := gitlab.Schedule{CreatedAt: c.Job.Now()}
	if err == nil && env.Schedule != "" {
		if schedule, lookErr := ci.Schedule(ctx, env.Schedule); lookErr == nil {
			first = schedule
		} else if !errors.Is(lookErr, gitlab.ErrNotFound) {
			err = lookErr
		}
	}
	return first.CreatedAt.Add(-gate.MaxCommandAge), err
}

func (c Comments) in(ctx context.Context, where thread.Ref, wanted func(*thread.Thread, thread.Note) bool) ([]Comment, error) {
	t, err := c.Job.Thread(ctx, where)
	if errors.Is(err, gitlab.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	planUser, err := c.Job.PlanBot.Self(ctx)
	var comments []Comment
	for _, note := range t.Notes {
		// Any Developer can write as the plan token's user, whatever role that user was given.
		if !wanted(t, note) || note.System || note.Author.ID == planUser.ID || err != nil {
			continue
		}
		if parsed, ok := command.Parse(note.Body); ok {
			comment := Comment{Command: parsed, Thread: where, Note: note}
			comment.Issue, err = c.driftMarker(ctx, where)
			comments = append(comments, comment)
		}
	}
	return comments, err
}

// driftMarker returns the marker of the bot's own drift issue, or nil for any other thread.
func (c Comments) driftMarker(ctx context.Context, where thread.Ref) (*report.Marker, error) {
	if !where.Issue {
		return nil, nil
	}
	issue, err := c.Job.GitLab.Issues.Get(ctx, where.IID)
	if err != nil {
		return nil, err
	}
	marker, _, notOurs := report.ReadDescription(issue.Description)
	if notOurs != nil || marker.Kind != report.DriftMarker || marker.Issue == nil {
		return nil, nil
	}
	if ours, err := isBots(ctx, c.Job, issue); err != nil || !ours {
		return nil, err
	}
	return &marker, nil
}

// OpenRequest returns the facts about an open merge request. Those that only an /apply needs come with toApply.
func (c Comments) OpenRequest(ctx context.Context, mr gitlab.MergeRequest, toApply bool) (facts gate.OpenRequest, err error) {
	t, err := c.Job.Thread(ctx, thread.Ref{IID: mr.IID})
	if err != nil {
		return facts, err
	}
	pushed, err := c.Job.GitLab.LastPush(ctx, mr.IID)
	facts = gate.OpenRequest{
		Author: mr.Author.ID, Fork: mr.Fork, Draft: mr.Draft, Head: mr.Head, PushedHead: pushed.Head, PushedAt: pushed.At, OpenThreads: t.OpenDiscussions(),
	}
	if err != nil || !toApply {
		return facts, err
	}
	project, err := c.Job.GitLab.Project(ctx)
	if facts.Pipeline, facts.MergesAfter = mr.Pipeline, project.MergesAfter; err != nil {
		return facts, err
	}
	if !mr.PipelineOfMergeAt.IsZero() && mr.PipelineOfMergeAt.Before(pushed.At) {
		facts.Pipeline = ""
	}
	facts.AwaitsPlan = t.AwaitsPlan(c.Job.Env.Environment, mr.Head)
	facts.Approvals, err = approvalsOf(ctx, c.Job, mr)
	return facts, err
}
