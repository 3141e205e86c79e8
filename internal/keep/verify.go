package keep

import (
	"fmt"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// Result is what came of a request.
type Result struct {
	Files    map[string][]byte
	Kept     []string
	Findings []report.Finding
}

// mostTries bounds the plans that find out which edits are sound, once all together were not.
const mostTries = 10

// Verify keeps the items whose edits plan as they should. before is the plan of the code as it is.
func (c Code) Verify(items []Item, before report.Stack, plan func(files map[string][]byte) report.Stack) (r Result) {
	var open, kept []Item
	try := func(these []Item) *Obstacle {
		files, err := c.Write(these)
		if err != nil {
			return &Obstacle{Why: "others", What: these[0].Address}
		}
		obstacle := judge(these, before, plan(files))
		if obstacle == nil {
			r.Files, kept = files, these
		}
		return obstacle
	}
	for _, item := range items {
		if item.Obstacle == nil {
			open = append(open, item)
		} else {
			r.refuse(item, *item.Obstacle)
		}
	}
	if len(open) > 1 && try(open) == nil {
		open = nil
	}
	for i, item := range open {
		if i >= mostTries {
			r.refuse(item, Obstacle{Why: "too-many"})
		} else if obstacle := try(append(slices.Clone(kept), item)); obstacle != nil {
			r.refuse(item, *obstacle)
		}
	}
	for _, item := range kept {
		r.Kept = append(r.Kept, item.Address)
	}
	return r
}

// judge wants the kept objects to be at most imported, and no other to change in a new way. Outputs follow their objects.
func judge(items []Item, before, after report.Stack) *Obstacle {
	if !after.Planned() {
		i := slices.IndexFunc(after.Diagnostics, func(d report.Diagnostic) bool { return d.Error })
		if i < 0 {
			return &Obstacle{Why: "fails"}
		}
		return &Obstacle{Why: "fails", What: after.Diagnostics[i].Summary}
	}
	for _, c := range after.Changes {
		switch isKept := slices.ContainsFunc(items, func(item Item) bool { return item.Address == c.Address }); {
		case c.Output || c.Action == report.Read || isKept && (c.Noise || c.Action == report.Import):
		case isKept:
			return &Obstacle{Why: "differs", What: c.Address}
		case IsNew(c, before):
			return &Obstacle{Why: "others", What: c.Address}
		}
	}
	return nil
}

// IsNew reports whether a plan lacks a change, or has it in another way.
func IsNew(c report.Change, plan report.Stack) bool {
	return !plan.Any(func(old report.Change) bool { return old.Address == c.Address && old.Fingerprint == c.Fingerprint })
}

func (r *Result) refuse(item Item, o Obstacle) {
	if o.At.Filename == "" && len(item.edits) > 0 {
		o.At = item.edits[0].Range
	}
	place := ""
	if o.At.Filename != "" {
		place = fmt.Sprintf("%s:%d", o.At.Filename, o.At.Start.Line)
	}
	r.Findings = append(r.Findings, report.Find(report.Warning, report.NotKept, "address", item.Address, "why", o.Why, "what", o.What, "at", place))
}
