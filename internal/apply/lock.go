package apply

import (
	"context"
	"fmt"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// awaitLock waits for a stack's lock before the plan: a plan made under someone's lock would be stale.
func (r *run) awaitLock(t Target) ([]report.Refusal, error) {
	wait := r.Settings.Apply.LockTimeout
	if t.Entry.Unfinished() || r.ShowOnly {
		// The job that took the lock is gone, or nothing will be applied anyway.
		wait = 0
	}
	refusals, err := r.lockRefusal(r.stop, t, wait)
	if r.stop.Err() != nil {
		return []report.Refusal{report.Refuse(report.Stopped)}, nil
	}
	return refusals, err
}

func (r *run) lockRefusal(ctx context.Context, t Target, wait time.Duration) ([]report.Refusal, error) {
	if !t.Stack.Backend.Locks || len(t.Stack.Broken) > 0 {
		return nil, nil
	}
	state, err := r.Backends.State(t.Stack.Backend)
	if err != nil {
		return nil, err
	}
	lock, err := backend.WaitForLock(ctx, state, wait)
	if err != nil {
		return nil, fmt.Errorf("look for the state's lock: %w", err)
	}
	if lock == nil {
		return nil, nil
	}
	return []report.Refusal{gate.Locked(t.Stack.Name, *lock, t.Entry, t.Running, r.Now()).Masked(r.Secrets.Hide)}, nil
}

// freeLock removes the lock that the tool took while it ran and could not release, or else warns of it.
func (x *execution) freeLock(ctx context.Context, began, ended time.Time) {
	s := x.target.Stack
	if s.Backend.LocksElsewhere() {
		x.note(report.Find(report.Warning, report.LockLeft), report.Find(report.Warning, report.LockElsewhere, "stack", s.Name))
		return
	}
	lock, err := x.state.Lock(ctx)
	if lock != nil && lock.Created.After(began) && lock.Created.Before(ended) {
		err = x.state.Unlock(ctx, lock.ID)
	}
	if err != nil {
		x.note(report.Find(report.Warning, report.LockLeft, "stack", s.Name).Showing(err.Error()))
	}
}
