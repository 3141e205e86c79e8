package bot

import (
	"context"
	"errors"

	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/state"
)

// lookBack is how many commits a new ledger searches for merges whose own jobs never got that far.
const lookBack = 20

// startLedger fills an environment's first ledger. All up to its start is taken as applied.
func (j *job) startLedger(ctx context.Context, tip *checkout, ledger *state.Ledger, start string) error {
	if start == "" {
		return nil
	}
	start, err := j.beforeUnapplied(ctx, j.branch(tip.settings), start)
	if ledger.Start, ledger.Commit = start, start; err != nil || start == tip.commit {
		return err
	}
	changes, err := j.repo.Changed(ctx, start, tip.commit)
	if err == nil {
		ledger.Stacks, err = j.formerStacks(ctx, tip, start, changes)
	}
	return err
}

// beforeUnapplied goes back from a commit, past the merge requests that the bot has written on and not
// applied. A project's first apply job often fails early, for want of a variable.
func (j *job) beforeUnapplied(ctx context.Context, branch, start string) (string, error) {
	commit := start
	for range lookBack {
		parent, err := j.repo.Resolve(ctx, commit+"^")
		if errors.Is(err, git.ErrUnknown) {
			break
		} else if err != nil {
			return "", err
		}
		mr, err := j.mergedAs(ctx, branch, commit)
		if err != nil {
			return "", err
		}
		if commit = parent; mr.IID == 0 {
			continue
		}
		t, err := j.thread(ctx, state.Thread{IID: mr.IID})
		if err != nil {
			return "", err
		}
		ours := func(p post) bool { return p.Environment == j.env.Environment }
		if t.latest(func(p post) bool { return ours(p) && p.trusted && p.allGood() }) != nil {
			break
		}
		if t.latest(ours) != nil {
			start = parent
		}
	}
	return start, nil
}

// allGood reports whether the post is a result that leaves nothing to apply.
func (p post) allGood() bool {
	for _, told := range p.Outcomes {
		if !told.Status.Good() {
			return false
		}
	}
	return len(p.Outcomes) > 0
}

// rewind moves the ledger's start back to before this pipeline's push, if a later pipeline started it.
func (j *job) rewind(ctx context.Context, tip *checkout, book *state.Book, before string) error {
	start := book.Ledger().Start
	if start == "" || before == start || j.env.Commit == tip.commit && j.env.Commit != start {
		return nil
	}
	if late, err := j.repo.IsAncestor(ctx, j.env.Commit, start); err != nil || !late {
		return err
	}
	touches, err := j.touches(ctx, tip, before, start)
	if err != nil {
		return err
	}
	return book.Update(ctx, func(l *state.Ledger) error {
		l.Start = before
		for path := range touches {
			if e, known := l.Stacks[path]; known && (e.Attempt.ID == "" || e.Attempt.Status == report.Waiting) {
				l.Edit(path, func(e *state.Entry) { e.Commit, e.Inputs = before, "" })
			}
		}
		return nil
	})
}
