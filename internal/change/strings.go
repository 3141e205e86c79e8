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

// strings prints the difference inside two encoded or multi-line strings, and reports whether they were such.
func (p *printer) strings(key string, before, after *value) bool {
	a, wrapper := p.opened(before)
	b, newWrapper := p.opened(after)
	oldText, newText := p.text(before), p.text(after)
	encoded := a != nil && wrapper == newWrapper
	only := func(what string) {
		p.emit(report.Line{Op: report.Changed, Key: key, Text: "(only " + what + " changes)"})
	}
	switch {
	case !encoded && (a != nil || b != nil || !isMultiline(oldText) && !isMultiline(newText)):
		return false
	case encoded && a.exact == b.exact && wrapper == jsonWrapper:
		only("the layout of its JSON")
	case encoded && a.exact == b.exact:
		only("its encoding")
	case encoded:
		p.nest(report.Changed, key, wrapper+"(", ")", func() { p.diff("", a, b) })
	case oldText == newText && strings.Contains(newText, secret.Mask):
		only("a secret inside it")
	case oldText == newText:
		only("the encoding of a part of it")
	case strings.TrimSuffix(oldText, "\n") == strings.TrimSuffix(newText, "\n"):
		only("its last line break")
	default:
		p.nest(report.Changed, key, "<<-EOT", "EOT", func() {
			p.lineDiff(splitLines(oldText), splitLines(newText), lineEdits(identities(before), identities(after)))
		})
	}
	return true
}

func (p *printer) lineDiff(before, after []string, edits []lcs.Diff) {
	done := 0
	for i, edit := range edits {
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
