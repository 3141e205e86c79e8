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
	// MergeRequest is the merged one that the comment is on, if any.
	MergeRequest int64
	OnIssue      bool
	Next         report.Next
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
	// othersFail counts the changes of the other merge requests that fail.
	others     []string
	othersFail int
}

func waitsByDesign(o report.Outcome) bool {
	return o.Paused() || o.Has(report.AwaitsCommand) && !o.Fails()
}

func sortOutcomes(r Result) sorted {
	s := sorted{findings: about("", r.Findings), statuses: map[string]int{}}
	for _, o := range r.Outcomes {
		path := o.Plan.Path
		if waitsByDesign(o) {
			s.statuses["paused"]++
		}
		if o.Status != report.Waiting || !waitsByDesign(o) {
			s.statuses[string(o.Status)]++
		}
		s.findings = append(s.findings, about(path, o.Findings)...)
		s.errors = append(s.errors, report.Stack{Path: path, Diagnostics: slices.Concat(o.Diagnostics, o.Plan.Diagnostics)})
		if o.Status == report.Applied {
			s.applied = append(s.applied, o.Plan)
		}
		for _, f := range o.Findings {
			if f.Kind == report.OthersFail {
				s.others, s.othersFail = append(s.others, f.Args["mr"]), s.othersFail+len(f.Items)
			}
		}
		switch {
		case o.Status == report.Applied && o.Remainder == nil:
		case o.Remainder != nil:
			remainder := *o.Remainder
			remainder.Path = path
			s.pending, s.errors = append(s.pending, remainder), append(s.errors, remainder)
		case o.Status == report.Waiting || !o.Plan.Planned():
			s.pending = append(s.pending, o.Plan)
		default:
			s.findings = append(s.findings, about(path, o.Plan.ScopeFindings())...)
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
		"Result": r, "Statuses": s.statuses, "Blocked": slices.ContainsFunc(blocking, func(f stackFinding) bool { return !f.Pauses() }),
		"Others": slices.Compact(s.others[:min(len(s.others), 5)]), "OthersFail": s.othersFail,
		"Applied": w.counts("done", report.Count(s.applied...)), "Pending": pending,
	}
	w.newLabel = w.say("new.unreviewed", nil)
	sections := []section{
		w.fixed("result.verdict", v),
		w.findings(rankErrors, blocking),
		w.diagnostics(s.errors, true),
		w.findings(rankWarnings, warnings),
		w.progress(r.Outcomes),
		w.resultTable(r.Outcomes, len(changesOf(slices.Concat(s.applied, s.pending), nil)) > 0),
		w.destructive("destroyed", s.applied),
		w.diffs(s.applied, size, "done"),
		w.outputs(r.Outcomes),
		w.stateCopies(r.Outcomes),
	}
	if pending != "" {
		sections = append(sections, w.fixed("result.pending", v),
			w.destructive("destructive", s.pending), w.news(s.pending), w.quotas(s.pending))
		if r.OnIssue {
			sections = append(sections, w.diffs(s.pending, size, "planned"))
		} else {
			sections = slices.Concat(sections, []section{w.undoing(s.pending, size)}, w.bySource(s.pending, r.MergeRequest, size))
		}
	}
	return w.page(size, append(sections, w.diagnostics(s.errors, false), w.fixed("result.footer", v))...)
}

// resultTable is left out for one stack whose diffs name it.
func (w *writer) resultTable(outcomes []report.Outcome, diffs bool) section {
	if len(outcomes) == 1 && diffs && (outcomes[0].JobURL == "" || outcomes[0].JobURL == w.job.URL) {
		return section{}
	}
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
		rows[i].status = w.say("result.status", data{"Outcome": o, "Paused": waitsByDesign(o), "Took": took, "Counts": w.counts("done", report.Count(o.Plan))})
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
