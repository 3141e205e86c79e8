package secret

import "strings"

const (
	// anchor is how many bytes on each side of a secret say where its previous value stood.
	anchor = 12
	// mostPlaces bounds the work on one text, since each place means a search of all of it.
	mostPlaces = 1000
)

// AddPrevious makes secret whatever stood in before where after now holds a known secret. Nothing
// else gives away the old value of a secret that is known only by its variable's name.
func (m *Masker) AddPrevious(before, after string) {
	m.values.eachPrevious(before, after, m.Add)
	// What a job's own credential reveals, another job cannot know, so hashes must not depend on it.
	m.logins.eachPrevious(before, after, m.logins.add)
	m.local.eachPrevious(before, after, m.logins.add)
	m.job.eachPrevious(before, after, m.logins.add)
}

func (l *literals) eachPrevious(before, after string, visit func(string)) {
	if len(l.all) == 0 {
		return
	}
	spans := merge(findEncoded(after, l.find(after, nil), func(decoded string) bool { return len(l.find(decoded, nil)) > 0 }))
	tried := 0
	for i, at := range spans[:min(len(spans), mostPlaces)] {
		current := after[at.from:at.to]
		left, right := after[max(at.from-anchor, 0):at.from], after[at.to:min(at.to+anchor, len(after))]
		if i > 0 {
			left = left[max(len(left)-(at.from-spans[i-1].to), 0):]
		}
		if i+1 < len(spans) {
			right = right[:min(len(right), spans[i+1].from-at.to)]
		}
		for _, rest, found := strings.Cut(before, left); found; _, rest, found = strings.Cut(rest, left) {
			old := upTo(rest, right, isMultiline(current))
			// Text that is still there was not replaced, so the place is further on.
			if strings.Contains(current, old) || !strings.Contains(after, left+old) {
				visit(old)
				before = rest[len(old):]
				break
			}
			if tried++; left == "" || tried > mostPlaces {
				break
			}
		}
	}
}

func isMultiline(s string) bool { return strings.Contains(s, "\n") }

// upTo returns the start of s, up to as much of end as can be found.
func upTo(s, end string, multiline bool) string {
	line := s
	if !multiline {
		line, _, _ = strings.Cut(s, "\n")
	}
	for ; end != ""; end = end[:len(end)-1] {
		if at := strings.Index(line, end); at >= 0 {
			return line[:at]
		}
	}
	return line
}
