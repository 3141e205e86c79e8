package bot

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/command"
	"gitlab.com/tofubot/tofubot/render"
)

func (j *job) planWorkingTree(ctx context.Context, o PlanOptions) error {
	c, err := j.readWorkingTree(ctx, o.Base)
	if err != nil {
		return err
	}
	facts, err := j.changeFacts(ctx, c, 0)
	if err != nil {
		return err
	}
	chosen := facts.stacks
	if len(o.Stacks) > 0 {
		if chosen, err = j.selectStacks(c, o.Stacks...); err != nil {
			return err
		}
	}
	var p proposal
	if err := j.propose(ctx, c, facts, chosen, &p); err != nil {
		return err
	}
	switch p.When = ""; {
	case p.empty():
		j.logf("The working tree's changes affect no stack. To plan one anyway: tofubot plan -d STACK")
	case o.Full:
		fmt.Fprintln(j.stdout, render.PlanFile(p.Plan))
	default:
		fmt.Fprintln(j.stdout, render.PlanComment(p.Plan))
	}
	return j.verdict(p.Plan)
}

// readWorkingTree reads the files as they are. Its base is empty if there is nothing to compare them with.
func (j *job) readWorkingTree(ctx context.Context, against string) (*checkout, error) {
	c, err := j.read(ctx, "", "", nil)
	if err != nil {
		return nil, err
	}
	revision := against
	if against == "" {
		branch, _ := j.repo.DefaultBranch(ctx)
		revision = "origin/" + cmp.Or(j.branch(c.settings), branch)
	}
	tip, err := j.repo.Resolve(ctx, revision)
	if err != nil && against == "" {
		return c, nil
	}
	if err != nil {
		return nil, fmt.Errorf("--base: %w", err)
	}
	head, err := j.repo.Head(ctx)
	if err == nil {
		c.base, err = j.repo.MergeBase(ctx, tip, head)
	}
	return c, err
}

// selectStacks finds the stacks that an operator named.
func (j *job) selectStacks(c *checkout, names ...string) ([]string, error) {
	all := pathsOf(c.stacks.Stacks)
	chosen, unknown := command.Command{Stacks: names}.Select(all)
	if len(unknown) > 0 {
		return nil, fmt.Errorf("%q is not a stack; name one by its path from the repository's root: %s", unknown[0].Args["stack"], strings.Join(all, ", "))
	}
	return chosen, nil
}
