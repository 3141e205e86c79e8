package secret

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

const (
	// shortest is the length below which a value is too common to look for.
	shortest = 4
	// distinctive is the length from which a value is masked even inside a longer word.
	distinctive = 8
	// shortestNumber keeps ports, sizes and versions readable. Digits given as a string may be a PIN.
	shortestNumber = 6
	// shortestPart is the length from which a line or a field of a secret is a secret by itself.
	shortestPart = 16
)

// literals is a set of strings that can be searched for all at once, however many they are.
type literals struct {
	added   map[string]bool
	all     map[string]bool          // with their encodings and parts
	lengths map[[shortest]byte][]int // of the strings that start so
}

func newLiterals(values ...string) *literals {
	l := &literals{added: map[string]bool{}, all: map[string]bool{}, lengths: map[[shortest]byte][]int{}}
	for _, value := range values {
		l.add(value)
	}
	return l
}

// tooCommon reports whether masking the value everywhere would shred a plan.
func tooCommon(value string) bool {
	return len(value) < shortest || commonWords[strings.ToLower(value)] || value == Mask ||
		len(value) < shortestNumber && strings.Contains(value, ".") && strings.Trim(value, "0123456789.") == ""
}

func (l *literals) add(value string) {
	trimmed := strings.TrimSpace(value)
	if tooCommon(trimmed) || l.added[value] {
		return
	}
	l.added[value] = true
	l.insert(base64.StdEncoding.EncodeToString([]byte(value)))
	for _, form := range encodings(trimmed) {
		l.insert(form)
	}
	// Programs print long secrets line by line, and pick JSON ones apart.
	if isMultiline(trimmed) {
		l.add(strings.ReplaceAll(trimmed, "\r\n", "\n"))
		for line := range strings.Lines(trimmed) {
			if line = strings.TrimSpace(line); len(line) >= shortestPart && !strings.Contains(line, " ") {
				l.add(line)
			}
		}
	}
	var document any
	if trimmed[0] == '{' && json.Unmarshal([]byte(trimmed), &document) == nil {
		EachLeaf(document, func(leaf string) {
			if len(leaf) >= shortestPart {
				l.add(leaf)
			}
		})
	}
}

func encodings(value string) []string {
	return []string{
		value, inJSON(value, true), inJSON(value, false), inJSON(inJSON(value, true), true), inJSON(inJSON(value, false), false),
		strings.TrimPrefix(url.UserPassword("", value).String(), ":"),
		url.QueryEscape(value), url.PathEscape(value), strings.ReplaceAll(url.QueryEscape(value), "+", "%20"),
		base64.RawStdEncoding.EncodeToString([]byte(value)), base64.RawURLEncoding.EncodeToString([]byte(value)),
	}
}

// inJSON returns the value as it stands between the quotes of a JSON string. jsonencode escapes HTML.
func inJSON(value string, escapeHTML bool) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(escapeHTML)
	_ = encoder.Encode(value) // a string always encodes
	return string(out.Bytes()[1 : out.Len()-len("\"\n")])
}

func (l *literals) insert(s string) {
	l.all[s] = true
	start := [shortest]byte([]byte(s[:shortest]))
	if !slices.Contains(l.lengths[start], len(s)) {
		l.lengths[start] = append(l.lengths[start], len(s))
	}
}

func (l *literals) find(s string, spans []span) []span {
	if len(l.all) == 0 {
		return spans
	}
	for from := 0; from+shortest <= len(s); from++ {
		for _, n := range l.lengths[[shortest]byte{s[from], s[from+1], s[from+2], s[from+3]}] {
			if to := from + n; to <= len(s) && l.all[s[from:to]] && (n >= distinctive || standsAlone(s, from, to)) {
				spans = append(spans, span{from, to})
			}
		}
	}
	return spans
}

// standsAlone reports whether s[from:to] is not a part of a longer word. The letter of an escape
// such as \n, or the digits of one such as %20, make no word.
func standsAlone(s string, from, to int) bool {
	afterEscape := from >= 2 && s[from-2] == '\\' || from >= 3 && s[from-3] == '%'
	return (from == 0 || !isAlphanumeric(s[from-1]) || afterEscape) && (to == len(s) || !isAlphanumeric(s[to]))
}

func isAlphanumeric(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}
