package apply

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"gitlab.com/tofubot/tofubot/internal/planner"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/state"
)

// execute applies a plan that has passed every gate.
func (r *run) execute(ctx context.Context, t Target, plan *planner.Plan) report.Outcome {
	o := r.outcome(t, report.Started, plan.Report)
	o.ID = report.ID(o.ID, strconv.FormatInt(r.Env.JobID, 10), r.Now().Format(time.RFC3339Nano))
	attempt := o.ID
	guard, err := r.prepare(ctx, t, &o, plan.SecretsBefore.With(plan.SecretsAfter))
	if err != nil {
		o = r.failed(t, plan.Report, err)
		r.finish(ctx, t, attempt, &o, loss{}, nil)
		return o
	}

	began := time.Now()
	result := plan.Execute(r.stop, planner.ExecuteOptions{Lock: guard.lock, LockTimeout: r.Settings.Apply.LockTimeout})
	ended := time.Now()
	o.Execution, o.Findings = result.Execution, append(o.Findings, result.Findings...)
	lost := loss{rescue: r.secure(ctx, t, guard, result.ErroredState, &o), died: result.Died}
	switch {
	case result.OK:
		o.Status = report.Applied
		r.dropPlainCopies(ctx, t, guard.store, result, &o)
	case result.Touched:
		o.Status = report.Failed
	default:
		o = r.untouched(ctx, t, plan.Report, result)
	}
	if lost.died {
		o.Findings = append(o.Findings, report.Refuse(report.ToolDied, "stack", t.Stack.Path))
	} else if result.KeptLock && lost.rescue == "" {
		o.Findings = append(o.Findings, r.freeLock(ctx, t, guard.store, began, ended)...)
	}
	r.finish(ctx, t, attempt, &o, lost, result.Secrets)
	if o.Status == report.Failed && lost == (loss{}) && r.stop.Err() == nil {
		if remainder := r.Planner.Plan(r.stop, []*stack.Stack{t.Stack})[0].Report; remainder.Planned() && len(remainder.Changes) > 0 {
			o.Remainder = &remainder
		}
	}
	return o
}

// loss says why the stored state may lack some of what an apply did.
type loss struct {
	// rescue names the file that holds the state.
	rescue string
	died   bool
}

// guard is what protects one state during an apply. A backend other than S3 has only the lock.
type guard struct {
	lock    bool
	store   *state.Store
	watcher *state.Watcher
}

// prepare writes "started" to the ledger, and copies the state.
func (r *run) prepare(ctx context.Context, t Target, o *report.Outcome, secrets secret.Places) (guard, error) {
	backend := t.Stack.Backend
	if backend.Type != "s3" {
		return guard{lock: true}, r.begin(ctx, t, *o, secrets)
	}
	store, err := r.Stores.For(backend.Bucket, backend.Settings)
	if err != nil {
		return guard{}, err
	}
	lock, warnings, err := r.locking(ctx, store, backend)
	if err != nil {
		return guard{}, err
	}
	if err := r.begin(ctx, t, *o, secrets); err != nil {
		return guard{}, err
	}
	o.Findings = append(o.Findings, warnings...)
	// The time comes first, since the oldest copy is found by name, and job ids differ in length.
	name := fmt.Sprintf("%s-job%d.tfstate", r.Now().UTC().Format("20060102T150405.000Z"), r.Env.JobID)
	o.StateCopy, err = store.Copy(ctx, backend.Key, state.CopiesFolder(r.Env.Environment, t.Stack.Path), name, r.Settings.Apply.StateCopies)
	if err != nil {
		return guard{}, fmt.Errorf("copy the state: %w", err)
	}
	watcher, err := store.Watch(ctx, backend.Key)
	return guard{lock: lock, store: store, watcher: watcher}, err
}

// dropPlainCopies deletes the copies from before a state was encrypted, once the tool has read that state back.
func (r *run) dropPlainCopies(ctx context.Context, t Target, store *state.Store, result planner.Result, o *report.Outcome) {
	unread := slices.ContainsFunc(result.Findings, func(f report.Finding) bool { return f.Kind == report.OutputWithheld })
	if store == nil || unread {
		return
	}
	// Where the store does not answer, the next apply looks again.
	if stored, _ := store.Resources(ctx, t.Stack.Backend.Key); !stored.Encrypted {
		return
	}
	folder := state.CopiesFolder(r.Env.Environment, t.Stack.Path)
	deleted, err := store.DeletePlainCopies(ctx, folder)
	if slices.Contains(deleted, o.StateCopy) {
		o.StateCopy = ""
	}
	if err != nil {
		o.Findings = append(o.Findings, report.Find(report.Warning, report.PlainCopiesLeft, "folder", store.Address(folder)).Showing(r.Secrets.Hide(err.Error())))
	} else if len(deleted) > 0 {
		o.Findings = append(o.Findings, report.Find(report.Note, report.PlainCopiesGone, "folder", store.Address(folder)))
	}
}

// untouched is the outcome of a tool that gave up before it began. The review still stands.
func (r *run) untouched(ctx context.Context, t Target, plan report.Stack, result planner.Result) report.Outcome {
	why := []report.Refusal{report.Refuse(report.NotBegun)}
	if result.Interrupted {
		why = []report.Refusal{report.Refuse(report.Stopped)}
	} else if locked, err := r.lockRefusal(ctx, t, 0); err == nil && result.Locked && len(locked) > 0 {
		why = locked
	}
	o := r.waiting(t, plan, why...)
	o.Diagnostics = result.Diagnostics
	return o
}
