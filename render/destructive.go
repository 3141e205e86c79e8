package render

import (
	"math"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// destructiveTiers name every instance for as long as there is room.
var destructiveTiers = slices.Concat([]limits{{math.MaxInt, 1, 1000}, {500, 1, 400}}, tiers[1:])

// loss is a line in the list of destructive changes.
type loss struct {
	changes []stackChange
	// leadsTo counts the replacements that follow from these, and follows marks one of those.
	leadsTo int
	follows bool
}

// losses groups the destructive changes: deletions first, and each cascade below its root.
func losses(stacks []report.Stack) []loss {
	all := changesOf(stacks, (*report.Change).Destructive)
	slices.SortStableFunc(all, func(a, b stackChange) int { return first(a.Action == report.Delete, b.Action == report.Delete) })
	roots := map[[2]string]kindOfChange{}
	for _, c := range all {
		if c.Root == "" && c.Replaces() {
			roots[[2]string{c.stack, c.Address}] = c.kind()
		}
	}
	var leaders []stackChange
	followers := map[kindOfChange][]stackChange{}
	for _, c := range all {
		if root, known := roots[[2]string{c.stack, c.Root}]; known && c.Root != "" {
			followers[root] = append(followers[root], c)
		} else {
			leaders = append(leaders, c)
		}
	}
	var list []loss
	for _, alike := range groupBy(leaders, stackChange.kind) {
		kind := alike[0].kind()
		list = append(list, loss{changes: alike, leadsTo: len(followers[kind])})
		for _, following := range groupBy(followers[kind], stackChange.kind) {
			list = append(list, loss{changes: following, follows: true})
		}
	}
	return list
}

// destructive lists, unfolded, all that the plans destroy, each with its reason.
func (w *writer) destructive(title string, stacks []report.Stack) section {
	list := losses(stacks)
	return section{
		rank: rankDestructive, tiers: destructiveTiers, size: len(list), join: under(w.say(title, nil)),
		item: func(i int) string {
			l, indent := list[i], ""
			c := l.changes[0]
			if l.follows {
				indent = "  "
			}
			return indent + "- " + w.say("loss", data{
				"Change": c.Change, "Names": w.names(l.changes), "Stack": c.stack, "InStack": len(stacks) > 1 && !l.follows,
				"Reason": w.reason(c.Change, len(l.changes) == 1 && !l.follows), "LeadsTo": l.leadsTo, "New": w.newLabel,
			})
		},
		missing: func(shown int) string {
			n := 0
			for _, l := range list[shown:] {
				n += len(l.changes)
			}
			return w.say("missing.destructive", n)
		},
	}
}

// reason says why a change destroys something, with the forcing attribute's values if asked and if they are short.
func (w *writer) reason(c *report.Change, withValues bool) string {
	const short = 120
	var forcing *report.Line
	at := slices.IndexFunc(c.Lines, func(l report.Line) bool {
		return l.Forces && l.Old != "" && l.Old != l.Text && len(l.Old)+len(l.Text) <= short
	})
	if withValues && at >= 0 && len(c.ForcedBy) == 1 && w.limits.lines > 0 {
		forcing = &c.Lines[at]
	}
	harm, worded := w.word(string(c.Harm)+".reason", c)
	if !worded && c.Harm != "" {
		harm = w.code(string(c.Harm))
	}
	given, _ := w.word("layout.because."+c.Reason, nil)
	return w.say("reason", data{"Change": c, "Forcing": forcing, "Given": given, "Harm": harm})
}

// news lists the changes marked as new, but for those that the destructive list marks.
func (w *writer) news(stacks []report.Stack) section {
	const ceiling = 4000
	groups := groupBy(changesOf(stacks, func(c *report.Change) bool { return c.New && !c.Destructive() }), stackChange.kind)
	return section{
		rank: rankWarnings, ceiling: ceiling, size: len(groups), join: under(w.say("news", w.newLabel)),
		item: func(i int) string {
			c := groups[i][0]
			return "- " + w.say("new", data{"Change": c.Change, "Names": w.names(groups[i]), "Stack": c.stack, "InStack": len(stacks) > 1})
		},
		missing: func(shown int) string {
			return w.say("missing.new", data{"Count": total(groups[shown:]), "Label": w.newLabel})
		},
	}
}
