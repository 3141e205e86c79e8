package history

import (
	"context"
	"maps"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/thread"
)

// Promotion finds the facts about the environment that a tree's comes after.
type Promotion struct {
	history *History
	name    string
	// tree is this environment's, and view the same commit with that environment's settings and stacks.
	tree, view *checkout.Tree
	inputs     map[string]string
	// ledger is empty where that environment keeps its own out of our reach.
	ledger ledger.Ledger
}

// Promotion takes the ledger of the environment that comes first.
func (h *History) Promotion(ctx context.Context, t *checkout.Tree, first ledger.Ledger) (p *Promotion, err error) {
	p = &Promotion{history: h, name: t.Settings.After, tree: t, ledger: first}
	if p.view, err = h.trees.As(ctx, t, p.name); err == nil {
		p.inputs, err = h.trees.Inputs(ctx, p.view)
	}
	return p, err
}

// Counterparts returns that environment's stack of the same name, or else all its stacks. open is the
// open merge request that the tree holds, if any.
func (p *Promotion) Counterparts(ctx context.Context, name string, s ledger.Status, open ledger.Merge) ([]gate.Counterpart, error) {
	stacks := p.view.Stacks.Stacks
	if same := p.view.Stacks.Get(name); same != nil {
		stacks = []*stack.Stack{same}
	}
	changes, err := p.newestChanges(ctx, s, open)
	var all []gate.Counterpart
	for _, other := range stacks {
		c := gate.Counterpart{Name: other.Name, SameInputs: p.ledger.Stacks[other.Name].Inputs == p.inputs[other.Name]}
		change, touched := changes[other.Name]
		if c.Touched = touched; err == nil && touched && !c.Applied() {
			c.InLedger, err = p.inLedger(ctx, other.Name, change)
		}
		if err == nil && touched && !c.Applied() {
			c.Told, err = p.told(ctx, other.Name, change)
		}
		all = append(all, c)
	}
	return all, err
}

// newestChanges returns, by that environment's stack, the newest of a stack's unapplied changes that affects it.
func (p *Promotion) newestChanges(ctx context.Context, s ledger.Status, open ledger.Merge) (map[string]ledger.Merge, error) {
	h, t := p.history, p.tree
	newest := map[string]ledger.Merge{}
	if len(s.Unapplied) > 0 && s.Unapplied[0].Rewrite { // no history says what has changed, so anything may have
		for _, other := range p.view.Stacks.Stacks {
			newest[other.Name] = s.Unapplied[0]
		}
	} else if len(s.Unapplied) > 0 {
		byStack, err := h.commitsByStack(ctx, p.view, s.Entry.Commit, t.Base)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(byStack)) {
			merges, err := h.merges(ctx, t.Branch, byStack[name])
			if err != nil {
				return nil, err
			}
			for _, m := range merges {
				if !slices.ContainsFunc(s.Unapplied, func(own ledger.Merge) bool {
					return own.Commit == m.Commit || own.MergeRequest != 0 && own.MergeRequest == m.MergeRequest
				}) {
					continue
				}
				if empty, err := p.plannedNothing(ctx, name, m); err != nil {
					return nil, err
				} else if !empty {
					newest[name] = m
				}
			}
		}
	}
	if open.MergeRequest == 0 {
		return newest, nil
	}
	changes, err := h.trees.Repo.Changed(ctx, t.Base, t.Commit)
	if err != nil {
		return nil, err
	}
	affected, err := h.trees.Affected(ctx, p.view, t.Base, "", git.Paths(changes))
	for _, name := range slices.Sorted(maps.Keys(affected)) {
		if empty, err := p.plannedNothing(ctx, name, open); err != nil {
			return nil, err
		} else if !empty {
			newest[name] = open
		}
	}
	return newest, err
}

func (p *Promotion) plannedNothing(ctx context.Context, name string, m ledger.Merge) (bool, error) {
	if m.MergeRequest == 0 {
		return false, nil
	}
	t, err := p.history.job.Thread(ctx, thread.Ref{IID: m.MergeRequest})
	return err == nil && gate.PlannedNothing(name, m.Head, t.Records(p.name)), err
}

func (p *Promotion) inLedger(ctx context.Context, name string, change ledger.Merge) (bool, error) {
	applied := p.ledger.Stacks[name].Commit
	for _, commit := range []string{change.Commit, change.Head} {
		if commit == "" || applied == "" {
			continue
		}
		if contained, err := p.history.trees.Repo.IsAncestor(ctx, commit, applied); err != nil || contained {
			return contained, err
		}
	}
	return false, nil
}

// told asks the results that the protected token posted, which is all there is where the ledger is out of reach.
func (p *Promotion) told(ctx context.Context, name string, change ledger.Merge) (bool, error) {
	if told, err := p.toldOn(ctx, name, change); err != nil || told || change.MergeRequest == 0 {
		return told, err
	}
	// Where the environments have their own branches, the change first reached the other one.
	h := p.history
	if mr, err := h.job.GitLab.MergeRequest(ctx, change.MergeRequest); err != nil || mr.Target == p.view.Branch {
		return false, err
	}
	if _, err := h.trees.Repo.FetchMergeRequest(ctx, change.MergeRequest); err != nil {
		return false, err
	}
	byStack, err := h.commitsByStack(ctx, p.view, "", change.Head)
	commits := byStack[name]
	if err != nil || len(commits) == 0 {
		return false, err
	}
	first, err := h.merges(ctx, p.view.Branch, commits[len(commits)-1:])
	if err != nil {
		return false, err
	}
	return p.toldOn(ctx, name, first[0])
}

func (p *Promotion) toldOn(ctx context.Context, name string, change ledger.Merge) (bool, error) {
	if change.MergeRequest == 0 {
		return false, nil
	}
	t, err := p.history.job.Thread(ctx, thread.Ref{IID: change.MergeRequest})
	if err != nil {
		return false, err
	}
	result := t.LastResult(p.name, name)
	if result != nil && len(result.Outcomes[name].Others) > 0 { // it is not told again when theirs are applied too
		if t, err = p.history.job.Thread(ctx, thread.Ref{IID: result.Outcomes[name].Others[0]}); err != nil {
			return false, err
		}
		result = t.LastResult(p.name, name)
	}
	if result == nil || !result.Outcomes[name].Status.Good() || result.Outcomes[name].Targeted || result.Record == nil {
		return false, nil
	}
	// A result from before the merge counts only for the head that it applied.
	afterMerge := !change.MergedAt.IsZero() && result.Note.CreatedAt.After(change.MergedAt)
	return afterMerge || result.Record.Commit == change.Head, nil
}
