package secret

import (
	"regexp"
	"strings"
)

// shapes are secrets known by their form. The hint spares most strings the regular expression, whose
// first group is the secret.
var shapes = []struct {
	hint string
	re   *regexp.Regexp
}{
	{"PRIVATE KEY", regexp.MustCompile(`(?s)(-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----|$))`)},
	{"://", regexp.MustCompile(`://[^\s/:@"']*:([^\s/"']+)@`)},
	{"gl", regexp.MustCompile(`\b(gl(?:pat|ptt|dt|rt|cbt|oas)-[\w.-]{16,})`)},
	{"AGE-SECRET-KEY-", regexp.MustCompile(`(AGE-SECRET-KEY-[A-Z0-9-]+)`)},
	{"Bearer ", regexp.MustCompile(`\bBearer ([\w.~+/=-]{12,})`)},
	{"Basic ", regexp.MustCompile(`(?i:authorization)\W+Basic ([\w+/=]+)`)},
	{"--", regexp.MustCompile(`--(?:[a-z]+-)*(?:password|passphrase|token|secret) +("[^"\n]*"|'[^'\n]*'|[^\s$-]\S*)`)},
}

func (m *Masker) findPatterns(s string, spans []span) []span {
	for _, shape := range shapes {
		if strings.Contains(s, shape.hint) {
			for _, at := range shape.re.FindAllStringSubmatchIndex(s, -1) {
				spans = append(spans, span{at[2], at[3]})
			}
		}
	}
	for _, re := range m.rules.patterns {
		for _, at := range re.FindAllStringIndex(s, -1) {
			if at[1] > at[0] {
				spans = append(spans, span{at[0], at[1]})
			}
		}
	}
	return m.findAssignments(s, spans)
}
