package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/command"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/history"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/planner"
	"gitlab.com/tofubot/tofubot/internal/publish"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/reuse"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/thread"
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
	env, err := loadEnv(ctx)
	switch {
	case err != nil:
		return err
	case !env.InCI() && !o.Publish:
		return run(ctx, o.Dir, o.Stdout, o.Stderr, noToken, o.planWorkingTree)
	case o.Base != "" || len(o.Stacks) > 0:
		return errors.New("--base and -d are for use outside CI; a merge request's plan covers every stack that it affects")
	}
	return run(ctx, o.Dir, o.Stdout, o.Stderr, planToken, o.planMergeRequest)
}

func (o PlanOptions) planMergeRequest(ctx context.Context, b *bot) error {
	var mr gitlab.MergeRequest
	// Errors in fetching ahead come again where the results are needed.
	if err := b.Together(
		func() (err error) { mr, err = b.GitLab.MergeRequest(ctx, b.Env.MergeRequest); return err },
		func() error {
			if !o.Publish {
				_, _ = b.Thread(ctx, thread.Ref{IID: b.Env.MergeRequest})
			}
			return nil
		},
		func() error {
			if !o.Publish && b.Env.Target != "" {
				_, _, _, _ = b.trees.Merge(ctx, b.Env.Target, cmp.Or(b.Env.SourceCommit, b.Env.Commit))
			}
			return nil
		},
	); err != nil {
		return err
	}
	head := cmp.Or(b.Env.SourceCommit, b.Env.Commit)
	if b.publish.Outdated(mr, head) {
		return nil
	}
	var plan publish.PlanReport
	var err error
	if started := b.Now().UTC(); o.Publish {
		plan, err = publish.JoinPlans(b.publish)
	} else {
		plan, err = planMerge(ctx, b, mr)
		plan.Started = started
	}
	if plan.Job = b.publish.Byline(head); err != nil {
		// The comment must not go on showing an older commit's plan.
		plan.Findings = append(plan.Findings, b.Failure(err))
	}
	if b.Env.Token != "" && !plan.Empty() && !slices.ContainsFunc(plan.Findings, func(f report.Finding) bool { return f.Kind == report.TokenExposed }) {
		plan.Findings = append(plan.Findings, report.Find(report.Warning, report.TokenExposed))
	}
	if publish.Sharded(b.Env) && !o.Publish {
		return errors.Join(publish.WriteShard(b.publish, "plan", plan), cmp.Or(err, publish.PlanVerdict(plan.Plan, b.Logf)))
	}
	return errors.Join(b.publish.Plan(ctx, mr.IID, plan), cmp.Or(err, publish.PlanVerdict(plan.Plan, b.Logf)))
}

// planMerge plans the merge of a merge request's head into its target's tip.
func planMerge(ctx context.Context, b *bot, mr gitlab.MergeRequest) (plan publish.PlanReport, err error) {
	tip, merged, conflicts, err := b.trees.Merge(ctx, mr.Target, mr.Head)
	if err != nil {
		return plan, err
	}
	var tree *checkout.Tree
	if len(conflicts) > 0 {
		tree, err = b.trees.At(ctx, tip)
	} else {
		tree, err = b.trees.Open(ctx, merged, tip, nil)
	}
	if err != nil {
		return plan, err
	}
	if tree.Branch != mr.Target {
		b.Logf("%s is deployed from %s, and !%d targets %s.", b.Env.Environment, tree.Branch, mr.IID, mr.Target)
		return plan, nil
	}
	if len(conflicts) > 0 {
		matters, err := b.trees.Concerns(ctx, tree, mr.Head)
		if matters {
			plan.Findings = []report.Finding{report.Refuse(report.Conflict, "target", mr.Target).Listing(conflicts)}
		}
		return plan, err
	}
	change, err := b.history.Change(ctx, tree, mr.IID)
	if err != nil {
		return plan, err
	}
	choice, err := b.history.Choose(ctx, tree, change, mr.Head)
	if err != nil {
		return plan, err
	}
	ahead, err := b.history.Ahead(ctx, tree, change, choice.Stacks)
	if err != nil {
		return plan, err
	}
	earlier := &reuse.Plans{
		Folder: b.world.Artifacts, Key: report.NewKey(b.Env.PlanToken), Environment: b.Env.Environment, MergeRequest: mr.IID, Head: mr.Head,
		Afresh: choice.Again, Standing: choice.Standing, Now: b.Now, Conditions: b.history.Conditions(ctx, tree, change.Ledger, stack.Names(choice.Stacks)),
	}
	plan, err = b.planChange(ctx, tree, change, choice.Stacks, ahead, earlier)
	if plan.InReply, plan.Findings = choice.InReply, append(plan.Findings, choice.Findings...); err != nil || !b.Env.InTrain() {
		return plan, err
	}
	own, err := b.history.AsIfMerged(ctx, mr.IID, mr.Head)
	for i := range plan.Stacks {
		if s := &plan.Stacks[i]; err == nil && s.Planned() {
			s.Findings = append(s.Findings, gate.InTrain(s, change.Ledger.EntryOf(s.Path), ahead[s.Path].Unapplied, own)...)
		}
	}
	return plan, err
}

