package apply

import (
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/command"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/thread"
)

// Request is all that an entry point decides.
type Request struct {
	Origin ledger.Origin
	// OpenMR is the open merge request whose head is merged into the tree, if any.
	OpenMR       int64
	Targets      []Target
	Orphans      []ledger.Orphan
	AllowDestroy bool
	// ShowOnly plans, and leaves every change for a later /apply.
	ShowOnly bool
	// Complete is set if the targets are all that an open merge request has left to apply.
	Complete bool
}

// Target is a stack to apply, with the facts about it.
type Target struct {
	Stack *stack.Stack
	ledger.Status
	Preconditions gate.Preconditions
	// Findings are added to its plan. A blocking one forbids the apply.
	Findings  []report.Finding
	Review    gate.Review
	Approvals gate.Approvals
	// Threads are told the outcome.
	Threads []thread.Ref
	// DependentOnly marks a stack that is planned only if one of its upstream stacks is applied.
	DependentOnly bool
	// AppliedBeforeMerge marks a stack that was applied, just as it is now, before its merge.
	AppliedBeforeMerge bool
}

func (t *Target) planWith(scope report.Scope, e ledger.Entry) {
	t.Stack = t.Stack.With(gate.WithPending(scope, t.Stack.Name, e, t.Unapplied))
}

// ForMerge asks for every stack that is due at a commit, whichever pipeline its change came with. The
// statuses hold the records of their merges. Stacks that are left out are not planned even as dependents.
func ForMerge(stacks *stack.Set, statuses map[string]ledger.Status, commit string, leftOut []string) Request {
	r := Request{Origin: ledger.Origin{Commit: commit}}
	for _, s := range stacks.Stacks {
		if status := statuses[s.Name]; isWanted(s, statuses) && !slices.Contains(leftOut, s.Name) {
			t := r.target(s, status)
			if m := status.Holder.Merge; m != nil && gate.PlannedSince(s.Name, status.Entry, *m) {
				status = status.WithHolderUnapplied()
			}
			t.Unapplied, t.Review, t.AppliedBeforeMerge = status.Unapplied, gate.AfterMerge(s.Name, status.Entry, status.Unapplied), !status.Due()
			t.planWith(t.Review.Scope(), t.Entry)
			r.Targets = append(r.Targets, t)
		}
	}
	r.addDependents(stacks, statuses, leftOut)
	return r
}

// isWanted reports whether a merge's job has anything to do or to say about a stack.
func isWanted(s *stack.Stack, statuses map[string]ledger.Status) bool {
	status := statuses[s.Name]
	switch {
	case status.NewerApplied:
		return false
	case !status.Due():
		return status.Holder.Merge != nil
	case len(status.Unapplied) > 0 || status.Entry.Unfinished() && !status.Running:
		return true
	}
	// The stack differs from the branch because of a merge request that is still open.
	return !status.Held() && !slices.ContainsFunc(s.DependsOn, func(upstream string) bool { return statuses[upstream].Held() })
}

// Command is an /apply or a /plan, with the thread that it was written in.
type Command struct {
	command.Command
	Origin  ledger.Origin
	Written time.Time
	// Records are the plans that the thread has shown.
	Records []report.Record
	// Open is set on an open merge request, whose head is Origin.Commit and which affects these stacks.
	Open     bool
	Affected []string
	// IssueStack is the stack of the drift issue that the command is on.
	IssueStack string
}

