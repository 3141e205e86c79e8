package render

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"gitlab.com/tofubot/tofubot/internal/report"
)

const (
	// sideBySide is how long an old and a new value may be together and still share a line.
	sideBySide = 80
	// rarestShown is how many of the values that vary among instances are shown, besides the commonest.
	rarestShown = 4
)

// hunk returns the one diff of instances that change alike. It is not yet safe outside a fence.
func (w *writer) hunk(alike []stackChange, heading string) string {
	c, named := alike[0], instances{pattern: alike[0].Address}
	if len(alike) > 1 {
		named = instancesOf(alike)
	}
	title := w.say(heading, data{"Change": c.Change, "Name": w.clip(oneLine(named.pattern)), "Count": len(alike), "New": w.newLabel})
	lines := []string{"@@ " + oneLine(title) + " @@"}
	if len(alike) > 1 {
		lines = append(lines, "#   "+w.say("keys", w.list(named.ranges(), ", ", func(key string) string { return w.clip(oneLine(key)) })))
	}
	show := func(line func(*report.Change) report.Line) { lines = append(lines, w.varied(alike, named, line)...) }
	if c.MovedFrom != "" {
		key := w.say("moved-from", nil)
		show(func(c *report.Change) report.Line { return report.Line{Op: report.Changed, Key: key, Text: c.MovedFrom} })
	}
	if c.ImportID != "" {
		key := w.say("import-id", nil)
		show(func(c *report.Change) report.Line { return report.Line{Op: report.Changed, Key: key, Text: c.ImportID} })
	}
	for i := range c.Lines {
		if i >= w.limits.lines {
			lines = append(lines, "#   "+w.more("lines", len(c.Lines)-i))
			break
		}
		show(func(c *report.Change) report.Line { return c.Lines[i] })
	}
	return strings.Join(lines, "\n")
}

// variant is one of the values that a line has among instances.
type variant struct {
	line         report.Line
	count, first int
}

// varied prints one line of all the instances. The rarest values come first: an odd one out is
// what a reviewer must see.
func (w *writer) varied(alike []stackChange, named instances, lineOf func(*report.Change) report.Line) []string {
	line := lineOf(alike[0].Change)
	if line.Op == report.Hidden || !slices.ContainsFunc(alike[1:], func(c stackChange) bool { return lineOf(c.Change) != line }) {
		return w.diffLine(line, "")
	}
	var variants []variant
	index := map[report.Line]int{}
	for i, c := range alike {
		l := lineOf(c.Change)
		if _, known := index[l]; !known {
			index[l], variants = len(variants), append(variants, variant{line: l, first: i})
		}
		variants[index[l]].count++
	}
	slices.SortStableFunc(variants, func(a, b variant) int { return cmp.Compare(a.count, b.count) })
	line.Old, line.Text = "", w.say("varies", len(variants))
	lines := w.diffLine(line, "")
	rest := max(len(variants)-rarestShown-1, 0)
	for _, v := range slices.Delete(variants, len(variants)-1-rest, len(variants)-1) {
		v.line.Key, v.line.Depth, v.line.Forces = "", line.Depth+1, false
		lines = append(lines, w.diffLine(v.line, w.say("whose", data{"Key": w.clip(named.keys[v.first]), "Others": v.count - 1}))...)
	}
	if rest > 0 {
		lines = append(lines, margin(report.Hidden, line.Depth+1)+w.more("values", rest))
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
	case len(l.Old)+len(l.Text) <= sideBySide:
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
