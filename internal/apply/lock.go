package apply

import (
	"context"
	"fmt"
	"time"

	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/state"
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
	backend := t.Stack.Backend
	if backend.Type != "s3" || !backend.Locks || len(t.Stack.Broken) > 0 {
		return nil, nil
	}
	store, err := r.Stores.For(backend.Bucket, backend.Settings)
	if err != nil {
		return nil, err
	}
	lock, err := store.WaitForLock(ctx, backend.Key, wait)
	if err != nil {
		return nil, fmt.Errorf("look for the state's lock: %w", err)
	}
	if lock == nil {
		return nil, nil
	}
	return []report.Refusal{gate.Locked(t.Stack.Path, *lock, t.Entry, t.Running, r.Now()).Masked(r.Secrets.Hide)}, nil
}

// freeLock removes the lock that the tool took while it ran and could not release, or else warns of it.
func (r *run) freeLock(ctx context.Context, t Target, store *state.Store, began, ended time.Time) []report.Finding {
	if t.Stack.Backend.LocksElsewhere() {
		return []report.Finding{report.Find(report.Warning, report.LockLeft), report.Find(report.Warning, report.LockElsewhere, "stack", t.Stack.Path)}
	}
	lock, err := store.Lock(ctx, t.Stack.Backend.Key)
	if lock != nil && lock.Created.After(began) && lock.Created.Before(ended) {
		err = store.Unlock(ctx, t.Stack.Backend.Key, lock.ID)
	}
	if err != nil {
		return []report.Finding{report.Find(report.Warning, report.LockLeft, "stack", t.Stack.Path).Showing(r.Secrets.Hide(err.Error()))}
	}
	return nil
}

// locking says whether the tool should lock, and warns where a lock would protect nothing.
func (r *run) locking(ctx context.Context, store *state.Store, backend stack.Backend) (bool, []report.Finding, error) {
	warn := func(why string) []report.Finding {
		return []report.Finding{report.Find(report.Warning, report.NoLocking, "why", why)}
	}
	// Also with no lock: a store that refuses the stack's settings must do so before anything is made.
	switch locking, err := store.Probe(ctx, state.Folder(r.Env.Environment)); {
	case err != nil:
		return false, nil, fmt.Errorf("try a write to the state's bucket: %w", err)
	case backend.CannotLock: // the plan says so
	case !backend.Locks && backend.LocksElsewhere():
	case !backend.Locks:
		return true, warn("off"), nil
	case locking == state.Rejected:
		return false, warn("rejected"), nil
	case locking == state.Ignored:
		return true, warn("ignored"), nil
	}
	return true, nil, nil
}