// ForCommand asks for the stacks that a command chose, each with the plan that stood when it was written.
// Where there is nothing to ask for, the findings are the answer.
func ForCommand(stacks *stack.Set, statuses map[string]ledger.Status, l ledger.Ledger, c Command) (Request, []report.Finding) {
	r, head := Request{Origin: c.Origin, AllowDestroy: c.AllowDestroy, ShowOnly: c.Name == command.Plan}, ""
	if c.Open {
		r.OpenMR, head = c.Origin.Thread.IID, c.Origin.Commit
	}
	scope := c.Scope(c.Origin.Command, c.Written)
	// An earlier job may have been killed after some of the stacks. Their results are still to be posted.
	var offered, done []string
	for _, m := range l.Outbox {
		if m.Origin.Command == c.Origin.Command {
			done = append(done, m.Outcome.Plan.Path)
		}
	}
	for _, s := range stacks.Stacks {
		if slices.Contains(done, s.Name) || !scope.IsZero() || c.offers(s.Name, statuses[s.Name], head) {
			offered = append(offered, s.Name)
		}
	}
	chosen, unknown := c.Select(offered)
	if len(offered) == 0 {
		return r, []report.Finding{report.Find(report.Note, report.NothingToApply, "open", c.Open)}
	} else if len(unknown) > 0 {
		return r, unknown
	}
	for _, s := range stacks.Named(chosen) {
		if slices.Contains(done, s.Name) {
			continue
		}
		t := r.target(s, statuses[s.Name])
		if t.Review = gate.ForCommand(s.Name, t.Entry, head, c.Written, c.Records); l.Handled(c.Origin.Command) {
			t.Review = gate.Unreviewed(report.Refuse(report.AlreadyHandled))
		}
		if r.ShowOnly {
			t.planWith(scope, t.Entry)
		} else {
			t.planWith(t.Review.Scope(), t.Entry)
		}
		r.Targets = append(r.Targets, t)
	}
	r.Complete = !slices.ContainsFunc(offered, func(name string) bool { return statuses[name].Due() && !slices.Contains(chosen, name) })
	if !scope.IsZero() {
		offered = chosen
	}
	r.addDependents(stacks, statuses, offered)
	return r, nil
}

// offers reports whether the command's thread has a say over a stack.
func (c Command) offers(name string, s ledger.Status, head string) bool {
	shown := slices.ContainsFunc(c.Records, func(r report.Record) bool {
		_, found := r.Stacks[name]
		return found && r.Fresh && (head == "" || r.Commit == head)
	})
	if !gate.ForCommand(name, s.Entry, head, c.Written, c.Records).Scope().IsZero() {
		return true
	} else if c.Open {
		return shown || slices.Contains(c.Affected, name)
	}
	here := c.Origin.Thread
	return c.IssueStack == name || s.Due() && (shown || slices.Contains(waitingFor(s), here))
}

// waitingFor returns all the threads that wait for a stack's next outcome.
func waitingFor(s ledger.Status) []thread.Ref {
	var waiting []thread.Ref
	for _, m := range s.Unapplied {
		waiting = append(waiting, thread.Ref{IID: m.MergeRequest})
	}
	if s.Holder.Merge != nil {
		waiting = append(waiting, thread.Ref{IID: s.Entry.Hold.MergeRequest})
	}
	if s.Entry.Unfinished() {
		waiting = append(waiting, s.Entry.Attempt.Threads...)
	}
	return thread.Join(waiting, s.Entry.Recheck.Threads)
}

func (r *Request) target(s *stack.Stack, status ledger.Status) Target {
	t := Target{Stack: s, Status: status, Threads: thread.Join([]thread.Ref{r.Origin.Thread}, waitingFor(status))}
	if holder := status.Entry.Hold.MergeRequest; status.Held() && holder != r.OpenMR {
		t.Preconditions.HeldBy, t.Preconditions.HolderMerged = holder, status.Holder.MergedLater
	}
	return t
}

// addDependents adds the stacks that read the targets' states, except those left out on purpose.
func (r *Request) addDependents(stacks *stack.Set, statuses map[string]ledger.Status, leftOut []string) {
	var asked []string
	for _, t := range r.Targets {
		asked = append(asked, t.Stack.Name)
	}
	for _, s := range stacks.Named(stacks.Dependents(asked...)) {
		if !slices.Contains(leftOut, s.Name) && !statuses[s.Name].NewerApplied {
			t := r.target(s, statuses[s.Name])
			t.DependentOnly = true
			r.Targets = append(r.Targets, t)
		}
	}
}
