package bot

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/state"
)

// release gives up a merge request's holds. What it applied stays until something else is applied.
func (j *job) release(ctx context.Context, tip *checkout, o order) ([]report.Finding, error) {
	if o.thread.Issue {
		return nil, refuse(report.Refuse(report.NotHere, "command", o.Name))
	}
	book, err := j.openBook(ctx, tip, j.env.Environment)
	if err != nil {
		return nil, err
	}
	held := book.Ledger().HeldBy(o.thread.IID)
	if len(held) == 0 {
		return []report.Finding{report.Find(report.Note, report.NothingHeld)}, nil
	}
	chosen, unknown := o.Select(held)
	if len(unknown) > 0 {
		return nil, refuse(unknown...)
	}
	return []report.Finding{report.Find(report.Note, report.Released).Listing(chosen)}, book.Update(ctx, func(l *state.Ledger) error {
		for _, path := range chosen {
			l.Edit(path, func(e *state.Entry) { e.Hold.Released = e.Hold.Released || e.Hold.MergeRequest == o.thread.IID })
		}
		return nil
	})
}

// forceUnlock frees stacks whose apply never finished.
func (j *job) forceUnlock(ctx context.Context, tip *checkout, o order) ([]report.Finding, error) {
	book, err := j.openBook(ctx, tip, j.env.Environment)
	if err != nil {
		return nil, err
	}
	// A stack that is not merged yet is only in the ledger.
	known := slices.Sorted(slices.Values(slices.AppendSeq(pathsOf(tip.stacks.Stacks), maps.Keys(book.Ledger().Stacks))))
	chosen, unknown := o.Select(slices.Compact(known))
	if len(unknown) > 0 {
		return nil, refuse(unknown...)
	}
	var findings []report.Finding
	for _, path := range chosen {
		f, err := j.unlockStack(ctx, tip, book, o, path)
		if err != nil {
			return nil, err
		}
		findings = append(findings, f.Masked(j.secrets.Hide))
		if s := tip.stacks.Get(path); s != nil && s.Backend.LocksElsewhere() {
			findings = append(findings, report.Find(report.Warning, report.LockElsewhere, "stack", path))
		}
	}
	return findings, nil
}

func (j *job) unlockStack(ctx context.Context, tip *checkout, book *state.Book, o order, path string) (f report.Finding, err error) {
	e := book.Ledger().Stacks[path]
	running, err := j.stillRunning(ctx, e)
	if err != nil || running {
		return report.Refuse(report.JobStillRunning, "job", e.Attempt.JobURL), err
	}
	store, key, err := j.stateOf(ctx, tip, path, e)
	var lock *state.Lock
	if err == nil && store != nil {
		lock, err = store.Lock(ctx, key)
	}
	if err != nil {
		return f, err
	}
	if f, free := gate.MayUnlock(path, e, lock, o.note.CreatedAt); !free {
		return f, nil
	}
	who := ""
	if lock != nil {
		if err := store.Unlock(ctx, key, lock.ID); err != nil {
			return f, err
		}
		who = lock.Who
	}
	f = report.Find(report.Note, report.Unlocked, "stack", path, "who", who, "resolved", e.Unfinished())
	if !e.Unfinished() {
		return f, nil
	}
	return f, book.Update(ctx, func(l *state.Ledger) error {
		if l.Stacks[path].Attempt.ID != e.Attempt.ID {
			return refuse(report.Refuse(report.LockedSince, "stack", path))
		}
		l.Edit(path, func(e *state.Entry) { e.Attempt.Status, e.Spent, e.Rescue = report.Failed, e.Attempt.At, "" })
		return nil
	})
}

// stateOf finds the state that a stack's last apply worked on. It gives no store for a backend other than S3.
func (j *job) stateOf(ctx context.Context, tip *checkout, path string, e state.Entry) (store *state.Store, key string, err error) {
	s := tip.stacks.Get(path)
	if s != nil && s.Backend.Key != "" {
		store, err = j.stores.For(cmp.Or(e.Bucket, s.Backend.Bucket), s.Backend.Settings)
		return store, cmp.Or(e.Key, s.Backend.Key), err
	}
	if e.Key != "" {
		store, err = j.formerStore(ctx, tip, e.Bucket)
	}
	return store, e.Key, err
}
