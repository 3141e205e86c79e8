package render

import (
	"cmp"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// Plan is what a plan comment shows.
type Plan struct {
	Job
	// Target and TargetCommit are the branch that the commit was merged into for planning, and its tip.
	Target, TargetCommit string
	Stacks               []report.Stack
	// Findings are about the whole run.
	Findings []report.Finding
	Next     report.Next
}

// PlanComment returns the comment, which is under 60 KB.
func PlanComment(p Plan) string { return p.write(commentSize) }

// PlanFile returns the comment with nothing left out, for plan.txt.
func PlanFile(p Plan) string { return p.write(wholeSize) }

// verdict is what the first and the last lines of a plan comment depend on.
type verdict struct {
	Plan
	Counts                                               string
	Failed, Postponed, Provisional, Destructive, Harmful int
	Blocked, Undoes                                      bool
	// Providers are as in "hashicorp/null 3.3.0".
	Providers []string
	Reused    []reused
}

// reused are the stacks whose plans one earlier push made.
type reused struct {
	Commit, At string
	Stacks     []string
}

func reusedOf(stacks []report.Stack) (all []reused) {
	stacks = slices.DeleteFunc(slices.Clone(stacks), func(s report.Stack) bool { return s.Reused == nil })
	for _, group := range groupBy(stacks, func(s report.Stack) string { return s.Reused.Commit }) {
		first := slices.MinFunc(group, func(a, b report.Stack) int { return a.Reused.At.Compare(b.Reused.At) }).Reused
		all = append(all, reused{first.Commit, first.At.UTC().Format("15:04 UTC"), distinct(group, func(s report.Stack) string { return s.Path })})
	}
	return all
}

func (p Plan) write(size int) string {
	w := newWriter(p.Job)
	w.newLabel = w.say("new.since-push", nil)
	blocking, warnings := byLevel(append(about("", p.Findings), findingsOf(p.Stacks)...))
	v := verdict{Plan: p, Counts: w.counts("planned", report.Count(p.Stacks...)), Blocked: len(blocking) > 0}
	v.Reused = reusedOf(p.Stacks)
	v.Undoes = len(changesOf(p.Stacks, undoes)) > 0
	for _, s := range p.Stacks {
		for provider, version := range s.Providers {
			v.Providers = append(v.Providers, provider+" "+version)
		}
		switch {
		case s.Failed:
			v.Failed++
		case s.Postponed:
			v.Postponed++
		case s.Provisional:
			v.Provisional++
		}
	}
	slices.Sort(v.Providers)
	v.Providers = slices.Compact(v.Providers)
	for _, c := range changesOf(p.Stacks, (*report.Change).Destructive) {
		if v.Destructive++; c.Action == report.Update {
			v.Harmful++
		}
	}
	return w.page(size, slices.Concat([]section{
		w.fixed("plan.verdict", v),
		w.destructive("destructive", p.Stacks),
		w.undoing(p.Stacks, size),
		w.diagnostics(p.Stacks, true),
		w.findings(rankErrors, blocking),
		w.findings(rankWarnings, warnings),
		w.news(p.Stacks),
		w.planTable(p.Stacks),
		w.quotas(p.Stacks),
	}, w.bySource(p.Stacks, 0, size), []section{w.diagnostics(p.Stacks, false), w.fixed("plan.footer", v)})...)
}

const tableCeiling = 8000

// tableRow is a stack and how it stands.
type tableRow struct {
	path, status string
	// urgency puts the rows that matter first, since a long table loses its end.
	urgency int
}

const (
	quiet = iota
	changing
	destroying
	stopped
)

// planTable is left out for one stack whose diffs name it.
func (w *writer) planTable(stacks []report.Stack) section {
	if len(stacks) == 1 && (stacks[0].Path == "" || len(stacks[0].Changes) > 0) {
		return section{}
	}
	rows := make([]tableRow, len(stacks))
	for i, s := range stacks {
		rows[i] = tableRow{path: s.Path}
		blocked := len(s.Blocking()) > 0
		switch {
		case !s.Planned() || blocked:
			rows[i].urgency = stopped
		case slices.ContainsFunc(s.Changes, func(c report.Change) bool { return c.Destructive() }):
			rows[i].urgency = destroying
		case len(s.Changes) > 0:
			rows[i].urgency = changing
		}
		rows[i].status = w.say("plan.status", data{
			"Stack": s, "Blocked": blocked, "Destroys": rows[i].urgency == destroying, "Counts": w.counts("planned", report.Count(s)),
		})
	}
	return w.table("plan.table", rows)
}

// table shows the stacks. Many with nothing to do share one row.
func (w *writer) table(header string, rows []tableRow) section {
	const fewQuiet = 5
	slices.SortStableFunc(rows, func(a, b tableRow) int { return cmp.Compare(b.urgency, a.urgency) })
	groups := groupBy(rows, func(r tableRow) tableRow {
		if r.urgency == quiet && len(rows) > fewQuiet && rows[len(rows)-fewQuiet-1].urgency == quiet {
			r.path = ""
		}
		return r
	})
	return section{
		rank: rankSummary, ceiling: tableCeiling, size: len(groups),
		item: func(i int) string {
			return row(w.codes(distinct(groups[i], func(r tableRow) string { return r.path })), groups[i][0].status)
		},
		join:    func(items []string) string { return w.say(header, nil) + "\n" + strings.Join(items, "\n") },
		missing: func(shown int) string { return w.say("missing.stacks", total(groups[shown:])) },
	}
}
