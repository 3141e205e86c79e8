package secret

import (
	"encoding/base64"
	"regexp"
	"strings"
	"unicode/utf8"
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

// findAssignments finds the values in name=value and name: value where the name says secret.
func (m *Masker) findAssignments(s string, spans []span) []span {
	for i := 0; i < len(s); i++ {
		if s[i] != '=' && s[i] != ':' {
			continue
		}
		name := nameBefore(s, i)
		if name.from == name.to || !m.IsName(s[name.from:name.to]) {
			continue
		}
		// A colon also ends a clause of prose, as in "bad token: it has expired", and joins the
		// parts of an ARN. It assigns only after a quoted name, or one that starts its line.
		quotedName := strings.ContainsAny(s[name.to:i], `"'`)
		startsLine := startsLine(s, name.from)
		if s[i] == ':' && !quotedName && !startsLine {
			continue
		}
		wholeLine := startsLine && !quotedName && strings.HasPrefix(s[i+1:], " ")
		if value := valueAfter(s, i+1, wholeLine); value.to > value.from && !isReference(s[value.from:value.to]) {
			spans, i = append(spans, value), value.to-1
		}
	}
	return spans
}

func nameBefore(s string, sign int) span {
	to := len(strings.TrimRight(s[:sign], " \t\"'\\"))
	from := to
	for from > 0 && (isAlphanumeric(s[from-1]) || s[from-1] == '_' || s[from-1] == '-') {
		from--
	}
	return span{from, to}
}

func startsLine(s string, at int) bool {
	before := strings.TrimRight(s[:at], " \t-{,")
	return before == "" || strings.HasSuffix(before, "\n") || strings.HasSuffix(before, `\n`) ||
		strings.ContainsAny(s[len(before):at], "{")
}

func valueAfter(s string, from int, wholeLine bool) span {
	from = len(s) - len(strings.TrimLeft(s[from:], " \t>"))
	rest := s[from:]
	for _, quote := range []string{`\"`, `"`, `'`} {
		if strings.HasPrefix(rest, quote) {
			from += len(quote)
			return span{from, closingQuote(s, from, quote)}
		}
	}
	stop := " \t\r\n"
	if wholeLine {
		stop = "\r\n"
	}
	if n := strings.IndexAny(rest, stop); n >= 0 {
		return span{from, from + n}
	}
	return span{from, len(s)}
}

func closingQuote(s string, from int, quote string) int {
	for i := from; i < len(s); i++ {
		if s[i] == '\n' || strings.HasPrefix(s[i:], quote) {
			return i
		}
		if s[i] == '\\' {
			i++
		}
	}
	return len(s)
}

// isReference reports whether the value only says where the secret is, or is no secret at all.
func isReference(value string) bool {
	for _, start := range []string{"var.", "local.", "${", "file(", Mask, "(sensitive", "(known after"} {
		if strings.HasPrefix(value, start) {
			return true
		}
	}
	return strings.Contains(" true false null yes no { [ {} [] | = ", " "+strings.TrimRight(value, ",")+" ")
}

const (
	shortestEncoded = 12
	wrappedLine     = 60 // base64 is wrapped at 64 or 76 columns
)

var standardAlphabet = strings.NewReplacer("-", "+", "_", "/", "\n", "", "\r", "")

// findEncoded finds runs of base64 whose content holds a secret, as cloud-init data often does.
func findEncoded(s string, spans []span, holdsSecret func(string) bool) []span {
	for from := 0; from < len(s); from++ {
		to := endOfBase64(s, from)
		if to-from >= shortestEncoded {
			run := standardAlphabet.Replace(s[from:to])
			for offset := range 4 { // the run may start with a word that is not part of the encoding
				decoded, _ := base64.RawStdEncoding.DecodeString(run[offset:])
				if mostlyText(decoded) && holdsSecret(string(decoded)) {
					spans = append(spans, span{from, len(s) - len(strings.TrimLeft(s[to:], "="))})
					break
				}
			}
		}
		from = to
	}
	return spans
}

func endOfBase64(s string, from int) int {
	for to, lineStart := from, from; ; to++ {
		switch {
		case to == len(s):
			return to
		case isAlphanumeric(s[to]) || strings.IndexByte("+/-_", s[to]) >= 0:
		case s[to] == '\n' && to-lineStart >= wrappedLine:
			lineStart = to + 1
		default:
			return to
		}
	}
}

// mostlyText tells decoded text from the noise that ids and hashes decode to.
func mostlyText(data []byte) bool {
	printable := 0
	for _, c := range data {
		if c == '\n' || ' ' <= c && c <= '~' {
			printable++
		}
	}
	return printable*10 >= len(data)*7 || utf8.Valid(data)
}
