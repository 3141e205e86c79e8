package bot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/drift"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/planner"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/state"
)

// inspect plans this job's share of the stacks, and asks the ledger why they differ.
func (j *job) inspect(ctx context.Context, in *inspection) error {
	_, settings, err := j.settingsHere()
	if err != nil {
		return err
	}
	in.Settings = settings.Drift
	if j.gitlab != nil {
		project, err := j.gitlab.Project(ctx)
		if err != nil {
			return err
		}
		j.env.DefaultBranch = project.DefaultBranch
	}
	started := j.now()
	c, err := j.driftCheckout(ctx, j.branch(settings))
	if err != nil {
		return err
	}
	in.Commit, in.Settings, in.Default, in.Expected = c.commit, c.settings.Drift, j.isDefault, pathsOf(c.stacks.Stacks)
	stop, cancel := context.WithTimeout(j.stop, c.settings.Drift.Timeout)
	defer cancel()
	if in.Confidential, err = j.issuesAreConfidential(ctx, c.settings.Drift); err != nil {
		return err
	}
	var plans []*planner.Plan
	ledger, _ := j.ledgerForPlans(ctx, c) // explain fails if it still cannot be read
	o := planner.Options{Drift: true, Ledger: func() state.Ledger { return ledger }, Confidential: func(string) bool { return in.Confidential }}
	err = j.withPlanner(ctx, c, o, func(p *planner.Planner) error {
		plans = p.Plan(stop, j.ownShare(c.stacks.Stacks))
		return nil
	})
	if err != nil {
		return err
	}
	// Read after the plans, the ledger shows every apply that overlapped them.
	in.Checks, err = j.explain(ctx, c, plans, started)
	return err
}

// driftCheckout returns the branch's tip. Outside CI that must be what the working tree holds, if issues
// are to be written about it.
func (j *job) driftCheckout(ctx context.Context, branch string) (*checkout, error) {
	if j.env.InCI() {
		return j.checkOutProtected(ctx, branch)
	}
	head, err := j.repo.Head(ctx)
	if err != nil {
		return nil, err
	}
	if j.gitlab != nil {
		tip, err := j.gitlab.Branch(ctx, branch)
		if err != nil {
			return nil, err
		}
		dirty, err := j.repo.Dirty(ctx)
		if err != nil {
			return nil, err
		}
		if dirty || head != tip.Commit {
			return nil, fmt.Errorf("the working tree is not the tip of %s, so its plans say nothing of drift; update the clone, and commit or ignore its other files", branch)
		}
	}
	return j.read(ctx, head, head, nil)
}

func (j *job) explain(ctx context.Context, c *checkout, plans []*planner.Plan, started time.Time) ([]drift.Check, error) {
	var ledger state.Ledger
	if book, err := j.openBook(ctx, c, j.env.Environment); err == nil {
		ledger = book.Ledger()
	} else if !errors.Is(err, errNoBucket) {
		return nil, err
	}
	if ledger.Format == 0 {
		ledger.Commit = c.commit
	}
	s, err := j.survey(ctx, c, ledger)
	if err != nil {
		return nil, err
	}
	checks, err := j.orphanChecks(ctx, c, ledger)
	if err != nil {
		return nil, err
	}
	for _, plan := range plans {
		p := s.stacks[plan.Stack.Path]
		check := drift.Check{Stack: plan.Report, Unapplied: drift.Unapplied(p.entry, p.pending, p.holder)}
		check.Stack.Findings = append(check.Stack.Findings, gate.Moved(plan.Report, plan.StartsEmpty, s.orphans)...)
		if p.entry.Unfinished() && !p.running {
			check.Unapplied = append(check.Unapplied, gate.Unfinished(plan.Stack.Path, p.entry, false)...)
		}
		activity := drift.Activity{Held: p.held(), JobRunning: p.running, Ahead: p.ahead, Started: started}
		if backend := plan.Stack.Backend; backend.Locks && check.Changes() {
			store, err := j.stores.For(backend.Bucket, backend.Settings)
			if err == nil {
				activity.Lock, err = store.Lock(ctx, backend.Key)
			}
			if err != nil {
				return nil, err
			}
		}
		check.Busy = drift.Busy(p.entry, activity)
		checks = append(checks, check)
	}
	return checks, nil
}

// orphanChecks reports the stacks that have resources and no code on the branch.
func (j *job) orphanChecks(ctx context.Context, c *checkout, ledger state.Ledger) ([]drift.Check, error) {
	orphans, err := j.orphans(ctx, c, ledger.Stacks)
	var checks []drift.Check
	for _, o := range slices.DeleteFunc(orphans, func(o gate.Orphan) bool { return c.stacks.Get(o.Path) != nil }) {
		e := state.Entry{Hold: ledger.Stacks[o.Path].Hold}
		holder, err := j.holder(ctx, e.Hold, c.commit)
		if err != nil {
			return nil, err
		}
		checks = append(checks, drift.Check{
			Stack: report.Stack{Path: o.Path}, Orphan: true, Busy: gate.Holds(e.Hold, holder),
			Unapplied: append(drift.Unapplied(e, nil, holder), o.Warning().Masked(j.secrets.Hide)),
		})
	}
	return checks, err
}
