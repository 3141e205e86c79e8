package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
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
	// InReply is set if a /plan has chosen the stacks, or given them a scope.
	InReply bool
	Rules   Rules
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

// Plan writes the artifacts and the environment's one plan comment, unless a newer plan stands there.
func (p *Publisher) Plan(ctx context.Context, iid int64, plan PlanReport) error {
	where := thread.Ref{IID: iid}
	var t *thread.Thread
	var mr gitlab.MergeRequest
	var standing *thread.Post
	err := p.Together(
		func() (err error) { t, err = p.Reread(ctx, where); return err },
		func() (err error) { mr, err = p.GitLab.MergeRequest(ctx, iid); return err },
	)
	if err == nil {
		standing = t.PlanComment(p.Env.Environment)
	}
	record := report.NewRecord(plan.Commit, p.Now(), plan.Stacks...)
	record.Pipeline, record.Started = p.Env.PipelineID, plan.Started
	if standing != nil && standing.Record != nil {
		if markNew(plan.Stacks, standing.Record); !plan.InReply {
			record.KeepTimes(t.Records(p.Env.Environment))
		}
	}
	if err == nil && mr.AutoMerge && !p.Env.InTrain() {
		if unseen := record.MarkUnseen(t.Records(p.Env.Environment)); len(unseen) > 0 && plan.Rules.Apply.When != config.OnCommand {
			plan.Findings = append(plan.Findings, report.Find(report.Warning, report.AfterAutoMerge).Listing(unseen))
		}
	}
	if plan.Rules.Apply.When != "" || len(plan.Findings) > 0 {
		plan.Next = gate.Next(plan.Rules.about(gate.Situation{Plans: plan.Stacks, Findings: plan.Findings, Open: true}))
	}
	if err := errors.Join(err, p.writeReports(plan.Plan)); err != nil || p.Outdated(mr, plan.Commit) {
		return err
	}
	switch {
	case p.Env.InTrain():
		return p.trainResult(ctx, where, plan)
	case plan.InReply:
		return p.planReply(ctx, where, t, plan, record)
	case standing == nil && plan.Empty():
		p.Logf("!%d affects no stack of %s.", iid, p.Env.Environment)
		return nil
	case standing != nil && standing.Record.Supersedes(record):
		p.Logf("A job that started later has written the plan comment.")
		return nil
	}
	marker := report.Marker{Kind: report.PlanMarker, Environment: p.Env.Environment, Record: record}
	return p.writePlanComment(ctx, mr, standing, marker.AppendTo(render.PlanComment(plan.Plan)))
}

// trainResult shows no plan: Merge is pressed already, so nobody would review it.
func (p *Publisher) trainResult(ctx context.Context, where thread.Ref, plan PlanReport) error {
	differing := unusable(plan.Plan)
	if len(differing) == 0 {
		p.Logf("The plan comment stays as it is, since this is a merge train's pipeline.")
		return nil
	}
	marker := report.Marker{Kind: report.ReplyMarker, ID: report.ID(p.Env.Environment, "train", fmt.Sprint(p.Env.PipelineID))}
	return p.postOnce(ctx, where, "", marker, render.Reply(plan.Job, report.Refuse(report.TrainDiffers).Listing(differing)))
}

// planReply answers a /plan of some of the stacks, or with a scope. The plan comment keeps no plans that they could be joined with.
func (p *Publisher) planReply(ctx context.Context, where thread.Ref, t *thread.Thread, plan PlanReport, record *report.Record) error {
	said := []string{p.Env.Environment, fmt.Sprint(p.Env.PipelineID)}
	for _, s := range plan.Stacks {
		said = append(said, fmt.Sprint(s.Path, s.Usable(), s.Digest()))
	}
	_, discussion := t.PlanRequest(p.Env.Environment, p.Env.UserID, p.Env.PipelineID)
	return p.postOnce(ctx, where, discussion, report.Marker{Kind: report.ReplyMarker, ID: report.ID(said...), Record: record}, render.PlanComment(plan.Plan))
}

func markNew(stacks []report.Stack, previous *report.Record) {
	for i := range stacks {
		if shown, ok := previous.Stacks[stacks[i].Path]; ok {
			stacks[i].MarkNew(shown)
		}
	}
}

func (p *Publisher) writePlanComment(ctx context.Context, mr gitlab.MergeRequest, standing *thread.Post, body string) (err error) {
	where, head, comments := thread.Ref{IID: mr.IID}, mr.Head, p.GitLab.Comments
	defer p.Forget(where)
	if standing == nil {
		_, err = comments.Post(ctx, where, "", body)
	} else if err = comments.Edit(ctx, where, standing.Note.ID, body); err == nil {
		// GitLab has no conditional edit. If the merge came in between, the plan it was based on goes back.
		if mr, err = p.GitLab.MergeRequest(ctx, where.IID); err == nil && mr.State != "opened" && p.Outdated(mr, head) {
			return comments.Edit(ctx, where, standing.Note.ID, standing.Note.Body)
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
	// A plan job may have written meanwhile, and its comment must not be replaced by the old one.
	if p.spareWebhook(ctx) {
		return p.markComment(ctx, where, stacks, by)
	}
	return p.PlanBot.Comments.Edit(ctx, where, comment.Note.ID, comment.AppendTo(render.OutOfDate(p.Byline(""), comment.Body, stale, by)))
}
