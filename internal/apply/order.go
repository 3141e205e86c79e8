package apply

import (
	"cmp"

	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/thread"
)

// waves groups the targets so that each comes in a later group than all it depends on.
func waves(set *stack.Set, targets []Target) [][]Target {
	byName := map[string]Target{}
	for _, t := range targets {
		byName[t.Stack.Name] = t
	}
	var groups [][]Target
	// free is the first group that a stack's dependents may be in.
	free := map[string]int{}
	for _, s := range set.Stacks {
		for _, upstream := range s.DependsOn {
			free[s.Name] = max(free[s.Name], free[upstream])
		}
		if t, ok := byName[s.Name]; ok {
			if free[s.Name] == len(groups) {
				groups = append(groups, nil)
			}
			groups[free[s.Name]] = append(groups[free[s.Name]], t)
			free[s.Name]++
		}
	}
	return groups
}

// afterUpstream picks the targets that can go ahead, given what became of the earlier ones.
func (r *run) afterUpstream(targets []Target, statuses map[string]report.Status) (ready []Target, skipped []ledger.Message) {
	for _, t := range targets {
		t.Entry.Recheck = r.Ledger.Ledger().Stacks[t.Stack.Name].Recheck
		t.Threads = thread.Join(t.Threads, t.Entry.Recheck.Threads)
		applied, stopped := "", ""
		for _, upstream := range t.Stack.DependsOn {
			switch status := statuses[upstream]; {
			case status == report.Applied:
				applied = upstream
			case (status == report.Failed || status == report.Waiting && !r.ShowOnly) && (stopped == "" || !r.paused[upstream]):
				stopped = upstream
			}
		}
		switch {
		case stopped != "" && t.DependentOnly && applied == "" && statuses[stopped] == report.Waiting:
			// Nothing it reads has changed, so there is nothing to tell; its own dependents still wait.
			statuses[t.Stack.Name], r.paused[t.Stack.Name] = report.Waiting, r.paused[stopped]
		case stopped != "":
			unplanned, why := report.Stack{Path: t.Stack.Name, Postponed: true}, report.UpstreamStopped
			if r.paused[stopped] {
				why = report.UpstreamPaused
			}
			skipped = append(skipped, ledger.Message{Origin: r.Origin, Threads: t.Threads, Outcome: r.outcome(t, report.Waiting, unplanned, report.Refuse(why, "upstream", stopped))})
		case !t.DependentOnly || applied != "":
			if applied != "" && (t.DependentOnly || t.AppliedBeforeMerge) {
				t.AppliedBeforeMerge, t.Review = false, gate.Unreviewed(report.Refuse(report.UpstreamChanged, "upstream", applied))
			}
			t.Entry.Recheck.Upstream = cmp.Or(t.Entry.Recheck.Upstream, applied) // a new stack has no entry
			ready = append(ready, t)
		}
	}
	return ready, skipped
}
