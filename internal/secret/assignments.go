package secret

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
)

// span is the bytes [from, to) of a text.
type span struct{ from, to int }

// longestName keeps the base64 before a padding sign from being taken for a name.
const longestName = 80

// findAssignments finds the values in name=value and name: value where the name says secret.
func (n *Names) findAssignments(s string, spans []Span) []Span {
	for i := 0; i < len(s); i++ {
		if s[i] != '=' && s[i] != ':' {
			continue
		}
		name := nameBefore(s, i)
		if name.from == name.to || name.to-name.from > longestName {
			continue
		}
		label := s[name.from:name.to]
		if n.Judge(label) == No || startsReference(strings.TrimLeft(s[i+1:], " \t>")) {
			continue
		}
		for _, value := range assigned(s, name, i) {
			switch text := s[value.from:value.to]; {
			case !isReference(text) && n.Hides(label, text) && !namesSecret(text):
				spans, i = append(spans, Span{value.from, value.to, Origin{Guessed, label}}), value.to-1
			case !strings.ContainsAny(text, " \n"): // a long word is not read again for each sign in it
				i = max(i, value.to-1)
			}
		}
	}
	return spans
}

// assigned returns what the sign at s[sign] gives to the name.
func assigned(s string, name span, sign int) []span {
	quotedName := strings.ContainsAny(s[name.to:sign], `"'`)
	lineStart, startsLine := startOfLine(s, name.from)
	inBraces := followsBrace(s, name.from)
	// A colon also ends a clause of prose, as in "bad token: it has expired", and joins the parts
	// of an ARN. It assigns only after a name that is quoted, starts its line, or is a map's key.
	if s[sign] == ':' && !quotedName && !startsLine && !inBraces {
		return nil
	}
	from := len(s) - len(strings.TrimLeft(s[sign+1:], " \t>"))
	for _, quote := range []string{`\"`, `"`, `'`} {
		if strings.HasPrefix(s[from:], quote) {
			return []span{{from + len(quote), closingQuote(s, from+len(quote), quote)}}
		}
	}
	if leaves, ok := stringsOfJSON(s, from); ok {
		return leaves
	}
	stop := " \t\r\n"
	switch {
	case name.from > 0 && (s[name.from-1] == '?' || s[name.from-1] == '&'):
		stop = "&\"' \t\r\n"
	case s[sign] == ':' && (quotedName || inBraces):
		stop = ",}] \t\r\n"
	case startsLine && strings.HasPrefix(s[sign+1:], " "):
		stop = "\r\n"
	}
	value := span{from, len(s)}
	if n := strings.IndexAny(s[from:], stop); n >= 0 {
		value.to = from + n
	}
	if s[sign] == ':' && startsLine && strings.Trim(s[value.from:value.to], "|+- ") == "" {
		return []span{indentedBelow(s, value.to, name.from-lineStart)}
	}
	return []span{value}
}

func nameBefore(s string, sign int) span {
	to := len(strings.TrimRight(s[:sign], " \t\"'\\"))
	from := to
	for from > 0 && (isAlphanumeric(s[from-1]) || s[from-1] == '_' || s[from-1] == '-') {
		from--
	}
	if from > 0 && from < to && s[from-1] == '\\' && s[from] == 'n' { // an escaped line break
		from++
	}
	return span{from, to}
}

// startOfLine reports whether only indentation and list dashes stand before s[at], and from where.
func startOfLine(s string, at int) (int, bool) {
	before := strings.TrimRight(s[:at], " \t-")
	return len(before), before == "" || strings.HasSuffix(before, "\n") || strings.HasSuffix(before, `\n`)
}

// followsBrace reports whether s[at] starts a key in a map such as {user: a, password: b}.
func followsBrace(s string, at int) bool {
	const lookBack = 1000
	before := strings.TrimRight(s[max(at-lookBack, 0):at], " \t")
	open := strings.LastIndexAny(before, "{\n")
	return open >= 0 && before[open] == '{' && (open == len(before)-1 || strings.HasSuffix(before, ","))
}

// indentedBelow returns the YAML block that follows the line ending at s[lineEnd].
func indentedBelow(s string, lineEnd, indent int) span {
	var block span
	at := lineEnd
	for line := range strings.Lines(s[lineEnd:]) {
		if content := strings.TrimSpace(line); content != "" {
			depth := strings.Index(line, content)
			if at == lineEnd || depth <= indent {
				break
			}
			if block.to == 0 {
				block.from = at + depth
			}
			block.to = at + depth + len(content)
		}
		at += len(line)
	}
	return block
}

var jsonString = regexp.MustCompile(`"((?:[^"\\]|\\.)*)"(\s*:)?`)

// stringsOfJSON returns the strings, but not the keys, in the JSON list or object at s[from],
// and an empty span at its end. No text is read twice, or nested names would take quadratic time.
func stringsOfJSON(s string, from int) (leaves []span, ok bool) {
	const surelyJSON = 200 // bytes that parse; a password may also start with a bracket
	if from == len(s) || s[from] != '[' && s[from] != '{' {
		return nil, false
	}
	var value json.RawMessage
	if err := json.NewDecoder(strings.NewReader(s[from:])).Decode(&value); err != nil {
		to := len(s)
		if broken, ok := errors.AsType[*json.SyntaxError](err); ok {
			to = from + int(broken.Offset) - 1
		}
		return []span{{from, to}}, to-from >= surelyJSON
	}
	for _, at := range jsonString.FindAllSubmatchIndex(value, -1) {
		if at[4] < 0 {
			leaves = append(leaves, span{from + at[2], from + at[3]})
		}
	}
	return append(leaves, span{from + len(value), from + len(value)}), true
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

var noSecrets = set(`true false null yes no { [ {} [] | =`)

var shellVariable = regexp.MustCompile(`^\$([A-Z_][A-Z0-9_]*|[0-9]|[a-z_]+);?$`)

// isReference reports whether the value only says where the secret is, or is no secret at all.
func isReference(value string) bool {
	return startsReference(value) || shellVariable.MatchString(value) || len(value) < longestName && noSecrets[strings.ToLower(strings.TrimRight(value, ", "))]
}

var nameField, valueField = regexp.MustCompile(`(?m)^[ -]*"?(?:name|\w+Name|\w+_name)"?: `), regexp.MustCompile(`(?m)^[ -]*"?value"?:`)

// namesSecret reports whether a YAML block says which secret is meant. Its fields are then judged by their own names.
func namesSecret(block string) bool {
	return nameField.MatchString(block) && !valueField.MatchString(block)
}

func startsReference(value string) bool {
	for _, start := range []string{"var.", "local.", "${", "$(", "{{", "`", "file(", Mask, "(sensitive", "(known"} {
		if strings.HasPrefix(value, start) {
			return true
		}
	}
	return false
}
