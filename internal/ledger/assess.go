package ledger

import (
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// Facts are what git, GitLab and the states say of one commit of the branch.
type Facts struct {
	Commit string
	// Late is set if the ledger has seen a newer commit of the branch.
	Late    bool
	Stacks  map[string]StackFacts
	Orphans []Orphan
}

// StackFacts are those about one stack of the commit.
type StackFacts struct {
	Inputs string
	// State is zero for a stack that is broken, or whose code does not tell.
	State stack.Address
	// Line says where the entry's commit lies, and BegunLater whether its unfinished apply was of a newer one.
	Line       Line
	BegunLater bool
	// Merges have touched the stack since the entry's commit, or since the branch left its line, oldest first.
	Merges []Merge
	Holder Holder
	// Asks says the same of each of the entry's.
	Asks []Holder
	// Running is set while the job of an unfinished attempt runs.
	Running bool
	// Added is set if the entry's commit lacked the stack, and no stack that it had has left a state behind.
	Added bool
}

// Line says where another commit lies, as seen from the one in hand.
type Line int

// The lines.
const (
	Earlier   Line = iota // it is this one, or comes before it
	Later                 // it comes after it, and is on the branch
	Rewritten             // the branch has lost it
)

// Merge is a change that reached the branch: a merge request, or a direct push if MergeRequest is 0.
type Merge struct {
	Commit       string
	MergeRequest int64
	Head         string
	MergedAt     time.Time
	// Rewrite is set for a force push that took applied code off the branch.
	Rewrite bool
	// Records are those that the bot's users posted on the merge request, for this environment.
	Records []report.Record
}

// Holder is what became of the merge request in a hold.
type Holder struct {
	Closed, MergedLater bool
	// Merge is set once its merge is part of the commit in hand. A merge alone does not end the hold:
	// applying an older commit would destroy what the merge request built.
	Merge *Merge
}

// Stands reports whether a hold still keeps other merge requests out.
func (h Hold) Stands(holder Holder) bool {
	return h.MergeRequest != 0 && !h.Released && !holder.Closed && holder.Merge == nil
}

// Applied reports whether the holder applied just this merge before it was merged.
func (h Hold) Applied(m Merge) bool {
	return m.MergeRequest != 0 && m.MergeRequest == h.MergeRequest && m.Head == h.Head
}

// Orphan is a state that holds resources, and that no stack uses any more.
type Orphan struct {
	Name     string
	State    stack.Address
	Contents backend.Contents
	// Unreadable says why nothing is known of its contents.
	Unreadable string
	// Commit is the last that had the stack, and Lost is set if a force push has taken that off the branch.
	Commit string
	Lost   bool
	// Unmerged is the merge request that applied the stack and was never merged, and Merged one that did and was.
	Unmerged, Merged int64
	// RenamedTo is the folder that git says the stack's files went to.
	RenamedTo string
}

// Warning tells of the resources that the stack leaves behind.
func (o Orphan) Warning() report.Finding {
	if !o.State.Visible() {
		return report.Find(report.Warning, report.StackRemoved, "stack", o.Name, "backend", o.State.Backend)
	} else if o.Unreadable != "" {
		return report.Find(report.Warning, report.StateOutOfReach, "stack", o.Name).Showing(o.Unreadable)
	}
	return report.Find(report.Warning, report.StackRemoved, "stack", o.Name, "key", o.State.Key).Listing(o.Contents.Addresses)
}

// cameWith reports whether the state was left by the merges that a stack has yet to get, which may have moved its resources there.
func (o Orphan) cameWith(e Entry, merges []Merge) bool {
	return o.Commit == e.Commit && o.Unmerged == 0 || o.Merged != 0 && slices.ContainsFunc(merges, func(m Merge) bool { return m.MergeRequest == o.Merged })
}

// Status is where one stack stands at a commit.
type Status struct {
	// Entry is the ledger's, moved up to the commit if nothing is due.
	Entry  Entry
	Inputs string
	// Commit is the one to record once the stack is applied.
	Commit string
	// Unapplied holds what reached the branch for this stack and is not applied.
	Unapplied []Merge
	// NewerApplied is set if the stack has had other code of a newer commit, so that this one must not touch it.
	NewerApplied bool
	Holder       Holder
	Running      bool
	// MayStartEmpty is set if an empty state cannot mean that the stack's resources are in another.
	MayStartEmpty bool
}

// Due reports whether the stack needs an apply, or at least a plan.
func (s Status) Due() bool {
	return s.Entry.Inputs != s.Inputs || s.Entry.Recheck.Upstream != "" || len(s.Unapplied) > 0
}

// Held reports whether an open merge request holds the stack.
func (s Status) Held() bool { return s.Entry.Hold.Stands(s.Holder) }

// Assess says where each stack of a commit stands.
func Assess(l Ledger, f Facts) map[string]Status {
	statuses := map[string]Status{}
	for name, facts := range f.Stacks {
		_, known := l.Stacks[name]
		e := l.EntryOf(name)
		s := assess(e, facts, f.Commit, !known || l.Format == 0)
		s.MayStartEmpty = s.MayStartEmpty && !slices.ContainsFunc(f.Orphans, func(o Orphan) bool { return o.cameWith(e, s.Unapplied) })
		statuses[name] = s
	}
	return statuses
}

func assess(e Entry, f StackFacts, commit string, neverSeen bool) Status {
	if e.Key == "" {
		e = e.At(f.State)
	}
	s := Status{Entry: e, Inputs: f.Inputs, Commit: commit, Holder: f.Holder, Running: f.Running}
	s.MayStartEmpty = e.MayStartEmpty(f.State, f.Added)
	same := e.Inputs == f.Inputs
	switch {
	case f.Line == Later || f.BegunLater:
		s.Commit, s.NewerApplied = e.Commit, !same
		return s
	case f.Line == Rewritten && !same:
		s.Unapplied = append([]Merge{{Commit: commit, Rewrite: true}}, withHolder(f.Merges, f.Holder.Merge)...)
	case f.Line == Rewritten:
	case same:
		// Merges that touch the stack and leave its hash as it was are due too: the ledger may be an old copy.
		s.Unapplied = slices.DeleteFunc(slices.Clone(f.Merges), e.Hold.Applied)
	default:
		s.Unapplied = withHolder(f.Merges, f.Holder.Merge)
	}
	s.withAsks(f.Asks)
	// A stack that nothing touched since the ledger began is taken as it stands, and so is one that
	// only an upgrade has given another hash.
	upgraded := e.OldInputs && e.Inputs != "" && e.Hold.MergeRequest == 0
	if (neverSeen || upgraded) && len(s.Unapplied) == 0 {
		s.Entry.Inputs = f.Inputs
	}
	if s.Entry.Inputs == f.Inputs && len(s.Unapplied) == 0 {
		s.Entry.Commit, s.Entry.OldInputs, s.Entry.FormerNames = commit, false, nil
	}
	return s
}

// MayStartEmpty reports whether an empty state at an address cannot mean that the stack's resources are in another.
func (e Entry) MayStartEmpty(state stack.Address, added bool) bool {
	return e.Empty && e.Bucket == state.Bucket && (e.State() == state || e.Key == "" || state.Key == "") || added && len(e.Applies) == 0
}

// WithHolderUnapplied is the status as if the holder's merge had not been applied beforehand.
func (s Status) WithHolderUnapplied() Status {
	s.Unapplied, s.Entry.Hold.Head = withHolder(s.Unapplied, s.Holder.Merge), ""
	return s
}

// withHolder counts the merge of a holder that took its change back. That merge touches none of the
// stack's files, and still changes what is applied.
func withHolder(merges []Merge, holder *Merge) []Merge {
	if holder == nil || slices.ContainsFunc(merges, func(m Merge) bool { return m.MergeRequest == holder.MergeRequest }) {
		return merges
	}
	at := slices.IndexFunc(merges, func(m Merge) bool { return m.MergedAt.After(holder.MergedAt) })
	if at < 0 {
		at = len(merges)
	}
	return slices.Insert(slices.Clone(merges), at, *holder)
}

// Direct reports whether it reached the branch without a merge request.
func (m Merge) Direct() bool { return m.MergeRequest == 0 }
