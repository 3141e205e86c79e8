package history

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// Change is what is known of a merge request, or of a person's edits, before it is planned.
type Change struct {
	MergeRequest int64
	Files        []git.Change
	// Reasons says why it affects each stack. Stacks are those, and those that hold an earlier version of it.
	Reasons map[string][]string
	Stacks  []string
	Ledger  ledger.Ledger
	// LedgerFindings say what it means for the apply that the ledger could not be read.
	LedgerFindings []report.Finding
}

// Change compares a tree with its base. It reads the ledger only for a merge request.
func (h *History) Change(ctx context.Context, t *checkout.Tree, mergeRequest int64) (c Change, err error) {
	if c.MergeRequest = mergeRequest; t.Base == "" {
		h.job.Logf("There is no branch of origin to compare with, so every stack counts as affected.")
		c.Stacks = stack.Names(t.Stacks.Stacks)
		return c, nil
	}
	if c.Files, err = h.trees.Repo.Changed(ctx, t.Base, t.Commit); err != nil {
		return c, err
	}
	if c.Reasons, err = h.trees.Affected(ctx, t, t.Base, "", git.Paths(c.Files)); err != nil {
		return c, err
	}
	if mergeRequest != 0 {
		switch c.Ledger, err = h.States.LedgerForPlans(ctx, t); {
		case errors.Is(err, backend.ErrNoPlace):
			c.LedgerFindings = []report.Finding{report.Refuse(report.LedgerHasNoPlace)}
		case err != nil: // the job that applies has another key
			c.LedgerFindings = []report.Finding{report.Find(report.Warning, report.LedgerUnread).Showing(h.job.Secrets.Hide(err.Error()))}
		}
	}
	for _, s := range t.Stacks.Stacks {
		if len(c.Reasons[s.Name]) > 0 || mergeRequest != 0 && c.Ledger.Stacks[s.Name].Hold.MergeRequest == mergeRequest {
			c.Stacks = append(c.Stacks, s.Name)
		}
	}
	return c, nil
}

// LeftBehind returns the orphans that the change makes. With older set, all holds the ledger's too.
func (h *History) LeftBehind(ctx context.Context, t *checkout.Tree, c Change, older bool) (all, removed []ledger.Orphan, err error) {
	former, err := h.FormerEntries(ctx, t, c.Ledger, t.Base, c.Files)
	if err != nil {
		return nil, nil, err
	}
	entries := map[string]ledger.Entry{}
	if c.MergeRequest != 0 {
		for _, name := range c.Ledger.HeldBy(c.MergeRequest) {
			former[name] = c.Ledger.Stacks[name]
		}
		// A stack also ends when another begins to call it as a module, which deletes no file.
		for name, e := range c.Ledger.Stacks {
			if _, known := former[name]; !known && t.Stacks.Others[name] != "" && e.Commit == c.Ledger.Commit && len(c.Reasons) > 0 {
				former[name] = e
			}
		}
		for name, e := range former {
			e.Empty = c.Ledger.Stacks[name].Empty
			former[name] = e
		}
	}
	if older {
		if entries, err = h.Unheld(ctx, t, c.Ledger); err != nil {
			return nil, nil, err
		}
	}
	maps.Copy(entries, former)
	all, err = h.States.Orphans(ctx, t, entries)
	return all, slices.DeleteFunc(slices.Clone(all), func(o ledger.Orphan) bool {
		_, removedHere := former[o.Name]
		return !removedHere
	}), err
}

// Outlook returns what would meet one of the change's stacks at the apply.
func (h *History) Outlook(ctx context.Context, t *checkout.Tree, c Change, s *stack.Stack, startsEmpty bool, ahead ledger.Status, orphans, removed []ledger.Orphan) (o gate.Outlook, err error) {
	o = gate.Outlook{MergeRequest: c.MergeRequest, Touched: len(c.Reasons[s.Name]) > 0, Orphans: orphans, Guardrails: t.Settings.Guardrails, StartsEmpty: startsEmpty}
	if c.MergeRequest == 0 {
		return o, nil
	}
	o.Entry = c.Ledger.EntryOf(s.Name)
	o.Holder, _ = h.Holder(ctx, o.Entry.Hold, t.Base) // unless we know that a hold has ended, it stands
	for _, name := range s.DependsOn {
		if !slices.Contains(c.Stacks, name) && t.Settings.Apply.When != config.OnCommand && c.Ledger.EntryOf(name).Stuck(t.Base) {
			o.Stuck = append(o.Stuck, name)
		}
	}
	if o.Unapplied = ahead.Unapplied; len(o.Unapplied) > 0 {
		o.Approvals, err = h.Approvals(ctx, t, ahead, ledger.Origin{})
	}
	if !startsEmpty || err != nil {
		return o, err
	}
	added, err := h.added(ctx, t, s, c.Ledger, cmp.Or(o.Entry.Commit, t.Base))
	if errors.Is(err, git.ErrUnknown) {
		added, err = false, nil
	}
	o.MayStartEmpty = o.Entry.MayStartEmpty(s.Backend.Address(), added) && len(removed) == 0
	return o, err
}
