package ledger

import (
	"slices"
	"strconv"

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

// wholeTarget stands for a scope's targets, which are done together. It is no address.
const wholeTarget = ""

func doneMark(s report.Scope, address string) string {
	return report.ID(strconv.FormatInt(s.Command, 10), address)
}

// Left returns what is still to be done of a scope.
func (e Entry) Left(s report.Scope) report.Scope {
	s.Replace = slices.DeleteFunc(slices.Clone(s.Replace), func(address string) bool { return slices.Contains(e.Done, doneMark(s, address)) })
	if s.IsZero() || slices.Contains(e.Done, doneMark(s, wholeTarget)) {
		return report.Scope{}
	}
	return s
}

func (e *Entry) markDone(s report.Scope, addresses ...string) {
	for _, address := range addresses {
		e.Done = append(e.Done[max(0, len(e.Done)+1-keptDone):], doneMark(s, address))
	}
}

// unmarkUndone takes back the marks of the replacements that a stopped apply did not finish.
func (e *Entry) unmarkUndone(s report.Scope, done []string) {
	for _, address := range s.Replace {
		if !slices.Contains(done, address) {
			e.Done = slices.DeleteFunc(e.Done, func(mark string) bool { return mark == doneMark(s, address) })
		}
	}
}

// markTargeted leaves the stack due. After a merge, the rest needs a new review, or a retry would apply it.
func (e *Entry) markTargeted(w Work) {
	e.markDone(w.Scope, wholeTarget)
	if e.Inputs = ""; w.OpenMR == 0 {
		e.FailedAt, e.Targeted = w.At.UTC(), true
	}
}
