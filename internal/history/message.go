package history

import (
	"context"
	"errors"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// Unasked names the due stacks that no merge message has asked for: none since the ledger's commit fits
// apply.message, or a later merge has touched the stack.
func (h *History) Unasked(ctx context.Context, t *checkout.Tree, l ledger.Ledger, statuses map[string]ledger.Status) (names []string, err error) {
	askedUpTo := map[string][]string{}
	for _, s := range t.Stacks.Stacks {
		status, from := statuses[s.Name], l.EntryOf(s.Name).Commit
		if !status.Due() || status.NewerApplied {
			continue
		}
		if _, known := askedUpTo[from]; !known {
			if askedUpTo[from], err = h.askedFor(ctx, t, from); err != nil {
				return nil, err
			}
		}
		asked, unapplied := askedUpTo[from], status.Unapplied
		if len(asked) == 0 || len(unapplied) > 0 && !slices.Contains(asked, unapplied[len(unapplied)-1].Commit) {
			names = append(names, s.Name)
		}
	}
	return names, nil
}

// askedFor returns the commits after from, up to the newest merge whose message asks for an apply.
func (h *History) askedFor(ctx context.Context, t *checkout.Tree, from string) ([]string, error) {
	commits, err := h.trees.Repo.History(ctx, from, t.Commit)
	if errors.Is(err, git.ErrUnknown) {
		commits, err = h.trees.Repo.History(ctx, "", t.Commit)
	}
	var hashes []string
	for _, commit := range commits {
		hashes = append(hashes, commit.SHA)
	}
	pattern := text.NewWildcards("*" + t.Settings.Apply.Message + "*")
	for i, commit := range slices.Backward(commits) {
		if pattern.Match(commit.Message) {
			// After a fast-forward merge, the message may be that of any of the merge request's commits.
			mr, err := h.mergedAs(ctx, t.Branch, commit.SHA)
			return hashes[:max(i, slices.Index(hashes, mr.Landed))+1], err
		}
	}
	return nil, err
}
