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
	// OnlyWaits is set for a direct push.
	OnlyWaits bool
	Next      report.Next
	// NoIssue is set where the report is only printed.
	NoIssue bool
}

// DriftIssue returns the issue about one stack that has drifted.
func DriftIssue(d Drift) (title, body string) {
	w := newWriter(d.Job)
	w.plainNotes, w.newLabel = true, w.say("new.since-check", nil)
	stacks := []report.Stack{d.Stack}
	v := data{"Drift": d, "Counts": w.counts("planned", report.Count(d.Stack))}
	if d.Next.Step != "" {
		v["Apply"] = w.say("next.who", data{"Next": d.Next, "Command": w.command("apply", d.Next.Flags...)})
	}

	outside := w.hunks(rankErrors, collapse(changesOf([]report.Stack{{Changes: d.Stack.Outside}}, nil), commentSize), "drift.hunk")
	outside.ceiling = problemCeiling
	outside.join = func(items []string) string { return paragraphs(w.say("drift.outside", nil), fenceHunks(items)) }
	blocking, warnings := byLevel(about("", d.Stack.Findings))

	return w.driftTitle(d.Stack.Path, d.OnlyWaits), w.page(commentSize,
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

func (w *writer) driftTitle(stack string, onlyWaits bool) string {
	return w.say("drift.title", data{"Environment": forTitle(w.job.Environment), "Stack": forTitle(stack), "Waits": onlyWaits})
}

// IsOwnTitle reports whether nobody has renamed a stack's issue.
func IsOwnTitle(environment, stack, title string) bool {
	w := newWriter(Job{Environment: environment})
	return title == w.driftTitle(stack, false) || title == w.driftTitle(stack, true) || stack == "." && strings.HasSuffix(title, ": .")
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

// KeptProposal returns the merge request of a /keep. It says nothing of the drift, whose issue may be confidential.
func KeptProposal(job Job, stack string, issue int64) (title, description string) {
	w := newWriter(job)
	return w.say("keep.title", data{"Environment": forTitle(job.Environment), "Stack": forTitle(stack)}), w.say("keep.description", issue)
}
