package render

import (
	"cmp"
	"slices"
	"strconv"

	"gitlab.com/tofubot/tofubot/internal/report"
)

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

// sharedDiff is the diff of instances that change alike. It keeps what it has worked out, since a
// comment is drafted several times on its way to fitting.
type sharedDiff struct {
	changes []stackChange
	instances
	runs  []string
	lines map[int]variation
}

func newSharedDiff(changes []stackChange) *sharedDiff {
	if len(changes) == 1 {
		return &sharedDiff{changes: changes, instances: instances{pattern: changes[0].Address}}
	}
	named := instancesOf(changes)
	return &sharedDiff{changes: changes, instances: named, runs: named.ranges(), lines: map[int]variation{}}
}

// variation is the values that one line has among the instances. The rarest come first, since an
// odd one out is what a reviewer must see, and the commonest last.
type variation struct {
	shown []variant
	rest  int
}

type variant struct {
	line     report.Line
	count    int
	firstKey string
}

// These stand for facts that are shown as lines, before those of the diff.
const (
	movedFromLine = -1
	importLine    = -2
)

func lineOf(c *report.Change, i int) report.Line {
	switch i {
	case movedFromLine:
		return report.Line{Op: report.Changed, Text: c.MovedFrom}
	case importLine:
		return report.Line{Op: report.Changed, Text: c.ImportID}
	}
	return c.Lines[i]
}

func (d *sharedDiff) line(i int) variation {
	const mostShown = 5
	if l := lineOf(d.changes[0].Change, i); len(d.changes) == 1 || l.Op == report.Hidden {
		return variation{shown: []variant{{line: l}}}
	}
	if known, ok := d.lines[i]; ok {
		return known
	}
	type tally struct{ first, count int }
	var all []tally
	index := map[[2]string]int{}
	for n, c := range d.changes {
		l := lineOf(c.Change, i)
		at, known := index[[2]string{l.Old, l.Text}]
		if !known {
			at = len(all)
			index[[2]string{l.Old, l.Text}], all = at, append(all, tally{first: n})
		}
		all[at].count++
	}
	slices.SortStableFunc(all, func(a, b tally) int { return cmp.Compare(a.count, b.count) })
	v := variation{rest: max(len(all)-mostShown, 0)}
	for _, t := range slices.Delete(all, len(all)-1-v.rest, len(all)-1) {
		v.shown = append(v.shown, variant{lineOf(d.changes[t.first].Change, i), t.count, d.keys[t.first]})
	}
	d.lines[i] = v
	return v
}
