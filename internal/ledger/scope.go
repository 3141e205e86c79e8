package ledger

import (
	"slices"

	"gitlab.com/tofubot/tofubot/internal/report"
)

const keptDone = 100

// Ask is a merge request's head, whose merge is to apply a scope.
type Ask struct {
	MergeRequest int64  `json:"merge_request"`
	Head         string `json:"head"`
}

// Ask has a merge request's merge make some stacks due.
func (l *Ledger) Ask(ask Ask, names []string) {
	for _, name := range names {
		if _, known := l.Stacks[name]; known {
			l.edit(name, func(e *Entry) {
				e.Asks = append(slices.DeleteFunc(e.Asks, func(other Ask) bool { return other.MergeRequest == ask.MergeRequest }), ask)
			})
		}
	}
}

// withAsks adds the merges that asked for a scope, and forgets those that never will.
func (s *Status) withAsks(became []Holder) {
	var left []Ask
	for i, ask := range s.Entry.Asks {
		if m := became[i].Merge; m != nil && m.Head == ask.Head && !s.Entry.Hold.Applied(*m) {
			s.Unapplied = withHolder(s.Unapplied, m)
		} else if m != nil || became[i].Closed {
			continue
		}
		left = append(left, ask)
	}
	s.Entry.Asks = left
}

// Done is a replacement, or a set of targets, that needs no doing for the commands up to one.
type Done struct {
	Hash    string `json:"hash"`
	Command int64  `json:"command"`
}

func doneMark(s report.Scope, what ...string) Done { return Done{report.ID(what...), s.Command} }

func targetsMark(s report.Scope) Done {
	return doneMark(s, append([]string{"targets"}, s.Target...)...)
}

func (e Entry) hasDone(asked Done) bool {
	return slices.ContainsFunc(e.Done, func(d Done) bool { return d.Hash == asked.Hash && d.Command >= asked.Command })
}

// Left returns what is still to be done of a scope.
func (e Entry) Left(s report.Scope) report.Scope {
	s.Replace = slices.DeleteFunc(slices.Clone(s.Replace), func(address string) bool { return e.hasDone(doneMark(s, address)) })
	if s.IsZero() || s.Targets() && e.hasDone(targetsMark(s)) {
		return report.Scope{}
	}
	return s
}

func (e *Entry) markDone(d Done) { e.Done = append(e.Done[max(0, len(e.Done)+1-keptDone):], d) }

// unmarkUndone takes back the marks of the replacements that a stopped apply did not finish.
func (e *Entry) unmarkUndone(s report.Scope, done []string) {
	for _, address := range s.Replace {
		if !slices.Contains(done, address) {
			e.Done = slices.DeleteFunc(e.Done, func(d Done) bool { return d == doneMark(s, address) })
		}
	}
}

// MarkWhole notes that a targeted apply has left nothing to do.
func (l *Ledger) MarkWhole(w Work) {
	w.Scope = report.Scope{}
	l.edit(w.Stack, func(e *Entry) { e.markApplied(w) })
}

// markTargeted leaves the stack due. After a merge, the rest needs a new review, or a retry would apply it.
func (e *Entry) markTargeted(w Work) {
	e.markDone(targetsMark(w.Scope))
	if e.Inputs = ""; w.OpenMR == 0 {
		e.FailedAt, e.Targeted = w.At.UTC(), true
	}
}
