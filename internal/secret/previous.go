package secret

import "strings"

// anchor is how many bytes on each side of a secret say where its previous value stood.
const anchor = 12

// AddPrevious makes secret whatever stood in before where after now holds a known secret. Nothing
// else gives away the old value of a secret that is known only by its variable's name.
func (m *Masker) AddPrevious(before, after string) {
	m.values.eachPrevious(before, after, m.Add)
	// What a job's own credential reveals, another job cannot know, so hashes must not depend on it.
	m.logins.eachPrevious(before, after, m.logins.add)
	m.job.eachPrevious(before, after, m.logins.add)
}

func (l *literals) eachPrevious(before, after string, visit func(string)) {
	if len(l.all) == 0 {
		return
	}
	spans := merge(findEncoded(after, l.find(after, nil), func(decoded string) bool { return len(l.find(decoded, nil)) > 0 }))
	for i, at := range spans {
		current := after[at.from:at.to]
		left, right := after[max(at.from-anchor, 0):at.from], after[at.to:min(at.to+anchor, len(after))]
		if i > 0 {
			left = left[max(len(left)-(at.from-spans[i-1].to), 0):]
		}
		if i+1 < len(spans) {
			right = right[:min(len(right), spans[i+1].from-at.to)]
		}
		for rest, found := before, true; found; {
			if _, rest, found = strings.Cut(rest, left); !found {
				break
			}
			old := upTo(rest, right, isMultiline(current))
			// Text that is still there was not replaced, so the place is further on.
			if found = left != "" && old != current && strings.Contains(after, left+old); !found {
				visit(old)
				before = rest[len(old):]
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
