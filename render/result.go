package render

import (
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// Result is what became of an apply.
type Result struct {
	Job
	// Actor is the name of the user who asked. It is shown, and never mentioned.
	Actor    string
	Outcomes []report.Outcome
	// Findings are about the whole run.
	Findings []report.Finding
	// Waits is set where /apply would now apply the plans shown.
	Waits bool
}

// ResultComment returns the comment, which is under 60 KB.
func ResultComment(r Result) string { return r.write(commentSize) }

// ResultFile returns the comment with nothing left out, for plan.txt.
func ResultFile(r Result) string { return r.write(wholeSize) }

// sorted is the outcomes, taken apart by what the comment does with them.
type sorted struct {
	// applied are the plans that were carried out, and pending those that still could be.
	applied, pending []report.Stack
	// errors hold only diagnostics.
	errors   []report.Stack
	findings []stackFinding
	statuses map[string]int
}

func sortOutcomes(r Result) sorted {
	s := sorted{findings: about("", r.Findings), statuses: map[string]int{}}
	for _, o := range r.Outcomes {
		path := o.Plan.Path
		s.statuses[string(o.Status)]++
		s.findings = append(s.findings, about(path, o.Findings)...)
		s.errors = append(s.errors, report.Stack{Path: path, Diagnostics: slices.Concat(o.Diagnostics, o.Plan.Diagnostics)})
		switch {
		case o.Status == report.Applied:
			s.applied = append(s.applied, o.Plan)
		case o.Remainder != nil:
			remainder := *o.Remainder
			remainder.Path = path
			s.pending, s.errors = append(s.pending, remainder), append(s.errors, remainder)
		case o.Status == report.Waiting || !o.Plan.Planned():
			s.pending = append(s.pending, o.Plan)
		}
	}
	s.findings = append(s.findings, findingsOf(s.pending)...)
	return s
}

func (r Result) write(size int) string {
	w := newWriter(r.Job)
	s := sortOutcomes(r)
	blocking, warnings := byLevel(s.findings)
	pending := w.counts("planned", report.Count(s.pending...))
	v := data{
		"Result": r, "Statuses": s.statuses, "Blocked": len(blocking) > 0,
		"Applied": w.counts("done", report.Count(s.applied...)), "Pending": pending,
	}
	w.newLabel = w.say("new.unreviewed", nil)
	sections := []section{
		w.fixed("result.verdict", v),
		w.findings(rankErrors, blocking),
		w.diagnostics(s.errors, true),
		w.findings(rankWarnings, warnings),
		w.progress(r.Outcomes),
		w.resultTable(r.Outcomes),
		w.destructive("destroyed", s.applied),
		w.diffs(s.applied, size, "done"),
		w.outputs(r.Outcomes),
		w.stateCopies(r.Outcomes),
	}
	if pending != "" {
		sections = append(sections, w.fixed("result.pending", v),
			w.destructive("destructive", s.pending), w.news(s.pending), w.quotas(s.pending), w.diffs(s.pending, size, "planned"))
	}
	return w.page(size, append(sections, w.diagnostics(s.errors, false), w.fixed("result.footer", v))...)
}

func (w *writer) resultTable(outcomes []report.Outcome) section {
	rows := make([]tableRow, len(outcomes))
	for i, o := range outcomes {
		rows[i] = tableRow{path: o.Plan.Path, urgency: stopped}
		if o.Status.Good() {
			rows[i].urgency = min(len(o.Plan.Changes), changing)
		}
		took := ""
		if o.Seconds > 0 {
			took = max(time.Duration(o.Seconds*float64(time.Second)).Round(time.Second), time.Second).String()
		}
		rows[i].status = w.say("result.status", data{"Outcome": o, "Took": took, "Counts": w.counts("done", report.Count(o.Plan))})
	}
	return w.table("result.table", rows)
}

// perOutcome is a section with an item for each outcome that has something to show.
func (w *writer) perOutcome(r rank, what string, outcomes []report.Outcome, has func(report.Outcome) bool, item func(report.Outcome) string) section {
	outcomes = slices.DeleteFunc(slices.Clone(outcomes), func(o report.Outcome) bool { return !has(o) })
	return section{
		rank: r, ceiling: problemCeiling, size: len(outcomes), missing: w.leftOut(what, len(outcomes)),
		item: func(i int) string { return item(outcomes[i]) },
	}
}

// progress says how far each apply got that did not succeed.
func (w *writer) progress(outcomes []report.Outcome) section {
	return w.perOutcome(rankErrors, "progress", outcomes,
		func(o report.Outcome) bool { return !o.Status.Good() && len(o.Done)+len(o.Unfinished) > 0 },
		func(o report.Outcome) string { return w.say("result.progress", o) })
}

func (w *writer) outputs(outcomes []report.Outcome) section {
	return w.perOutcome(rankSummary, "outputs", outcomes,
		func(o report.Outcome) bool { return len(o.Outputs) > 0 },
		func(o report.Outcome) string {
			var lines []string
			for _, name := range sortedKeys(o.Outputs) {
				lines = append(lines, oneLine(name+" = "+o.Outputs[name]))
			}
			return paragraphs(w.say("result.outputs", o), w.block(strings.Join(lines, "\n")))
		})
}

func (w *writer) stateCopies(outcomes []report.Outcome) section {
	s := w.perOutcome(rankSummary, "copies", outcomes,
		func(o report.Outcome) bool { return o.StateCopy != "" },
		func(o report.Outcome) string { return w.say("result.copy", o) })
	s.ceiling = tableCeiling
	return s
}
