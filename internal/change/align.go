package change

import (
	"slices"
	"sort"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// alignment says what becomes of the items of a list. The plan does not say which lists are sets, so
// items are matched by their content, wherever they stand.
type alignment struct {
	removed, added []*value
	// movedFrom and movedTo are the items that stay, from the first to the last that changes its place among them.
	movedFrom, movedTo []*value
	kept               int
}

func align(before, after []*value, sum func(*value) uint64) (a alignment) {
	same := func(x, y *value) bool { return sum(x) == sum(y) }
	a.kept = len(after)
	before, after = withoutCommonEnds(before, after, same)
	split := func(items, other []*value) (matched, rest []*value) {
		left := make(map[uint64]int, len(other))
		for _, item := range other {
			left[sum(item)]++
		}
		for _, item := range items {
			if left[sum(item)]--; left[sum(item)] < 0 {
				rest = append(rest, item)
			} else {
				matched = append(matched, item)
			}
		}
		return matched, rest
	}
	a.movedFrom, a.removed = split(before, after)
	a.movedTo, a.added = split(after, before)
	a.movedFrom, a.movedTo = withoutCommonEnds(a.movedFrom, a.movedTo, same)
	a.kept -= len(a.added)
	return a
}

func withoutCommonEnds[T any](a, b []T, same func(T, T) bool) (_, _ []T) {
	for len(a) > 0 && len(b) > 0 && same(a[0], b[0]) {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && same(a[len(a)-1], b[len(b)-1]) {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return a, b
}

// lineEdits returns the edits from one text to another. The library gives up on many edits and replaces
// all between them, so it gets only the stretches between lines that stand once in both texts.
func lineEdits(before, after []string) (edits []lcs.Diff) {
	from, to := 0, 0
	for _, anchor := range append(anchors(before, after), [2]int{len(before), len(after)}) {
		if a, b := before[from:anchor[0]], after[to:anchor[1]]; !slices.Equal(a, b) {
			for _, e := range lcs.DiffLines(a, b) {
				edits = append(edits, lcs.Diff{Start: from + e.Start, End: from + e.End, ReplStart: to + e.ReplStart, ReplEnd: to + e.ReplEnd})
			}
		}
		from, to = anchor[0]+1, anchor[1]+1
	}
	return edits
}

// anchors returns the places of as many lines as possible that stand once in each text, and in the same order.
func anchors(before, after []string) [][2]int {
	type seen struct{ before, after, at int }
	lines := make(map[string]seen, len(before))
	for _, line := range before {
		lines[line] = seen{before: lines[line].before + 1}
	}
	for i, line := range after {
		if s, found := lines[line]; found {
			lines[line] = seen{s.before, s.after + 1, i}
		}
	}
	type link struct {
		place    [2]int
		previous int
	}
	var links []link
	var ends []int // of the best chain of each length
	for i, line := range before {
		s := lines[line]
		if s.before != 1 || s.after != 1 {
			continue
		}
		length := sort.Search(len(ends), func(n int) bool { return links[ends[n]].place[1] > s.at })
		next := link{[2]int{i, s.at}, -1}
		if length > 0 {
			next.previous = ends[length-1]
		}
		if length == len(ends) {
			ends = append(ends, 0)
		}
		ends[length], links = len(links), append(links, next)
	}
	chain := make([][2]int, len(ends))
	for n, at := len(ends)-1, 0; n >= 0; n-- {
		if n == len(ends)-1 {
			at = ends[n]
		}
		chain[n], at = links[at].place, links[at].previous
	}
	return chain
}
