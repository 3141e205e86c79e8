package secret

import (
	"slices"
	"strings"
)

const (
	// shortest is the length below which a value is too common to look for.
	shortest = 4
	// distinctive is the length from which a value is found even inside a longer word.
	distinctive = 8
	// shortestNumber keeps ports, sizes and versions readable. Digits given as a string may be a PIN.
	shortestNumber = 6
	// filler is what indenting, folding, quoting, form encoding and UTF-16 put into a text. It is taken
	// out of the secrets and of the text alike, so that no such layout needs a rule of its own.
	filler = " \t\r\n+\\'\"\x00"
)

var isFiller = func() (table [256]bool) {
	for _, c := range []byte(filler) {
		table[c] = true
	}
	return table
}()

func squeeze(text string) string {
	first := strings.IndexAny(text, filler)
	if first < 0 {
		return text
	}
	kept := append(make([]byte, 0, len(text)), text[:first]...)
	for i := first; i < len(text); i++ {
		if !isFiller[text[i]] {
			kept = append(kept, text[i])
		}
	}
	return string(kept)
}

// literal is one value of an index. lead and trail are the filler at its ends.
type literal struct {
	origin      Origin
	lead, trail string
}

// index finds any number of values in one pass. It keeps their prefixes of 4, 8, 16... bytes, so that
// values which start alike cost no more than others.
type index struct {
	literals map[string]literal
	// prefixes gives the lengths of the values that start so, and are less than twice as long.
	prefixes map[string][]int
	// starts has a bit for the first bytes of each value. It spares most of a text the maps.
	starts *[filterBits / 64]uint64
	edits  int
}

const filterBits = 1 << 14

func startBit(text string) (word uint32, bit uint64) {
	hash := (uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24) * 2654435761 >> 18
	return hash / 64, 1 << (hash % 64)
}

// add indexes a value, and what unescaping makes of it, since the text around it is unescaped too.
func (x *index) add(value string, o Origin) {
	views, _ := unescapedViews(value)
	for _, v := range views {
		if key := squeeze(v.text); len(key) >= shortest {
			core := strings.Trim(v.text, filler)
			lead, trail, _ := strings.Cut(v.text, core)
			x.insert(key, literal{o, lead, trail})
		}
	}
}

func (x *index) insert(key string, l literal) {
	if x.literals == nil {
		x.literals, x.prefixes, x.starts = map[string]literal{}, map[string][]int{}, new([filterBits / 64]uint64)
	}
	if !outranks(l.origin, x.literals[key].origin) {
		return
	}
	word, bit := startBit(key)
	x.literals[key], x.starts[word], x.edits = l, x.starts[word]|bit, x.edits+1
	for n := shortest; n <= len(key); n *= 2 {
		lengths := x.prefixes[key[:n]]
		if len(key) < 2*n && !slices.Contains(lengths, len(key)) {
			lengths = append(lengths, len(key))
		}
		x.prefixes[key[:n]] = lengths
	}
}

// find calls visit with each place in a squeezed text that holds a value.
func (x *index) find(squeezed string, visit func(from, to int, l literal)) {
	for from := 0; len(x.literals) > 0 && from+shortest <= len(squeezed); from++ {
		rest := squeezed[from:]
		if word, bit := startBit(rest); x.starts[word]&bit == 0 {
			continue
		}
		for n := shortest; n <= len(rest); n *= 2 {
			lengths, known := x.prefixes[rest[:n]]
			if !known {
				break
			}
			for _, length := range lengths {
				if l, found := x.literals[rest[:min(length, len(rest))]]; found && length <= len(rest) {
					visit(from, from+length, l)
				}
			}
		}
	}
}

// findValues finds the values of the set and of its parents in a text as it stands.
func (s *Set) findValues(text string) (spans []Span) {
	squeezed := squeeze(text)
	var offsets []int32
	visit := func(from, to int, l literal) {
		long := to-from >= distinctive
		if len(squeezed) < len(text) {
			if offsets == nil {
				offsets = keptOffsets(text)
			}
			from, to = int(offsets[from]), int(offsets[to-1])+1
		}
		if long || standsAlone(text, from, to) {
			spans = append(spans, Span{widenLeft(text, from, l.lead), widenRight(text, to, l.trail), l.origin})
		}
	}
	for in := s; in != nil; in = in.parent {
		in.values.find(squeezed, visit)
		if o, found := in.whole[text]; found {
			spans = append(spans, Span{0, len(text), o})
		}
	}
	return spans
}

func keptOffsets(text string) []int32 {
	offsets := make([]int32, 0, len(text))
	for i := range len(text) {
		if !isFiller[text[i]] {
			offsets = append(offsets, int32(i))
		}
	}
	return offsets
}

// widenLeft takes in the filler that belongs to the value. White space at its ends gives nothing away,
// and hiding it would join lines.
func widenLeft(text string, from int, lead string) int {
	if lead = strings.TrimLeft(lead, " \t\r\n"); strings.HasSuffix(text[:from], lead) {
		return from - len(lead)
	}
	return from
}

func widenRight(text string, to int, trail string) int {
	if trail = strings.TrimRight(trail, " \t\r\n"); strings.HasPrefix(text[to:], trail) {
		return to + len(trail)
	}
	return to
}

// standsAlone reports whether text[from:to] is not a part of a longer word.
func standsAlone(text string, from, to int) bool {
	return (from == 0 || !isAlphanumeric(text[from-1])) && (to == len(text) || !isAlphanumeric(text[to]))
}

func isAlphanumeric(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}
