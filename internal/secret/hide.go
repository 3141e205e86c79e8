package secret

import (
	"slices"
	"strconv"
	"strings"
)

// Strongest returns the origin of the set's value with the strongest claim in a text. Its Kind is 0 if there is none.
func (s *Set) Strongest(text string) Origin { return s.scan(text, false).strongest() }

// Hide replaces every secret in a text.
func (s *Set) Hide(text string) string {
	spans := s.Find(text)
	if len(spans) == 0 {
		return text
	}
	var out strings.Builder
	done := 0
	for _, at := range spans {
		out.WriteString(text[done:at.From])
		out.WriteString(Mask)
		done = at.To
	}
	out.WriteString(text[done:])
	return out.String()
}

// Show is Hide for a value under review: base64 inside it is shown decoded, with only the secrets
// hidden. mask is given each of those, and returns what to write for it.
func (s *Set) Show(text string, mask func(Origin, string) string) string {
	return s.scan(text, true).show(mask)
}

func (l *layer) show(mask func(Origin, string) string) string {
	if len(l.spans)+len(l.encoded) == 0 {
		return l.text
	}
	var out strings.Builder
	for _, p := range l.split(Guessed, func(e *encoded) bool { return e.readable }) {
		switch {
		case p.opened != nil:
			inner := p.opened.inner.show(mask)
			if strings.Contains(inner, "\n") {
				inner = "\n  " + strings.ReplaceAll(strings.TrimSuffix(inner, "\n"), "\n", "\n  ") + "\n"
			}
			out.WriteString(Encoder(p.opened.zipped) + "(" + inner + ")")
		case p.origin.Kind != 0:
			out.WriteString(mask(p.origin, p.text))
		default:
			out.WriteString(p.text)
		}
	}
	return out.String()
}

// Encoder names the tool's function that makes such base64.
func Encoder(zipped bool) string {
	if zipped {
		return "base64gzip"
	}
	return "base64encode"
}

// WithoutGiven writes a text down without its given values, and reports whether it held any. Two texts
// give the same only if they differ in nothing else. The result holds other secrets: hash it, never show it.
func (s *Set) WithoutGiven(text string) (rest string, held bool) {
	var out strings.Builder
	l := s.scan(text, false)
	l.withoutGiven(&out)
	return out.String(), l.strongest().Kind == Given
}

// Given returns where given values stand in a text itself, and not inside its base64.
func (s *Set) Given(text string) []Span {
	return merge(slices.DeleteFunc(slices.Clone(s.scan(text, false).spans), func(at Span) bool { return at.Origin.Kind != Given }))
}

// Around reports whether a text holds a given value, and more than that.
func (s *Set) Around(text string) bool {
	spans := s.Given(text)
	return s.Strongest(text).Kind == Given && (len(spans) != 1 || spans[0].To-spans[0].From < len(strings.TrimSpace(text)))
}

// Bare is a text with nothing in place of its secrets, so it is equal for texts that differ only in those.
func (s *Set) Bare(text string) string {
	var out strings.Builder
	for _, p := range s.flatten(text, Doubted) {
		if p.origin.Kind == 0 {
			out.WriteString(p.text)
		}
	}
	return out.String()
}

func (l *layer) withoutGiven(out *strings.Builder) {
	for _, p := range l.split(Given, func(e *encoded) bool { return e.inner.strongest().Kind == Given }) {
		switch {
		case p.opened != nil:
			out.WriteString(Encoder(p.opened.zipped) + "(")
			p.opened.inner.withoutGiven(out)
			out.WriteString(")")
		case p.origin.Kind != 0:
			out.WriteString("?")
		default:
			out.WriteString(strconv.Itoa(len(p.text)) + ":" + p.text)
		}
	}
}

// flatten cuts a text at the set's values of at least a kind, with all readable base64 decoded in its place.
func (s *Set) flatten(text string, least Kind) []piece {
	return s.scan(text, false).flatten(nil, least)
}

func (l *layer) flatten(pieces []piece, least Kind) []piece {
	for _, p := range l.split(least, func(e *encoded) bool { return e.readable }) {
		if p.opened == nil {
			pieces = append(pieces, p)
		} else {
			pieces = append(p.opened.inner.flatten(append(pieces, piece{text: "\n"}), least), piece{text: "\n"})
		}
	}
	return pieces
}

// decoded returns a text with all readable base64 decoded in its place, whatever is secret.
func decoded(text string) string {
	var out strings.Builder
	for _, p := range new(Set).flatten(text, Doubted) {
		out.WriteString(p.text)
	}
	return out.String()
}
