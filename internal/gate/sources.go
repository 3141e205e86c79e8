package gate

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// MarkSources says where each of a plan's changes comes from. It goes by the plans that the unapplied merges
// were shown, and by that of the stack's drift issue, so it needs no second plan.
func MarkSources(plan *report.Stack, e ledger.Entry, merges []ledger.Merge, drifted report.Shown) {
	// A provider may store the values of an update that has failed, and the next refresh then finds others.
	plan.Outside = slices.DeleteFunc(slices.Clone(plan.Outside), func(c report.Change) bool { return slices.Contains(e.Unsure, c.Address) })
	outside, sources := map[string]bool{}, map[string]report.Source{}
	for _, c := range plan.Outside {
		outside[c.Address] = true
	}
	for hash := range strings.FieldsSeq(drifted.Changes) {
		sources[hash] = report.Source{Left: true}
	}
	for hash, from := range e.LeftBy {
		sources[hash] = report.Source{From: from, Left: from == 0}
	}
	for _, m := range slices.Backward(merges) {
		for _, record := range m.Records {
			shown, own := record.Stacks[plan.Path], record.Commit == m.Head && !record.Fresh || record.Commit == m.Commit
			for hash := range strings.FieldsSeq(shown.Changes) {
				if source, known := shown.Sources[hash]; source.From != 0 {
					sources[hash] = report.Source{From: source.From}
				} else if own && !known && (!record.Fresh || sources[hash].From == 0) {
					sources[hash] = report.Source{From: m.MergeRequest}
				}
			}
		}
	}
	for i := range plan.Changes {
		if c := &plan.Changes[i]; c.Hash != (report.Digest{}) {
			c.Source = sources[c.Hash.Short()]
			// What the code no longer wants goes, whatever was done to it.
			c.Undoes = outside[c.Address] && !c.Noise && c.Action != report.Delete && c.Action != report.Forget
		}
	}
}

// InheritSources gives what is left of a plan the sources that its changes had.
func InheritSources(remainder *report.Stack, plan report.Stack, e ledger.Entry) {
	MarkSources(remainder, e, nil, report.Shown{})
	from := map[string]int64{}
	for _, c := range plan.Changes {
		from[c.Address] = c.From
	}
	for i := range remainder.Changes {
		remainder.Changes[i].From = from[remainder.Changes[i].Address]
	}
}

// Undoing keeps a merge from taking back what someone did outside, which no reviewer of its code has asked for.
func Undoing(plan report.Stack) []report.Refusal {
	if !plan.Any(func(c report.Change) bool { return c.Undoes }) {
		return nil
	}
	return []report.Refusal{report.Refuse(report.UndoesOutside)}
}

// Unsettled names the attributes that differ between two plans of one tree and one state, and so would refuse every review.
func Unsettled(plan, again report.Stack, ignored []string) []report.Refusal {
	shown := report.NewRecord("", time.Time{}, again).Stacks[again.Path]
	var patterns []string
	for i := range plan.Changes {
		c := &plan.Changes[i]
		for _, path := range shown.Differing(c) {
			if pattern := strings.TrimSuffix(c.Block+"."+path, "."); !strings.HasPrefix(path, "(") && !slices.Contains(patterns, pattern) {
				patterns = append(patterns, pattern)
			}
		}
	}
	if len(patterns) == 0 {
		return nil
	}
	line, _ := json.Marshal(slices.Concat(ignored, patterns)) // it is YAML too
	return []report.Refusal{report.Refuse(report.NeverSettles).Showing("ignore_attributes: " + string(line))}
}