// planChange plans the chosen stacks, and adds all that a reviewer should know. ahead is where they stand without the change.
func (b *bot) planChange(ctx context.Context, tree *checkout.Tree, change history.Change, chosen []*stack.Stack, ahead map[string]ledger.Status, kept *reuse.Plans) (plan publish.PlanReport, err error) {
	plan.Job, plan.TargetCommit, plan.Expected, plan.Rules = b.publish.Byline(""), tree.Base, stack.Names(chosen), publish.RulesOf(tree.Settings)
	if change.MergeRequest != 0 {
		plan.Target = tree.Branch
	}
	asked, stacks := map[string]report.Scope{}, slices.Clone(publish.OwnShare(b.Env, chosen))
	for i, s := range stacks {
		asked[s.Name] = s.Scope
		stacks[i] = s.With(gate.WithPending(s.Scope, s.Name, change.Ledger.EntryOf(s.Name), ahead[s.Name].Unapplied))
	}
	plans, err := b.plan(ctx, b.Stop, tree, stacks, change.Ledger, planner.Options{Reuse: kept})
	if err != nil {
		return plan, err
	}
	orphans, removed, err := b.history.LeftBehind(ctx, tree, change, slices.ContainsFunc(plans, func(p *planner.Plan) bool { return p.StartsEmpty }))
	if err != nil {
		return plan, err
	}
	earlier, issues := map[string]report.Stack{}, map[string]history.Issue{}
	if change.MergeRequest != 0 && slices.ContainsFunc(plans, func(p *planner.Plan) bool {
		return len(p.Report.Outside) > 0 || len(ahead[p.Stack.Name].Unapplied) > 0 || change.Ledger.Stacks[p.Stack.Name].Recheck.Upstream != ""
	}) {
		issues = b.history.OpenIssues(ctx)
	}
	for _, p := range plans {
		outlook, err := b.history.Outlook(ctx, tree, change, p.Stack, p.StartsEmpty, ahead[p.Stack.Name], orphans, removed)
		if err != nil {
			return plan, err
		}
		p.Report.Scope, p.Report.Issue = asked[p.Stack.Name], issues[p.Stack.Name].IID
		gate.MarkSources(&p.Report, change.Ledger.EntryOf(p.Stack.Name), outlook.Unapplied, issues[p.Stack.Name].Shown())
		gate.AwaitUpstream(&p.Report, p.Stack.DependsOn, earlier)
		p.Report.Findings = append(p.Report.Findings, outlook.Findings(p.Report)...)
		earlier[p.Stack.Name], plan.Stacks = p.Report, append(plan.Stacks, p.Report)
	}
	for _, o := range removed {
		plan.Findings = append(plan.Findings, o.Warning())
	}
	plan.Findings = append(plan.Findings, gate.Dependents(plan.Stacks, tree.Stacks.Dependents(plan.Expected...), tree.Stacks.Readers)...)
	plan.Findings = append(plan.Findings, b.world.Committed(git.Paths(change.Files), secret.New(secret.Rules(tree.Settings.Masking)))...)
	if slices.ContainsFunc(plan.Stacks, report.Stack.Usable) {
		plan.Findings = append(plan.Findings, change.LedgerFindings...)
	}
	return plan, nil
}

func (o PlanOptions) planWorkingTree(ctx context.Context, b *bot) error {
	tree, err := b.trees.WorkingTree(ctx, o.Base)
	if err != nil {
		return err
	}
	change, err := b.history.Change(ctx, tree, 0)
	if err == nil && len(o.Stacks) > 0 {
		change.Stacks, err = selectStacks(tree, o.Stacks...)
	}
	if err != nil {
		return err
	}
	if len(change.Stacks) > 0 {
		change.Ledger, _ = b.history.States.LedgerForPlans(ctx, tree)
	}
	plan, err := b.planChange(ctx, tree, change, tree.Stacks.Named(change.Stacks), nil, nil)
	switch {
	case err != nil:
		return err
	case plan.Empty():
		b.Logf("The working tree's changes affect no stack. To plan one anyway: tofubot plan -d STACK")
	case o.Full:
		fmt.Fprintln(b.Stdout, render.PlanFile(plan.Plan))
	default:
		fmt.Fprintln(b.Stdout, render.PlanComment(plan.Plan))
	}
	return publish.PlanVerdict(plan.Plan, b.Logf)
}

// selectStacks finds the stacks that an operator named.
func selectStacks(tree *checkout.Tree, names ...string) ([]string, error) {
	all := stack.Names(tree.Stacks.Stacks)
	chosen, unknown := command.Command{Stacks: names}.Select(all)
	if len(unknown) > 0 {
		return nil, fmt.Errorf("%q is not a stack; name one of: %s", unknown[0].Args["stack"], strings.Join(all, ", "))
	}
	return chosen, nil
}
