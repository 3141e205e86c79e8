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
	job *literals
	// local holds such credentials that only one stack's folder leads to.
	local *literals
	// logins are such credentials too, found in one stack's variables.
	logins *literals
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
	m := &Masker{rules: &rules{names: lower(r.Names), exempt: lower(r.Exempt)}, job: newLiterals(credentials...)}
	for _, p := range r.Patterns {
		m.rules.patterns = append(m.rules.patterns, regexp.MustCompile(p))
	}
	return m.Fork()
}

// Fork returns a masker for one stack, with the same rules, the job's credentials and these, and no other values.
func (m *Masker) Fork(credentials ...string) *Masker {
	return &Masker{rules: m.rules, job: m.job, local: newLiterals(credentials...), logins: newLiterals(), values: newLiterals()}
}

// Add makes a value secret wherever it turns up.
func (m *Masker) Add(value string) {
	if !m.logins.all[strings.TrimSpace(value)] {
		m.values.add(value)
	}
}

// AddLogin is Add for a value that only logs a provider in. Each job has its own, so MaskForHash
// leaves it alone, even if it was added before.
func (m *Masker) AddLogin(value string) {
	m.logins.add(value)
	for form := range m.logins.all {
		delete(m.values.all, form)
	}
}

// Mask replaces every secret in s.
func (m *Masker) Mask(s string) string {
	return cover(s, m.find(s, true, m.values, m.logins, m.local, m.job))
}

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

// merge sorts the spans and joins those that overlap, or the tail of one secret would show.
func merge(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })
	merged := spans[:0]
	for _, next := range spans {
		if last := len(merged) - 1; last >= 0 && next.from <= merged[last].to {
			merged[last].to = max(merged[last].to, next.to)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

func cover(s string, spans []span) string {
	if len(spans) == 0 {
		return s
	}
	var out strings.Builder
	done := 0
	for _, at := range merge(spans) {
		out.WriteString(s[done:at.from])
		out.WriteString(Mask)
		done = at.to
	}
	out.WriteString(s[done:])
	return out.String()
}
