package history

import (
	"context"
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/command"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/thread"
)

// Choice is what a merge request's pipeline is to plan.
type Choice struct {
	Stacks []*stack.Stack
	// InReply is set if the plans are not those of the plan comment.
	InReply bool
	// Again is set if this pipeline is not a push's first: it was run again, or by /plan, or by a merge train.
	Again bool
	// Standing is the record of the plan comment, if there is one.
	Standing *report.Record
	Findings []report.Finding
}

// Choose takes the stacks that a change affects, or those that a /plan named. A pipeline of only some is green only
// if the others have a plan of this head that could be applied, or it would take the place of a red one.
func (h *History) Choose(ctx context.Context, tree *checkout.Tree, c Change, head string) (Choice, error) {
	env, all := h.job.Env, stack.Names(tree.Stacks.Stacks)
	t, err := h.job.Thread(ctx, thread.Ref{IID: c.MergeRequest})
	if err != nil {
		return Choice{}, err
	}
	own, _ := h.AsIfMerged(ctx, c.MergeRequest, head) // its thread is read
	scopeOf := func(name string) report.Scope {
		return gate.AfterMerge(name, c.Ledger.EntryOf(name), []ledger.Merge{own}).Scope()
	}
	request, _ := t.PlanRequest(env.Environment, env.UserID, env.PipelineID)
	offered := slices.DeleteFunc(all, func(name string) bool {
		return request.IsZero() && !slices.Contains(c.Stacks, name) && scopeOf(name).IsZero()
	})
	chosen, unknown := command.Command{Stacks: request.Stacks}.Select(offered)
	choice, covered := Choice{Findings: report.AsWarnings(unknown...)}, t.PlanComment(env.Environment).Covers(head, c.Stacks, chosen)
	if standing := t.PlanComment(env.Environment); standing != nil {
		choice.Standing = standing.Record
	}
	choice.Again = env.InTrain() || request.Pipeline != 0 || choice.Standing != nil && choice.Standing.Commit == head
	named := command.Command{Stacks: request.Stacks}.Among(offered)
	switch {
	case env.InTrain():
	case !request.IsZero():
		if choice.InReply, choice.Findings = true, unknown; !covered && len(unknown) == 0 {
			choice.Findings = []report.Finding{report.Refuse(report.OthersUnplanned)}
		}
	case len(request.Stacks) > 0 && len(unknown) == 0 && covered:
		choice.InReply = !slices.Equal(chosen, slices.Sorted(slices.Values(c.Stacks)))
	default:
		chosen = offered
	}
	for _, s := range tree.Stacks.Named(chosen) {
		// A scope lasts until a push, or another /plan that names its stack.
		scope := request.Scope
		if !slices.Contains(named, s.Name) {
			scope = scopeOf(s.Name)
		}
		choice.Stacks = append(choice.Stacks, s.With(scope))
	}
	if choice.InReply && slices.ContainsFunc(c.Stacks, func(name string) bool { return !slices.Contains(chosen, name) }) {
		choice.Findings = append(choice.Findings, report.Find(report.Note, report.PartOfPlan))
	}
	return choice, nil
}

// Ahead returns where the stacks stand at the tip that a merge request was merged into. All the merges have their records.
func (h *History) Ahead(ctx context.Context, t *checkout.Tree, c Change, stacks []*stack.Stack) (map[string]ledger.Status, error) {
	if c.Ledger.Format == 0 || !slices.ContainsFunc(stacks, func(s *stack.Stack) bool { return c.Ledger.EntryOf(s.Name).Commit != t.Base }) {
		return nil, nil
	}
	tip, err := h.trees.At(ctx, t.Base)
	if checkout.Invalid(err) { // this merge request may be what mends it
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	facts, err := h.Gather(ctx, tip, c.Ledger)
	if err != nil {
		return nil, err
	}
	statuses := ledger.Assess(c.Ledger, facts)
	return statuses, h.AddRecords(ctx, statuses)
}

// AsIfMerged returns an open merge request as if it were merged now.
func (h *History) AsIfMerged(ctx context.Context, iid int64, head string) (ledger.Merge, error) {
	t, err := h.job.Thread(ctx, thread.Ref{IID: iid})
	if err != nil {
		return ledger.Merge{}, err
	}
	return ledger.Merge{MergeRequest: iid, Head: head, MergedAt: h.job.Now().Add(time.Minute), Records: t.Records(h.job.Env.Environment)}, nil
}

// ExposedStates names the stacks, of any environment, whose state a Maintainer's job token may be able to write from a merge request.
func (h *History) ExposedStates(ctx context.Context, t *checkout.Tree) (names []string, err error) {
	var all []*stack.Stack
	for _, environment := range t.File.EnvironmentsOr(h.job.Env.Environment) {
		view, err := h.trees.As(ctx, t, environment)
		if err != nil {
			return nil, err
		}
		all = append(all, view.Stacks.Stacks...)
	}
	if all = slices.DeleteFunc(all, func(s *stack.Stack) bool { return !s.Backend.MayBeInGitLab }); len(all) == 0 {
		return nil, nil
	}
	rules, err := h.job.GitLab.States.Rules(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range all {
		if at := s.Backend.InGitLab; (at.Project != "" || !rules.Protects(at.Key)) && !slices.Contains(names, s.Name) {
			names = append(names, s.Name)
		}
	}
	return names, nil
}
