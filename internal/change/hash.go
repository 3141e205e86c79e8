package change

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// partDepth is how far into an attribute a refusal can point.
const partDepth = 3

// hasher writes down a change in a form that does not depend on how it is displayed. Stored review
// records hold sums of these hashes, so this form must stay as it is.
type hasher struct {
	key            report.Key
	checkout, copy string
	ignore         text.Wildcards
	prefixes       [2]string // the address, with and without instance keys
	// keys are the secrets to look for in keys.
	keys *secret.Set
	// sum says which values are the same.
	sum func(*value) uint64
	// shown has it write only what a comment shows, for a hash with no key.
	shown bool
	// skipUnknown leaves out what is not known yet.
	skipUnknown bool

	out    []byte
	parts  map[string]string
	orders []report.Order
	// How many changed attributes were ignored, are unknown, or were written down with their values.
	ignored, unknown, known int
}

func (h *hasher) word(s string) {
	h.out = append(append(strconv.AppendInt(h.out, int64(len(s)), 10), ':'), s...)
}

func (h *hasher) sign(c byte) { h.out = append(h.out, c) }

// text writes a text of the plan. The old side comes from the state, which both jobs read, so it is
// written as it is. The new side is written without what each job has its own of.
func (h *hasher) text(secrets *secret.Set, s string, isNew bool) {
	if isNew && h.copy != "" {
		s = strings.ReplaceAll(s, h.copy, "\x00copy")
	}
	if isNew && len(h.checkout) > 1 {
		s = strings.ReplaceAll(s, h.checkout, "\x00checkout")
	}
	switch {
	case h.shown:
		s = secrets.Show(s, func(secret.Origin, string) string { return secret.Mask })
	case isNew:
		s, _ = secrets.WithoutGiven(s)
	}
	h.word(s)
}

// notePart gives what was written since start a name that a refusal can use.
func (h *hasher) notePart(name string, start int) {
	if h.parts != nil {
		h.parts[name] = h.key.Sum(h.out[start:]).Short()
	}
}

// fact writes down something about the change that is no attribute.
func (h *hasher) fact(name, text string) {
	if text != "" {
		h.word(name)
		start := len(h.out)
		h.word(text)
		h.notePart("("+name+")", start)
	}
}

func (h *hasher) nameOf(at *trail) string { return strings.TrimPrefix(h.keys.Hide(at.String()), ".") }

func (h *hasher) ignores(at *trail) bool {
	return !h.ignore.Empty() && h.ignore.Match(h.prefixes[0]+at.String(), h.prefixes[1]+at.String())
}

// opens reports whether a value is compared piece by piece. A guess hides a value, and changes nothing here.
func opens(v *value, k kind) bool { return v != nil && v.kind == k && v.origin.Kind < secret.Known }

// walk writes down what changes below a path, and nothing if nothing does.
func (h *hasher) walk(at *trail, before, after *value) {
	// A secret that is new may be null in one job only.
	if h.sum(before) == h.sum(after) && (before != nil && after != nil || before.null() == after.null() && !after.given()) {
		return
	}
	switch {
	case h.ignores(at):
		h.ignored++
	case after != nil && after.kind == unknown:
		// The old value is left out: it is often a timestamp or a status that moves by itself.
		if !h.skipUnknown {
			h.unknown++
			h.sign('?')
		}
	case opens(after, object) && (opens(before, object) || before.null() && len(after.keys) > 0):
		h.fields(at, before, after)
	case opens(before, list) && opens(after, list):
		h.lists(at, before, after)
	case isPlainJSON(before, after):
		start := len(h.out)
		if h.walk(at, before.inner, after.inner); len(h.out) > start {
			h.sign('j')
		} else if before.inner.exact == after.inner.exact {
			h.pair(at, before, after)
		}
	default:
		h.pair(at, before, after)
	}
}

func (h *hasher) fields(at *trail, before, after *value) {
	for _, key := range keysOf(before, after) {
		field, start, parts := at.to(key), len(h.out), len(h.parts)
		if h.walk(field, before.field(key), after.field(key)); len(h.out) == start {
			continue
		}
		if field.depth <= partDepth && h.parts != nil && len(h.parts) == parts {
			h.notePart(h.nameOf(field), start)
		}
		// The key comes last, so that nothing is written for a field that does not change.
		h.sign('.')
		h.text(h.keys, key, after.field(key) != nil)
		h.word(strconv.Itoa(field.depth))
	}
}

// isPlainJSON reports whether two strings are JSON documents, and the new one is just what jsonencode
// writes. Its document then says all there is to say of it.
func isPlainJSON(before, after *value) bool {
	if !opens(before, str) || !opens(after, str) {
		return false
	}
	_, old := before.content()
	if _, wrapper := after.content(); old != jsonWrapper || wrapper != jsonWrapper {
		return false
	}
	written, err := json.Marshal(decode([]byte(after.text)))
	return err == nil && string(written) == after.text &&
		!slices.ContainsFunc(after.secrets.Given(after.text), func(at secret.Span) bool { return !withinOneLeaf(after.text, at) })
}

