// Package gate decides what may be applied: facts in, refusals out. It does no I/O.
package gate

import (
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// Review says which plans of one stack were shown for review.
type Review struct {
	// shown holds those that count, oldest first.
	shown []reviewed
	// whole is set if every unapplied merge has one, and newest if the last has.
	whole, newest bool
	// applies are the stack's latest, and failedAt when one last stopped halfway.
	applies  []ledger.Apply
	failedAt time.Time
	// lacking says why no plan is accepted.
	lacking report.Refusal
}

// reviewed is a plan that was shown.
type reviewed struct {
	report.Shown
	// started is when its job began, and mergedAt when its merge request was merged.
	started, mergedAt time.Time
}

// Unreviewed accepts only a plan with no changes.
func Unreviewed(why report.Refusal) Review { return Review{lacking: why} }

// AfterMerge is the review for the merges, oldest first, that a stack has not had applied.
func AfterMerge(stack string, e ledger.Entry, merges []ledger.Merge) Review {
	merges = slices.DeleteFunc(slices.Clone(merges), e.Hold.Applied)
	if len(merges) == 0 {
		return Unreviewed(nothingMerged(e))
	}
	r := Review{applies: e.Applies}
	for _, m := range merges {
		if m.MergeRequest == 0 {
			return Unreviewed(report.Refuse(report.DirectPush, "commit", m.Commit, "rewrite", m.Rewrite))
		}
		shown, found := atMerge(stack, e, m)
		switch r.newest = found && !shown.Unseen && !shown.At.Before(e.FailedAt); {
		case !found:
			r.lacking = report.Refuse(report.NoRecord, "mr", m.MergeRequest)
		case shown.Unseen:
			r.lacking = report.Refuse(report.Unseen, "mr", m.MergeRequest)
		case !r.newest:
			r.lacking = stoppedHalfway(e)
		default:
			shown.mergedAt = m.MergedAt
			r.shown = append(r.shown, shown)
		}
	}
	r.whole = len(r.shown) == len(merges)
	return r
}

// atMerge is the plan of a merge request's final head that stood when it was merged.
func atMerge(stack string, e ledger.Entry, m ledger.Merge) (reviewed, bool) {
	return latest(m.Records, stack, e, func(record report.Record, s report.Shown) bool {
		return !record.Fresh && record.Commit == m.Head && s.At.Before(m.MergedAt)
	})
}

// PlannedSince reports whether a merge request that was applied before its merge has since been shown more to do.
func PlannedSince(stack string, e ledger.Entry, m ledger.Merge) bool {
	shown, found := atMerge(stack, e, m)
	return found && shown.Digest != report.Digest{} && shown.started.After(e.Attempt.At)
}

func stoppedHalfway(e ledger.Entry) report.Refusal {
	if e.Targeted {
		return report.Refuse(report.TargetedRest)
	}
	return report.Refuse(report.PartlyApplied)
}

func nothingMerged(e ledger.Entry) report.Refusal {
	switch {
	case e.Recheck.Upstream != "":
		return report.Refuse(report.UpstreamChanged, "upstream", e.Recheck.Upstream)
	case e.Hold.MergeRequest != 0:
		return report.Refuse(report.UndoesUnmerged, "mr", e.Hold.MergeRequest)
	case !e.FailedAt.IsZero():
		return stoppedHalfway(e)
	}
	return report.Refuse(report.NothingShown)
}

// ForCommand is the review for an /apply written at a time. On an open merge request, only plans of its
// head count; elsewhere head is empty.
func ForCommand(stack string, e ledger.Entry, head string, written time.Time, records []report.Record) Review {
	ofHead := func(record report.Record, _ report.Shown) bool { return head == "" || record.Commit == head }
	newest, found := latest(records, stack, e, ofHead)
	if !found {
		return Unreviewed(report.Refuse(report.NothingShown))
	}
	stood, found := latest(records, stack, e, func(record report.Record, s report.Shown) bool {
		return ofHead(record, s) && s.At.Before(written)
	})
	if !found || !stood.Same(newest.Shown) {
		return Unreviewed(report.Refuse(report.PlanAfterCommand))
	}
	return Review{shown: []reviewed{stood}, whole: true, newest: true, applies: e.Applies, failedAt: e.FailedAt}
}

// latest also finds a plan under a name that the stack had, and passes over one whose scope is done.
func latest(records []report.Record, stack string, e ledger.Entry, counts func(report.Record, report.Shown) bool) (newest reviewed, found bool) {
	for _, record := range records {
		shown, ok := record.Stacks[stack]
		for i := len(e.FormerNames) - 1; !ok && i >= 0; i-- {
			shown, ok = record.Stacks[e.FormerNames[i]]
		}
		scoped := !shown.Scope.IsZero()
		if shown.Scope = e.Left(shown.Scope); ok && scoped != shown.Scope.IsZero() && counts(record, shown) && !shown.At.Before(newest.At) {
			if newest, found = (reviewed{Shown: shown, started: record.Started}), true; record.Started.IsZero() {
				newest.started = shown.At
			}
		}
	}
	return newest, found
}

// Scope is that of the newest plan.
func (r Review) Scope() (scope report.Scope) {
	if len(r.shown) > 0 {
		scope = r.shown[len(r.shown)-1].Scope
	}
	return scope
}

// WithPending adds the replacements that unapplied merges have asked for. Like their code, those are in every
// plan of the whole stack until they are applied.
func WithPending(scope report.Scope, stack string, e ledger.Entry, merges []ledger.Merge) report.Scope {
	if scope.Targets() {
		return scope
	}
	for _, m := range merges {
		shown, _ := atMerge(stack, e, m)
		scope = scope.With(shown.Scope)
	}
	return scope
}

// SecretVariables returns the variables that the shown plans left out of their digests. It is nil if none
// of them could be compared, and the job then goes by its own rule.
func (r Review) SecretVariables() (names []string) {
	for _, shown := range r.shown {
		if shown.Key != "" {
			names = append(append([]string{}, names...), shown.SecretVariables...)
		}
	}
	return names
}
