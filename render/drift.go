package render

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// Drift is what a drift issue shows.
type Drift struct {
	Job
	Stack     report.Stack
	Causes    []report.Finding
	FirstSeen time.Time
	MuteLabel string
	// CanApply is set where /apply on the issue would apply the plan shown.
	CanApply bool
	// NoIssue is set where the report is only printed.
	NoIssue bool
}

// DriftIssue returns the issue about one stack that has drifted.
func DriftIssue(d Drift) (title, body string) {
	w := newWriter(d.Job)
	w.plainNotes, w.newLabel = true, w.say("new.since-check", nil)
	stacks := []report.Stack{d.Stack}
	v := data{"Drift": d, "Counts": w.counts("planned", report.Count(d.Stack))}

	outside := w.hunks(rankErrors, collapse(changesOf([]report.Stack{{Changes: d.Stack.Outside}}, nil), commentSize), "drift.hunk")
	outside.ceiling = problemCeiling
	outside.join = func(items []string) string { return paragraphs(w.say("drift.outside", nil), fenceHunks(items)) }
	blocking, warnings := byLevel(about("", d.Stack.Findings))

	title = w.say("drift.title", data{"Environment": forTitle(d.Environment), "Stack": forTitle(d.Stack.Path)})
	return title, w.page(commentSize,
		w.fixed("drift.verdict", v),
		w.findings(rankErrors, about("", d.Causes)),
		outside,
		w.diagnostics(stacks, true),
		w.findings(rankWarnings, slices.Concat(blocking, warnings)),
		w.fixed("drift.plan", v),
		w.destructive("destructive", stacks),
		w.quotas(stacks),
		w.diffs(stacks, commentSize, "planned"),
		w.fixed("drift.footer", v),
	)
}

// FailuresIssue returns the one issue about all the stacks of an environment that could not be checked.
func FailuresIssue(job Job, stacks []report.Stack, findings []report.Finding) (title, body string) {
	w := newWriter(job)
	blocking, rest := byLevel(append(about("", findings), findingsOf(stacks)...))
	return w.say("failures.title", forTitle(job.Environment)), w.page(commentSize,
		w.fixed("failures.verdict", len(stacks)),
		w.findings(rankErrors, blocking),
		w.diagnostics(stacks, true),
		w.findings(rankWarnings, rest),
		w.planTable(stacks),
		w.fixed("failures.footer", nil),
	)
}

// forTitle makes a name safe for a title, which has mentions but no code, and at most 255 characters.
func forTitle(name string) string {
	const longest = 100
	safe := []rune(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || strings.ContainsRune("-_./ ", r) {
			return r
		}
		return '_'
	}, name))
	if len(safe) > longest {
		return "…" + string(safe[len(safe)-longest:])
	}
	return string(safe)
}
