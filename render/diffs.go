package render

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// place is what one fold holds: a module's changes, or a stack's outputs.
type place struct {
	Stack, Module string
	Outputs       bool
}

func (c stackChange) place() place { return place{c.stack, c.Module, c.Output} }

// shape is equal for diffs that differ at most in their values; with exact set, for equal diffs.
func shape(c *report.Change, exact bool) string {
	key := make([]byte, 0, 256)
	add := func(s string) { key = append(append(strconv.AppendInt(key, int64(len(s)), 10), ':'), s...) }
	for _, l := range c.Lines {
		key = strconv.AppendBool(append(key, byte(l.Op), byte(l.Depth&0xff)), l.Forces)
		add(l.Key)
		if exact {
			add(l.Old)
			add(l.Text)
			add(strconv.Itoa(l.Count))
		}
	}
	if exact {
		add(c.MovedFrom)
		add(c.ImportID)
	}
	return string(key)
}

// collapse groups the instances that change alike. The whole plan joins only equal diffs, so it loses no value.
func collapse(changes []stackChange, size int) [][]stackChange {
	type likeness struct {
		kindOfChange
		shape string
	}
	return groupBy(changes, func(c stackChange) likeness { return likeness{c.kind(), shape(c.Change, size == wholeSize)} })
}

// diffs shows the changes in one fold per module. tense names the template that words their counts.
func (w *writer) diffs(stacks []report.Stack, size int, tense string) section {
	var groups [][]stackChange
	counts := map[place]report.Counts{}
	for _, together := range groupBy(changesOf(stacks, nil), stackChange.place) {
		counts[together[0].place()] = countOf(together)
		alike := collapse(together, size)
		slices.SortStableFunc(alike, func(a, b []stackChange) int {
			return cmp.Or(first(a[0].Destructive(), b[0].Destructive()), first(a[0].New, b[0].New))
		})
		groups = append(groups, alike...)
	}
	s := w.hunks(rankDiffs, groups, "hunk")
	s.join = func(items []string) string {
		var folds []string
		for from, to := 0, 0; from < len(items); from = to {
			at := groups[from][0].place()
			for to < len(items) && groups[to][0].place() == at {
				to++
			}
			summary := w.say("fold", data{"Place": at, "Counts": w.counts(tense, counts[at])})
			folds = append(folds, fold(summary, fenceHunks(items[from:to])))
		}
		return paragraphs(folds...)
	}
	return s
}

// hunks is a section with a diff for each group, below a heading from the named template.
func (w *writer) hunks(r rank, groups [][]stackChange, heading string) section {
	return section{
		rank: r, size: len(groups), item: func(i int) string { return w.hunk(groups[i], heading) },
		missing: func(shown int) string { return w.say("missing.changes", total(groups[shown:])) },
	}
}

func fenceHunks(hunks []string) string { return fence("diff", strings.Join(hunks, "\n\n")) }

func countOf(changes []stackChange) report.Counts {
	s := report.Stack{Changes: make([]report.Change, len(changes))}
	for i, c := range changes {
		s.Changes[i] = *c.Change
	}
	return report.Count(s)
}

// counts words the numbers that are not zero, the destructive ones first.
func (w *writer) counts(tense string, n report.Counts) string {
	return strings.Join(strings.Split(w.say("counts."+tense, n), "\n"), ", ")
}
