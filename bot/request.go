package bot

import (
	"context"
	"maps"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/apply"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/planner"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/state"
)

// request is an apply request, with what it was built from.
type request struct {
	apply.Request
	checkout *checkout
	book     *state.Book
	survey   *survey
	// mergeAfter is set if the open merge request is to be merged once all went well.
	mergeAfter bool
	// confidential is set if what is only for a drift issue must stay out of the log.
	confidential bool
}

// add asks for a stack. All who wait for it are told the outcome.
func (r *request) add(s *stack.Stack, review gate.Review) {
	p := r.survey.stacks[s.Path]
	t := apply.Target{Stack: s, Inputs: p.inputs, Entry: p.entry, Running: p.running, Review: review}
	if p.held() && p.entry.Hold.MergeRequest != r.Unmerged {
		t.Standing.HeldBy = p.entry.Hold.MergeRequest
	}
	waiting := []state.Thread{r.Origin.Thread}
	for _, l := range p.pending {
		waiting = append(waiting, state.Thread{IID: l.MergeRequest})
	}
	if p.holder.Landed {
		waiting = append(waiting, state.Thread{IID: p.entry.Hold.MergeRequest})
		t.Settled = !p.due() && r.Origin.Command == 0
	}
	if p.entry.Unfinished() {
		waiting = append(waiting, p.entry.Attempt.Threads...)
	}
	t.Threads = state.JoinThreads(waiting, p.entry.Recheck.Threads)
	r.Targets = append(r.Targets, t)
}

// complete adds the targets' dependents, except those left out on purpose, and the facts that admit them all.
func (j *job) complete(ctx context.Context, r *request, leftOut []string) error {
	c := r.checkout
	r.Base, r.Orphans = c.base, r.survey.orphans
	if len(r.Targets) == 0 {
		return nil
	}
	var asked []string
	for _, t := range r.Targets {
		asked = append(asked, t.Stack.Path)
	}
	for _, s := range c.inOrder(c.stacks.Dependents(asked...)) {
		if !slices.Contains(asked, s.Path) && !slices.Contains(leftOut, s.Path) && !r.survey.stacks[s.Path].ahead {
			r.add(s, gate.Review{})
			r.Targets[len(r.Targets)-1].Follower = true
		}
	}
	others, err := j.otherLedgers(ctx, c)
	if err != nil {
		return err
	}
	for i := range r.Targets {
		t := &r.Targets[i]
		t.Standing.Frozen = j.env.Freeze != "" && j.env.Freeze != "false"
		t.Findings = sharedWith(others, t.Stack)
	}
	return j.checkPromotion(ctx, r, others[c.settings.After])
}

// sharedWith refuses a state that another environment's ledger names. It catches the environments that
// .tofubot.yml does not list.
func sharedWith(others map[string]state.Ledger, s *stack.Stack) []report.Refusal {
	for _, environment := range slices.Sorted(maps.Keys(others)) {
		for _, e := range others[environment].Stacks {
			if e.Key != "" && e.Key == s.Backend.Key && e.Bucket == s.Backend.Bucket && e.Inputs != "" {
				return []report.Refusal{report.Refuse(report.StateTaken, "environment", environment, "key", e.Key)}
			}
		}
	}
	return nil
}

func onlyIssues(threads []state.Thread) bool {
	return !slices.ContainsFunc(threads, func(t state.Thread) bool { return !t.Issue })
}

// fulfil runs the apply sequence and tells everyone what came of it.
func (j *job) fulfil(ctx context.Context, r *request) error {
	var messages []state.Message
	if len(r.Targets) == 0 {
		j.logf("Nothing is due in %s.", j.env.Environment)
		return j.publishResults(ctx, r, nil)
	}
	o := planner.Options{Ledger: r.book.Ledger, Applies: true, SecretVariables: map[string][]string{}}
	forIssues := map[string]bool{}
	for _, t := range r.Targets {
		o.SecretVariables[t.Stack.Path] = t.Review.SecretVariables()
		if onlyIssues(t.Threads) {
			forIssues[t.Stack.Path] = true
		}
	}
	if len(forIssues) > 0 {
		// If GitLab does not say, they count as confidential.
		r.confidential, _ = j.issuesAreConfidential(ctx, r.checkout.settings.Drift)
	}
	o.Confidential = func(stack string) bool { return r.confidential && forIssues[stack] }
	ran := false
	err := j.withPlanner(ctx, r.checkout, o, func(p *planner.Planner) error {
		applier := apply.Applier{
			Env: j.env, Root: j.repo.Root, Settings: r.checkout.settings, Stacks: r.checkout.stacks,
			Planner: p, Stores: &j.stores, Book: r.book, Secrets: j.secrets, Logf: j.logf, Now: j.now,
		}
		messages, ran = applier.Run(j.stop, r.Request), true
		return nil
	})
	if !ran {
		return j.notBegun(ctx, r.Origin, err)
	}
	if err != nil {
		j.logf("Cleaning up failed: %v", err)
	}
	return j.publishResults(ctx, r, messages)
}
