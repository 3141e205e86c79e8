package ledger

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/thread"
)

// These methods are the only writers of a ledger.

const keptCommands, keptApplies = 200, 5

// ErrOvertaken is the error of a transition whose facts another job has changed.
var ErrOvertaken = errors.New("another job worked on the ledger in the meantime; retry this job, and give the jobs that can apply one resource group")

func (l *Ledger) edit(name string, change func(*Entry)) {
	e := l.Stacks[name]
	change(&e)
	l.Stacks[name] = e
}

// Follow gives the entries of renamed stacks their names in a tree: a stack is the same as long as its state is.
func (l *Ledger) Follow(stacks []*stack.Stack) {
	states, users, moves := map[string]stack.Address{}, map[stack.Address]string{}, map[string]string{}
	for _, s := range slices.Backward(stacks) {
		if states[s.Name] = (stack.Address{}); len(s.Broken) == 0 {
			states[s.Name], users[s.Backend.Address()] = s.Backend.Address(), s.Name
		}
	}
	for former, e := range l.Stacks {
		// A stack that has the name now keeps the entry, unless it is known to have another state.
		if state, named := states[former]; e.Key != "" && users[e.State()] != "" && (!named || state.Key != "" && state != e.State()) {
			moves[former] = users[e.State()]
		}
	}
	for range len(moves) { // one may have to leave before another can take its name
		for _, former := range slices.Sorted(maps.Keys(moves)) {
			name, e := moves[former], l.Stacks[former]
			// The new name may have an entry from before it was given the state, which says nothing unless it was applied.
			if own := l.Stacks[name]; own.Inputs == "" && own.Begun == "" && len(own.Applies) == 0 && moves[name] == "" {
				e.FormerNames = append(slices.DeleteFunc(slices.Clone(e.FormerNames), func(other string) bool { return other == name }), former)
				l.Stacks[name] = e
				delete(l.Stacks, former)
				delete(moves, former)
			}
		}
	}
}

// Advance brings the ledger up to a commit, for every stack that needs no apply. assessed is the ledger
// that the statuses are of: this one as it was read, or the start of a first one.
func (l *Ledger) Advance(assessed Ledger, f Facts, statuses map[string]Status) error {
	if (l.Format == 0) != (assessed.Format == 0) || l.Format != 0 && l.Commit != assessed.Commit {
		return ErrOvertaken
	}
	if f.Late {
		return nil
	}
	l.Start, l.Commit = assessed.Start, f.Commit
	for name, e := range assessed.Stacks {
		if _, known := l.Stacks[name]; !known {
			l.Stacks[name] = e
		}
		_, exists := statuses[name]
		orphaned := slices.ContainsFunc(f.Orphans, func(o Orphan) bool { return o.Name == name })
		if e = l.Stacks[name]; !exists && !orphaned && e.Hold.MergeRequest == 0 && !e.Unfinished() {
			delete(l.Stacks, name)
		}
	}
	for name, s := range statuses {
		if e := l.Stacks[name]; e.Attempt.ID == s.Entry.Attempt.ID && e.Attempt.Status == s.Entry.Attempt.Status && e.Hold == s.Entry.Hold {
			l.Stacks[name] = s.Entry
		}
	}
	return nil
}

// Rewind moves the start back to before a push whose pipeline ran late, and makes due what that push touched.
func (l *Ledger) Rewind(start string, touched []string) {
	l.Start = start
	for _, name := range touched {
		if e, known := l.Stacks[name]; known && (e.Attempt.ID == "" || e.Attempt.Status == report.Waiting) && len(e.Applies) == 0 {
			l.edit(name, func(e *Entry) { e.Commit, e.Inputs = start, "" })
		}
	}
}

// Work is one job's work on one stack.
type Work struct {
	Stack string
	// Status is what admitted it.
	Status
	State  stack.Address
	Scope  report.Scope
	Origin Origin
	// OpenMR is the open merge request whose code is applied, if any.
	OpenMR  int64
	Threads []thread.Ref
	Job     int64
	JobURL  string
	At      time.Time
}

// Seen is what a plan or an apply showed of a state.
type Seen struct {
	Secrets secret.Places // nil if the state was not read
	Empty   bool
}

// Loss says why the stored state may lack some of what an apply did.
type Loss struct {
	// Rescue names the file that holds the state.
	Rescue   string
	Created  []string
	ToolDied bool
}

// Any reports whether there is one.
func (l Loss) Any() bool { return l.Rescue != "" || l.ToolDied }

func (w Work) attempt(o report.Outcome) Attempt {
	return Attempt{ID: o.ID, Status: o.Status, Job: w.Job, JobURL: w.JobURL, At: w.At.UTC(), Threads: w.Threads, Inputs: w.Inputs}
}

func (l *Ledger) undisturbed(w Work) error {
	if e := l.Stacks[w.Stack]; e.Attempt.ID != w.Entry.Attempt.ID || e.Attempt.Status != w.Entry.Attempt.Status || e.Hold != w.Entry.Hold {
		return ErrOvertaken
	}
	return nil
}

