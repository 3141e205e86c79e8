package change

import (
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// printer turns two values into the lines of a diff.
type printer struct {
	*display
	lines []report.Line
	// numbered are the attributes that tell one instance of a count from the others. inNumbered is set below one.
	numbered   []string
	inNumbered bool
	depth      int
}

// identifying are the unchanged attributes that tell a reader which object this is.
var identifying = []string{"id", "name"}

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

// attributes prints the difference between two states of a resource; either may be nil.
// forces lists the attributes that force its replacement.
func (p *printer) attributes(before, after *value, forces []string) {
	if !before.null() && !after.null() {
		if before.is(object) && after.is(object) {
			p.fields(before, after, forces, slices.Concat(identifying, p.numbered))
		} else {
			p.diff("", before, after)
		}
		return
	}
	op, v := report.Added, after
	if after.null() {
		op, v = report.Removed, before
	}
	if !v.is(object) {
		if !v.null() {
			p.whole(op, "", v)
		}
		return
	}
	var later []string
	for i, key := range v.keys {
		if v.items[i].is(unknown) {
			later = append(later, p.key(key))
		} else if !v.items[i].empty() {
			p.whole(op, p.key(key), v.items[i])
		}
	}
	if len(later) > 0 {
		p.emit(report.Line{Op: op, Key: strings.Join(later, ", "), Text: unknownText})
	}
}

// fields prints the changed fields of an object, and of the others those that are listed in context.
func (p *printer) fields(before, after *value, forces, context []string) {
	keys := keysOf(before, after)
	// A change from null to empty is noise, unless it is all there is.
	changed := differ
	if !slices.ContainsFunc(keys, func(key string) bool { return differ(before.field(key), after.field(key)) }) {
		changed = func(a, b *value) bool { return a.exactSum() != b.exactSum() }
	}
	unchanged := 0
	for _, key := range keys {
		a, b, first := before.field(key), after.field(key), len(p.lines)
		switch forced := slices.Contains(forces, key); {
		case changed(a, b) || forced && a.exactSum() != b.exactSum():
			if p.depth == 0 {
				p.inNumbered = slices.Contains(p.numbered, key)
			}
			p.diff(p.key(key), a, b)
			p.lines[first].Forces = forced
		case !b.empty() && !b.hidden() && (slices.Contains(context, key) || p.inNumbered && p.depth > 0) && p.fitsLine(b):
			p.emit(report.Line{Op: report.Same, Key: p.key(key), Text: p.inline(b)})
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
	case before.null():
		p.whole(report.Added, key, after)
	case after.null():
		p.whole(report.Removed, key, before)
	case before.is(object) && after.is(object):
		p.nest(report.Changed, key, "{", "}", func() { p.fields(before, after, nil, identifying) })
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

// whole prints a value that comes or goes as one.
func (p *printer) whole(op report.Op, key string, v *value) {
	switch inner, wrapper := p.opened(v); {
	case wrapper != jsonWrapper && p.fitsLine(v):
		p.emit(report.Line{Op: op, Key: key, Text: p.inline(v)})
	case inner != nil:
		p.nest(op, key, wrapper+"(", ")", func() { p.whole(op, "", inner) })
	case v.is(str):
		p.nest(op, key, "<<-EOT", "EOT", func() { p.textLines(op, splitLines(p.text(v))) })
	default:
		brackets := v.brackets()
		p.nest(op, key, brackets[:1], brackets[1:], func() {
			for _, i := range v.present() {
				itemKey := ""
				if v.kind == object {
					itemKey = p.key(v.keys[i])
				}
				p.whole(op, itemKey, v.items[i])
			}
		})
	}
}

// items prints two lists. An item that only moved is not shown as removed and added.
func (p *printer) items(before, after []*value) {
	a := align(before, after, (*value).sum)
	if len(a.removed)+len(a.added)+len(a.movedTo) == 0 {
		a = align(before, after, (*value).exactSum)
	}
	added, varying := a.added, varyingKeys(before, after)
	for _, old := range a.removed {
		if i := counterpart(old, added, len(a.removed) == 1); i >= 0 {
			edited := added[i]
			p.nest(report.Changed, "", "{", "}", func() { p.fields(old, edited, nil, p.telling(old, edited, varying)) })
			copy(added[1:], added[:i]) // i is small, and the list may be long
			added = added[1:]
		} else {
			p.whole(report.Removed, "", old)
		}
	}
	for _, item := range added {
		p.whole(report.Added, "", item)
	}
	if len(a.movedTo) > 0 {
		p.emit(report.Line{
			Op: report.Changed, Key: "(order)", Old: p.inline(&value{kind: list, items: a.movedFrom}), Text: p.inline(&value{kind: list, items: a.movedTo}),
		})
	}
	p.skip(a.kept - len(a.movedTo))
}

// varyingKeys returns the fields in which the objects of a list are not all alike.
func varyingKeys(lists ...[]*value) map[string]bool {
	varying := map[string]bool{}
	for _, items := range lists {
		for _, item := range items {
			for _, key := range keysOf(items[0], item) {
				varying[key] = varying[key] || items[0].field(key).sum() != item.field(key).sum()
			}
		}
	}
	return varying
}

// telling returns the unchanged fields that tell an edited item from the others.
func (p *printer) telling(old, edited *value, varying map[string]bool) []string {
	const most = 8
	keys := slices.Clone(identifying)
	for i, key := range edited.keys {
		if field := edited.items[i]; len(keys) < most && varying[key] && !differ(old.field(key), field) && !field.empty() && p.fitsLine(field) {
			keys = append(keys, key)
		}
	}
	return keys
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
	best, most := -1, (len(old.present())-1)/2
	for i, candidate := range added[:min(len(added), lookAhead)] {
		same := 0
		for k, key := range old.keys {
			if candidate.is(object) && !old.items[k].null() && candidate.field(key).sum() == old.items[k].sum() {
				same++
			}
		}
		if same > most {
			best, most = i, same
		}
	}
	return best
}
