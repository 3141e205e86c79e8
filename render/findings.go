package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

const (
	// problemFloor keeps the reason for a failure in view, however much a plan destroys.
	problemFloor   = 3000
	problemCeiling = 24_000
)

// stackFinding is a finding and the stack it is about, if any.
type stackFinding struct {
	stack string
	report.Finding
}

func about(stack string, findings []report.Finding) []stackFinding {
	located := make([]stackFinding, len(findings))
	for i, f := range findings {
		located[i] = stackFinding{stack, f}
	}
	return located
}

func findingsOf(stacks []report.Stack) []stackFinding {
	var all []stackFinding
	for _, s := range stacks {
		all = append(all, about(s.Path, s.Findings)...)
	}
	return all
}

// byLevel returns the blocking findings, and the rest with the warnings first.
func byLevel(findings []stackFinding) (blocking, rest []stackFinding) {
	var notes []stackFinding
	for _, f := range findings {
		switch f.Level {
		case report.Blocking:
			blocking = append(blocking, f)
		case report.Warning:
			rest = append(rest, f)
		default:
			notes = append(notes, f)
		}
	}
	return blocking, append(rest, notes...)
}

// findings shows each finding once, after the names of all the stacks that have it.
func (w *writer) findings(r rank, findings []stackFinding) section {
	groups := groupBy(findings, func(f stackFinding) string {
		if f.Kind == report.NoState && len(f.Items) > 0 {
			f.Items = []string{"each has its own key"}
		}
		return fmt.Sprintf("%t%q", f.stack == "", f.Finding)
	})
	s := section{rank: r, size: len(groups), missing: w.leftOut("findings", len(groups)), item: func(i int) string {
		f := groups[i][0].Finding
		if f.Kind == report.NoState {
			f.Items = distinct(groups[i], func(f stackFinding) string { return strings.Join(f.Items, " ") })
		}
		level := string(f.Level)
		if w.plainNotes && f.Level == report.Note {
			level = "plain"
		}
		if f.Level == report.Blocking && f.Pauses() {
			level = "pause"
		}
		stacks := distinct(groups[i], func(f stackFinding) string { return f.stack })
		items := w.list(f.Items, "\n- ", w.code)
		if items != "" {
			items = "- " + items
		}
		return paragraphs(w.say("finding", data{"Level": level, "Stacks": stacks, "Sentence": w.sentence(f)}), items, w.block(f.Detail))
	}}
	if r > rankFirst {
		s.ceiling = problemCeiling
	}
	if r <= rankErrors {
		s.floor = problemFloor
	}
	return s
}

type stackDiagnostic struct {
	stack string
	report.Diagnostic
}

// diagnostics shows the tool's errors, or its warnings. Those with the same words are shown once.
func (w *writer) diagnostics(stacks []report.Stack, errors bool) section {
	var all []stackDiagnostic
	for _, s := range stacks {
		for _, d := range s.Diagnostics {
			if d.Error == errors {
				all = append(all, stackDiagnostic{s.Path, d})
			}
		}
	}
	groups := groupBy(all, func(d stackDiagnostic) [2]string { return [2]string{d.Summary, d.Detail} })
	s := section{size: len(groups), item: func(i int) string { return w.diagnostic(groups[i]) }}
	if errors {
		s.rank, s.floor, s.ceiling, s.missing = rankErrors, problemFloor, problemCeiling, w.leftOut("errors", s.size)
		return s
	}
	s.rank, s.ceiling, s.missing = rankLast, problemCeiling, w.leftOut("warnings", s.size)
	s.join = func(items []string) string { return fold(w.say("warnings", len(groups)), paragraphs(items...)) }
	return s
}

func (w *writer) diagnostic(same []stackDiagnostic) string {
	d := same[0]
	places := distinct(same, func(d stackDiagnostic) string {
		if d.File != "" && d.Line > 0 {
			return fmt.Sprintf("%s:%d", d.File, d.Line)
		}
		return d.File
	})
	source := ""
	if d.Code != "" && !slices.ContainsFunc(same, func(other stackDiagnostic) bool { return other.Code != d.Code }) {
		source = "    " + strings.ReplaceAll(strings.TrimSpace(d.Code), "\n", "\n    ")
	}
	return paragraphs(w.say("diagnostic", data{
		"Error": d.Error, "Places": places,
		"Stacks":    distinct(same, func(d stackDiagnostic) string { return d.stack }),
		"Addresses": distinct(same, func(d stackDiagnostic) string { return d.Address }),
	}), w.block(paragraphs(d.Summary, source, d.Detail)))
}

// quotas shows each limit once. Stacks that share a project each report it, and the highest peak counts.
func (w *writer) quotas(stacks []report.Stack) section {
	var all []report.Quota
	for _, s := range stacks {
		all = append(all, s.Quotas...)
	}
	var rows []report.Quota
	for _, same := range groupBy(all, func(q report.Quota) [2]string { return [2]string{q.Project, q.Resource} }) {
		slices.Reverse(same) // of equal peaks, the last has the most changes in it
		rows = append(rows, slices.MaxFunc(same, func(a, b report.Quota) int { return cmp.Compare(a.Peak, b.Peak) }))
	}
	slices.SortStableFunc(rows, func(a, b report.Quota) int { return first(a.Exceeded(), b.Exceeded()) })
	return section{
		rank: rankSummary, ceiling: tableCeiling, size: len(rows), missing: w.leftOut("quotas", len(rows)),
		join: func(items []string) string { return w.say("quota.header", nil) + "\n" + strings.Join(items, "\n") },
		item: func(i int) string {
			q := rows[i]
			name := w.say("quota.name", data{"Quota": q})
			change := w.say("quota.change", data{"Quota": q, "Peaks": q.Peak > max(q.Used, q.Used+q.Change)})
			return row(name, thousands(q.Used), change, w.say("quota.limit", q))
		},
	}
}

// first orders true before false.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
