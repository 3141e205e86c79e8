package gate

import (
	"slices"

	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// InTrain refuses a train's plan of a stack unless it was reviewed: on the merge request alone, or together
// with the merges ahead of it that are not applied yet.
func InTrain(plan *report.Stack, e ledger.Entry, ahead []ledger.Merge, own ledger.Merge) []report.Refusal {
	if alone := *plan; len(ahead) > 0 {
		alone.Changes = slices.Clone(plan.Changes) // a comparison marks them
		if len(InTrain(&alone, e, nil, own)) == 0 {
			return nil
		}
	}
	review := AfterMerge(plan.Path, e, append(slices.Clone(ahead), own))
	if _, refusals := review.Compare(plan); len(plan.Changes) > 0 {
		return refusals
	}
	return slices.DeleteFunc(review.Explain(plan), func(f report.Finding) bool { return f.Level != report.Blocking })
}
