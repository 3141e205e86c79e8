package bot

import (
	"context"
	"maps"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/history"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// startPlan has an open merge request's own pipeline plan it, so that its code gets no write credentials.
func startPlan(ctx context.Context, b *bot, tip *checkout.Tree, c history.Comment, head string) error {
	origin, scope := c.Origin(""), c.Scope(c.Note.ID, c.Note.CreatedAt)
	exposed, err := b.history.ExposedStates(ctx, tip)
	var project gitlab.Project
	if err == nil {
		project, err = b.GitLab.Project(ctx)
	}
	if err != nil {
		return b.publish.NotBegun(ctx, origin, err)
	} else if refusals := gate.MayStartPlan(exposed, project.JobTokenPushes); len(refusals) > 0 {
		return b.publish.Answer(ctx, origin, refusals...)
	}
	if !scope.IsZero() {
		if err := noteAsk(ctx, b, tip, ledger.Ask{MergeRequest: c.Thread.IID, Head: head}, c.Among(stack.Names(tip.Stacks.Stacks))); err != nil {
			return b.publish.NotBegun(ctx, origin, err)
		}
	}
	var jobs map[string]string
	pipeline, err := b.GitLab.CI.Start(ctx, c.Thread.IID)
	if err == nil && pipeline.ID != 0 {
		jobs, err = b.GitLab.CI.Jobs(ctx, pipeline.ID)
	}
	if err != nil {
		return b.publish.NotBegun(ctx, origin, err)
	} else if !b.Env.HasPlanJob(slices.Collect(maps.Keys(jobs))) {
		return b.publish.Answer(ctx, origin, report.Refuse(report.NoPlanJob, "pipeline", pipeline.URL))
	}
	return b.publish.AnswerWith(ctx, origin, &report.PlanRequest{Pipeline: pipeline.ID, Head: head, Stacks: c.Stacks, Scope: scope}, report.Find(report.Note, report.PipelineStarted, "pipeline", pipeline.URL))
}

// noteAsk tells the ledger of a scope, since the merge request need not touch those stacks.
func noteAsk(ctx context.Context, b *bot, tip *checkout.Tree, ask ledger.Ask, stacks []string) error {
	file, err := b.history.States.OpenLedger(ctx, tip)
	if err == nil {
		_, err = b.advanceLedger(ctx, tip, file, tip.Commit)
	}
	if err != nil {
		return err
	}
	return file.Update(ctx, func(l *ledger.Ledger) error {
		l.Ask(ask, stacks)
		return nil
	})
}
