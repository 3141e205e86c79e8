package doctor

import (
	"context"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/backend/branch"
	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/setup"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// keptByProject names the stacks' states that are in their own GitLab project.
func keptByProject(stacks []*stack.Stack) (names []string) {
	for _, s := range stacks {
		if at := s.Backend.InGitLab; at.Key != "" && at.Project == "" && !slices.Contains(names, at.Key) {
			names = append(names, at.Key)
		}
	}
	return names
}

// stacksOf returns those of each environment, up to the first that cannot be read.
func (t *Terminal) stacksOf(ctx context.Context, environments []string) (all [][]*stack.Stack, err error) {
	file, err := config.Load(t.Disk.Repo.Root)
	if err != nil {
		return nil, err
	}
	for _, environment := range environments {
		found, err := t.stacks(ctx, file, environment)
		if err != nil {
			return all, err
		}
		all = append(all, found.Stacks)
	}
	return all, nil
}

func needsBucket(stacks []*stack.Stack) bool {
	return len(stacks) == 0 || slices.ContainsFunc(stacks, func(s *stack.Stack) bool { return s.Backend.Type == "s3" })
}

func (d *doctor) checkLedgerBranch(ctx context.Context, place stack.LedgerPlace) setup.Check {
	const name = "Ledger"
	if d.project.Path == "" {
		return setup.Warn(name, "not checked, since GitLab was not", "")
	}
	err := setup.GuardsLedger(d.project.Protections)
	if err == nil {
		err = d.openLedger(ctx, place)
	}
	if err != nil {
		return failure(name, err, "See that git over HTTPS is allowed.")
	}
	return setup.Pass(name, branch.Name(d.Env.Environment)+", which only Maintainers can write")
}

// checkStatesInGitLab leaves the locks alone, since a look at one takes it.
func (d *doctor) checkStatesInGitLab(ctx context.Context, c *checkout.Tree) {
	if d.project.Path == "" {
		return
	}
	for _, s := range c.Stacks.Stacks {
		if at := s.Backend.InGitLab; at.Key != "" {
			state, err := d.places.Former(ctx, d.Env.Environment, stack.LedgerPlace{}, at)
			if err == nil {
				_, err = state.Resources(ctx)
			}
			if err != nil {
				d.add(failure("State of "+s.Name, err, "See that the server has state storage, and the project its Infrastructure feature."))
			}
		}
	}
	d.add(d.project.CheckStates(keptByProject(c.Stacks.Stacks))...)
}
