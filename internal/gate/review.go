// Package gate decides what may be applied: facts in, refusals out. It does no I/O.
package gate

import (
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/state"
)

// Landing is a change that reached the branch: a merge request, or a direct push if MergeRequest is 0.
type Landing struct {
	Commit       string
	MergeRequest int64
	Head         string
	MergedAt     time.Time
	// Records are those that the bot's users posted on the merge request, for this environment.
	Records []report.Record
}

// Review says which plans of one stack were shown for review.
type Review struct {
	// accepted holds the ways to a plan that may be applied: each is some shown plans, added up.
	accepted [][]report.Shown
	shown    []report.Shown
	// lacking says why no plan is accepted.
	lacking report.Refusal
}

// Unreviewed accepts only a plan with no changes.
func Unreviewed(why report.Refusal) Review { return Review{lacking: why} }

// AfterMerge is the review for the landings, oldest first, that a stack has not had applied.
func AfterMerge(stack string, e state.Entry, pending []Landing) Review {
	pending = slices.DeleteFunc(slices.Clone(pending), func(l Landing) bool {
		return l.MergeRequest != 0 && l.MergeRequest == e.Hold.MergeRequest && l.Head == e.Hold.Head
	})
	if len(pending) == 0 {
		return Unreviewed(nothingLanded(e))
	}
	var r Review
	var lacks bool
	for _, l := range pending {
		if l.MergeRequest == 0 {
			return Unreviewed(report.Refuse(report.DirectPush, "commit", l.Commit))
		}
		shown, found := latest(l.Records, stack, func(record report.Record, s report.Shown) bool {
			return !record.Fresh && record.Commit == l.Head && s.At.Before(l.MergedAt)
		})
		switch lacks = !found || shown.At.Before(e.Spent); {
		case !found:
			r.lacking = report.Refuse(report.NoRecord, "mr", l.MergeRequest)
		case lacks:
			r.lacking = report.Refuse(report.PartlyApplied)
		default:
			r.shown = append(r.shown, shown)
		}
	}
	if !lacks {
		r.accepted = append(r.accepted, r.shown[len(r.shown)-1:])
	}
	if len(r.shown) == len(pending) {
		r.accepted = append(r.accepted, r.shown)
	}
	return r
}

func nothingLanded(e state.Entry) report.Refusal {
	switch {
	case e.Recheck.Upstream != "":
		return report.Refuse(report.UpstreamChanged, "upstream", e.Recheck.Upstream)
	case e.Hold.MergeRequest != 0:
		return report.Refuse(report.UndoesUnmerged, "mr", e.Hold.MergeRequest)
	case !e.Spent.IsZero():
		return report.Refuse(report.PartlyApplied)
	}
	return report.Refuse(report.NothingShown)
}

// ForCommand is the review for an /apply written at a time. On an open merge request, only plans of its
// head count; elsewhere head is empty.
func ForCommand(stack, head string, written time.Time, records []report.Record) Review {
	ofHead := func(record report.Record, _ report.Shown) bool { return head == "" || record.Commit == head }
	newest, found := latest(records, stack, ofHead)
	if !found {
		return Unreviewed(report.Refuse(report.NothingShown))
	}
	stood, found := latest(records, stack, func(record report.Record, s report.Shown) bool {
		return ofHead(record, s) && s.At.Before(written)
	})
	if !found || !stood.Same(newest) {
		return Unreviewed(report.Refuse(report.PlanAfterCommand))
	}
	return Review{accepted: [][]report.Shown{{stood}}, shown: []report.Shown{stood}}
}

func latest(records []report.Record, stack string, counts func(report.Record, report.Shown) bool) (newest report.Shown, found bool) {
	for _, record := range records {
		if shown, ok := record.Stacks[stack]; ok && counts(record, shown) && !shown.At.Before(newest.At) {
			newest, found = shown, true
		}
	}
	return newest, found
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
