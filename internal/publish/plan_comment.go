package publish

import (
	"context"
	"errors"
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/thread"
	"gitlab.com/tofubot/tofubot/render"
)

// PlanReport is what a change would do, for review.
type PlanReport struct {
	render.Plan
	Started time.Time
	// Expected lists the stacks of all parallel jobs together.
	Expected []string
}

// Empty reports whether there is nothing to show.
func (r PlanReport) Empty() bool { return len(r.Stacks) == 0 && len(r.Findings) == 0 }

// Outdated reports whether a plan of head is of no use to the merge request any more.
func (p *Publisher) Outdated(mr gitlab.MergeRequest, head string) bool {
	if mr.State != "opened" {
		p.Logf("!%d is %s, so its plan comment stays as it is.", mr.IID, mr.State)
	} else if mr.Head != head {
		p.Logf("!%d has a newer commit, whose pipeline writes the plan comment.", mr.IID)
	}
	return mr.State != "opened" || mr.Head != head
}

// PlanReply answers a /plan of some of a merge request's stacks. The plan comment keeps no plans that they could be joined with.
func (p *Publisher) PlanReply(ctx context.Context, to ledger.Origin, plan PlanReport, failed bool) error {
	record := report.NewRecord(to.Commit, p.Now(), plan.Stacks...)
	record.Started = plan.Started
	marker := report.Marker{Kind: report.ReplyMarker, Command: to.Command, Refused: failed, Record: record}
	return errors.Join(p.writeReports(plan.Plan), p.postOnce(ctx, to.Thread, to.Discussion, marker, render.PlanComment(plan.Plan)))
}

// Plan writes the artifacts and the environment's one plan comment, unless a newer plan stands there.
func (p *Publisher) Plan(ctx context.Context, iid int64, plan PlanReport) error {
	where := thread.Ref{IID: iid}
	t, err := p.Reread(ctx, where)
	var standing *thread.Post
	if err == nil {
		standing = t.PlanComment(p.Env.Environment)
	}
	record := report.NewRecord(plan.Commit, p.Now(), plan.Stacks...)
	record.Pipeline, record.Started = p.Env.PipelineID, plan.Started
	if standing != nil && standing.Record != nil {
		markNew(plan.Stacks, standing.Record)
		record.KeepTimes(standing.Record)
	}
	if err := errors.Join(err, p.writeReports(plan.Plan)); err != nil {
		return err
	}
	switch {
	case standing == nil && plan.Empty():
		p.Logf("!%d affects no stack of %s.", iid, p.Env.Environment)
		return nil
	case standing != nil && standing.Record.Supersedes(record):
		p.Logf("A job that started later has written the plan comment.")
		return nil
	}
	marker := report.Marker{Kind: report.PlanMarker, Environment: p.Env.Environment, Record: record}
	return p.writePlanComment(ctx, where, plan.Commit, standing, marker.AppendTo(render.PlanComment(plan.Plan)))
}

func markNew(stacks []report.Stack, previous *report.Record) {
	for i := range stacks {
		if shown, ok := previous.Stacks[stacks[i].Path]; ok {
			stacks[i].MarkNew(shown)
		}
	}
}

// writePlanComment always writes as the plan token's user, who can edit no one else's comment.
func (p *Publisher) writePlanComment(ctx context.Context, where thread.Ref, head string, standing *thread.Post, body string) error {
	mr, err := p.GitLab.MergeRequest(ctx, where.IID)
	if err != nil || p.Outdated(mr, head) {
		return err
	}
	defer p.Forget(where)
	if standing == nil {
		_, err = p.PlanBot.Post(ctx, where, "", body)
	} else if err = p.PlanBot.Edit(ctx, where, standing.Note.ID, body); err == nil {
		// GitLab has no conditional edit. If the merge came in between, the plan it was based on goes back.
		if mr, err = p.GitLab.MergeRequest(ctx, where.IID); err == nil && mr.State != "opened" && p.Outdated(mr, head) {
			return p.PlanBot.Edit(ctx, where, standing.Note.ID, standing.Note.Body)
		}
	}
	if err == nil {
		p.Logf("The plan is on %s", mr.URL)
	}
	return err
}

// markOutOfDate tells the other open merge requests on these stacks that their plans no longer hold.
func (p *Publisher) markOutOfDate(ctx context.Context, branch string, stacks []string, except int64, by string) error {
	open, err := p.GitLab.OpenMergeRequests(ctx, branch)
	for _, mr := range open {
		if mr.IID != except {
			err = errors.Join(err, p.markComment(ctx, thread.Ref{IID: mr.IID}, stacks, by))
		}
	}
	return err
}

func (p *Publisher) markComment(ctx context.Context, where thread.Ref, stacks []string, by string) error {
	t, err := p.Reread(ctx, where)
	if err != nil {
		return err
	}
	comment := t.PlanComment(p.Env.Environment)
	if comment == nil || comment.Record == nil {
		return nil
	}
	stale := slices.DeleteFunc(slices.Clone(stacks), func(path string) bool {
		_, planned := comment.Record.Stacks[path]
		return !planned
	})
	if len(stale) == 0 {
		return nil
	}
	return p.PlanBot.Edit(ctx, where, comment.Note.ID, comment.AppendTo(render.OutOfDate(comment.Body, stale, by)))
}
