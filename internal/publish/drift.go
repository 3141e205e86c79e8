package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/drift"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/render"
)

// DriftReport is what a drift check found.
type DriftReport struct {
	Commit   string
	Started  time.Time
	Settings config.Drift
	Rules    Rules
	// Confidential is set if the report is for the issues alone, and not for the log.
	Confidential bool
	Checks       []drift.Check
	// Findings are failures of the whole run. With any, a stack that has no check may still exist.
	Findings []report.Finding
	// Expected lists the stacks of all parallel jobs together.
	Expected []string
}

// Drift prints the report, keeps the issues, and returns the verdict.
func (p *Publisher) Drift(ctx context.Context, r DriftReport) (err error) {
	drift.DropOwned(r.Checks)
	wanted, anyFailed := (&tracker{Publisher: p, settings: r.Settings, rules: r.Rules, commit: r.Commit}).wantedForAll(r)
	var pages []string
	for _, issue := range wanted {
		if issue.fingerprint != "" {
			title, body := issue.page(time.Time{})
			pages = append(pages, "# "+title+"\n\n"+body+"\n")
		}
	}
	if !r.Confidential {
		fmt.Fprint(p.Stdout, strings.Join(pages, "\n"))
	}
	if p.Env.InCI() {
		var stacks []report.Stack
		for _, c := range r.Checks {
			stacks = append(stacks, c.Stack)
		}
		err = p.writePage(render.PlanFile(render.Plan{Job: p.Byline(r.Commit), Stacks: stacks, Findings: r.Findings}))
	}
	drifted, syncErr := syncIssues(ctx, p, r, wanted)
	if err = driftVerdict(r, drifted, anyFailed, errors.Join(err, syncErr)); err == nil && len(pages) == 0 {
		p.Logf("No drift in %s.", p.Env.Environment)
	}
	return err
}

// wantedForAll says what each checked stack's issue should be, and last what the one about failures should be.
func (t *tracker) wantedForAll(r DriftReport) (wanted []wantedIssue, anyFailed bool) {
	var failed []report.Stack
	for _, c := range r.Checks {
		switch {
		case c.Busy:
			t.Logf("%s is held or being applied, so it was not judged.", c.Stack.Path)
		case c.Failed():
			failed = append(failed, c.Stack)
		default:
			wanted = append(wanted, t.wantedFor(c))
		}
	}
	failures := wantedIssue{
		kind: report.FailuresMarker, fingerprint: drift.FailuresFingerprint(failed, r.Findings), changed: report.ChecksChanged, gone: saying(report.ChecksRecovered),
		page: func(time.Time) (string, string) { return render.FailuresIssue(t.Byline(r.Commit), failed, r.Findings) },
	}
	return append(wanted, failures), failures.fingerprint != ""
}

// syncIssues returns how many stacks have drift that is not muted.
func syncIssues(ctx context.Context, p *Publisher, r DriftReport, wanted []wantedIssue) (drifted int, err error) {
	var t *tracker
	if p.GitLab != nil {
		if t, err = p.openTracker(ctx, r.Settings, r.Commit, cmp.Or(r.Started, p.Now())); err != nil {
			return 0, err
		}
		for _, stack := range slices.Sorted(maps.Keys(t.issues)) {
			checked := slices.ContainsFunc(r.Checks, func(c drift.Check) bool { return c.Stack.Path == stack })
			if stack != "" && !checked && len(r.Findings) == 0 {
				wanted = append(wanted, wantedIssue{kind: report.DriftMarker, stack: stack, gone: saying(report.DriftStackGone)})
			}
		}
	}
	// One at a time: the client then waits out GitLab's rate limits.
	for _, issue := range wanted {
		quiet := false
		if t != nil {
			step, syncErr := t.sync(ctx, issue)
			quiet, err = step == drift.Leave && t.muted(issue.stack), errors.Join(err, syncErr)
		}
		if issue.kind == report.DriftMarker && issue.fingerprint != "" && !quiet {
			drifted++
		}
	}
	return drifted, err
}
