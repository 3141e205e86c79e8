package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"gitlab.com/tofubot/tofubot/internal/command"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/render"
)

// PlanOptions are the options of Plan.
type PlanOptions struct {
	// Dir is any folder of the repository. Default: CI_PROJECT_DIR, else the current one.
	Dir            string
	Stdout, Stderr io.Writer
	// Publish posts what the pipeline's parallel jobs planned, and plans nothing.
	Publish bool
	// Base, Stacks and Full are for use outside CI. Base is the revision to compare the working tree
	// with, by default origin's default branch. Stacks are planned whether they are affected or not.
	// Full prints the plan with nothing left out.
	Base   string
	Stacks []string
	Full   bool
}

// Plan plans the stacks that a merge request affects, and keeps its plan comment. Outside CI it plans the
// working tree and prints the comment. It returns an error if a stack has no plan that could be applied.
func Plan(ctx context.Context, o PlanOptions) error {
	return runJob(ctx, o.Dir, o.Stdout, o.Stderr, func(ctx context.Context, j *job) (err error) {
		if !o.Publish {
			j.findToolEarly(ctx)
		}
		if !j.env.InCI() && !o.Publish {
			return j.planWorkingTree(ctx, o)
		}
		if o.Base != "" || len(o.Stacks) > 0 {
			return errors.New("--base and -d are for use outside CI; a merge request's plan covers every stack that it affects")
		}
		if err := j.env.Require("TOFUBOT_PLAN_TOKEN", "CI_API_V4_URL", "CI_PROJECT_ID", "CI_COMMIT_SHA", "CI_DEFAULT_BRANCH", "CI_MERGE_REQUEST_IID"); err != nil {
			return err
		}
		if j.gitlab, err = j.client(j.env.PlanToken, "TOFUBOT_PLAN_TOKEN"); err != nil {
			return err
		}
		j.planBot = j.gitlab
		return j.planMergeRequest(ctx, o.Publish)
	})
}

func (j *job) planMergeRequest(ctx context.Context, publish bool) error {
	var mr gitlab.MergeRequest
	var calls errgroup.Group
	calls.Go(func() (err error) { _, err = j.gitlab.Self(ctx); return err })
	calls.Go(func() (err error) { mr, err = j.gitlab.MergeRequest(ctx, j.env.MergeRequest); return err })
	if err := calls.Wait(); err != nil {
		return err
	}
	head := cmp.Or(j.env.SourceCommit, j.env.Commit)
	if j.outdated(mr, head) {
		return nil
	}
	p := proposal{Started: j.now().UTC()}
	var err error
	if publish {
		err = j.joinPlanShards(&p)
	} else {
		err = j.proposeMerge(ctx, mr, &p)
	}
	if err != nil {
		// The comment must not go on showing an older commit's plan.
		p.Findings = append(p.Findings, j.failure(err))
	}
	if j.env.Token != "" {
		p.Findings = distinct(append(p.Findings, report.Find(report.Warning, report.TokenExposed)))
	}
	if j.sharded() && !publish {
		return errors.Join(writeShard(j, "plan", p), cmp.Or(err, j.verdict(p.Plan)))
	}
	p.Job = j.byline(head)
	return errors.Join(j.publishPlan(ctx, mr.IID, p), cmp.Or(err, j.verdict(p.Plan)))
}

// outdated reports whether a plan of head is of no use to the merge request any more.
func (j *job) outdated(mr gitlab.MergeRequest, head string) bool {
	if mr.State != "opened" {
		j.logf("!%d is %s, so its plan comment stays as it is.", mr.IID, mr.State)
	} else if mr.Head != head {
		j.logf("!%d has a newer commit, whose pipeline writes the plan comment.", mr.IID)
	}
	return mr.State != "opened" || mr.Head != head
}

// proposeMerge plans the merge of a merge request's head into its target's tip.
func (j *job) proposeMerge(ctx context.Context, mr gitlab.MergeRequest, p *proposal) error {
	tip, err := j.repo.FetchBranch(ctx, mr.Target)
	if err != nil {
		return err
	}
	merged, conflicts, err := j.repo.Merge(ctx, tip, mr.Head)
	if err != nil {
		return err
	}
	c, err := j.read(ctx, cmp.Or(merged, tip), tip, nil)
	if err != nil {
		return err
	}
	if branch := j.branch(c.settings); branch != mr.Target {
		j.logf("%s is deployed from %s, and !%d targets %s.", j.env.Environment, branch, mr.IID, mr.Target)
		return nil
	}
	if len(conflicts) > 0 {
		return j.proposeConflict(ctx, c, mr, conflicts, p)
	}
	facts, err := j.changeFacts(ctx, c, mr.IID)
	if err != nil {
		return err
	}
	return j.propose(ctx, c, facts, facts.stacks, p)
}

// proposeConflict reports a conflict, unless the merge request has nothing to do with any stack.
func (j *job) proposeConflict(ctx context.Context, tip *checkout, mr gitlab.MergeRequest, conflicts []string, p *proposal) error {
	base, err := j.repo.MergeBase(ctx, tip.commit, mr.Head)
	if err != nil {
		return err
	}
	changes, err := j.repo.Changed(ctx, base, mr.Head)
	if err != nil {
		return err
	}
	changed := git.Paths(changes)
	affected, err := j.affected(ctx, tip, base, mr.Head, changed)
	if len(affected) > 0 || slices.ContainsFunc(changed, isConfiguration) {
		p.Findings = append(p.Findings, report.Refuse(report.Conflict, "target", mr.Target).Listing(conflicts))
	}
	return err
}

func (j *job) joinPlanShards(p *proposal) error {
	parts, missing, err := readShards[proposal](j, "plan")
	var reported []string
	var joined proposal
	for i, part := range parts {
		if i == 0 || joined.When == "" {
			p.Plan, p.Started, j.isDefault = part.Plan, part.Started, part.Default
		}
		joined.When = p.When
		joined.Stacks, joined.Findings = append(joined.Stacks, part.Stacks...), append(joined.Findings, part.Findings...)
		joined.Expected = append(joined.Expected, part.Expected...)
	}
	slices.SortStableFunc(joined.Stacks, func(a, b report.Stack) int {
		return slices.Index(joined.Expected, a.Path) - slices.Index(joined.Expected, b.Path)
	})
	joined.Stacks = slices.CompactFunc(joined.Stacks, func(a, b report.Stack) bool { return a.Path == b.Path })
	for _, s := range joined.Stacks {
		reported = append(reported, s.Path)
	}
	p.Stacks, p.Findings = append(joined.Stacks, unreported(joined.Expected, reported)...), distinct(append(missing, joined.Findings...))
	return err
}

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
