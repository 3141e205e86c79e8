package apply

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/planner"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// execution is the apply of one plan that has passed every gate.
type execution struct {
	*run
	target  Target
	plan    *planner.Plan
	state   backend.State
	guard   backend.Guard
	outcome report.Outcome
}

func (r *run) execute(ctx context.Context, t Target, plan *planner.Plan, shares []report.Digest) report.Outcome {
	x := &execution{run: r, target: t, plan: plan, outcome: r.outcome(t, report.Started, plan.Report)}
	x.outcome.ID = report.ID(x.outcome.ID, strconv.FormatInt(r.Env.JobID, 10), r.Now().Format(time.RFC3339Nano))
	attempt := x.outcome.ID
	lock, err := x.begin(ctx, shares)
	var seen ledger.Seen
	var lost ledger.Loss
	if err != nil {
		x.outcome = r.notBegun(t, plan.Report, err)
	} else {
		seen, lost = x.apply(ctx, lock)
	}
	if err := r.Ledger.Update(ctx, func(l *ledger.Ledger) error {
		l.Finish(r.work(t), attempt, x.outcome, seen, lost)
		return nil
	}); err != nil {
		x.note(report.Refuse(report.NotRecorded).Showing(err.Error()))
	}
	if lost.Any() {
		return x.outcome
	}
	return r.withRemainder(ctx, t, x.outcome)
}

// withRemainder plans what a failed or a targeted apply has left.
func (r *run) withRemainder(ctx context.Context, t Target, o report.Outcome) report.Outcome {
	targeted := o.Status.Good() && t.Stack.Scope.Targets()
	if !targeted && o.Status != report.Failed || r.stop.Err() != nil {
		return o
	}
	e := r.Ledger.Ledger().Stacks[t.Stack.Name]
	t.planWith(e.Left(t.Stack.Scope), e)
	remainder := r.Planner.Plan(r.stop, []*stack.Stack{t.Stack})[0].Report
	if remainder.Planned() && len(remainder.Changes) > 0 {
		gate.InheritSources(&remainder, o.Plan, e)
		o.Remainder = &remainder
	}
	switch whole := remainder.Planned() && !remainder.Any(func(c report.Change) bool { return c.Hash != report.Digest{} }); {
	case !targeted:
	case !whole:
		o.Findings = append(o.Findings, report.Find(report.Note, report.TargetedRest))
	case o.Status == report.Applied || r.OpenMR == 0:
		// If this is not written, the next job finds the stack clean.
		_ = r.Ledger.Update(ctx, func(l *ledger.Ledger) error {
			l.MarkWhole(r.work(t))
			return nil
		})
		o.Plan.Scope, o.Remainder = report.Scope{}, nil
	}
	return o
}

func (x *execution) note(findings ...report.Finding) {
	for _, f := range findings {
		x.outcome.Findings = append(x.outcome.Findings, f.Masked(x.Secrets.Hide))
	}
}

// begin writes "started" to the ledger, and copies the state. It says whether the tool should lock.
func (x *execution) begin(ctx context.Context, shares []report.Digest) (lock bool, err error) {
	const mostHashes = 200
	name, changes := x.target.Stack.Name, x.plan.Report.Changes
	if x.state, err = x.Backends.State(x.target.Stack.Backend); err != nil {
		return false, err
	}
	var hashes []string
	for i := range min(len(changes), mostHashes) {
		hashes = append(hashes, changes[i].Hash.Short())
	}
	apply := ledger.Apply{JobURL: x.Env.JobURL, Shares: shares, Changes: strings.Join(hashes, " ")}
	if err := x.Ledger.Update(ctx, func(l *ledger.Ledger) error {
		return l.Begin(x.work(x.target), x.outcome, apply, x.plan.SecretsBefore.With(x.plan.SecretsAfter), x.Stacks.Readers(name))
	}); err != nil {
		return false, err
	}
	var taken backend.Precautions
	x.guard, taken, err = x.state.Guard(ctx, backend.GuardOptions{
		Environment: x.Env.Environment, Stack: name, Copies: x.Settings.Apply.StateCopies,
		// The time comes first, since the oldest copy is found by name, and job ids differ in length.
		CopyName: fmt.Sprintf("%s-job%d.tfstate", x.Now().UTC().Format("20060102T150405.000Z"), x.Env.JobID),
	})
	if x.outcome.StateCopy = taken.Copy; taken.NoLocking != "" {
		x.note(report.Find(report.Warning, report.NoLocking, "why", taken.NoLocking))
	}
	return taken.Lock, err
}

func (x *execution) apply(ctx context.Context, lock bool) (ledger.Seen, ledger.Loss) {
	began := time.Now()
	result := x.Planner.Apply(x.stop, x.plan, planner.ApplyOptions{Lock: lock, LockTimeout: x.Settings.Apply.LockTimeout})
	ended := time.Now()
	x.guard.Stop()
	x.outcome.Execution, x.outcome.Findings = result.Execution, append(x.outcome.Findings, result.Findings...)
	lost := ledger.Loss{Rescue: x.rescueState(ctx, result.ErroredState), ToolDied: result.Died}
	lost.Created = slices.DeleteFunc(x.plan.Report.Creates(), func(address string) bool { return !slices.Contains(result.Done, address) })
	switch {
	case result.OK:
		x.outcome.Status = report.Applied
		x.dropPlainCopies(ctx)
	case result.Touched:
		x.outcome.Status = report.Failed
	default:
		x.untouched(ctx, result)
	}
	if lost.ToolDied {
		x.note(report.Refuse(report.ToolDied, "stack", x.target.Stack.Name))
	} else if result.KeptLock && lost.Rescue == "" {
		x.freeLock(ctx, began, ended)
	}
	return ledger.Seen{Secrets: result.Secrets, Empty: result.Empty}, lost
}

// dropPlainCopies deletes the copies from before a state was encrypted, once the tool has read that state back.
func (x *execution) dropPlainCopies(ctx context.Context) {
	if x.outcome.Has(report.OutputWithheld) {
		return
	}
	folder, deleted, err := x.guard.DropPlainCopies(ctx)
	if slices.Contains(deleted, x.outcome.StateCopy) {
		x.outcome.StateCopy = ""
	}
	if err != nil {
		x.note(report.Find(report.Warning, report.PlainCopiesLeft, "folder", folder).Showing(err.Error()))
	} else if len(deleted) > 0 {
		x.note(report.Find(report.Note, report.PlainCopiesGone, "folder", folder))
	}
}

// untouched is for a tool that gave up before it began. The review still stands.
func (x *execution) untouched(ctx context.Context, result planner.Result) {
	why := []report.Refusal{report.Refuse(report.NotBegun)}
	if result.Interrupted {
		why = []report.Refusal{report.Refuse(report.Stopped)}
	} else if locked, err := x.lockRefusal(ctx, x.target, 0); err == nil && result.Locked && len(locked) > 0 {
		why = locked
	}
	x.outcome = x.run.outcome(x.target, report.Waiting, x.plan.Report, why...)
	x.outcome.Diagnostics = result.Diagnostics
}
