package history

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/thread"
)

// lookBack is how many commits a new ledger searches for merges whose own jobs never got that far.
const lookBack = 20

// BeforePush returns the branch's commit before this pipeline's push. It is empty if all the branch is new.
func (h *History) BeforePush(ctx context.Context) (string, error) {
	env := h.job.Env
	if strings.Trim(env.Before, "0") != "" {
		if err := h.trees.Repo.Ensure(ctx, env.Before); !errors.Is(err, git.ErrUnknown) {
			return env.Before, err
		}
	} else if env.Source != "push" {
		// A pipeline that a person started stands for its commit's push.
		parent, _ := h.trees.Repo.Resolve(ctx, env.Commit+"^")
		return parent, nil
	}
	return "", nil
}

// OwnMergeRequest returns the one whose merge started this pipeline, or 0. A force push may end at an old merge.
func (h *History) OwnMergeRequest(ctx context.Context) (int64, error) {
	if forced, err := h.Forced(ctx); err != nil || forced {
		return 0, err
	}
	mr, err := h.mergedAs(ctx, h.job.Env.Branch, h.job.Env.Commit)
	return mr.IID, err
}

// Forced reports whether a force push started this pipeline.
func (h *History) Forced(ctx context.Context) (bool, error) {
	if strings.Trim(h.job.Env.Before, "0") == "" {
		return false, nil
	}
	forward, err := h.trees.Repo.IsAncestor(ctx, h.job.Env.Before, h.job.Env.Commit)
	return !forward, err
}

// FirstLedger returns the ledger to begin an environment with. All up to start, or to a little earlier, is taken as applied.
func (h *History) FirstLedger(ctx context.Context, t *checkout.Tree, start string) (l ledger.Ledger, err error) {
	l.Stacks = map[string]ledger.Entry{}
	if start == "" {
		return l, nil
	}
	start, err = h.beforeUnapplied(ctx, t.Branch, start)
	if l.Start, l.Commit = start, start; err != nil || start == t.Commit {
		return l, err
	}
	changes, err := h.trees.Repo.Changed(ctx, start, t.Commit)
	if err == nil {
		l.Stacks, err = h.FormerEntries(ctx, t, ledger.Ledger{}, start, changes)
		l.Follow(t.Stacks.Stacks)
	}
	return l, err
}

// FormerEntries says where the stacks of an earlier commit kept their states, if changes since may have removed one.
func (h *History) FormerEntries(ctx context.Context, t *checkout.Tree, l ledger.Ledger, commit string, changes []git.Change) (map[string]ledger.Entry, error) {
	entries := map[string]ledger.Entry{}
	// An edit to a backend block may have taken the ledger's bucket out of sight.
	startsOnBranch := l.Format == 0 && t.LedgerPlace().OnBranch
	stacks, err := h.trees.FormerStacks(ctx, t, commit, changes, startsOnBranch)
	for _, s := range stacks {
		entries[s.Name] = ledger.Entry{Commit: commit}.At(s.Backend.Address())
	}
	if err == nil && startsOnBranch {
		err = h.States.refuseLedgerLeftBehind(ctx, stacks)
	}
	return entries, err
}

// beforeUnapplied goes back from a commit, past the merge requests that the bot has written on and not
// applied. A project's first apply job often fails early, for want of a variable.
func (h *History) beforeUnapplied(ctx context.Context, branch, start string) (string, error) {
	commit := start
	for range lookBack {
		parent, err := h.trees.Repo.Resolve(ctx, commit+"^")
		if errors.Is(err, git.ErrUnknown) {
			break
		} else if err != nil {
			return "", err
		}
		mr, err := h.mergedAs(ctx, branch, commit)
		if err != nil {
			return "", err
		}
		if commit = parent; mr.IID == 0 {
			continue
		}
		t, err := h.job.Thread(ctx, thread.Ref{IID: mr.IID})
		if err != nil {
			return "", err
		}
		if t.AllApplied(h.job.Env.Environment) {
			break
		}
		if t.Concerns(h.job.Env.Environment) {
			start = parent
		}
	}
	return start, nil
}

// MissedByStart names the stacks that this pipeline's push touched, if a later pipeline started the ledger after it.
func (h *History) MissedByStart(ctx context.Context, t *checkout.Tree, l ledger.Ledger, before string) (names []string, missed bool, err error) {
	if l.Start == "" || before == "" || before == l.Start || before == l.Commit && t.Commit != l.Start || h.job.Env.Source != "push" {
		return nil, false, nil
	}
	if missed, err = h.trees.Repo.IsAncestor(ctx, t.Commit, l.Start); err != nil || !missed {
		return nil, false, err
	}
	// What came before a force push is no earlier start.
	if forced, err := h.Forced(ctx); err != nil || forced {
		return nil, false, err
	}
	commits, err := h.commitsByStack(ctx, t, before, l.Start)
	return slices.Sorted(maps.Keys(commits)), true, err
}
