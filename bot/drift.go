package bot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/drift"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/planner"
	"gitlab.com/tofubot/tofubot/internal/publish"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// ErrDrift is what Drift returns when every check ran and a stack differs from the code.
var ErrDrift = publish.ErrDrift

// DriftOptions are the options of Drift.
type DriftOptions struct {
	// Dir is any folder of the repository. Default: CI_PROJECT_DIR, else the current one.
	Dir            string
	Stdout, Stderr io.Writer
	// Publish reports what the pipeline's parallel jobs found, and plans nothing.
	Publish bool
}

// Drift plans every stack of the environment's branch, prints what has drifted, and keeps the issues
// about it true. Outside CI it plans the working tree, and keeps issues only if TOFUBOT_TOKEN is set.
func Drift(ctx context.Context, o DriftOptions) error {
	return run(ctx, o.Dir, o.Stdout, o.Stderr, ownToken, o.checkDrift)
}

func (o DriftOptions) checkDrift(ctx context.Context, b *bot) (err error) {
	r := publish.DriftReport{Settings: config.Defaults().Drift}
	if o.Publish {
		if newer, err := b.history.HasNewerRun(ctx); err != nil || newer {
			b.Logf("A later drift check has reported, or GitLab does not say whether one has. The issues stay as they are.")
			return err
		}
		r, err = publish.JoinDrift(b.publish)
	} else {
		err = planAll(ctx, b, &r)
	}
	if err != nil {
		r.Findings = append(r.Findings, b.Failure(err))
	}
	if publish.Sharded(b.Env) && !o.Publish {
		return errors.Join(err, publish.WriteShard(b.publish, "drift", r))
	}
	return b.publish.Drift(ctx, r)
}

// planAll plans this job's share of the stacks, and asks the ledger why they differ.
func planAll(ctx context.Context, b *bot, r *publish.DriftReport) error {
	settings, _ := lenientSettings(b.world.Files).For(b.Env.Environment)
	if settings.Drift.Timeout != 0 { // for the issue about a failure
		r.Settings = settings.Drift
	}
	var err error
	if r.Confidential, err = b.publish.IssuesAreConfidential(ctx, r.Settings); err != nil {
		return err
	}
	started := b.Now()
	r.Started = started
	tree, err := driftTree(ctx, b)
	if err != nil {
		return err
	}
	r.Commit, r.Settings, r.Expected = tree.Commit, tree.Settings.Drift, stack.Names(tree.Stacks.Stacks)
	r.Rules = publish.RulesOf(tree.Settings)
	r.Confidential = r.Confidential || b.Env.InCI() && r.Settings.Confidential != nil && *r.Settings.Confidential
	stop, cancel := context.WithTimeout(b.Stop, r.Settings.Timeout)
	defer cancel()
	l, _ := b.history.States.LedgerForPlans(ctx, tree) // findCauses fails if it still cannot be read
	plans, err := b.plan(ctx, stop, tree, publish.OwnShare(b.Env, tree.Stacks.Stacks), l,
		planner.Options{Drift: true, Confidential: func(string) bool { return r.Confidential }})
	if err == nil {
		r.Checks, err = findCauses(ctx, b, tree, plans, started)
	}
	return err
}

// driftTree returns the branch's tip. Outside CI that must be what the working tree holds, if issues are to be written about it.
func driftTree(ctx context.Context, b *bot) (*checkout.Tree, error) {
	if b.Env.InCI() {
		tip, err := b.protectedTip(ctx)
		if err != nil {
			return nil, err
		}
		return b.trees.Open(ctx, tip, tip, nil)
	}
	head, err := b.trees.Repo.Head(ctx)
	if err != nil {
		return nil, err
	}
	tree, err := b.trees.Here(ctx, head, head, nil)
	if err != nil || b.GitLab == nil {
		return tree, err
	}
	tip, err := b.GitLab.Branch(ctx, tree.Branch)
	if err != nil {
		return nil, err
	}
	dirty, err := b.trees.Repo.Dirty(ctx)
	if err == nil && (dirty || head != tip.Commit) {
		err = fmt.Errorf("the working tree is not the tip of %s, so its plans say nothing of drift; update the clone, and commit or ignore its other files", tree.Branch)
	}
	return tree, err
}

// findCauses reads the ledger after the plans, so that it shows every apply that overlapped them.
func findCauses(ctx context.Context, b *bot, tree *checkout.Tree, plans []*planner.Plan, started time.Time) ([]drift.Check, error) {
	var l ledger.Ledger
	if file, err := b.history.States.OpenLedger(ctx, tree); err == nil {
		l = file.Ledger()
	} else if !errors.Is(err, backend.ErrNoPlace) {
		return nil, err
	}
	if l.Format == 0 {
		l.Commit = tree.Commit
	}
	facts, err := b.history.Gather(ctx, tree, l)
	if err != nil {
		return nil, err
	}
	var checks []drift.Check
	for _, o := range facts.Orphans {
		if tree.Stacks.Get(o.Name) == nil {
			checks = append(checks, drift.OfOrphan(o))
		}
	}
	statuses := ledger.Assess(l, facts)
	for i := 0; i < len(plans) && err == nil; i++ {
		plan, status := plans[i], statuses[plans[i].Stack.Name]
		gate.MarkSources(&plan.Report, status.Entry, nil, report.Shown{})
		check := drift.Check{Stack: plan.Report, Unapplied: drift.Unapplied(status)}
		if applies := status.Entry.Applies; len(applies) > 0 {
			check.LastApply = applies[len(applies)-1]
		}
		check.Stack.Findings = append(check.Stack.Findings, gate.Moved(plan.Report, plan.StartsEmpty, facts.Orphans)...)
		if !status.Running {
			check.Unapplied = slices.Concat(check.Unapplied, gate.Unfinished(plan.Stack.Name, status.Entry, false), gate.Unrestored(plan.Report, status.Entry))
		}
		var lock *backend.Lock
		if plan.Stack.Backend.Locks && check.Changes() {
			var state backend.State
			if state, err = b.world.Backends.State(plan.Stack.Backend); err == nil {
				lock, err = state.Lock(ctx)
			}
		}
		check.Busy = drift.Busy(status, lock, started)
		checks = append(checks, check)
	}
	return checks, err
}
