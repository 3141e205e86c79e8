package bot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/planner"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/state"
	"gitlab.com/tofubot/tofubot/render"
)

// proposal is what a change would do, for review.
type proposal struct {
	render.Plan
	Started time.Time
	// Expected lists the stacks of all parallel jobs together.
	Expected []string
}

func (p proposal) empty() bool { return len(p.Stacks) == 0 && len(p.Findings) == 0 }

// changeFacts is what is known of a change before it is planned.
type changeFacts struct {
	mergeRequest int64
	changes      []git.Change
	reasons      map[string][]string
	// stacks are those it affects, and those that hold an earlier version of it.
	stacks []string
	ledger state.Ledger
	// ledgerErr says why the ledger could not be read.
	ledgerErr error
}

func (j *job) changeFacts(ctx context.Context, c *checkout, mergeRequest int64) (f changeFacts, err error) {
	f.mergeRequest = mergeRequest
	if c.base == "" {
		j.logf("There is no branch of origin to compare with, so every stack counts as affected.")
		f.stacks = pathsOf(c.stacks.Stacks)
		return f, nil
	}
	if f.changes, err = j.repo.Changed(ctx, c.base, c.commit); err != nil {
		return f, err
	}
	if f.reasons, err = j.affected(ctx, c, c.base, "", git.Paths(f.changes)); err != nil {
		return f, err
	}
	if mergeRequest != 0 {
		f.ledger, f.ledgerErr = j.ledgerForPlans(ctx, c)
	}
	for _, s := range c.stacks.Stacks {
		if len(f.reasons[s.Path]) > 0 || mergeRequest != 0 && f.ledger.Stacks[s.Path].Hold.MergeRequest == mergeRequest {
			f.stacks = append(f.stacks, s.Path)
		}
	}
	return f, nil
}

// propose plans the chosen stacks, and adds all that a reviewer should know.
func (j *job) propose(ctx context.Context, c *checkout, f changeFacts, chosen []string, p *proposal) error {
	p.Job, p.TargetCommit, p.Expected = j.byline(""), c.base, chosen
	p.When, p.Message, p.After, p.BeforeMerge = c.settings.Apply.When, c.settings.Apply.Message, c.settings.After, c.settings.Apply.BeforeMerge
	if f.mergeRequest != 0 {
		p.Target = j.branch(c.settings)
	}
	var plans []*planner.Plan
	if stacks := j.ownShare(c.inOrder(chosen)); len(stacks) > 0 {
		ledger := f.ledger
		if f.mergeRequest == 0 {
			ledger, _ = j.ledgerForPlans(ctx, c)
		}
		err := j.withPlanner(ctx, c, planner.Options{Ledger: func() state.Ledger { return ledger }}, func(pl *planner.Planner) error {
			plans = pl.Plan(j.stop, stacks)
			return nil
		})
		if err != nil {
			return err
		}
	}
	former, err := j.formerStacks(ctx, c, c.base, f.changes)
	if err != nil {
		return err
	}
	for _, path := range f.ledger.HeldBy(f.mergeRequest) {
		former[path] = f.ledger.Stacks[path]
	}
	entries := map[string]state.Entry{}
	if slices.ContainsFunc(plans, func(plan *planner.Plan) bool { return plan.StartsEmpty }) {
		maps.Copy(entries, merged(f.ledger.Stacks))
	}
	maps.Copy(entries, former)
	orphans, err := j.orphans(ctx, c, entries)
	if err != nil {
		return err
	}
	earlier := map[string]report.Stack{}
	for _, plan := range plans {
		s := plan.Report
		gate.AwaitUpstream(&s, plan.Stack.DependsOn, earlier)
		s.Findings = slices.Concat(s.Findings, gate.Moved(s, plan.StartsEmpty, orphans), gate.Forewarn(s, c.settings.Guardrails), j.standingNotes(ctx, c, f, s))
		earlier[s.Path], p.Stacks = s, append(p.Stacks, s)
	}
	for _, o := range orphans {
		if _, removedHere := former[o.Path]; removedHere {
			p.Findings = append(p.Findings, o.Warning().Masked(j.secrets.Hide))
		}
	}
	if later := slices.DeleteFunc(c.stacks.Dependents(chosen...), func(path string) bool { return slices.Contains(chosen, path) }); len(later) > 0 {
		p.Findings = append(p.Findings, report.Find(report.Note, report.Dependents).Listing(later))
	}
	p.Findings = append(p.Findings, stack.Committed(j.repo.Root, git.Paths(f.changes), j.secrets)...)
	if slices.ContainsFunc(p.Stacks, usable) {
		p.Findings = append(p.Findings, j.ledgerFindings(f.ledgerErr)...)
	}
	return nil
}

// ledgerFindings say before the merge why the job that applies would get no ledger.
func (j *job) ledgerFindings(err error) []report.Finding {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errNoBucket):
		return []report.Finding{report.Refuse(report.LedgerHasNoPlace)}
	default: // that job has another key
		return []report.Finding{report.Find(report.Warning, report.LedgerUnread).Showing(j.secrets.Hide(err.Error()))}
	}
}

// merged leaves out the entries of stacks that an unmerged change applied.
func merged(entries map[string]state.Entry) map[string]state.Entry {
	entries = maps.Clone(entries)
	maps.DeleteFunc(entries, func(_ string, e state.Entry) bool { return e.Hold.MergeRequest != 0 })
	return entries
}

// standingNotes says what the ledger adds to a stack's plan.
func (j *job) standingNotes(ctx context.Context, c *checkout, f changeFacts, s report.Stack) []report.Finding {
	var notes []report.Finding
	e := f.ledger.Stacks[s.Path]
	own := f.mergeRequest != 0 && e.Hold.MergeRequest == f.mergeRequest
	if s.Planned() && len(s.Changes) == 0 && len(f.reasons[s.Path]) > 0 && !own {
		notes = append(notes, report.Find(report.Note, report.EmptyPlan))
	}
	if !own {
		// Unless we know that a hold has ended, it stands.
		if holder, _ := j.holder(ctx, e.Hold, c.base); gate.Holds(e.Hold, holder) {
			notes = append(notes, report.Find(report.Warning, report.Held, "mr", e.Hold.MergeRequest))
		}
	}
	if e.Unfinished() {
		notes = append(notes, report.Find(report.Warning, report.ApplyUnderWay, "job", e.Attempt.JobURL))
	}
	return notes
}

// verdict logs what keeps a plan from being applied, and returns an error if anything does.
func (j *job) verdict(p render.Plan) error {
	var failed []string
	for _, s := range p.Stacks {
		for _, f := range s.Blocking() {
			j.logf("%s: %s", s.Path, render.Sentence(p.Job, f))
		}
		if !usable(s) {
			failed = append(failed, s.Path)
		}
	}
	for _, f := range p.Findings {
		if f.Level == report.Blocking {
			return errors.New(render.Sentence(p.Job, f))
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("no plan that could be applied: %s", strings.Join(failed, ", "))
	}
	return nil
}

// usable reports whether a plan leaves the job green. Waiting for an upstream stack is no failure.
func usable(s report.Stack) bool {
	return (s.Planned() || s.Has(report.AwaitsUpstream)) && len(s.Blocking()) == 0
}
