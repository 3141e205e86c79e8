package publish

import (
	"context"
	"errors"
	"slices"
	"time"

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
		if o.Status.Good() && !o.Has(report.AppliedEarlier) && !o.Plan.Scope.Targets() || r.keepsIssue(m) {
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
		issues, openErr = r.openTracker(ctx, r.Tree.Settings.Drift, r.Tree.Base, r.Now())
		issues.rules = RulesOf(r.Tree.Settings)
	}
	for _, m := range forIssues {
		err := openErr
		if m.Outcome.Status.Good() {
			if err == nil && !issues.outlasts(m.Outcome.Plan.Path) {
				_, err = issues.sync(ctx, wantedIssue{kind: report.DriftMarker, stack: m.Outcome.Plan.Path, gone: mendedBy(m)})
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

// mendedBy names the merge request, the command or the commit.
func mendedBy(m ledger.Message) func(time.Time) report.Finding {
	mergeRequest := int64(0)
	for _, t := range m.Threads {
		if !t.Issue && (m.Origin.Command == 0 || t == m.Origin.Thread) {
			mergeRequest = t.IID
		}
	}
	return saying(report.DriftApplied, "job", m.Outcome.JobURL, "mr", mergeRequest, "actor", m.Origin.Actor, "commit", m.Origin.Commit, "unchanged", m.Outcome.Status == report.Unchanged)
}

// keepsIssue reports whether a refused plan goes to the stack's issue. That of a direct push follows the later merges.
func (r *results) keepsIssue(m ledger.Message) bool {
	pushed := slices.ContainsFunc(r.target(m).Unapplied, ledger.Merge.Direct)
	o := m.Outcome
	return opensIssue(m) || pushed && r.Request.OpenMR == 0 && o.Status == report.Waiting && o.Plan.Planned() && len(o.Plan.Changes) > 0 && !o.Plan.Scope.Targets()
}

// opensIssue reports whether an outcome is a refused plan that has no thread to go to.
func opensIssue(m ledger.Message) bool {
	return len(m.Threads) == 0 && m.Outcome.Status == report.Waiting && m.Outcome.Plan.Planned()
}
