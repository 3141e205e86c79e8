package bot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/drift"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/state"
)

// afterUnmerged merges the open merge request that was applied, where the settings ask for that, or says
// what it now holds.
func (j *job) afterUnmerged(ctx context.Context, r *request, outcomes []report.Outcome) []report.Finding {
	if r.Unmerged == 0 {
		return nil
	}
	var findings []report.Finding
	if r.mergeAfter && !slices.ContainsFunc(outcomes, func(o report.Outcome) bool { return !o.Status.Good() || failing(o) }) {
		err := j.gitlab.Merge(ctx, r.Unmerged, r.Origin.Commit)
		if err == nil {
			return []report.Finding{report.Find(report.Note, report.Merged)}
		}
		findings = append(findings, report.Find(report.Warning, report.NotMerged).Showing(j.secrets.Hide(err.Error())))
	}
	if held := r.book.Ledger().HeldBy(r.Unmerged); len(held) > 0 {
		findings = append(findings, report.Find(report.Note, report.Holding).Listing(held))
	}
	return findings
}

// followUp marks other plans as out of date, closes the drift issues of what now matches the code, and
// opens one for a refusal that has no merge request to go to. It adds those to announced.
func (j *job) followUp(ctx context.Context, r *request, messages []state.Message, announced map[string]bool) error {
	var touched []string
	var forIssues []state.Message
	by := r.Origin.Commit
	for _, m := range messages {
		o := m.Outcome
		if o.Status == report.Applied || o.Status == report.Failed {
			touched = append(touched, o.Plan.Path)
			if i := slices.IndexFunc(m.Threads, func(t state.Thread) bool { return !t.Issue }); i >= 0 {
				by = fmt.Sprint("!", m.Threads[i].IID)
			}
		}
		if len(m.Threads) == 0 && o.Status == report.Waiting && !o.Plan.Planned() {
			announced[o.ID] = true
		} else if o.Status.Good() && !settledUnseen(o) || opensIssue(m) {
			forIssues = append(forIssues, m)
		}
	}
	var err error
	if len(touched) > 0 {
		err = j.markOutOfDate(ctx, j.branch(r.checkout.settings), touched, r.Unmerged, by)
	}
	if len(forIssues) == 0 {
		return err
	}
	issues, openErr := j.openTracker(ctx, r.checkout.settings.Drift, r.checkout.base)
	for _, m := range forIssues {
		o := m.Outcome
		switch {
		case openErr != nil:
			announced[o.ID] = true
		case o.Status.Good():
			_, keepErr := issues.keep(ctx, subject{kind: report.DriftMarker, stack: o.Plan.Path, gone: report.DriftApplied})
			err = errors.Join(err, keepErr)
		default:
			p := r.survey.stacks[o.Plan.Path]
			check := drift.Check{Stack: o.Plan, Unapplied: drift.Unapplied(p.entry, p.pending, p.holder)}
			step, keepErr := issues.keep(ctx, issues.subjectOf(check))
			announced[o.ID], err = step != drift.Leave || keepErr != nil, errors.Join(err, keepErr)
		}
	}
	return errors.Join(err, openErr)
}

// opensIssue reports whether an outcome is a refused plan that has no thread to go to.
func opensIssue(m state.Message) bool {
	return len(m.Threads) == 0 && m.Outcome.Status == report.Waiting && m.Outcome.Plan.Planned()
}

// settledUnseen reports whether a stack was settled without a plan, which says nothing of its drift.
func settledUnseen(o report.Outcome) bool {
	return slices.ContainsFunc(o.Findings, func(f report.Finding) bool { return f.Kind == report.AppliedEarlier })
}
