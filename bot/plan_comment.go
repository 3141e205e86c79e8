package bot

import (
	"context"
	"errors"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/state"
	"gitlab.com/tofubot/tofubot/render"
)

// publishPlan writes the artifacts and the environment's one plan comment, unless a newer plan stands there.
func (j *job) publishPlan(ctx context.Context, iid int64, p proposal) error {
	where := state.Thread{IID: iid}
	j.forget(where)
	t, err := j.thread(ctx, where)
	var standing *post
	if err == nil {
		standing = t.planComment(j.env.Environment)
	}
	record := report.NewRecord(p.Commit, j.now(), p.Stacks...)
	record.Pipeline, record.Started = j.env.PipelineID, p.Started
	if standing != nil && standing.Record != nil {
		markNew(p.Stacks, standing.Record)
		record.KeepTimes(standing.Record)
	}
	if err := errors.Join(err, j.writeReports(render.PlanFile(p.Plan), p.Stacks)); err != nil {
		return err
	}
	switch {
	case standing == nil && p.empty():
		j.logf("!%d affects no stack of %s.", iid, j.env.Environment)
		return nil
	case standing != nil && standing.Record.Supersedes(record):
		j.logf("A job that started later has written the plan comment.")
		return nil
	}
	marker := report.Marker{Kind: report.PlanMarker, Environment: j.env.Environment, Record: record}
	return j.writePlanComment(ctx, where, p.Commit, standing, marker.Sign(render.PlanComment(p.Plan)))
}

func markNew(stacks []report.Stack, previous *report.Record) {
	for i := range stacks {
		if shown, ok := previous.Stacks[stacks[i].Path]; ok {
			stacks[i].MarkNew(shown)
		}
	}
}

// writePlanComment always writes as the plan token's user, who can edit no one else's comment.
func (j *job) writePlanComment(ctx context.Context, where state.Thread, head string, standing *post, body string) error {
	mr, err := j.gitlab.MergeRequest(ctx, where.IID)
	if err != nil || j.outdated(mr, head) {
		return err
	}
	defer j.forget(where)
	if standing == nil {
		_, err = j.planBot.Post(ctx, gitlab.Thread(where), "", body)
	} else if err = j.planBot.Edit(ctx, gitlab.Thread(where), standing.note.ID, body); err == nil {
		// GitLab has no conditional edit. If the merge came in between, the plan it was based on goes back.
		if mr, err = j.gitlab.MergeRequest(ctx, where.IID); err == nil && mr.State != "opened" && j.outdated(mr, head) {
			return j.planBot.Edit(ctx, gitlab.Thread(where), standing.note.ID, standing.note.Body)
		}
	}
	if err == nil {
		j.logf("The plan is on %s", mr.URL)
	}
	return err
}

// markOutOfDate tells the other open merge requests on these stacks that their plans no longer hold.
func (j *job) markOutOfDate(ctx context.Context, branch string, stacks []string, except int64, by string) error {
	open, err := j.gitlab.OpenMergeRequests(ctx, branch)
	for _, mr := range open {
		if mr.IID != except {
			err = errors.Join(err, j.markComment(ctx, state.Thread{IID: mr.IID}, stacks, by))
		}
	}
	return err
}

func (j *job) markComment(ctx context.Context, where state.Thread, stacks []string, by string) error {
	j.forget(where)
	t, err := j.thread(ctx, where)
	if err != nil {
		return err
	}
	comment := t.planComment(j.env.Environment)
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
	return j.planBot.Edit(ctx, gitlab.Thread(where), comment.note.ID, comment.Sign(render.OutOfDate(comment.body, stale, by)))
}
