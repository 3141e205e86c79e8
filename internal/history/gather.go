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
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// gathering keeps what is the same for all the stacks whose entries have one commit.
type gathering struct {
	*History
	tree   *checkout.Tree
	ledger ledger.Ledger
	lines  map[string]ledger.Line
	since  map[string]commitsSince
}

type commitsSince struct {
	all     []git.Commit
	byStack map[string][]git.Commit
	// inAll holds the stacks that they affect when taken as one change.
	inAll map[string][]string
}

// Gather returns the facts about a commit of the branch that a ledger is assessed by.
func (h *History) Gather(ctx context.Context, t *checkout.Tree, l ledger.Ledger) (f ledger.Facts, err error) {
	g := &gathering{History: h, tree: t, ledger: l, lines: map[string]ledger.Line{}, since: map[string]commitsSince{}}
	f = ledger.Facts{Commit: t.Commit, Stacks: map[string]ledger.StackFacts{}}
	line, err := g.line(ctx, l.Commit)
	if err != nil {
		return f, err
	}
	f.Late = line == ledger.Later
	entries, err := h.Unheld(ctx, t, l)
	if err != nil {
		return f, err
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		// A stack that came later is no orphan of this commit.
		if line, err := g.line(ctx, entries[name].Commit); err != nil {
			return f, err
		} else if line == ledger.Later {
			delete(entries, name)
		}
	}
	if f.Orphans, err = h.States.Orphans(ctx, t, entries); err != nil {
		return f, err
	}
	for i, o := range f.Orphans {
		if f.Orphans[i].Lost = g.lines[o.Commit] == ledger.Rewritten; o.Unmerged == 0 {
			f.Orphans[i].Merged = l.Stacks[o.Name].Hold.MergeRequest
		}
	}
	inputs, err := h.trees.Inputs(ctx, t)
	for _, s := range t.Stacks.Stacks {
		if err == nil {
			f.Stacks[s.Name], err = g.stack(ctx, s, l.EntryOf(s.Name), inputs[s.Name])
		}
	}
	return f, err
}

func (g *gathering) stack(ctx context.Context, s *stack.Stack, e ledger.Entry, inputs string) (f ledger.StackFacts, err error) {
	if f.Inputs = inputs; len(s.Broken) == 0 {
		f.State = s.Backend.Address()
	}
	if f.Holder, err = g.Holder(ctx, e.Hold, g.tree.Commit); err != nil {
		return f, err
	}
	for _, ask := range e.Asks {
		became, err := g.Holder(ctx, ledger.Hold{MergeRequest: ask.MergeRequest}, g.tree.Commit)
		if f.Asks = append(f.Asks, became); err != nil {
			return f, err
		}
	}
	if f.Running, err = g.StillRunning(ctx, e); err != nil {
		return f, err
	}
	begun, err := g.line(ctx, e.Begun)
	if f.BegunLater = begun == ledger.Later; err != nil {
		return f, err
	}
	if f.Line, err = g.line(ctx, e.Commit); err != nil || f.Line == ledger.Later {
		return f, err
	}
	commits, err := g.commitsOf(ctx, s.Name, e)
	if err != nil {
		return f, err
	}
	if f.Merges, err = g.merges(ctx, g.tree.Branch, commits); err != nil || len(f.Merges) == 0 || f.Line != ledger.Earlier {
		return f, err
	}
	if undone, err := g.undone(ctx, s, e, f.Merges); err != nil || undone {
		f.Merges = nil
		return f, err
	}
	if len(e.Applies) == 0 {
		f.Added, err = g.added(ctx, g.tree, s, g.ledger, e.Commit, append(commits[0].Parents, "")[0])
	}
	return f, err
}

// undone reports whether one merge request's commits touch a stack only on their way: a fast-forward brings each of them.
func (g *gathering) undone(ctx context.Context, s *stack.Stack, e ledger.Entry, merges []ledger.Merge) (bool, error) {
	since := g.since[e.Commit]
	if len(merges) > 1 || merges[0].MergeRequest == 0 || e.Commit == "" || len(since.all) < 2 || len(e.FormerNames) > 0 {
		return false, nil
	}
	if since.inAll == nil {
		changes, err := g.trees.Repo.Changed(ctx, e.Commit, g.tree.Commit)
		if err == nil {
			since.inAll, err = g.trees.Affected(ctx, g.tree, e.Commit, g.tree.Commit, git.Paths(changes))
		}
		if g.since[e.Commit] = since; err != nil {
			return false, err
		}
	}
	return len(since.inAll[s.Name]) == 0, nil
}

