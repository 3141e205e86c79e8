package change

import (
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
)

// contextLines is how many unchanged lines stand on each side of a change inside a string.
const contextLines = 2

func isMultiline(s string) bool { return strings.Contains(strings.TrimSuffix(s, "\n"), "\n") }

func splitLines(s string) []string { return strings.Split(strings.TrimSuffix(s, "\n"), "\n") }

// embeddedJSON returns the document in a string that holds a JSON object or list, else nil.
func (p *printer) embeddedJSON(v *value) *value {
	if !v.is(str) {
		return nil
	}
	trimmed := strings.TrimSpace(v.text)
	if len(trimmed) <= len("{}") || trimmed[0] != '{' && trimmed[0] != '[' || nestsDeeperThan([]byte(trimmed), MaxDepth) {
		return nil
	}
	// Mask first: a secret may span several fields, and the JSON then breaks and stays a string.
	return p.reader.read(decode([]byte(p.mask(trimmed))), nil, nil)
}

// strings prints the difference inside two JSON or multi-line strings, and reports whether they were such.
func (p *printer) strings(key string, before, after *value) bool {
	a, b := p.embeddedJSON(before), p.embeddedJSON(after)
	if a == nil && !isMultiline(before.text) && !isMultiline(after.text) || a != nil && b == nil && !isMultiline(after.text) {
		return false
	}
	oldText, newText := p.mask(before.text), p.mask(after.text)
	switch {
	case oldText == newText:
		p.emit(report.Line{Op: report.Changed, Key: key, Text: "(only a " + strings.Trim(secret.Mask, "()") + " inside it changes)"})
	case a != nil && b != nil && a.sum() == b.sum():
		p.emit(report.Line{Op: report.Changed, Key: key, Text: "(only the layout of its JSON changes)"})
	case a != nil && b != nil:
		p.nest(report.Changed, key, "jsonencode(", ")", func() { p.diff("", a, b) })
	case strings.TrimSuffix(oldText, "\n") == strings.TrimSuffix(newText, "\n"):
		p.emit(report.Line{Op: report.Changed, Key: key, Text: "(only its last line break changes)"})
	default:
		p.nest(report.Changed, key, "<<-EOT", "EOT", func() { p.lineDiff(splitLines(oldText), splitLines(newText)) })
	}
	return true
}

func (p *printer) lineDiff(before, after []string) {
	done := 0
	for i, edit := range lcs.DiffLines(before, after) {
		p.context(before[done:edit.Start], i > 0, true)
		p.textLines(report.Removed, before[edit.Start:edit.End])
		p.textLines(report.Added, after[edit.ReplStart:edit.ReplEnd])
		done = edit.End
	}
	p.context(before[done:], true, false)
}

// context prints the ends of a run of unchanged lines that touch a change.
func (p *printer) context(lines []string, afterChange, beforeChange bool) {
	head, tail := 0, 0
	if afterChange {
		head = contextLines
	}
	if beforeChange {
		tail = contextLines
	}
	if len(lines) <= head+tail+1 {
		p.textLines(report.Same, lines)
		return
	}
	p.textLines(report.Same, lines[:head])
	p.skip(len(lines) - head - tail)
	p.textLines(report.Same, lines[len(lines)-tail:])
}

func (p *printer) textLines(op report.Op, lines []string) {
	for _, line := range lines {
		p.emit(report.Line{Op: op, Text: strings.ReplaceAll(line, "\r", `\r`)})
	}
}
