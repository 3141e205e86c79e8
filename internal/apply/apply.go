// Package apply holds the one apply sequence, and builds the requests for it. It returns outcomes and posts nothing.
package apply

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/planner"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// Planner is the tool.
type Planner interface {
	Plan(ctx context.Context, stacks []*stack.Stack) []*planner.Plan
	Apply(ctx context.Context, plan *planner.Plan, o planner.ApplyOptions) planner.Result
	Close() error
}

// Vault keeps a state that could not be uploaded, encrypted, among the job's artifacts.
type Vault interface {
	// Seal returns the encrypted bytes even if the file cannot be written.
	Seal(data []byte, passphrase, file string) ([]byte, error)
	Remove(file string)
}

// Applier applies the stacks of one tree to one environment.
type Applier struct {
	Env      config.Env
	Settings config.Settings
	Stacks   *stack.Set
	Planner  Planner
	Backends backend.Backends
	Ledger   *ledger.File
	Vault    Vault
	Secrets  *secret.Set
	Logf     func(format string, args ...any)
	// Now is GitLab's clock, which the times in review records follow.
	Now func() time.Time
}

type run struct {
	*Applier
	Request
	// stop ends the tool's work. Our own calls go on after it, to record what happened.
	stop context.Context
	// plans holds those of the earlier waves.
	plans  map[string]report.Stack
	paused map[string]bool
}

// Run admits, plans, compares and applies each target, upstream stacks first. Once stop is done, no
// further stack is begun.
func (a *Applier) Run(stop context.Context, req Request) []ledger.Message {
	r, ctx := &run{Applier: a, Request: req, stop: stop, plans: map[string]report.Stack{}, paused: map[string]bool{}}, context.WithoutCancel(stop)
	var messages []ledger.Message
	statuses := map[string]report.Status{}
	for _, wave := range waves(a.Stacks, req.Targets) {
		wave, skipped := r.afterUpstream(wave, statuses)
		for _, m := range append(skipped, r.wave(ctx, wave)...) {
			statuses[m.Outcome.Plan.Path], r.plans[m.Outcome.Plan.Path] = m.Outcome.Status, m.Outcome.Plan
			r.paused[m.Outcome.Plan.Path], messages = m.Outcome.Paused(), append(messages, m)
		}
	}
	// Only wording depends on these notes, so a failure is only logged.
	if err := a.Ledger.Update(ctx, func(l *ledger.Ledger) error {
		for _, m := range messages {
			if m.Outcome.Status == report.Waiting {
				l.MarkWaiting(r.work(Target{Stack: a.Stacks.Get(m.Outcome.Plan.Path), Threads: m.Threads}), m.Outcome)
			} else if m.Outcome.Remainder != nil {
				l.MarkLeft(*m.Outcome.Remainder)
			}
		}
		return nil
	}); err != nil {
		a.Logf("The ledger does not show which stacks wait: %v", err)
	}
	return messages
}

// wave handles stacks that do not depend on each other. They are planned together, so that the cloud's
// quota is checked for all of them at once.
func (r *run) wave(ctx context.Context, targets []Target) []ledger.Message {
	outcomes := make([]*report.Outcome, len(targets))
	planner.SideBySide(r.Settings, len(targets), func(i int) { outcomes[i] = r.admit(ctx, targets[i]) })
	var admitted []int
	var stacks []*stack.Stack
	for i, t := range targets {
		if outcomes[i] == nil {
			admitted, stacks = append(admitted, i), append(stacks, t.Stack)
		}
	}
	plans := r.Planner.Plan(r.stop, stacks)
	planner.SideBySide(r.Settings, len(plans), func(n int) {
		outcomes[admitted[n]] = new(r.applyStack(ctx, targets[admitted[n]], plans[n]))
	})
	messages := make([]ledger.Message, len(targets))
	for i, t := range targets {
		messages[i] = ledger.Message{Origin: r.Origin, Threads: t.Threads, Outcome: *outcomes[i]}
	}
	return messages
}

// admit returns the outcome of a stack that must not, or need not, be planned.
func (r *run) admit(ctx context.Context, t Target) *report.Outcome {
	unplanned := report.Stack{Path: t.Stack.Name, Postponed: true}
	if t.AppliedBeforeMerge {
		earlier := report.Find(report.Note, report.AppliedEarlier, "mr", t.Entry.Hold.MergeRequest, "job", t.Entry.Attempt.JobURL)
		return new(r.markClean(ctx, t, report.Stack{Path: t.Stack.Name}, ledger.Seen{}, earlier))
	}
	preconditions := t.Preconditions
	if r.ShowOnly {
		preconditions.Frozen, preconditions.Unpromoted = false, nil
	}
	refusals := gate.Admit(preconditions)
	if len(refusals) == 0 && !t.Running {
		var err error
		if refusals, err = r.awaitLock(t); err != nil {
			return new(r.notBegun(t, unplanned, err))
		}
	}
	if len(refusals) > 0 || t.Running {
		return new(r.outcome(t, report.Waiting, unplanned, append(gate.Unfinished(t.Stack.Name, t.Entry, t.Running), refusals...)...))
	}
	return nil
}