// Begin writes down, before the tool starts, all that must be known if the job is killed. dependents read the stack's state.
func (l *Ledger) Begin(w Work, o report.Outcome, apply Apply, secrets secret.Places, dependents []string) error {
	if err := l.undisturbed(w); err != nil {
		return err
	}
	if command := w.Origin.Command; command != 0 && !l.Handled(command) {
		l.Commands = append(l.Commands[max(0, len(l.Commands)+1-keptCommands):], command)
	}
	l.edit(w.Stack, func(e *Entry) {
		e.Attempt, e.Inputs, e.Begun, e.Secrets = w.attempt(o), "", w.Commit, e.Secrets.With(secrets)
		e.Attempt.Apply, e.Empty, e.Rescued = &apply, false, Rescued{}
		*e = e.At(w.State)
		for _, address := range w.Scope.Replace {
			e.markDone(doneMark(w.Scope, address))
		}
		if w.OpenMR != 0 {
			e.Hold, e.Commit = Hold{MergeRequest: w.OpenMR}, cmp.Or(e.Commit, w.Commit)
		}
	})
	outputs := o.Plan.Any(func(c report.Change) bool { return c.Output })
	for _, name := range dependents {
		if _, known := l.Stacks[name]; known {
			l.edit(name, func(e *Entry) {
				e.Recheck = Recheck{Upstream: w.Stack, Outputs: outputs || e.Recheck.Outputs, Threads: thread.Join(e.Recheck.Threads, w.Threads)}
			})
		}
	}
	return nil
}

// Finish writes down how the attempt with an id ended. If that is never stored, it stays unfinished, which is safe.
func (l *Ledger) Finish(w Work, id string, o report.Outcome, seen Seen, lost Loss) {
	if l.Stacks[w.Stack].Attempt.ID != id {
		return
	}
	l.edit(w.Stack, func(e *Entry) {
		if !lost.Any() {
			e.see(seen)
		}
		if o.Status != report.Applied && !lost.Any() {
			e.unmarkUndone(w.Scope, o.Done)
		}
		switch o.Status {
		case report.Applied:
			e.noteApply(w.At)
			e.markApplied(w)
		case report.Failed:
			e.FailedAt, e.Targeted, e.Rescue = w.At.UTC(), false, lost.Rescue
			e.noteUnsure(o)
			if lost.Rescue != "" {
				e.Rescued = Rescued{File: lost.Rescue, JobURL: w.JobURL, Created: lost.Created}
			}
		default: // the tool touched nothing
			was := w.Entry
			*e = e.At(was.State())
			e.Inputs, e.Begun, e.Hold, e.Empty = was.Inputs, was.Begun, was.Hold, was.Empty
		}
		if e.Attempt = w.attempt(o); o.Status == report.Failed && lost.ToolDied {
			e.Attempt.Status = report.Started
		}
	})
	if o.Status != report.Waiting {
		l.queue(w, o)
	}
}

// MarkClean records that the stack matches the code without an apply. With no plan, seen is zero.
func (l *Ledger) MarkClean(w Work, o report.Outcome, seen Seen) error {
	if err := l.undisturbed(w); err != nil {
		return err
	}
	l.edit(w.Stack, func(e *Entry) {
		if w.OpenMR != 0 {
			e.Commit = cmp.Or(e.Commit, w.Commit) // a stack that it adds has no earlier history
		}
		if w.Scope.Targets() { // it says nothing of the rest
			e.markTargeted(w)
			return
		}
		if e.Recheck = (Recheck{}); seen.Secrets != nil {
			e.see(seen)
			e.noteApply(w.At) // of an attempt that finished after all
			e.Attempt, e.Rescued = w.attempt(o), Rescued{}
		}
		// An empty plan gives an open merge request no claim to the stack.
		if w.OpenMR == 0 || e.Hold.MergeRequest == w.OpenMR {
			e.markApplied(w)
		}
	})
	l.queue(w, o)
	return nil
}

func (e *Entry) see(seen Seen) {
	if seen.Secrets != nil {
		e.Secrets, e.Empty = seen.Secrets, seen.Empty
	}
}

func (e *Entry) noteApply(at time.Time) {
	if apply := e.Attempt.Apply; apply != nil {
		apply.At = at.UTC()
		e.Applies = append(e.Applies[max(0, len(e.Applies)+1-keptApplies):], *apply)
	}
}

// MarkLeft keeps whose changes an apply has left undone.
func (l *Ledger) MarkLeft(remainder report.Stack) {
	l.edit(remainder.Path, func(e *Entry) {
		e.LeftBy = map[string]int64{}
		for _, c := range remainder.Changes[:min(len(remainder.Changes), keptChanges)] {
			e.LeftBy[c.Hash.Short()] = c.From
		}
	})
}

const keptChanges = 500

