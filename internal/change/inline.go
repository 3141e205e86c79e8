package change

import (
	"hash/maphash"
	"slices"
	"strconv"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/secret"
)

// inlineWidth is how long a list or an object may be and still take one line.
const inlineWidth = 60

// display turns values into text with no secret in it.
type display struct {
	// keys are the secrets to look for in keys. A weak value is not hidden there.
	keys *secret.Set
	// hidden is told of all that is hidden.
	hidden func(secret.Origin)
	shown  map[*value]string
}

func newDisplay(keys *secret.Set, hidden func(secret.Origin)) *display {
	return &display{keys: keys, hidden: hidden, shown: map[*value]string{}}
}

// text returns a string or a literal as it may be shown.
func (d *display) text(v *value) string {
	text, known := d.shown[v]
	if !known {
		text = v.secrets.Show(v.text, func(o secret.Origin, _ string) string {
			d.hidden(o)
			return secret.Mask
		})
		d.shown[v] = text
	}
	return text
}

// identities returns the lines of a string in a form that also differs where only their secrets do. Never show them.
func identities(v *value) []string {
	return splitLines(v.secrets.Show(v.text, func(_ secret.Origin, hidden string) string {
		return strconv.FormatUint(maphash.String(seed, hidden), 16)
	}))
}

func (d *display) key(key string) string { return keyText(d.keys.Hide(key)) }

func (d *display) inline(v *value) string {
	var out strings.Builder
	d.writeInline(&out, v)
	return out.String()
}

func (d *display) writeInline(out *strings.Builder, v *value) {
	switch {
	case v.null():
		out.WriteString("null")
	case v.hidden():
		d.hidden(v.origin)
		out.WriteString(secret.Mask)
	case v.kind == unknown:
		out.WriteString(v.text)
	case v.kind == literal || v.kind == str && d.text(v) == secret.Mask:
		out.WriteString(d.text(v))
	case v.kind == str:
		if inner, wrapper := d.opened(v); inner.is(str) {
			out.WriteString(wrapper + "(" + d.inline(inner) + ")")
		} else {
			out.WriteString(strconv.Quote(d.text(v)))
		}
	default:
		brackets := v.brackets()
		out.WriteByte(brackets[0])
		for n, i := range v.present() {
			if n > 0 {
				out.WriteString(", ")
			}
			if v.kind == object {
				out.WriteString(d.key(v.keys[i]) + " = ")
			}
			d.writeInline(out, v.items[i])
		}
		out.WriteByte(brackets[1])
	}
}

// opened is a string's content, unless taking the string apart would take a secret apart.
func (d *display) opened(v *value) (inner *value, wrapper string) {
	if !v.is(str) {
		return nil, ""
	}
	switch inner, wrapper = v.content(); {
	case inner == nil:
	case wrapper != jsonWrapper && !strings.HasPrefix(strings.TrimSpace(d.text(v)), wrapper+"("):
		return nil, ""
	case wrapper == jsonWrapper && slices.ContainsFunc(v.secrets.Find(v.text), func(at secret.Span) bool { return !withinOneLeaf(v.text, at) }):
		return nil, ""
	}
	return inner, wrapper
}

// withinOneLeaf reports whether a span of a JSON text lies in one string, or is a number.
func withinOneLeaf(text string, at secret.Span) bool {
	part := text[at.From:at.To]
	unescaped := strings.NewReplacer(`\\`, "", `\"`, "").Replace(part)
	return !strings.Contains(unescaped, `"`) && at.From > 0 && (part[0] != '[' || text[at.From-1] == '"')
}

func (d *display) fitsLine(v *value) bool {
	if v.is(list) || v.is(object) {
		nested := slices.ContainsFunc(v.items, func(item *value) bool { return len(item.items) > 0 && !item.hidden() || !d.fitsLine(item) })
		return !nested && len(v.items) < inlineWidth && len(d.inline(v)) <= inlineWidth
	}
	if inner, _ := d.opened(v); inner.is(str) {
		return d.fitsLine(inner)
	}
	return !v.is(str) || !isMultiline(d.text(v))
}

// present returns the indexes of a list's items, or of an object's fields that are not null.
func (v *value) present() (indexes []int) {
	for i, item := range v.items {
		if v.kind == list || !item.null() {
			indexes = append(indexes, i)
		}
	}
	return indexes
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
