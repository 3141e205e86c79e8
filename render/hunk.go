package render

import (
	"strings"
	"unicode/utf8"

	"gitlab.com/tofubot/tofubot/internal/report"
)

const (
	// sideBySide is how long an old and a new value may be together and still share a line.
	sideBySide = 80
	// brief is the length of a new value, such as an unknown one, that deserves no line of its own.
	brief = 20
	// destructiveLines is how much of its diff a destructive change keeps when others keep less.
	destructiveLines = 12
)

// hunk returns the one diff of instances that change alike. It is not yet safe outside a fence.
func (w *writer) hunk(d *sharedDiff, heading string) string {
	c := d.changes[0]
	title := w.say(heading, data{"Change": c.Change, "Name": w.clip(oneLine(d.pattern)), "Count": len(d.changes), "New": w.newLabel})
	lines := []string{"@@ " + oneLine(title) + " @@"}
	if len(d.changes) > 1 {
		lines = append(lines, "#   "+w.say("keys", w.list(d.runs, ", ", func(key string) string { return w.clip(oneLine(key)) })))
	}
	if c.MovedFrom != "" {
		lines = append(lines, w.varied(d.line(movedFromLine), w.say("moved-from", nil))...)
	}
	if c.ImportID != "" {
		lines = append(lines, w.varied(d.line(importLine), w.say("import-id", nil))...)
	}
	for i, l := range c.Lines {
		if i >= w.limits.lines && (i >= destructiveLines || !c.Destructive()) {
			lines = append(lines, "#   "+w.more("lines", len(c.Lines)-i))
			break
		}
		lines = append(lines, w.varied(d.line(i), l.Key)...)
	}
	return strings.Join(lines, "\n")
}

// varied prints one line of all the instances.
func (w *writer) varied(v variation, key string) []string {
	line := v.shown[0].line
	if line.Key = key; len(v.shown) == 1 {
		return w.diffLine(line, "")
	}
	line.Old, line.Text = "", w.say("varies", len(v.shown)+v.rest)
	lines := w.diffLine(line, "")
	for _, value := range v.shown {
		l := report.Line{Op: line.Op, Depth: line.Depth + 1, Old: value.line.Old, Text: value.line.Text}
		lines = append(lines, w.diffLine(l, w.say("whose", data{"Key": w.clip(value.firstKey), "Others": value.count - 1}))...)
	}
	if v.rest > 0 {
		lines = append(lines, margin(report.Hidden, line.Depth+1)+w.more("values", v.rest))
	}
	return lines
}

// margin puts the sign in the first column, where GitLab looks for it to colour the line.
func margin(op report.Op, depth int) string {
	const deepest = 30
	if !strings.ContainsRune("+-~#", rune(op)) {
		op = report.Same
	}
	return string(rune(op)) + strings.Repeat("  ", min(max(depth, 0), deepest)) + "   "
}

func (w *writer) diffLine(l report.Line, remark string) []string {
	if l.Op == report.Hidden {
		return []string{margin(l.Op, l.Depth) + w.say("unchanged", l.Count)}
	}
	if l.Forces {
		remark = w.say("forces", nil)
	}
	if remark != "" {
		remark = "  # " + oneLine(remark)
	}
	key := ""
	if l.Key != "" {
		key = w.clip(oneLine(l.Key)) + " = "
	}
	format := func(op report.Op, text string) string { return margin(op, l.Depth) + key + w.clip(oneLine(text)) }
	switch {
	case l.Old == "":
		return []string{format(l.Op, l.Text) + remark}
	case len(l.Old)+len(l.Text) <= sideBySide || len(l.Text) <= brief && len(l.Old) <= 2*sideBySide:
		return []string{format(l.Op, l.Old+" → "+l.Text) + remark}
	}
	old, text := w.fromDifference(l.Old, l.Text)
	return []string{format(report.Removed, old), format(report.Added, text) + remark}
}

// fromDifference drops the equal start of two long values, or clipping could leave just that.
func (w *writer) fromDifference(a, b string) (string, string) {
	const context = 40
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if same <= w.limits.width-context {
		return a, b
	}
	for same -= context; same > 0 && !utf8.RuneStart(a[same]); {
		same--
	}
	start := w.more("equal", utf8.RuneCountInString(a[:same]))
	return start + a[same:], start + b[same:]
}
