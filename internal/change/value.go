package change

import (
	"encoding/json"
	"hash/maphash"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/secret"
)

type kind byte

const (
	null kind = iota
	literal
	str
	list
	object
	unknown
	hidden
)

const unknownText = "(known after apply)"

// value is a JSON value with the plan's marks applied. A nil value is null. Sensitivity is decided
// here, once: a hidden value keeps only its fingerprint.
type value struct {
	kind  kind
	text  string   // of a literal or a string; not yet masked
	keys  []string // of an object, sorted
	items []*value // of a list, or the values of keys
	// fingerprint is equal for equal values. It is of the raw value, and never leaves the process.
	fingerprint uint64
}

var seed = maphash.MakeSeed()

// reader builds the values of one resource.
type reader struct {
	masker *secret.Masker
	// own are the resource's secrets. Those too common to mask everywhere are still masked in its other attributes.
	own map[string]bool
}

func (r *reader) read(raw, sensitive, unknowns any) *value {
	if unknowns == true {
		return &value{kind: unknown, text: unknownText, fingerprint: 1}
	}
	v := r.plain(raw, sensitive, unknowns)
	if v == nil {
		return nil
	}
	var h maphash.Hash
	h.SetSeed(seed)
	_ = h.WriteByte(byte(v.kind))
	_, _ = h.WriteString(v.text)
	for _, key := range v.keys {
		maphash.WriteComparable(&h, key)
	}
	for _, item := range v.items {
		maphash.WriteComparable(&h, item.sum())
	}
	if v.fingerprint = h.Sum64(); sensitive == true || v.kind == str && v.text != "" && r.own[v.text] {
		return &value{kind: hidden, text: secret.Mask, fingerprint: v.fingerprint}
	}
	return v
}

func (r *reader) plain(raw, sensitive, unknowns any) *value {
	switch raw := raw.(type) {
	case string:
		return &value{kind: str, text: raw}
	case json.Number:
		return &value{kind: literal, text: raw.String()}
	case float64: // from a state that was not decoded with json.Number
		return &value{kind: literal, text: strconv.FormatFloat(raw, 'f', -1, 64)}
	case bool:
		return &value{kind: literal, text: strconv.FormatBool(raw)}
	case []any:
		v := &value{kind: list, items: make([]*value, len(raw))}
		for i, item := range raw {
			v.items[i] = r.read(item, secret.ItemMarks(sensitive, i), secret.ItemMarks(unknowns, i))
		}
		return v
	case map[string]any:
		return r.object(raw, sensitive, unknowns)
	}
	if fields, _ := unknowns.(map[string]any); len(fields) > 0 {
		return r.object(nil, sensitive, unknowns)
	}
	return nil
}

func (r *reader) object(fields map[string]any, sensitive, unknowns any) *value {
	sensitiveFields, _ := sensitive.(map[string]any)
	unknownFields, _ := unknowns.(map[string]any)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(fields)), maps.Keys(unknownFields))
	slices.Sort(keys)
	v := &value{kind: object}
	for _, key := range slices.Compact(keys) {
		raw, marks := fields[key], sensitiveFields[key]
		if holdsText(raw) && r.masker.IsField(fields, key) {
			marks = true
		}
		if field := r.read(raw, marks, unknownFields[key]); field != nil {
			v.keys, v.items = append(v.keys, key), append(v.items, field)
		}
	}
	return v
}

// holdsText reports whether there is anything to hide: password_set = true and tokens = [] say nothing.
func holdsText(raw any) bool {
	found := false
	secret.EachLeaf(raw, func(leaf string) { found = found || leaf != "" })
	return found
}

func (v *value) sum() uint64 {
	if v == nil {
		return 0
	}
	return v.fingerprint
}

func (v *value) is(k kind) bool { return v != nil && v.kind == k }

// empty reports whether the value is one of those that providers swap for null at will.
func (v *value) empty() bool {
	return v == nil || v.kind == str && v.text == "" || (v.kind == list || v.kind == object) && len(v.items) == 0
}

func (v *value) field(key string) *value {
	if v != nil {
		if i, found := slices.BinarySearch(v.keys, key); found {
			return v.items[i]
		}
	}
	return nil
}

func differ(a, b *value) bool { return a.sum() != b.sum() && (!a.empty() || !b.empty()) }

// keysOf returns the keys of two objects, sorted.
func keysOf(a, b *value) []string {
	var keys []string
	for _, v := range []*value{a, b} {
		if v != nil {
			keys = append(keys, v.keys...)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// writeInline writes the value on one line.
func (v *value) writeInline(out *strings.Builder, mask func(string) string) {
	switch {
	case v == nil:
		out.WriteString("null")
	case v.kind == str:
		if masked := mask(v.text); masked == secret.Mask {
			out.WriteString(masked)
		} else {
			out.WriteString(strconv.Quote(masked))
		}
	case v.kind == literal:
		out.WriteString(mask(v.text))
	case v.kind == list || v.kind == object:
		brackets := v.brackets()
		out.WriteByte(brackets[0])
		for i, item := range v.items {
			if i > 0 {
				out.WriteString(", ")
			}
			if v.kind == object {
				out.WriteString(keyText(mask(v.keys[i])) + " = ")
			}
			item.writeInline(out, mask)
		}
		out.WriteByte(brackets[1])
	default:
		out.WriteString(v.text)
	}
}

func (v *value) brackets() string {
	if v.kind == list {
		return "[]"
	}
	return "{}"
}

func keyText(key string) string {
	plain := func(r rune) bool {
		return r == '_' || r == '-' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	}
	if key == "" || strings.IndexFunc(key, func(r rune) bool { return !plain(r) }) >= 0 {
		return strconv.Quote(key)
	}
	return key
}

// unmatched returns the items of each list that the other lacks, whatever their order.
func unmatched(before, after []*value) (removed, added []*value) {
	only := func(in, other []*value) []*value {
		left := make(map[uint64]int, len(other))
		for _, item := range other {
			left[item.sum()]++
		}
		var rest []*value
		for _, item := range in {
			if left[item.sum()]--; left[item.sum()] < 0 {
				rest = append(rest, item)
			}
		}
		return rest
	}
	return only(before, after), only(after, before)
}
