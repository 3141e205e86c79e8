package secret

import (
	"sort"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxEscapes is how many layers of escaping are taken off a text.
const MaxEscapes = 12

// view is a text with some layers of escaping taken off.
type view struct {
	text string
	// escapes lead back to the view before.
	escapes []escape
	before  *view
}

// escape says that text[from:to] of a view stood in [was, wasTo) of the one before.
type escape struct{ from, to, was, wasTo int }

// unescapedViews returns the text, and what each further layer of unescaping makes of it. The escapes
// are those of JSON, YAML, HCL and URLs. complete is false if there are more layers than the limit.
func unescapedViews(text string) (views []*view, complete bool) {
	for v := (&view{text: text}); v != nil; v = v.unescaped() {
		if len(views) > MaxEscapes {
			return views, false
		}
		views = append(views, v)
	}
	return views, true
}

func (v *view) unescaped() *view {
	var out strings.Builder
	var escapes []escape
	done := 0
	for i := 0; i < len(v.text); {
		next := strings.IndexAny(v.text[i:], `\%$`)
		if next < 0 {
			break
		}
		i += next
		plain, length := unescape(v.text[i:])
		if length == 0 {
			i++
			continue
		}
		out.WriteString(v.text[done:i])
		escapes = append(escapes, escape{out.Len(), out.Len() + len(plain), i, i + length})
		out.WriteString(plain)
		i += length
		done = i
	}
	if escapes == nil {
		return nil
	}
	out.WriteString(v.text[done:])
	return &view{text: out.String(), escapes: escapes, before: v}
}

var backslashed = map[byte]string{
	'\\': `\`, '"': `"`, '\'': "'", '/': "/", 'n': "\n", 'r': "\r", 't': "\t", 'b': "\b", 'f': "\f", 'a': "\a", 'v': "\v",
	'e': "\x1b", 'N': "\u0085", '_': "\u00a0", 'L': "\u2028", 'P': "\u2029",
}

// unescape returns what the escape at the start of text stands for, and its length, which is 0 if there is none.
func unescape(text string) (plain string, length int) {
	switch {
	case len(text) < 2:
	case strings.HasPrefix(text, "$${"), strings.HasPrefix(text, "%%{"):
		return text[1:3], 3
	case text[0] == '%':
		if c, ok := hexAt(text, 1, 2); ok {
			return string([]byte{byte(c & 0xff)}), 3
		}
	case text[0] == '\\' && backslashed[text[1]] != "":
		return backslashed[text[1]], 2
	case text[0] == '\\':
		return unescapeCode(text)
	}
	return "", 0
}

var codeDigits = map[byte]int{'x': 2, 'u': 4, 'U': 8}

func unescapeCode(text string) (plain string, length int) {
	digits := codeDigits[text[1]]
	r, ok := hexAt(text, 2, digits)
	length = 2 + digits
	if ok && utf16.IsSurrogate(r) && strings.HasPrefix(text[length:], `\u`) {
		low, _ := hexAt(text, length+2, digits)
		r, length = utf16.DecodeRune(r, low), 2*length
	}
	if !ok || !utf8.ValidRune(r) || length > len(text) {
		return "", 0
	}
	return string(r), length
}

func hexAt(text string, from, digits int) (rune, bool) {
	if digits == 0 || from+digits > len(text) || strings.Trim(text[from:from+digits], "0123456789abcdefABCDEF") != "" {
		return 0, false
	}
	n, err := strconv.ParseInt(text[from:from+digits], 16, 32)
	return rune(n), err == nil
}

// inOriginal returns where text[from:to] of the view stands in the first view.
func (v *view) inOriginal(from, to int) (int, int) {
	for ; v.before != nil; v = v.before {
		from, _ = v.source(from)
		_, to = v.source(to - 1)
	}
	return from, to
}

// source returns the bytes of the view before that one byte comes from.
func (v *view) source(at int) (from, to int) {
	i := sort.Search(len(v.escapes), func(i int) bool { return v.escapes[i].from > at }) - 1
	if i < 0 {
		return at, at + 1
	}
	e := v.escapes[i]
	if at < e.to {
		return e.was, e.wasTo
	}
	return e.wasTo + at - e.to, e.wasTo + at - e.to + 1
}
