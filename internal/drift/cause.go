// Package drift decides what counts as drift, what caused it, and what to do with its issue. It does no I/O.
package drift

import (
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/openstack"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/state"
)

// Check is the result of looking at one stack.
type Check struct {
	Stack report.Stack `json:"stack"`
	// Busy is set when the stack is held or being applied, so that its plan says nothing of drift.
	Busy bool `json:"busy,omitempty"`
	// Orphan is set when the stack has resources and no code.
	Orphan bool `json:"orphan,omitempty"`
	// Unapplied holds the causes that the ledger and the branch's history give.
	Unapplied []report.Finding `json:"unapplied,omitempty"`
}

// Activity is what else happens to a stack while it is checked.
type Activity struct {
	Held, JobRunning, Ahead bool
	Lock                    *state.Lock
	Started                 time.Time // of the check
}

// An operator's apply holds its lock for less than this. An older lock was left behind, and must not hide drift.
const liveLock = 3 * time.Hour

// Busy reports whether the stack's plan may show someone's work in progress.
func Busy(e state.Entry, a Activity) bool {
	byOperator := a.Lock != nil && !e.Unfinished() && a.Started.Sub(a.Lock.Created) < liveLock
	return a.Held || a.JobRunning || a.Ahead || byOperator || e.Attempt.At.After(a.Started)
}

// Unapplied names what the branch has and the stack lacks, and the reverse.
func Unapplied(e state.Entry, pending []gate.Landing, holder gate.Holder) []report.Finding {
	var causes []report.Finding
	for _, l := range pending {
		if l.MergeRequest == 0 || l.MergeRequest != e.Hold.MergeRequest || l.Head != e.Hold.Head {
			causes = append(causes, report.Find(report.Warning, report.MergedNotApplied, "mr", l.MergeRequest, "commit", l.Commit))
		}
	}
	if e.Hold.MergeRequest != 0 && !holder.Landed {
		causes = append(causes, report.Find(report.Warning, report.AppliedNotMerged, "mr", e.Hold.MergeRequest))
	}
	if e.Recheck.Upstream != "" {
		causes = append(causes, report.Find(report.Warning, report.UpstreamApplied, "upstream", e.Recheck.Upstream))
	}
	return causes
}

// Failed reports whether the check gave no answer.
func (c Check) Failed() bool {
	wrongState := func(f report.Finding) bool { return f.Kind == report.LocalState || f.Kind == report.StateMoved }
	return !c.Busy && (!c.Stack.Planned() || slices.ContainsFunc(c.Stack.Blocking(), wrongState))
}

// Changes reports whether an apply would change more than noise.
func (c Check) Changes() bool {
	return slices.ContainsFunc(c.Stack.Changes, func(c report.Change) bool { return !c.Noise })
}

// Causes says why the stack differs from the code. A clean stack has none.
func (c Check) Causes() []report.Finding {
	if c.Orphan {
		return c.Unapplied
	}
	var causes []report.Finding
	if len(c.Stack.Outside) > 0 && c.Changes() || c.Stack.Has(openstack.StrayRule) {
		causes = append(causes, report.Find(report.Warning, report.ChangedOutside))
	}
	if !c.Changes() {
		return causes
	}
	if causes = append(causes, c.Unapplied...); len(causes) == 0 {
		causes = append(causes, report.Find(report.Warning, report.Unexplained))
	}
	return causes
}

// Fingerprint is the same as long as the drift is, and empty where there is none.
func (c Check) Fingerprint() string {
	if len(c.Causes()) == 0 {
		return ""
	}
	var sum report.Digest
	for i := range c.Stack.Changes {
		if change := &c.Stack.Changes[i]; !change.Noise {
			sum = sum.Add(change.Fingerprint)
		}
	}
	parts := []string{sum.String()}
	for _, f := range c.Stack.Findings {
		if f.Kind == openstack.StrayRule {
			parts = append(parts, f.Args["id"])
		}
	}
	slices.Sort(parts)
	return report.ID(parts...)
}

// FailuresFingerprint is the same as long as the same stacks fail in the same way. Details are left out:
// they hold request ids and times.
func FailuresFingerprint(failed []report.Stack, findings []report.Finding) string {
	var parts []string
	for _, s := range failed {
		if s.Postponed {
			// Which stacks the time cap cuts off differs from night to night.
			parts = append(parts, "unchecked")
			continue
		}
		summary, _, _ := strings.Cut(firstError(s), ":")
		parts = append(parts, s.Path+"\n"+summary)
	}
	for _, f := range findings {
		parts = append(parts, string(f.Kind))
	}
	if len(parts) == 0 {
		return ""
	}
	slices.Sort(parts)
	return report.ID(slices.Compact(parts)...)
}

func firstError(s report.Stack) string {
	for _, d := range s.Diagnostics {
		if d.Error {
			return d.Summary
		}
	}
	return ""
}

// DropOwned removes the stray rules that another stack's state holds after all.
func DropOwned(checks []Check) {
	owned := map[string]bool{}
	for _, c := range checks {
		for _, id := range c.Stack.Owns {
			owned[id] = true
		}
	}
	for i := range checks {
		checks[i].Stack.Findings = slices.DeleteFunc(checks[i].Stack.Findings, func(f report.Finding) bool {
			return f.Kind == openstack.StrayRule && owned[f.Args["id"]]
		})
	}
}