// commitsOf returns those that the entry's commit lacks, and that touch the stack under any of its names.
func (g *gathering) commitsOf(ctx context.Context, name string, e ledger.Entry) ([]git.Commit, error) {
	since, known := g.since[e.Commit]
	if !known && e.Commit != g.tree.Commit {
		var err error
		// Where a force push has taken the entry's commit and git has dropped it, only this push is known.
		if since.all, err = g.trees.Repo.History(ctx, e.Commit, g.tree.Commit); errors.Is(err, git.ErrUnknown) {
			since.all, err = g.ownPush(ctx)
		}
		if err == nil {
			since.byStack, err = g.trees.CommitsByStack(ctx, g.tree, since.all)
		}
		if g.since[e.Commit] = since; err != nil {
			return nil, err
		}
	}
	if len(e.FormerNames) == 0 {
		return since.byStack[name], nil
	}
	inFormerFolder := func(file string) bool {
		return slices.ContainsFunc(e.FormerNames, func(former string) bool { return strings.HasPrefix(file, former+"/") })
	}
	return slices.DeleteFunc(slices.Clone(since.all), func(c git.Commit) bool {
		return !slices.ContainsFunc(c.Changed, inFormerFolder) && !slices.ContainsFunc(since.byStack[name], func(own git.Commit) bool { return own.SHA == c.SHA })
	}), nil
}

func (g *gathering) ownPush(ctx context.Context) ([]git.Commit, error) {
	before, err := g.BeforePush(ctx)
	if before == "" || err != nil || g.tree.Commit != g.job.Env.Commit {
		return nil, err
	}
	return g.trees.Repo.History(ctx, before, g.tree.Commit)
}

// Unheld returns the entries that may be a tree's orphans. The stack of an open merge request is none.
func (h *History) Unheld(ctx context.Context, t *checkout.Tree, l ledger.Ledger) (map[string]ledger.Entry, error) {
	entries := map[string]ledger.Entry{}
	for _, name := range slices.Sorted(maps.Keys(l.Stacks)) {
		e := l.Stacks[name]
		if s := t.Stacks.Get(name); s != nil && s.Backend.Address() == e.State() {
			continue
		}
		if holder, err := h.Holder(ctx, e.Hold, t.Base); err != nil {
			return nil, err
		} else if !e.Hold.Stands(holder) {
			if holder.Merge != nil {
				e.Hold = ledger.Hold{}
			}
			entries[name] = e
		}
	}
	return entries, nil
}

func (g *gathering) line(ctx context.Context, commit string) (line ledger.Line, err error) {
	if line, known := g.lines[commit]; known || commit == "" || commit == g.tree.Commit {
		return line, nil
	}
	defer func() { g.lines[commit] = line }()
	if earlier, err := g.trees.Repo.IsAncestor(ctx, commit, g.tree.Commit); err != nil || earlier {
		return ledger.Earlier, err
	}
	if later, err := g.trees.Repo.IsAncestor(ctx, g.tree.Commit, commit); err != nil || !later {
		return ledger.Rewritten, err
	}
	if lost, err := g.IsLost(ctx, g.tree.Branch, commit); err != nil || lost {
		return ledger.Rewritten, err
	}
	return ledger.Later, nil
}

// added reports whether some earlier commits all lacked a stack, and none of the stacks that they had is gone with
// its state. That counts even where the state is missing or out of sight: the stack may be the same one, moved.
func (h *History) added(ctx context.Context, t *checkout.Tree, s *stack.Stack, l ledger.Ledger, earlier ...string) (bool, error) {
	gone := func(old *stack.Stack) bool {
		return t.Stacks.Get(old.Name) == nil && !t.Stacks.Keeps(old) && !l.Stacks[old.Name].Empty
	}
	for _, commit := range slices.DeleteFunc(slices.Compact(earlier), func(commit string) bool { return commit == "" }) {
		if had, err := h.trees.Had(ctx, t, commit, s, l.Stacks[s.Name].FormerNames); err != nil || had {
			return false, err
		}
		changes, err := h.trees.Repo.Changed(ctx, commit, t.Commit)
		if err != nil {
			return false, err
		}
		if former, err := h.trees.FormerStacks(ctx, t, commit, changes, false); err != nil || slices.ContainsFunc(former, gone) {
			return false, err
		}
	}
	return true, nil
}

// WithMergeRequest returns the statuses at the tip, as they are once an open merge request is merged
// into it, and the orphans. The ledger goes by the merged tree's names.
func (h *History) WithMergeRequest(ctx context.Context, merged *checkout.Tree, l ledger.Ledger, atTip map[string]ledger.Status) (map[string]ledger.Status, []ledger.Orphan, error) {
	inputs, err := h.trees.Inputs(ctx, merged)
	statuses := map[string]ledger.Status{}
	for _, s := range merged.Stacks.Stacks {
		e := l.Stacks[s.Name]
		status, known := atTip[s.Name]
		if !known && len(e.FormerNames) > 0 {
			status, known = atTip[e.FormerNames[len(e.FormerNames)-1]]
		}
		if !known && err == nil {
			status = ledger.Status{Entry: e, Commit: merged.Base}
			if status.Holder, err = h.Holder(ctx, e.Hold, merged.Base); err == nil {
				status.Running, err = h.StillRunning(ctx, e)
			}
		}
		status.Inputs = inputs[s.Name]
		statuses[s.Name] = status
	}
	if err != nil {
		return nil, nil, err
	}
	entries, err := h.Unheld(ctx, merged, l)
	if err != nil {
		return nil, nil, err
	}
	orphans, err := h.States.Orphans(ctx, merged, entries)
	return statuses, orphans, err
}
