// Package secret finds secrets and masks them in text.
package secret

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"gitlab.com/tofubot/tofubot/internal/text"
)

// Mask is what stands in place of a secret.
const Mask = "(secret)"

// Masker masks the values it was given, their encodings, and text that looks like a secret.
// Once the last value is added, it is safe for concurrent use.
type Masker struct {
	rules *rules
	// job holds the job's own credentials, which differ between the job that plans and the job that applies.
	job    *literals
	values *literals
}

type rules struct {
	names, exempt text.Wildcards
	patterns      []*regexp.Regexp
	verdicts      sync.Map
}

// Rules are a project's additions. Patterns must be valid regular expressions.
type Rules struct{ Names, Patterns, Exempt []string }

// New returns a masker that knows the credentials of this job.
func New(r Rules, credentials ...string) *Masker {
	lower := func(patterns []string) text.Wildcards {
		lowered := make([]string, len(patterns))
		for i, p := range patterns {
			lowered[i] = strings.ToLower(p)
		}
		return text.NewWildcards(lowered...)
	}
	m := &Masker{rules: &rules{names: lower(r.Names), exempt: lower(r.Exempt)}, job: newLiterals(), values: newLiterals()}
	for _, p := range r.Patterns {
		m.rules.patterns = append(m.rules.patterns, regexp.MustCompile(p))
	}
	for _, credential := range credentials {
		m.job.add(credential)
	}
	return m
}

// Fork returns a masker with the same rules and credentials and no other values, for one stack.
func (m *Masker) Fork() *Masker { return &Masker{rules: m.rules, job: m.job, values: newLiterals()} }

// Add makes a value secret wherever it turns up.
func (m *Masker) Add(value string) { m.values.add(value) }

// Mask replaces every secret in s.
func (m *Masker) Mask(s string) string { return cover(s, m.find(s, true, m.values, m.job)) }

// MaskForHash is Mask without the job's credentials, so that it gives the same text in every job.
// Its result must be hashed, never shown.
func (m *Masker) MaskForHash(s string) string { return cover(s, m.find(s, true, m.values)) }

// span is the bytes [from, to) of a text.
type span struct{ from, to int }

func (m *Masker) find(s string, decode bool, known ...*literals) []span {
	var spans []span
	for _, l := range known {
		spans = l.find(s, spans)
	}
	spans = m.findPatterns(s, spans)
	if decode {
		spans = findEncoded(s, spans, func(decoded string) bool { return len(m.find(decoded, false, known...)) > 0 })
	}
	return spans
}

// cover replaces the spans. Overlapping ones merge first, or the tail of one secret would show.
func cover(s string, spans []span) string {
	if len(spans) == 0 {
		return s
	}
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })
	var out strings.Builder
	done := 0
	for i, sp := range spans {
		if i == 0 || sp.from > done {
			out.WriteString(s[done:sp.from])
			out.WriteString(Mask)
		}
		done = max(done, sp.to)
	}
	out.WriteString(s[done:])
	return out.String()
}
