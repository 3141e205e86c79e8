package bot

import (
	"context"
	"errors"

	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/render"
)

// prepareReplan plans an open merge request again. All its stacks go into the plan comment. Some of them
// go into the reply, since the comment keeps no plans that could be put together again.
func (j *job) prepareReplan(ctx context.Context, c *checkout, o order, mr gitlab.MergeRequest, facts changeFacts) (action, []report.Finding, error) {
	chosen, unknown := o.Select(facts.stacks)
	if len(unknown) > 0 {
		return nil, nil, refuse(unknown...)
	}
	p := proposal{Started: j.now().UTC()}
	if err := j.propose(ctx, c, facts, chosen, &p); err != nil {
		return nil, nil, err
	}
	p.Job = j.byline(mr.Head)
	failed := j.verdict(p.Plan)
	if len(chosen) < len(facts.stacks) {
		return func(ctx context.Context) error {
			marker := report.Marker{Kind: report.ReplyMarker, Command: o.note.ID, Refused: failed != nil, Record: report.NewRecord(mr.Head, j.now(), p.Stacks...)}
			return errors.Join(failed, j.writeReports(render.PlanFile(p.Plan), p.Stacks), j.say(ctx, o.thread, o.note.Discussion, marker, render.PlanComment(p.Plan)))
		}, nil, nil
	}
	answer := report.Find(report.Note, report.Replanned, "failed", failed != nil)
	if failed != nil {
		answer.Level = report.Blocking
	} else if p.empty() {
		answer.Kind = report.NothingToPlan
	}
	return nil, []report.Finding{answer}, j.publishPlan(ctx, mr.IID, p)
}
