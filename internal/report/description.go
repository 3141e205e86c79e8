package report

import (
	"regexp"
	"strings"
)

// These stand at the ends of the first and the last line of the bot's part, so that no new line can come between them and it.
const (
	partBegins = " <!-- tofubot rewrites from this line -->"
	partEnds   = " <!-- tofubot rewrites up to this line. Write above or below. -->"
)

// Description is that of an issue, in which people write too.
type Description struct{ Above, Ours, Below string }

var (
	anyMarker = regexp.MustCompile(`<!-- tofubot:[0-9]{1,4} [A-Za-z0-9+/=]+ -->`)
	// Format 1 had no delimiters. Its part ran from its heading to its small print.
	ourPart    = regexp.MustCompile(`(?ms)^[^\n]*?` + regexp.QuoteMeta(partBegins) + `.*?` + regexp.QuoteMeta(partEnds))
	formerPart = regexp.MustCompile(`(?ms)^### [^\n]*(does not match its code|could not be checked for drift)$.*?</sub>`)
)

// ReadDescription finds the marker anywhere. The last counts, since a plan may quote anything.
func ReadDescription(text string) (m Marker, d Description, err error) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	markers := anyMarker.FindAllStringIndex(text, -1)
	if len(markers) == 0 {
		return m, Description{Above: text}, ErrNoMarker
	}
	at := markers[len(markers)-1]
	m, _, err = ReadMarker(text[at[0]:at[1]])
	text = text[:at[0]] + text[at[1]:]
	part := ourPart.FindStringIndex(text)
	if part == nil {
		part = formerPart.FindStringIndex(text)
	}
	if part == nil {
		return m, Description{Above: text}, err
	}
	ours := strings.TrimSuffix(strings.Replace(text[part[0]:part[1]], partBegins, "", 1), partEnds)
	return m, Description{text[:part[0]], ours, text[part[1]:]}, err
}

// With returns the whole text.
func (d Description) With(m Marker) string {
	parts := []string{strings.TrimSpace(d.Above)}
	if first, rest, _ := strings.Cut(strings.TrimSpace(d.Ours), "\n"); first != "" {
		parts = append(parts, first+partBegins+"\n"+rest+partEnds)
	}
	return m.AppendTo(strings.Join(append(parts, strings.Trim(d.Below, "\n")), "\n\n"))
}
