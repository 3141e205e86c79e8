package gate

import (
	"slices"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/state"
)

// Orphan is a state that holds resources, and that no stack uses any more.
type Orphan struct {
	Path, Bucket, Key string
	Contents          state.Contents
	// RenamedTo is the folder that git says the stack's files went to.
	RenamedTo string
}

// Warning tells of the resources that the stack leaves behind.
func (o Orphan) Warning() report.Finding {
	return report.Find(report.Warning, report.StackRemoved, "stack", o.Path, "key", o.Key).Listing(o.Contents.Addresses)
}

// Moved refuses a plan that starts from no state and would build an orphan's resources a second time.
func Moved(plan report.Stack, startsEmpty bool, orphans []Orphan) []report.Refusal {
	var refusals []report.Refusal
	for _, o := range orphans {
		if startsEmpty && (o.Path == plan.Path || o.RenamedTo == plan.Path || rebuilds(plan, o.Contents.Addresses)) {
			refusals = append(refusals, report.Refuse(report.StateMoved, "stack", plan.Path, "from", o.Path, "key", o.Key))
		}
	}
	return refusals
}

// rebuilds reports whether the plan creates most of the addresses. One shared name, such as
// random_id.this, says little.
func rebuilds(plan report.Stack, addresses []string) bool {
	addresses, shared := slices.Sorted(slices.Values(addresses)), 0
	for i := range plan.Changes {
		c := &plan.Changes[i]
		_, instance := slices.BinarySearch(addresses, c.Address)
		if instance && c.Action == report.Create {
			shared++
		}
	}
	return 2*shared > len(addresses)
}
