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
)

const unknownText = "(known after apply)"

// value is a JSON value with the plan's marks applied. A nil value is a field that is absent.
type value struct {
	kind  kind
	text  string   // of a literal or a string, with its secrets
	keys  []string // of an object, sorted
	items []*value // of a list, or the values of keys
	// origin is set if the value is hidden whole. Its Kind is Given only for the tool's mark on this side of the change.
	origin secret.Origin
	// whole is set where a marked text is left out of the hash, even if only a part of it is given.
	whole bool
	// secrets are those to look for in its text.
	secrets *secret.Set
	// exact is equal for equal values, and loose also for null and empty, which providers swap at will.
	// They never leave the process.
	exact, loose uint64

	// What a string holds is decoded once, when it is first asked for.
	decoded bool
	inner   *value
	wrapper string
}

var seed = maphash.MakeSeed()

// marks mirror a value. own are the sensitive marks of its side of the change, and other those of the other side.
type marks struct{ own, other, unknown any }

func (m marks) item(i int) marks {
	return marks{secret.ItemMarks(m.own, i), secret.ItemMarks(m.other, i), secret.ItemMarks(m.unknown, i)}
}

func (m marks) field(key string) marks {
	return marks{attribute(m.own, key), attribute(m.other, key), attribute(m.unknown, key)}
}

// reader builds values.
type reader struct {
	secrets *secret.Set
	// name is that of a field further up, which hides what is in it.
	name  string
	whole bool
	// strict is set inside a document, where null and empty mean different things.
	strict bool
}

func (r reader) read(raw any, m marks) *value {
	v := &value{secrets: r.secrets}
	switch raw := raw.(type) {
	case string:
		v.kind, v.text = str, raw
	case json.Number:
		v.kind, v.text = literal, raw.String()
	case float64: // from a state that was not decoded with json.Number
		v.kind, v.text = literal, strconv.FormatFloat(raw, 'f', -1, 64)
	case bool:
		v.kind, v.text, r.name = literal, strconv.FormatBool(raw), "" // password_set = true says nothing
	case []any:
		v.kind, v.items = list, make([]*value, len(raw))
		for i, item := range raw {
			v.items[i] = r.read(item, m.item(i))
		}
	case map[string]any:
		v.readFields(raw, m, func(string) reader { return r })
	default:
		if fields, _ := m.unknown.(map[string]any); len(fields) > 0 {
			v.readFields(nil, m, func(string) reader { return r })
		}
	}
	switch {
	case m.unknown == true:
		*v = value{kind: unknown, text: unknownText, secrets: r.secrets}
	case m.own == true:
		v.origin.Kind, v.whole = secret.Given, r.whole
	case v.kind == null:
	case m.other == true:
		v.origin.Kind = secret.Known
	case r.name != "" && r.secrets.Hides(r.name, v.text):
		v.origin = secret.Origin{Kind: secret.Guessed, Name: r.name}
	}
	return v.summed(r.strict)
}

// readFields makes v an object. Each field may have a reader of its own.
func (v *value) readFields(fields map[string]any, m marks, readerOf func(key string) reader) {
	unknownFields, _ := m.unknown.(map[string]any)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(fields)), maps.Keys(unknownFields))
	slices.Sort(keys)
	v.kind, v.keys = object, slices.Compact(keys)
	v.items = make([]*value, len(v.keys))
	for i, key := range v.keys {
		r := readerOf(key)
		if name := r.secrets.FieldName(fields, key); r.secrets.Covers(name, fields[key]) && !r.secrets.IsName(r.name) {
			r.name = name
		}
		v.items[i] = r.read(fields[key], m.field(key))
	}
}

func (v *value) summed(strict bool) *value {
	v.exact = v.sumOf(v.text, (*value).exactSum)
	switch {
	case strict || len(v.items) == 0 && !v.empty():
		v.loose = v.exact
	case !v.empty():
		v.loose = v.sumOf(v.text, (*value).sum)
	}
	return v
}

func (v *value) sumOf(text string, sumOfItem func(*value) uint64) uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	_ = h.WriteByte(byte(v.kind))
	_, _ = h.WriteString(text)
	for _, key := range v.keys {
		maphash.WriteComparable(&h, key)
	}
	for _, item := range v.items {
		maphash.WriteComparable(&h, sumOfItem(item))
	}
	return h.Sum64()
}

var nullSum = new(value).sumOf("", nil)

// sum is equal for values that differ at most as null and empty do.
func (v *value) sum() uint64 {
	if v == nil {
		return 0
	}
	return v.loose
}

func (v *value) exactSum() uint64 {
	if v == nil {
		return nullSum
	}
	return v.exact
}

// is reports whether the value is of the kind, and may be looked into.
func (v *value) is(k kind) bool { return v != nil && v.kind == k && !v.hidden() }

func (v *value) hidden() bool { return !v.null() && v.origin.Kind != 0 }

func (v *value) given() bool { return v != nil && v.origin.Kind == secret.Given }

func (v *value) null() bool { return v == nil || v.kind == null }

func (v *value) empty() bool {
	return v.null() || v.kind == str && v.text == "" || (v.kind == list || v.kind == object) && len(v.items) == 0
}

func (v *value) field(key string) *value {
	if v != nil {
		if i, found := slices.BinarySearch(v.keys, key); found {
			return v.items[i]
		}
	}
	return nil
}

// differ takes null and empty for the same. A key that comes or goes is a change, even with an empty value.
func differ(a, b *value) bool {
	return a.sum() != b.sum() || (a == nil || b == nil) && a.null() != b.null()
}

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

const jsonWrapper = "jsonencode"

// content returns the JSON document or the text that a string encodes, and the tool's function that encodes so.
func (v *value) content() (inner *value, wrapper string) {
	if v == nil || v.kind != str {
		return nil, ""
	}
	if !v.decoded {
		v.decoded = true
		r := reader{secrets: v.secrets, strict: true}
		if trimmed := strings.TrimSpace(v.text); len(trimmed) > len("{}") && (trimmed[0] == '{' || trimmed[0] == '[') {
			if document := decode([]byte(trimmed)); document != nil {
				v.inner, v.wrapper = r.read(document, marks{}), jsonWrapper
			}
		} else if text, zipped, ok := secret.Decode(v.text); ok {
			v.inner, v.wrapper = r.read(text, marks{}), secret.Encoder(zipped)
		}
	}
	return v.inner, v.wrapper
}

// any reports whether a test holds for the value or for one inside it.
func (v *value) any(test func(*value) bool) bool {
	return v != nil && (test(v) || slices.ContainsFunc(v.items, func(item *value) bool { return item.any(test) }))
}
