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
	{"://", regexp.MustCompile(`://[^\s/:@"']*:([^\s/"'$][^\s/"']*|\$[^\s/"'{(A-Z][^\s/"']*)@`)},
	{"gl", regexp.MustCompile(`\b(gl(?:pat|ptt|dt|rt|cbt|oas)-[\w.-]{16,})`)},
	{"AGE-SECRET-KEY-", regexp.MustCompile(`(AGE-SECRET-KEY-[A-Z0-9-]+)`)},
	{"$", regexp.MustCompile(`(\$(?:2[abxy]|[156y]|apr1)\$[\w./=$]{20,})`)},
	{"Bearer ", regexp.MustCompile(`\bBearer ([\w.~+/=-]{12,})`)},
	{"Basic ", regexp.MustCompile(`(?i:authorization)\W+Basic ([\w+/=]+)`)},
	{"Basic ", regexp.MustCompile(`^Basic ([\w+/]+=+|[\w+/]*[a-z0-9][A-Z][\w+/]{6,})$`)},
	{"--", regexp.MustCompile(`--(?:[a-z]+-)*(?:password|passphrase|token|secret) +("[^"$\n][^"\n]*"|'[^'\n]*'|[^\s$"-]\S*)`)},
}

// findForms finds what its form, or the name before it, says is secret.
func (s *Set) findForms(text string, spans []Span) []Span {
	for _, shape := range shapes {
		if strings.Contains(text, shape.hint) {
			for _, at := range shape.re.FindAllStringSubmatchIndex(text, -1) {
				spans = append(spans, Span{at[2], at[3], Origin{Kind: Guessed}})
			}
		}
	}
	for _, re := range s.patterns {
		for _, at := range re.FindAllStringIndex(text, -1) {
			if at[1] > at[0] {
				spans = append(spans, Span{at[0], at[1], Origin{Kind: Guessed}})
			}
		}
	}
	return s.findAssignments(text, spans)
}
