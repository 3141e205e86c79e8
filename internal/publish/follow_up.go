package publish

import (
	"context"
	"errors"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/drift"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/thread"
)

// followUp marks other plans as out of date, closes the drift issues of what now matches the code, and
// opens one for a refusal that has no merge request to go to. Only a failure of the last is an error.
func (r *results) followUp(ctx context.Context, messages []ledger.Message) (untold error) {
	var touched []string
	var forIssues []ledger.Message
	by := r.Request.Origin.Commit
	for _, m := range messages {
		o := m.Outcome
		if o.Status == report.Applied || o.Status == report.Failed {
			touched = append(touched, o.Plan.Path)
			if i := slices.IndexFunc(m.Threads, func(t thread.Ref) bool { return !t.Issue }); i >= 0 {
				by = m.Threads[i].String()
			}
		}
		// A stack that was marked applied without a plan says nothing of its drift.
		if o.Status.Good() && !o.Has(report.AppliedEarlier) || opensIssue(m) {
			forIssues = append(forIssues, m)
		}
	}
	var minor error
	if len(touched) > 0 {
		minor = r.markOutOfDate(ctx, r.Tree.Branch, touched, r.Request.OpenMR, by)
	}
	var issues *tracker
	var openErr error
	if len(forIssues) > 0 {
		issues, openErr = r.openTracker(ctx, r.Tree.Settings.Drift, r.Tree.Base)
	}
	for _, m := range forIssues {
		err := openErr
		if !opensIssue(m) {
			if err == nil && !issues.outlasts(m.Outcome.Plan.Path) {
				_, err = issues.sync(ctx, wantedIssue{kind: report.DriftMarker, stack: m.Outcome.Plan.Path, gone: report.DriftApplied})
			}
			minor = errors.Join(minor, err)
			continue
		}
		if err == nil {
			_, err = issues.sync(ctx, issues.wantedFor(drift.Check{Stack: m.Outcome.Plan, Unapplied: drift.Unapplied(r.target(m).Status)}))
		}
		untold = errors.Join(untold, err)
	}
	if minor != nil {
		r.Logf("The result stands, but issues and other merge requests could not all be updated: %v", minor)
	}
	return untold
}

// opensIssue reports whether an outcome is a refused plan that has no thread to go to.
func opensIssue(m ledger.Message) bool {
	return len(m.Threads) == 0 && m.Outcome.Status == report.Waiting && m.Outcome.Plan.Planned()
}
