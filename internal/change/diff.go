package change

import (
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// inlineWidth is how long a list or an object may be and still take one line.
const inlineWidth = 60

// printer turns two values into the lines of a diff.
type printer struct {
	reader *reader
	lines  []report.Line
	depth  int
}

// identifying are the unchanged attributes that tell a reader which object this is.
var identifying = []string{"id", "name"}

func (p *printer) mask(s string) string { return p.reader.masker.Mask(s) }

func (p *printer) emit(line report.Line) {
	line.Depth = p.depth
	p.lines = append(p.lines, line)
}

func (p *printer) nest(op report.Op, key, open, end string, body func()) {
	p.emit(report.Line{Op: op, Key: key, Text: open})
	p.depth++
	body()
	p.depth--
	if op == report.Changed {
		op = report.Same
	}
	p.emit(report.Line{Op: op, Text: end})
}

func (p *printer) inline(v *value) string {
	var out strings.Builder
	v.writeInline(&out, p.mask)
	return out.String()
}

// attributes prints the difference between two states of a resource; either may be nil.
// forces lists the attributes that force its replacement.
func (p *printer) attributes(before, after *value, forces []string) {
	if before != nil && after != nil {
		if before.is(object) && after.is(object) {
			p.fields(before, after, forces)
		} else {
			p.diff("", before, after)
		}
		return
	}
	op, v := report.Added, after
	if after == nil {
		op, v = report.Removed, before
	}
	if !v.is(object) {
		if v != nil {
			p.whole(op, "", v)
		}
		return
	}
	var later []string
	for i, key := range v.keys {
		if v.items[i].is(unknown) {
			later = append(later, keyText(p.mask(key)))
		} else if !v.items[i].empty() {
			p.whole(op, keyText(p.mask(key)), v.items[i])
		}
	}
	if len(later) > 0 {
		p.emit(report.Line{Op: op, Key: strings.Join(later, ", "), Text: unknownText})
	}
}

func (p *printer) fields(before, after *value, forces []string) {
	keys := keysOf(before, after)
	// A change from null to empty is noise, unless it is all there is.
	changed := differ
	if !slices.ContainsFunc(keys, func(key string) bool { return differ(before.field(key), after.field(key)) }) {
		changed = func(a, b *value) bool { return a.sum() != b.sum() }
	}
	unchanged := 0
	for _, key := range keys {
		a, b, first := before.field(key), after.field(key), len(p.lines)
		switch forced := slices.Contains(forces, key); {
		case changed(a, b) || forced && a.sum() != b.sum():
			p.diff(keyText(p.mask(key)), a, b)
			p.lines[first].Forces = forced
		case b.is(str) && !b.empty() && slices.Contains(identifying, key):
			p.emit(report.Line{Op: report.Same, Key: key, Text: p.inline(b)})
		case !b.empty():
			unchanged++
		}
	}
	p.skip(unchanged)
}

func (p *printer) skip(count int) {
	if count > 0 {
		p.emit(report.Line{Op: report.Hidden, Count: count})
	}
}

// diff prints at least one line.
func (p *printer) diff(key string, before, after *value) {
	switch {
	case before == nil:
		p.whole(report.Added, key, after)
	case after == nil:
		p.whole(report.Removed, key, before)
	case before.is(object) && after.is(object):
		p.nest(report.Changed, key, "{", "}", func() { p.fields(before, after, nil) })
	case before.is(list) && after.is(list):
		p.nest(report.Changed, key, "[", "]", func() { p.items(before.items, after.items) })
	case before.is(str) && after.is(str) && p.strings(key, before, after):
	case p.fitsLine(before) && p.fitsLine(after):
		p.emit(report.Line{Op: report.Changed, Key: key, Old: p.inline(before), Text: p.inline(after)})
	default:
		p.whole(report.Removed, key, before)
		p.whole(report.Added, key, after)
	}
}

func (p *printer) fitsLine(v *value) bool {
	if v.is(list) || v.is(object) {
		nested := slices.ContainsFunc(v.items, func(item *value) bool { return item != nil && len(item.items) > 0 })
		return !nested && len(v.items) < inlineWidth && len(p.inline(v)) <= inlineWidth
	}
	return !v.is(str) || !isMultiline(v.text)
}

// whole prints a value that comes or goes as one.
func (p *printer) whole(op report.Op, key string, v *value) {
	if document := p.embeddedJSON(v); document != nil {
		p.nest(op, key, "jsonencode(", ")", func() { p.whole(op, "", document) })
		return
	}
	switch {
	case p.fitsLine(v):
		p.emit(report.Line{Op: op, Key: key, Text: p.inline(v)})
	case v.is(str):
		p.nest(op, key, "<<-EOT", "EOT", func() { p.textLines(op, splitLines(p.mask(v.text))) })
	default:
		brackets := v.brackets()
		p.nest(op, key, brackets[:1], brackets[1:], func() {
			for i, item := range v.items {
				itemKey := ""
				if v.kind == object {
					itemKey = keyText(p.mask(v.keys[i]))
				}
				p.whole(op, itemKey, item)
			}
		})
	}
}

// items prints two lists. The plan does not say which lists are sets, so an item that only moved
// is not shown as removed and added.
func (p *printer) items(before, after []*value) {
	removed, added := unmatched(before, after)
	keptBefore, _ := unmatched(before, removed)
	keptAfter, _ := unmatched(after, added)
	reordered := !slices.EqualFunc(keptBefore, keptAfter, func(a, b *value) bool { return a.sum() == b.sum() })
	if reordered && len(removed)+len(added) == 0 {
		p.emit(report.Line{Op: report.Changed, Key: "(order)", Old: p.inline(&value{kind: list, items: before}), Text: p.inline(&value{kind: list, items: after})})
		return
	}
	for _, old := range removed {
		if i := counterpart(old, added, len(removed) == 1); i >= 0 {
			p.diff("", old, added[i])
			copy(added[1:], added[:i]) // i is small, and the list may be long
			added = added[1:]
		} else {
			p.whole(report.Removed, "", old)
		}
	}
	for _, item := range added {
		p.whole(report.Added, "", item)
	}
	if reordered {
		p.emit(report.Line{Op: report.Changed, Text: "(the other items change their order)"})
	}
	p.skip(len(keptAfter))
}

// counterpart finds the added object that is the old one, edited. It returns -1 if there is none.
func counterpart(old *value, added []*value, onlyRemoval bool) int {
	if !old.is(object) {
		return -1
	}
	if onlyRemoval && len(added) == 1 && added[0].is(object) {
		return 0
	}
	const lookAhead = 50 // keeps a long list from taking quadratic time
	best, most := -1, (len(old.keys)-1)/2
	for i, candidate := range added[:min(len(added), lookAhead)] {
		same := 0
		for k, key := range old.keys {
			if candidate.field(key).sum() == old.items[k].sum() {
				same++
			}
		}
		if same > most {
			best, most = i, same
		}
	}
	return best
}
