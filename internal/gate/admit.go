package gate

import (
	"cmp"
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// Preconditions holds what is known of a stack before it is planned.
type Preconditions struct {
	// HeldBy is the other merge request that holds the stack.
	HeldBy       int64
	HolderMerged bool
	Frozen       bool
	// Upstream is the environment that comes first, and Unpromoted its stacks that lack the change.
	Upstream   string
	Unpromoted []string
}

// Admit refuses a stack before any of the repository's code runs.
func Admit(s Preconditions) []report.Refusal {
	var refusals []report.Refusal
	if s.HeldBy != 0 {
		refusals = append(refusals, report.Refuse(report.Held, "mr", s.HeldBy, "merged", s.HolderMerged))
	}
	if s.Frozen {
		refusals = append(refusals, report.Refuse(report.Frozen))
	}
	if len(s.Unpromoted) > 0 {
		refusals = append(refusals, report.Refuse(report.NotPromoted, "upstream", s.Upstream).Listing(s.Unpromoted))
	}
	return refusals
}

// Unfinished refuses a stack whose last apply has no safe end.
func Unfinished(path string, e ledger.Entry, running bool) []report.Refusal {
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

// Unrestored refuses a plan that would make again what only a rescued state knows of.
func Unrestored(plan report.Stack, e ledger.Entry) []report.Refusal {
	again := slices.DeleteFunc(plan.Creates(), func(address string) bool { return !slices.Contains(e.Rescued.Created, address) })
	if len(again) == 0 {
		return nil
	}
	return []report.Refusal{report.Refuse(report.RescueNotRestored, "stack", plan.Path, "job", e.Rescued.JobURL, "file", e.Rescued.File).Listing(again)}
}

// Locked refuses a stack whose state is locked, and says who has it.
func Locked(path string, lock backend.Lock, e ledger.Entry, running bool, now time.Time) report.Refusal {
	job := ""
	if e.Unfinished() {
		job = e.Attempt.JobURL
	}
	return report.Refuse(report.Locked, "stack", path, "who", lock.Who, "id", lock.ID,
		"age", max(0, now.Sub(lock.Created)).Round(time.Second), "job", job, "running", running)
}

// Unlock says whether a /force-unlock written at a time frees anything, and what to answer.
func Unlock(name string, e ledger.Entry, running bool, lock *backend.Lock, written time.Time) (answer []report.Finding, frees bool) {
	rescued := e.Rescued
	switch {
	case running:
		return []report.Finding{report.Refuse(report.JobStillRunning, "job", e.Attempt.JobURL)}, false
	case lock != nil && lock.Created.After(written), e.Unfinished() && e.Attempt.At.After(written):
		return []report.Finding{report.Refuse(report.LockedSince, "stack", name)}, false
	// A retry of the command that left the rescued state on guard does not give it up.
	case lock == nil && !e.Unfinished() && rescued.File != "" && written.After(rescued.UnlockedAt):
		return []report.Finding{report.Find(report.Note, report.RescueGivenUp, "stack", name, "file", rescued.File)}, true
	case lock == nil && !e.Unfinished():
		return []report.Finding{report.Find(report.Note, report.NothingLocked, "stack", name)}, false
	}
	answer = []report.Finding{report.Find(report.Note, report.Unlocked, "stack", name, "who", cmp.Or(lock, new(backend.Lock)).Who, "resolved", e.Unfinished())}
	if rescued.File != "" {
		answer = append(answer, report.Find(report.Warning, report.RescueStands, "job", rescued.JobURL, "file", rescued.File))
	}
	return answer, true
}
