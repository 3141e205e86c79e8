package bot

import (
	"context"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/state"
)

// promotion holds the facts about the environment that this one comes after.
type promotion struct {
	name string
	// view is this commit, with that environment's settings and stacks.
	view   *checkout
	inputs map[string]string
	// ledger is empty where that environment keeps its own out of our reach.
	ledger state.Ledger
}

// checkPromotion finds, for each target, the upstream environment's stacks that lack its change.
func (j *job) checkPromotion(ctx context.Context, r *request, ledger state.Ledger) error {
	c := r.checkout
	if c.settings.After == "" {
		return nil
	}
	up, err := j.upstreamView(ctx, c, ledger)
	if err != nil {
		return err
	}
	for i := range r.Targets {
		t := &r.Targets[i]
		counterparts := up.view.stacks.Stacks
		if same := up.view.stacks.Get(t.Stack.Path); same != nil {
			counterparts = []*stack.Stack{same}
		}
		changes, err := j.changesToPromote(ctx, r, t.Stack.Path, up)
		if err != nil {
			return err
		}
		t.Standing.Upstream = up.name
		for _, s := range counterparts {
			change, touched := changes[s.Path]
			if !touched || ledger.Stacks[s.Path].Inputs == up.inputs[s.Path] {
				continue
			}
			applied, err := j.appliedUpstream(ctx, up, s.Path, change)
			if err != nil {
				return err
			}
			if !applied {
				t.Standing.Unpromoted = append(t.Standing.Unpromoted, s.Path)
			}
		}
	}
	return nil
}

func (j *job) upstreamView(ctx context.Context, c *checkout, ledger state.Ledger) (*promotion, error) {
	file := c.file
	if c.trusted != nil {
		file = c.trusted.file
	}
	view := *c
	var err error
	if view.settings, err = file.For(c.settings.After); err != nil {
		return nil, err
	}
	view.options.Environment, view.options.Settings = c.settings.After, view.settings
	if view.stacks, err = stack.Discover(j.repo.Root, view.options); err != nil {
		return nil, err
	}
	up := &promotion{name: c.settings.After, view: &view, ledger: ledger}
	up.inputs, err = j.inputs(ctx, &view)
	return up, err
}

// changesToPromote returns, by upstream stack, the newest of a stack's unapplied changes that affects it.
func (j *job) changesToPromote(ctx context.Context, r *request, path string, up *promotion) (map[string]gate.Landing, error) {
	p, c := r.survey.stacks[path], r.checkout
	newest := map[string]gate.Landing{}
	if len(p.pending) > 0 {
		since, err := j.stretch(ctx, up.view, p.entry.Commit, c.base)
		if err != nil {
			return nil, err
		}
		for upstream, commits := range since.touches {
			landings, err := j.landings(ctx, j.branch(c.settings), commits)
			if err != nil {
				return nil, err
			}
			for _, l := range landings {
				if slices.ContainsFunc(p.pending, func(own gate.Landing) bool {
					return own.Commit == l.Commit || own.MergeRequest != 0 && own.MergeRequest == l.MergeRequest
				}) {
					newest[upstream] = l
				}
			}
		}
	}
	if r.Unmerged == 0 {
		return newest, nil
	}
	changes, err := j.repo.Changed(ctx, c.base, c.commit)
	if err != nil {
		return nil, err
	}
	affected, err := j.affected(ctx, up.view, c.base, "", git.Paths(changes))
	for upstream := range affected {
		newest[upstream] = gate.Landing{MergeRequest: r.Unmerged, Head: r.Origin.Commit}
	}
	return newest, err
}

// appliedUpstream asks the upstream ledger or, where there is none, the results that the protected token posted.
func (j *job) appliedUpstream(ctx context.Context, up *promotion, path string, change gate.Landing) (bool, error) {
	if e := up.ledger.Stacks[path]; e.Commit != "" {
		for _, commit := range []string{change.Commit, change.Head} {
			if commit == "" {
				continue
			}
			if contained, err := j.repo.IsAncestor(ctx, commit, e.Commit); err != nil || contained {
				return contained, err
			}
		}
	}
	if change.MergeRequest == 0 {
		return false, nil
	}
	if applied, err := j.toldApplied(ctx, up.name, path, change); err != nil || applied {
		return applied, err
	}
	// Where the environments have their own branches, the change first landed on the upstream one.
	first, err := j.firstLanding(ctx, up, path, change)
	if err != nil || first.MergeRequest == 0 {
		return false, err
	}
	return j.toldApplied(ctx, up.name, path, first)
}

func (j *job) toldApplied(ctx context.Context, environment, path string, change gate.Landing) (bool, error) {
	t, err := j.thread(ctx, state.Thread{IID: change.MergeRequest})
	if err != nil {
		return false, err
	}
	result := t.lastResult(environment, path)
	if result == nil || !result.Outcomes[path].Status.Good() || result.Record == nil {
		return false, nil
	}
	// A result from before the merge counts only for the head that it applied.
	afterMerge := !change.MergedAt.IsZero() && result.note.CreatedAt.After(change.MergedAt)
	return afterMerge || result.Record.Commit == change.Head, nil
}

func (j *job) firstLanding(ctx context.Context, up *promotion, path string, change gate.Landing) (gate.Landing, error) {
	branch := j.branch(up.view.settings)
	if mr, err := j.gitlab.MergeRequest(ctx, change.MergeRequest); err != nil || mr.Target == branch {
		return gate.Landing{}, err
	}
	if _, err := j.repo.FetchMergeRequest(ctx, change.MergeRequest); err != nil {
		return gate.Landing{}, err
	}
	touches, err := j.touches(ctx, up.view, "", change.Head)
	if commits := touches[path]; err == nil && len(commits) > 0 {
		landings, err := j.landings(ctx, branch, commits[len(commits)-1:])
		if err != nil {
			return gate.Landing{}, err
		}
		return landings[0], nil
	}
	return gate.Landing{}, err
}
