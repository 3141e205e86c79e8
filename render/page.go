package render

import (
	"maps"
	"math"
	"slices"
	"strings"
)

const (
	// commentSize leaves room under 60 KB for the out-of-date banner.
	commentSize = 58_000
	wholeSize   = math.MaxInt
)

// limits say how much of one item is shown.
type limits struct {
	names int // in a list
	lines int // of a diff or a block of text
	width int // of a line or a name, in bytes
}

var (
	unlimited = limits{math.MaxInt, math.MaxInt, math.MaxInt}
	// tiers are tried in turn, so that one huge item is shortened before any other is left out.
	tiers = []limits{{50, 400, 1000}, {20, 60, 400}, {10, 12, 200}, {3, 0, 160}}
)

// rank is the order in which sections get room.
type rank int

const (
	rankFirst rank = iota
	rankDestructive
	rankErrors
	rankWarnings
	rankSummary
	rankDiffs
	rankLast
)

// section is a run of like items, which is shortened and then cut from its end.
type section struct {
	rank rank
	// floor is the room it gets before any rank is served, and ceiling the most it gets. Zero is no ceiling.
	floor, ceiling int
	// tiers replaces the usual ones.
	tiers []limits
	size  int
	item  func(i int) string
	// join puts the first items together; there is at least one. The default makes them paragraphs.
	join func(items []string) string
	// missing says what is left out when only so many items are shown.
	missing func(shown int) string
}

// fixed is a short text that is never left out.
func (w *writer) fixed(layout string, dot any) section {
	return section{floor: math.MaxInt, tiers: tiers[2:3], size: 1, item: func(int) string { return w.say(layout, dot) }}
}

// page returns the sections in their order, within size bytes.
func (w *writer) page(size int, sections ...section) string {
	sections = slices.DeleteFunc(sections, func(s section) bool { return s.size == 0 })
	texts := make([]string, len(sections))
	if size == wholeSize {
		for i, s := range sections {
			s.tiers = []limits{unlimited}
			texts[i] = w.fit(s, size)
		}
		return paragraphs(texts...) + "\n"
	}
	spare := size
	for i, s := range sections {
		texts[i] = w.fit(s, s.floor)
		spare -= len(texts[i]) + len("\n\n")
	}
	for r := rankFirst; r <= rankLast; r++ {
		for i, s := range sections {
			room := len(texts[i]) + spare
			if s.ceiling > 0 {
				room = min(room, s.ceiling)
			}
			if s.rank == r && room > s.floor {
				text := w.fit(s, room)
				spare, texts[i] = spare+len(texts[i])-len(text), text
			}
		}
	}
	return paragraphs(texts...) + "\n"
}

// fit returns as much of a section as has room, or failing that, only what is missing.
func (w *writer) fit(s section, room int) string {
	if s.tiers == nil {
		s.tiers = tiers
	}
	if s.join == nil {
		s.join = func(items []string) string { return paragraphs(items...) }
	}
	var items []string
	for _, w.limits = range s.tiers {
		items, w.cuts = nil, 0
		for used := 0; len(items) < s.size && used < room; used += len(items[len(items)-1]) {
			items = append(items, s.item(len(items)))
		}
		if len(items) < s.size {
			continue
		}
		text := s.join(items)
		if w.cuts > 0 {
			text = paragraphs(text, w.say("shortened", nil))
		}
		if len(text) <= room {
			return text
		}
	}
	for shown := min(len(items), s.size-1); shown > 0; {
		text := paragraphs(s.join(items[:shown]), s.missing(shown))
		if len(text) <= room {
			return text
		}
		shown = min(shown-1, shown*room/len(text))
	}
	return s.missing(0)
}

// leftOut is the missing of a section whose items each stand for one thing.
func (w *writer) leftOut(what string, total int) func(int) string {
	return func(shown int) string { return w.say("missing."+what, total-shown) }
}

// under joins items as the lines below a title.
func under(title string) func([]string) string {
	return func(items []string) string { return paragraphs(title, strings.Join(items, "\n")) }
}

// groupBy returns the items that share a key, in the order of each key's first item.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, known := index[k]
		if !known {
			i, index[k], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// distinct returns the different non-empty texts of the items, in order.
func distinct[T any](items []T, text func(T) string) []string {
	var texts []string
	for _, same := range groupBy(items, text) {
		if s := text(same[0]); s != "" {
			texts = append(texts, s)
		}
	}
	return texts
}

func total[T any](groups [][]T) int {
	n := 0
	for _, g := range groups {
		n += len(g)
	}
	return n
}

func sortedKeys(m map[string]string) []string { return slices.Sorted(maps.Keys(m)) }
