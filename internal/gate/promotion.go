package gate

import (
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// Counterpart is a stack of the environment that comes first, as one of this environment's changes finds it.
type Counterpart struct {
	Name string
	// Touched is set if the change affects it.
	Touched bool
	// SameInputs is set if its ledger has this commit's inputs applied, InLedger if the ledger's commit
	// holds the change, and Told if a result on the merge request says that it was applied.
	SameInputs, InLedger, Told bool
}

// Applied reports whether it has had the change.
func (c Counterpart) Applied() bool { return c.SameInputs || c.InLedger || c.Told }

// Unpromoted names the counterparts that lack a change which affects them.
func Unpromoted(counterparts []Counterpart) (names []string) {
	for _, c := range counterparts {
		if c.Touched && !c.Applied() {
			names = append(names, c.Name)
		}
	}
	return names
}

// PlannedNothing reports whether a merge request's plan in the earlier environment had no change of its own. There is then nothing to wait for.
func PlannedNothing(stack, head string, records []report.Record) bool {
	shown, found := latest(records, stack, ledger.Entry{}, func(r report.Record, s report.Shown) bool { return !r.Fresh && r.Commit == head && s.Scope.IsZero() })
	return found && shown.NothingOwn
}
