package gate

import (
	"time"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/state"
)

// Standing holds what is known of a stack before it is planned.
type Standing struct {
	// HeldBy is the other merge request that holds the stack.
	HeldBy int64
	Frozen bool
	// Upstream is the environment that comes first, and Unpromoted its stacks that lack the change.
	Upstream   string
	Unpromoted []string
}

// Admit refuses a stack before any of the repository's code runs.
func Admit(s Standing) []report.Refusal {
	var refusals []report.Refusal
	if s.HeldBy != 0 {
		refusals = append(refusals, report.Refuse(report.Held, "mr", s.HeldBy))
	}
	if s.Frozen {
		refusals = append(refusals, report.Refuse(report.Frozen))
	}
	if len(s.Unpromoted) > 0 {
		refusals = append(refusals, report.Refuse(report.NotPromoted, "upstream", s.Upstream).Listing(s.Unpromoted))
	}
	return refusals
}

// Holder is what became of the merge request in a hold.
type Holder struct {
	Closed bool
	// Landed is set once its merge is part of the commit in hand. A merge alone does not end the hold:
	// applying an older commit would destroy what the merge request built.
	Landed bool
}

// Holds reports whether a hold still keeps other merge requests out.
func Holds(h state.Hold, holder Holder) bool {
	return h.MergeRequest != 0 && !h.Released && !holder.Closed && !holder.Landed
}

// Unfinished refuses a stack whose last apply has no safe end.
func Unfinished(path string, e state.Entry, running bool) []report.Refusal {
	switch {
	case e.Rescue != "":
		return []report.Refusal{report.Refuse(report.RescuePending, "stack", path, "job", e.Attempt.JobURL, "file", e.Rescue)}
	case !e.Unfinished():
		return nil
	case running:
		return []report.Refusal{report.Refuse(report.JobStillRunning, "job", e.Attempt.JobURL)}
	}
	return []report.Refusal{report.Refuse(report.Unfinished, "stack", path, "job", e.Attempt.JobURL, "at", e.Attempt.At.UTC().Format(time.DateTime))}
}

// Locked refuses a stack whose state is locked, and says who has it.
func Locked(path string, lock state.Lock, e state.Entry, running bool, now time.Time) report.Refusal {
	job := ""
	if e.Unfinished() {
		job = e.Attempt.JobURL
	}
	return report.Refuse(report.Locked, "stack", path, "who", lock.Who, "id", lock.ID,
		"age", max(0, now.Sub(lock.Created)).Round(time.Second), "job", job, "running", running)
}

// MayUnlock says whether a /force-unlock written at a time has anything to free, and if not, why.
func MayUnlock(path string, e state.Entry, lock *state.Lock, written time.Time) (report.Finding, bool) {
	switch {
	case lock == nil && !e.Unfinished():
		return report.Find(report.Note, report.NothingLocked, "stack", path), false
	case lock != nil && lock.Created.After(written), e.Unfinished() && e.Attempt.At.After(written):
		return report.Refuse(report.LockedSince, "stack", path), false
	}
	return report.Finding{}, true
}
