package bot

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/report"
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
	if j.env.Token != "" && !p.empty() {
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
	var stacks []report.Stack
	var expected []string
	findings := missing
	*p = proposal{}
	for _, part := range parts {
		// A shard that failed early knows no settings.
		if p.When == "" {
			p.Plan, j.isDefault = part.Plan, part.Default || part.When == ""
		}
		if part.Started.After(p.Started) {
			p.Started = part.Started
		}
		stacks, findings, expected = append(stacks, part.Stacks...), append(findings, part.Findings...), append(expected, part.Expected...)
	}
	p.Stacks, p.Findings = gather(expected, stacks, func(s report.Stack) string { return s.Path }, unreported), distinct(findings)
	return err
}
