package render

import (
	"cmp"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// place is what one fold holds.
type place struct{ Stack, Module string }

func (c stackChange) place() place { return place{c.stack, c.Module} }

// diffs shows the changes in one fold per module. tense names the template that words their counts.
func (w *writer) diffs(stacks []report.Stack, size int, tense string) section {
	var groups [][]stackChange
	counts := map[place]report.Counts{}
	places := groupBy(changesOf(stacks, nil), stackChange.place)
	destroys := map[place]bool{}
	for _, c := range changesOf(stacks, (*report.Change).Destructive) {
		destroys[c.place()] = true
	}
	slices.SortStableFunc(places, func(a, b []stackChange) int { return first(destroys[a[0].place()], destroys[b[0].place()]) })
	for _, together := range places {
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
	shared := make([]*sharedDiff, len(groups))
	return section{
		rank: r, size: len(groups),
		item: func(i int) string {
			if shared[i] == nil {
				shared[i] = newSharedDiff(groups[i])
			}
			return w.hunk(shared[i], heading)
		},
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