// lists writes down the items that come and go, whole, so that an item is named by its content.
func (h *hasher) lists(at *trail, before, after *value) {
	if len(before.items) == 1 && len(after.items) == 1 && opens(before.items[0], object) && opens(after.items[0], object) &&
		!isFlat(before.items[0]) {
		h.soleBlock(at, before.items[0], after.items[0])
		return
	}
	a := align(before.items, after.items, h.sum)
	h.order(at, a, after.items)
	removed, added := h.each(at, a.removed, false), h.each(at, a.added, true)
	if !h.ignore.Empty() {
		removed, added = h.withoutIgnored(at, a, removed, added)
	}
	if len(removed)+len(added)+len(a.movedTo) == 0 {
		return
	}
	h.known++
	slices.Sort(removed)
	for _, items := range [][]string{removed, added, h.each(at, a.movedFrom, false), h.each(at, a.movedTo, true)} {
		for _, item := range items {
			h.word(item)
		}
		h.sign(';')
	}
}

func isArgument(v *value) bool {
	return !v.any(func(inner *value) bool { return inner.kind == object })
}

func isFlat(item *value) bool {
	return !slices.ContainsFunc(item.items, func(field *value) bool { return !isArgument(field) })
}

// soleBlock compares the only item of a list, if it has blocks of its own, field by field,
// as most are the tool's way to write one nested
// block. Where the block's own arguments change, the others say which item it is.
func (h *hasher) soleBlock(at *trail, before, after *value) {
	start := len(h.out)
	if h.fields(at, before, after); len(h.out) == start {
		return
	}
	arguments, edited := &value{kind: object}, false
	for i, key := range before.keys {
		switch old, field := before.items[i], after.field(key); {
		case !isArgument(old) || !isArgument(field) || field.is(unknown):
		case h.sum(old) == h.sum(field):
			arguments.keys, arguments.items = append(arguments.keys, key), append(arguments.items, old)
		default:
			edited = true
		}
	}
	if h.sign('['); edited {
		h.value(at, arguments.summed(false), false)
	} else {
		h.identify(before)
	}
}

// each writes the items down one by one.
func (h *hasher) each(at *trail, items []*value, isNew bool) (written []string) {
	start := len(h.out)
	for _, item := range items {
		h.value(at, item, isNew)
		written, h.out = append(written, string(h.out[start:])), h.out[:start]
	}
	return written
}

// withoutIgnored drops the pairs of items that differ only in ignored attributes.
func (h *hasher) withoutIgnored(at *trail, a alignment, removed, added []string) (_, _ []string) {
	left, paired := map[string]int{}, map[string]int{}
	for _, item := range removed {
		left[item]++
	}
	var reallyAdded []string
	for i, asIfOld := range h.each(at, a.added, false) {
		if left[asIfOld]--; left[asIfOld] >= 0 {
			paired[asIfOld]++
			h.ignored++
		} else {
			reallyAdded = append(reallyAdded, added[i])
		}
	}
	return slices.DeleteFunc(removed, func(item string) bool { paired[item]--; return paired[item] >= 0 }), reallyAdded
}

// order notes where the new items stand among those that stay.
func (h *hasher) order(at *trail, a alignment, items []*value) {
	if h.parts == nil || a.kept == 0 {
		return
	}
	// Of equal items, it also counts which one goes.
	placed := map[uint64]bool{}
	for _, item := range slices.Concat(a.removed, a.added) {
		placed[h.sum(item)] = true
	}
	if !slices.ContainsFunc(items, func(item *value) bool { return placed[h.sum(item)] }) {
		return
	}
	var out bytes.Buffer
	seen := map[string]int{}
	for i, item := range h.each(at, items, true) {
		if seen[item]++; placed[h.sum(items[i])] {
			out.WriteString(report.Placed)
		}
		out.WriteString(h.key.Sum(strconv.AppendInt([]byte(item), int64(seen[item]), 10)).Short() + " ")
	}
	id, _ := h.keys.WithoutGiven(h.prefixes[0] + at.String())
	h.orders = append(h.orders, report.Order{ID: h.key.Sum([]byte(id)).Short(), Path: h.nameOf(at), Items: strings.TrimSpace(out.String())})
}

// identify writes down which object is meant, as the diff shows it.
func (h *hasher) identify(v *value) {
	for _, key := range identifying {
		h.value((*trail)(nil).to(key), v.field(key), false)
	}
}

func (h *hasher) pair(at *trail, before, after *value) {
	h.known++
	h.value(at, before, false)
	if h.sign('>'); after.empty() && !after.null() && !after.given() {
		h.sign(byte(after.kind) + 'A')
	}
	h.value(at, after, true)
}

// value writes a whole value down, but for its ignored fields.
func (h *hasher) value(at *trail, v *value, isNew bool) {
	switch {
	case h.ignores(at):
		h.sign('_')
	case h.shown && v.hidden(), isNew && v.given() && !aroundGiven(v):
		h.sign('*')
	case v.sum() == 0:
		h.sign('_')
	case v.kind == list || v.kind == object:
		h.sign(v.brackets()[0])
		for i, item := range v.items {
			if v.kind == list {
				h.value(at, item, isNew)
			} else if field := at.to(v.keys[i]); !h.ignores(field) {
				h.text(h.keys, v.keys[i], isNew)
				h.value(field, item, isNew)
			}
		}
		h.sign(v.brackets()[1])
	default:
		h.sign(byte(v.kind) + 'a')
		h.text(v.secrets, v.text, isNew)
	}
}

// aroundGiven reports whether a text is marked only because a given value stands in it. The rest is then compared.
func aroundGiven(v *value) bool {
	return v.kind == str && !v.whole && v.secrets.Around(v.text)
}

// onlyIgnored reports whether ignored attributes explain the whole change.
func (h *hasher) onlyIgnored() bool { return h.ignored > 0 && h.known == 0 }
