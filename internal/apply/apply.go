// Package apply holds the one apply sequence. It returns outcomes and posts nothing.
package apply

import (
	"context"
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/planner"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/state"
)

// Applier applies the stacks of one checkout to one environment.
type Applier struct {
	Env      config.Env
	Root     string
	Settings config.Settings
	Stacks   *stack.Set
	Planner  *planner.Planner
	Stores   *state.Stores
	Book     *state.Book
	Secrets  *secret.Set
	Logf     func(format string, args ...any)
	// Now is GitLab's clock, which the times in review records follow.
	Now func() time.Time
}

// Request is all that an entry point decides.
type Request struct {
	Origin state.Origin
	// Base is the branch's commit in the checkout.
	Base string
	// Unmerged is the open merge request whose head is merged into Base, if any.
	Unmerged     int64
	Targets      []Target
	Orphans      []gate.Orphan
	AllowDestroy bool
	// ShowOnly plans, and leaves every change for a later /apply.
	ShowOnly bool
}

// Target is a stack to apply, with the facts about it.
type Target struct {
	Stack    *stack.Stack
	Inputs   string
	Entry    state.Entry
	Standing gate.Standing
	// Findings are added to its plan. A blocking one forbids the apply.
	Findings []report.Finding
	// Running is set while the job of the entry's unfinished attempt runs.
	Running bool
	Review  gate.Review
	// Threads are told the outcome.
	Threads []state.Thread
	// Follower marks a stack that is planned only if one of its upstream stacks is applied.
	Follower bool
	// Settled marks a stack that was applied, just as it is now, before its merge.
	Settled bool
}

type run struct {
	*Applier
	Request
	// stop ends the tool's work. Our own calls go on after it, to record what happened.
	stop context.Context
	// plans holds those of the earlier waves.
	plans map[string]report.Stack
}

// Run admits, plans, compares and applies each target, upstream stacks first. Once stop is done, no
// further stack is begun.
func (a *Applier) Run(stop context.Context, req Request) []state.Message {
	r, ctx := &run{Applier: a, Request: req, stop: stop, plans: map[string]report.Stack{}}, context.WithoutCancel(stop)
	var messages []state.Message
	statuses := map[string]report.Status{}
	for _, wave := range waves(a.Stacks, req.Targets) {
		wave, skipped := r.afterUpstream(wave, statuses)
		for _, m := range append(skipped, r.wave(ctx, wave)...) {
			statuses[m.Outcome.Plan.Path], r.plans[m.Outcome.Plan.Path] = m.Outcome.Status, m.Outcome.Plan
			messages = append(messages, m)
		}
	}
	r.recordWaiting(ctx, messages)
	return messages
}

// wave handles stacks that do not depend on each other. They are planned together, so that the cloud's
// quota is checked for all of them at once.
func (r *run) wave(ctx context.Context, targets []Target) []state.Message {
	outcomes := make([]*report.Outcome, len(targets))
	r.Planner.SideBySide(len(targets), func(i int) { outcomes[i] = r.admit(ctx, targets[i]) })
	var admitted []int
	var stacks []*stack.Stack
	for i, t := range targets {
		if outcomes[i] == nil {
			admitted, stacks = append(admitted, i), append(stacks, t.Stack)
		}
	}
	plans := r.Planner.Plan(r.stop, stacks)
	r.Planner.SideBySide(len(plans), func(n int) {
		outcomes[admitted[n]] = new(r.applyStack(ctx, targets[admitted[n]], plans[n]))
	})
	messages := make([]state.Message, len(targets))
	for i, t := range targets {
		messages[i] = r.message(t, *outcomes[i])
	}
	return messages
}

// admit returns the outcome of a stack that must not, or need not, be planned.
func (r *run) admit(ctx context.Context, t Target) *report.Outcome {
	unplanned := report.Stack{Path: t.Stack.Path, Postponed: true}
	if t.Settled {
		earlier := report.Find(report.Note, report.AppliedEarlier, "mr", t.Entry.Hold.MergeRequest, "job", t.Entry.Attempt.JobURL)
		return new(r.unchanged(ctx, t, report.Stack{Path: t.Stack.Path}, nil, earlier))
	}
	standing := t.Standing
	if r.ShowOnly {
		standing = gate.Standing{HeldBy: standing.HeldBy}
	}
	refusals := gate.Admit(standing)
	if len(refusals) == 0 && !t.Running {
		locked, err := r.awaitLock(t)
		if err != nil {
			return new(r.failed(t, unplanned, err))
		}
		refusals = locked
	}
	if len(refusals) > 0 || t.Running {
		return new(r.waiting(t, unplanned, append(gate.Unfinished(t.Stack.Path, t.Entry, t.Running), refusals...)...))
	}
	return nil
}

// applyStack applies a stack's fresh plan if no gate refuses it.
func (r *run) applyStack(ctx context.Context, t Target, plan *planner.Plan) report.Outcome {
	plan.Report.Findings = slices.Concat(plan.Report.Findings, t.Findings, gate.Moved(plan.Report, plan.StartsEmpty, r.Orphans))
	if r.ShowOnly {
		gate.AwaitUpstream(&plan.Report, t.Stack.DependsOn, r.plans)
	}
	unfinished := gate.Unfinished(t.Stack.Path, t.Entry, false)
	switch {
	case !plan.Report.Planned() || len(plan.Report.Blocking()) > 0:
		return r.waiting(t, plan.Report, unfinished...)
	case len(plan.Report.Changes) == 0 || len(unfinished) > 0 && plan.Report.Digest() == report.Digest{}:
		return r.unchanged(ctx, t, plan.Report, plan.SecretsBefore)
	case len(unfinished) > 0:
		return r.waiting(t, plan.Report, unfinished...)
	case r.ShowOnly:
		return r.shown(t, plan.Report)
	}
	refusals := t.Review.Compare(&plan.Report)
	if !r.AllowDestroy {
		refusals = append(refusals, gate.Guardrails(plan.Report, r.Settings.Guardrails)...)
	}
	if len(refusals) == 0 && r.stop.Err() != nil {
		refusals = append(refusals, report.Refuse(report.Stopped))
	}
	if len(refusals) > 0 {
		return r.waiting(t, plan.Report, refusals...)
	}
	return r.execute(ctx, t, plan)
}

// shown is the outcome of a plan that waits by design, with what would stop an /apply as warnings.
func (r *run) shown(t Target, plan report.Stack) report.Outcome {
	findings := slices.Concat([]report.Finding{report.Find(report.Note, report.AwaitsCommand)}, gate.Forewarn(plan, r.Settings.Guardrails))
	for _, f := range gate.Admit(t.Standing) {
		f.Level = report.Warning
		findings = append(findings, f)
	}
	return r.waiting(t, plan, findings...)
}