func (e *Entry) noteUnsure(o report.Outcome) {
	for _, c := range o.Plan.Changes {
		begun := slices.Contains(o.Unfinished, c.Address) || slices.ContainsFunc(o.Diagnostics, func(d report.Diagnostic) bool { return d.Error && d.Address == c.Address })
		if len(e.Unsure) < keptChanges && begun && !c.Undoes && !slices.Contains(e.Unsure, c.Address) {
			e.Unsure = append(e.Unsure, c.Address)
		}
	}
}

func (e *Entry) markApplied(w Work) {
	if w.Scope.Targets() {
		e.markTargeted(w)
		return
	}
	e.Unsure, e.LeftBy, e.Targeted = nil, nil, false
	e.Asks = slices.DeleteFunc(slices.Clone(e.Asks), func(ask Ask) bool {
		return slices.ContainsFunc(w.Unapplied, func(m Merge) bool { return m.MergeRequest == ask.MergeRequest })
	})
	*e = e.At(w.State)
	e.Commit, e.Inputs = w.Commit, w.Inputs
	e.Hold, e.Recheck, e.FailedAt, e.Begun, e.OldInputs = Hold{}, Recheck{}, time.Time{}, "", false
	if e.FormerNames = nil; w.OpenMR != 0 {
		e.Hold = Hold{MergeRequest: w.OpenMR, Head: w.Origin.Commit}
	}
}

// queue keeps an outcome, without its diffs, until it has been posted.
func (l *Ledger) queue(w Work, o report.Outcome) {
	if len(w.Threads) == 0 {
		return
	}
	changes := slices.Clone(o.Plan.Changes)
	for i := range changes {
		changes[i].Lines, changes[i].Compared = nil, report.Compared{}
	}
	o.Plan, o.Remainder = report.Stack{Path: o.Plan.Path, Changes: changes}, nil
	l.Outbox = append(l.Outbox, Message{Origin: w.Origin, Threads: w.Threads, Outcome: o})
}

// withhold takes out of the outbox what only an issue is to show, since that may be confidential. How the apply ended stays, and how to mend its state.
func (l *Ledger) withhold() {
	for i, m := range l.Outbox {
		o := m.Outcome
		if !thread.OnlyIssues(m.Threads) || o.Has(report.DetailsWithheld) {
			continue
		}
		findings := slices.DeleteFunc(slices.Clone(o.Findings), func(f report.Finding) bool {
			return !slices.Contains([]report.Kind{report.StateRescued, report.StateStranded, report.RestoreSteps, report.ToolDied, report.LockLeft}, f.Kind)
		})
		l.Outbox[i].Outcome = report.Outcome{
			ID: o.ID, Status: o.Status, Plan: report.Stack{Path: o.Plan.Path}, StateCopy: o.StateCopy, JobURL: o.JobURL,
			Findings: append(findings, report.Find(report.Note, report.DetailsWithheld)),
		}
	}
}

// Stuck reports whether the last job left the stack undone, which also stops those that depend on it.
func (e Entry) Stuck(tip string) bool {
	return e.Attempt.Status == report.Failed || e.Attempt.Status == report.Waiting && e.Commit != tip
}

// MarkWaiting notes a refusal, where that hides nothing more important.
func (l *Ledger) MarkWaiting(w Work, o report.Outcome) {
	if e, known := l.Stacks[w.Stack]; known && !e.Unfinished() && e.Hold.MergeRequest == 0 && e.Attempt.ID != o.ID {
		w.Inputs = ""
		l.edit(w.Stack, func(e *Entry) { e.Attempt = w.attempt(o) })
	}
}

// Release gives up a merge request's hold on some stacks. What it applied stays until something else is applied.
func (l *Ledger) Release(mergeRequest int64, names []string) {
	for _, name := range names {
		l.edit(name, func(e *Entry) { e.Hold.Released = e.Hold.Released || e.Hold.MergeRequest == mergeRequest })
	}
}

// ForceUnlock takes a Maintainer's word that an unfinished attempt has been looked into. A rescued
// state goes on guarding the stack, until that word is given a second time.
func (l *Ledger) ForceUnlock(name string, seen Entry, written time.Time) error {
	if l.Stacks[name].Attempt.ID != seen.Attempt.ID {
		return ErrOvertaken
	}
	l.edit(name, func(e *Entry) {
		if !seen.Unfinished() {
			e.Rescued = Rescued{}
			return
		}
		e.Attempt.Status, e.Attempt.Apply, e.FailedAt, e.Rescue = report.Failed, nil, e.Attempt.At, ""
		if e.Rescued.File != "" {
			e.Rescued.UnlockedAt = written.UTC()
		}
	})
	return nil
}

// Posted takes outcomes out of the outbox.
func (l *Ledger) Posted(ids []string) {
	l.Outbox = slices.DeleteFunc(l.Outbox, func(m Message) bool { return slices.Contains(ids, m.Outcome.ID) })
}
