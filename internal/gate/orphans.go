package gate

import (
	"fmt"
	"maps"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// FromEmpty refuses, after a merge, a plan that builds from an empty state where another may hold its resources.
func FromEmpty(plan report.Stack, startsEmpty, mayStartEmpty bool) []report.Refusal {
	if !startsEmpty || mayStartEmpty || !slices.ContainsFunc(plan.Changes, func(c report.Change) bool { return c.Action == report.Create }) {
		return nil
	}
	return []report.Refusal{report.Refuse(report.StartsEmpty)}
}

// TakenAway fails the job of a force push that took whole stacks off the branch, since no plan can show what that leaves behind.
func TakenAway(orphans []ledger.Orphan, forced bool) error {
	for _, o := range orphans {
		if forced && o.Lost {
			return fmt.Errorf("a force push took the applied stack %s off the branch, and its resources still exist; bring its code back, and destroy it if it is not wanted", o.Name)
		}
	}
	return nil
}

// SharedWith refuses a state that another environment's ledger names. It catches the environments that
// .tofubot.yml does not list.
func SharedWith(others map[string]ledger.Ledger, state stack.Address) []report.Refusal {
	for _, environment := range slices.Sorted(maps.Keys(others)) {
		for _, e := range others[environment].Stacks {
			if e.Key != "" && e.State() == state && e.Inputs != "" {
				if state.Visible() {
					e.Backend = ""
				}
				return []report.Refusal{report.Refuse(report.StateTaken, "environment", environment, "key", e.Key, "backend", e.Backend)}
			}
		}
	}
	return nil
}

// Moved refuses a plan that starts from no state and would build an orphan's resources a second time.
func Moved(plan report.Stack, startsEmpty bool, orphans []ledger.Orphan) []report.Refusal {
	var refusals []report.Refusal
	for _, o := range orphans {
		if startsEmpty && o.Unreadable == "" && o.State.Visible() && (o.Name == plan.Path || o.RenamedTo == plan.Path || rebuilds(plan, o.Contents.Addresses)) {
			refusals = append(refusals, report.Refuse(report.StateMoved, "stack", plan.Path, "from", o.Name, "key", o.State.Key))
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
