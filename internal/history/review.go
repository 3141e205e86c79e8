package history

import (
	"context"
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/command"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/thread"
)

// Scope narrows a plan to the stacks that a /plan named. It does so only if the others have a plan of this
// head that could be applied, or a green pipeline would take the place of a red one.
func (h *History) Scope(ctx context.Context, iid int64, head string, affected []string) (chosen []string, unknown []report.Finding, err error) {
	env := h.job.Env
	t, err := h.job.Thread(ctx, thread.Ref{IID: iid})
	if err != nil {
		return nil, nil, err
	}
	scope, _ := t.Scope(env.Environment, env.UserID, env.PipelineID)
	chosen, unknown = command.Command{Stacks: scope.Stacks}.Select(affected)
	if len(unknown) > 0 || !t.PlanComment(env.Environment).Covers(head, affected, chosen) {
		chosen = affected
	}
	return chosen, report.AsWarnings(unknown...), nil
}

// Ahead returns where the stacks stand at the tip that a merge request was merged into, and that merge
// request as if it were merged now. All the merges have their records.
func (h *History) Ahead(ctx context.Context, t *checkout.Tree, c Change, head string) (statuses map[string]ledger.Status, own ledger.Merge, err error) {
	notes, err := h.job.Thread(ctx, thread.Ref{IID: c.MergeRequest})
	if err != nil {
		return nil, own, err
	}
	own = ledger.Merge{MergeRequest: c.MergeRequest, Head: head, MergedAt: h.job.Now().Add(time.Minute), Records: notes.Records(h.job.Env.Environment)}
	if c.Ledger.Format == 0 {
		return nil, own, nil
	}
	tip, err := h.trees.At(ctx, t.Base)
	if err != nil {
		return nil, own, err
	}
	facts, err := h.Gather(ctx, tip, c.Ledger)
	if err != nil {
		return nil, own, err
	}
	statuses = ledger.Assess(c.Ledger, facts)
	return statuses, own, h.AddRecords(ctx, statuses)
}

// StatesInGitLab names the stacks, of any environment, whose state a Maintainer's job token may be able to write.
func (h *History) StatesInGitLab(ctx context.Context, t *checkout.Tree) (names []string, err error) {
	for _, environment := range t.File.EnvironmentsOr(h.job.Env.Environment) {
		view, err := h.trees.As(ctx, t, environment)
		if err != nil {
			return nil, err
		}
		for _, s := range view.Stacks.Stacks {
			if s.Backend.MayBeInGitLab && !slices.Contains(names, s.Name) {
				names = append(names, s.Name)
			}
		}
	}
	return names, nil
}
