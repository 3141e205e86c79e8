package apply

import (
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/state"
)

// waves groups the targets so that each comes in a later group than all it depends on.
func waves(set *stack.Set, targets []Target) [][]Target {
	byPath := map[string]Target{}
	for _, t := range targets {
		byPath[t.Stack.Path] = t
	}
	var groups [][]Target
	// free is the first group that a stack's dependents may be in.
	free := map[string]int{}
	for _, s := range set.Stacks {
		for _, upstream := range s.DependsOn {
			free[s.Path] = max(free[s.Path], free[upstream])
		}
		if t, ok := byPath[s.Path]; ok {
			if free[s.Path] == len(groups) {
				groups = append(groups, nil)
			}
			groups[free[s.Path]] = append(groups[free[s.Path]], t)
			free[s.Path]++
		}
	}
	return groups
}

// afterUpstream picks the targets that can go ahead, given what became of the earlier ones.
func (r *run) afterUpstream(targets []Target, statuses map[string]report.Status) (ready []Target, skipped []state.Message) {
	for _, t := range targets {
		applied, stopped := "", ""
		for _, upstream := range t.Stack.DependsOn {
			switch status := statuses[upstream]; {
			case status == report.Applied:
				applied = upstream
			case status == report.Failed || status == report.Waiting && !r.ShowOnly:
				stopped = upstream
			}
		}
		switch {
		case stopped != "" && t.Follower && applied == "" && statuses[stopped] == report.Waiting:
			// Nothing it reads has changed, so there is nothing to tell; its own dependents still wait.
			statuses[t.Stack.Path] = report.Waiting
		case stopped != "":
			unplanned := report.Stack{Path: t.Stack.Path, Postponed: true}
			skipped = append(skipped, r.message(t, r.waiting(t, unplanned, report.Refuse(report.UpstreamStopped, "upstream", stopped))))
		case !t.Follower || applied != "":
			if t.Follower {
				t.Review = gate.Unreviewed(report.Refuse(report.UpstreamChanged, "upstream", applied))
			}
			t.Threads = state.JoinThreads(t.Threads, r.Book.Ledger().Stacks[t.Stack.Path].Recheck.Threads)
			ready = append(ready, t)
		}
	}
	return ready, skipped
}
