package render

import (
	"fmt"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/report"
)

func undoes(c *report.Change) bool { return c.Undoes }

func only(stacks []report.Stack, wanted func(report.Change) bool) []report.Stack {
	kept := make([]report.Stack, len(stacks))
	for i, s := range stacks {
		kept[i] = s.Only(wanted)
	}
	return kept
}

// undoing shows, unfolded, the changes that take back what was done outside.
func (w *writer) undoing(stacks []report.Stack, size int) section {
	changes := changesOf(stacks, undoes)
	s := w.hunks(rankDestructive, collapse(changes, size), "hunk")
	s.floor, s.ceiling = problemFloor, problemCeiling
	var issues []int64
	for _, stack := range stacks {
		if stack.Issue != 0 && stack.Any(func(c report.Change) bool { return c.Undoes }) {
			issues = append(issues, stack.Issue)
		}
	}
	title := w.say("undoing", data{"Counts": w.counts("planned", countOf(changes)), "Issues": issues, "Stacks": distinct(changes, func(c stackChange) string { return c.stack })})
	s.join = func(items []string) string { return paragraphs(title, fenceHunks(items)) }
	return s
}

// bySource shows the diffs of a merge request's own changes, and then those that were on the branch without it.
func (w *writer) bySource(stacks []report.Stack, mergeRequest int64, size int) []section {
	if len(changesOf(stacks, func(c *report.Change) bool { return c.Undoes || c.Earlier(mergeRequest) })) == 0 {
		return []section{w.diffs(stacks, size, "planned")}
	}
	own := only(stacks, func(c report.Change) bool { return !c.Undoes && !c.Earlier(mergeRequest) })
	earlier := only(stacks, func(c report.Change) bool { return c.Earlier(mergeRequest) })
	var sections []section
	// A change that undoes something may be this merge request's too, so "none" could be false.
	if len(changesOf(own, nil)) > 0 || len(changesOf(stacks, undoes)) == 0 {
		sections = []section{w.fixed("sources.own", w.counts("planned", report.Count(own...))), w.diffs(own, size, "planned")}
	}
	changes := changesOf(earlier, nil)
	if len(changes) == 0 {
		return sections
	}
	from := slices.DeleteFunc(distinct(changes, func(c stackChange) string { return fmt.Sprint(c.From) }), func(iid string) bool { return iid == "0" })
	left := slices.ContainsFunc(changes, func(c stackChange) bool { return c.From == 0 })
	return append(sections, w.fixed("sources.earlier", data{"Counts": w.counts("planned", report.Count(earlier...)), "From": from[:min(len(from), 20)], "Left": left}), w.diffs(earlier, size, "planned"))
}
