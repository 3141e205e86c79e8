package bot

import (
	"context"
	"maps"
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/history"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// release gives up a merge request's holds.
func release(ctx context.Context, b *bot, tip *checkout.Tree, c history.Comment) ([]report.Finding, error) {
	file, err := b.history.States.OpenLedger(ctx, tip)
	if err != nil {
		return nil, err
	}
	held := file.Ledger().HeldBy(c.Thread.IID)
	if len(held) == 0 {
		return []report.Finding{report.Find(report.Note, report.NothingHeld)}, nil
	}
	chosen, unknown := c.Select(held)
	if len(unknown) > 0 {
		return unknown, nil
	}
	return []report.Finding{report.Find(report.Note, report.Released).Listing(chosen)}, file.Update(ctx, func(l *ledger.Ledger) error {
		l.Release(c.Thread.IID, chosen)
		return nil
	})
}

// forceUnlock frees stacks whose apply never finished.
func forceUnlock(ctx context.Context, b *bot, tip *checkout.Tree, c history.Comment) (answer []report.Finding, err error) {
	file, err := b.history.States.OpenLedger(ctx, tip)
	if err != nil {
		return nil, err
	}
	// A stack that is not merged yet is only in the ledger.
	known := slices.Sorted(slices.Values(slices.AppendSeq(stack.Names(tip.Stacks.Stacks), maps.Keys(file.Ledger().Stacks))))
	chosen, unknown := c.Select(slices.Compact(known))
	if len(unknown) > 0 {
		return unknown, nil
	}
	for _, name := range chosen {
		findings, err := unlockStack(ctx, b, tip, file, name, c.Note.CreatedAt)
		if err != nil {
			return nil, err
		}
		for _, f := range findings {
			answer = append(answer, f.Masked(b.Secrets.Hide))
		}
		if s := tip.Stacks.Get(name); s != nil && s.Backend.LocksElsewhere() {
			answer = append(answer, report.Find(report.Warning, report.LockElsewhere, "stack", name))
		}
	}
	return answer, nil
}

func unlockStack(ctx context.Context, b *bot, tip *checkout.Tree, file *ledger.File, name string, written time.Time) ([]report.Finding, error) {
	e := file.Ledger().Stacks[name]
	running, err := b.history.StillRunning(ctx, e)
	if err != nil {
		return nil, err
	}
	state, err := b.history.States.Of(ctx, tip, name, e)
	var lock *backend.Lock
	if err == nil {
		lock, err = state.Lock(ctx)
	}
	if err != nil {
		return nil, err
	}
	answer, frees := gate.Unlock(name, e, running, lock, written)
	if frees && lock != nil {
		err = state.Unlock(ctx, lock.ID)
	}
	if frees && err == nil && (e.Unfinished() || lock == nil) {
		err = file.Update(ctx, func(l *ledger.Ledger) error { return l.ForceUnlock(name, e, written) })
	}
	return answer, err
}
