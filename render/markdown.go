package render

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// longestRun is the most backticks that may stand together. Markdown parsers give up on long
// delimiters (cmark at 80 for a span, at 255 for a fence), and the text inside would then escape.
const longestRun = 12

var defuser = strings.NewReplacer(
	strings.Repeat("`", longestRun), strings.Repeat("`", longestRun)+" ",
	"<!-- tofubot", "<!--\u00a0tofubot",
)

func invisible(r rune) bool {
	return r != '\t' && unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// visible spells out the characters of one line that would hide, reorder or break text.
func visible(line string) string {
	// GitLab deletes carriage returns before it looks for quick actions, so we must too.
	line = strings.ToValidUTF8(strings.ReplaceAll(line, "\r", ""), "\ufffd")
	if strings.ContainsFunc(line, invisible) {
		var out strings.Builder
		for _, r := range line {
			if invisible(r) {
				out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
			} else {
				out.WriteRune(r)
			}
		}
		line = out.String()
	}
	if strings.ContainsAny(line, "`<") {
		return defuser.Replace(line)
	}
	return line
}

func oneLine(s string) string { return visible(strings.ReplaceAll(s, "\n", " ")) }

// delimiter returns a run of backticks that is longer than any in s.
func delimiter(s string, shortest int) string {
	run := strings.Repeat("`", shortest)
	for strings.Contains(s, run) {
		run += "`"
	}
	return run
}

// span returns s as inline code.
func span(s string) string {
	if s = oneLine(s); strings.TrimSpace(s) == "" {
		s = `"` + s + `"`
	}
	ticks := delimiter(s, 1)
	if len(ticks) > 1 {
		s = " " + s + " "
	}
	return ticks + s + ticks
}

// fence returns text as a block of code.
func fence(language, text string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		// Older servers look for commands, fences and quotes with a regular expression, even in here.
		if lines[i] = visible(line); lines[i] != "" && strings.IndexByte("/`>", lines[i][0]) >= 0 {
			lines[i] = " " + lines[i]
		}
	}
	text = strings.Join(lines, "\n")
	ticks := delimiter(text, 3)
	return ticks + language + "\n" + text + "\n" + ticks
}

func fold(summary, body string) string {
	return "<details><summary>" + summary + "</summary>\n\n" + body + "\n\n</details>"
}

// row returns a row of a table. Parsers differ on an escaped pipe, so a look-alike stands for it.
func row(cells ...string) string {
	for i := range cells {
		cells[i] = strings.ReplaceAll(cells[i], "|", "¦")
	}
	return "| " + strings.Join(cells, " | ") + " |"
}

var (
	webAddress  = regexp.MustCompile(`^https?://[^/\s]`)
	unsafeInURL = regexp.MustCompile(`[^\w.~:/?#=&%+,;@-]`)
	numeral     = regexp.MustCompile(`^[+-]?\d{1,20}(\.\d{1,20})?$`)
	digits      = regexp.MustCompile(`^\d{1,20}$`)
	commitHash  = regexp.MustCompile(`^[0-9a-f]{7,64}$`)
)

const longestURL = 1000

// link returns text, which is ours, as a link; or as it is, where address is not one on the web.
func link(text, address string) string {
	address = unsafeInURL.ReplaceAllStringFunc(address, func(s string) string {
		return strings.ReplaceAll(fmt.Sprintf(" % X", s), " ", "%")
	})
	if !webAddress.MatchString(address) || len(address) > longestURL {
		return text
	}
	return "[" + text + "](" + address + ")"
}

var english = message.NewPrinter(language.English)

// thousands writes 5000 as 5,000.
func thousands(n int) string { return english.Sprintf("%d", n) }

func paragraphs(parts ...string) string {
	var out strings.Builder
	for _, part := range parts {
		if part != "" && out.Len() > 0 {
			out.WriteString("\n\n")
		}
		out.WriteString(part)
	}
	return out.String()
}