// applyStack applies a stack's fresh plan if no gate refuses it.
func (r *run) applyStack(ctx context.Context, t Target, plan *planner.Plan) report.Outcome {
	plan.Report.Findings = slices.Concat(plan.Report.Findings, t.Findings, gate.Moved(plan.Report, plan.StartsEmpty, r.Orphans))
	gate.MarkSources(&plan.Report, t.Entry, t.Unapplied, report.Shown{})
	if r.ShowOnly {
		gate.AwaitUpstream(&plan.Report, t.Stack.DependsOn, r.plans)
	}
	switch step := Decide(r.Request, t, &plan.Report, plan.StartsEmpty, r.Settings.Guardrails); {
	case step.Action == Wait:
		return r.outcome(t, report.Waiting, plan.Report, append(step.Findings, r.unsettled(t, plan.Report, step.Findings)...)...)
	case step.Action == MarkClean:
		plan.Report.Changes = nil // whatever is left has no hash, and is not applied
		return r.withRemainder(ctx, t, r.markClean(ctx, t, plan.Report, ledger.Seen{Secrets: plan.SecretsBefore, Empty: plan.StartsEmpty}, step.Findings...))
	case r.stop.Err() != nil:
		return r.outcome(t, report.Waiting, plan.Report, report.Refuse(report.Stopped))
	default:
		return r.execute(ctx, t, plan, step.Shares)
	}
}

// unsettled plans once more after a refusal for a changed value, to see whether it ever stays the same.
func (r *run) unsettled(t Target, plan report.Stack, refusals []report.Refusal) []report.Refusal {
	if !slices.ContainsFunc(refusals, func(f report.Refusal) bool { return f.Kind == report.PlanDiffers }) || !t.Review.DiffersInValues(plan) {
		return nil
	}
	time.Sleep(time.Second) // the tool's clock has no finer step
	return gate.Unsettled(plan, r.Planner.Plan(r.stop, []*stack.Stack{t.Stack})[0].Report, r.Settings.IgnoreAttributes)
}

func (r *run) markClean(ctx context.Context, t Target, plan report.Stack, seen ledger.Seen, findings ...report.Finding) report.Outcome {
	o := r.outcome(t, report.Unchanged, plan, findings...)
	if t.Entry.Unfinished() {
		// That job may have posted its result and only failed to record it.
		o.ID = t.Entry.Attempt.ID
	}
	if err := r.Ledger.Update(ctx, func(l *ledger.Ledger) error { return l.MarkClean(r.work(t), o, seen) }); err != nil {
		return r.notBegun(t, plan, err)
	}
	return o
}

func (r *run) work(t Target) ledger.Work {
	return ledger.Work{
		Stack: t.Stack.Name, Scope: t.Stack.Scope, Status: t.Status, State: t.Stack.Backend.Address(),
		Origin: r.Origin, OpenMR: r.OpenMR, Threads: t.Threads, Job: r.Env.JobID, JobURL: r.Env.JobURL, At: r.Now(),
	}
}

// outcome names itself by what it says, so that a job which finds the same again posts nothing.
func (r *run) outcome(t Target, status report.Status, plan report.Stack, findings ...report.Finding) report.Outcome {
	asker := r.Origin.Command
	if status == report.Waiting { // the same refusal is no news to those who wait, whoever asked again
		asker = r.OpenMR
	}
	parts := []string{r.Env.Environment, plan.Path, string(status), t.Inputs, plan.Digest().String(), strconv.FormatInt(asker, 10)}
	for _, provider := range slices.Sorted(maps.Keys(plan.Providers)) {
		parts = append(parts, plan.Providers[provider])
	}
	for _, f := range append(plan.Blocking(), findings...) {
		parts = append(parts, string(f.Kind))
	}
	return report.Outcome{ID: report.ID(parts...), Status: status, Plan: plan, Findings: findings, JobURL: r.Env.JobURL}
}

// notBegun is the outcome of an error that came before the tool was started.
func (r *run) notBegun(t Target, plan report.Stack, err error) report.Outcome {
	return r.outcome(t, report.Waiting, plan, report.Refuse(report.NotBegun).Showing(r.Secrets.Hide(err.Error())))
}
