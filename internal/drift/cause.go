// Package drift decides what counts as drift, what caused it, and what to do with its issue. It does no I/O.
package drift

import (
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// Check is the result of looking at one stack.
type Check struct {
	Stack report.Stack `json:"stack"`
	// Busy is set when the stack is held or being applied, so that its plan says nothing of drift.
	Busy bool `json:"busy,omitempty"`
	// Orphan is set when the stack has resources and no code.
	Orphan bool `json:"orphan,omitempty"`
	// LastApply is the ledger's, which may be what has mended it.
	LastApply ledger.Apply `json:"last_apply,omitzero"`
	// Unapplied holds the causes that the ledger and the branch's history give.
	Unapplied []report.Finding `json:"unapplied,omitempty"`
}

// An operator's apply holds its lock for less than this. An older lock was left behind, and must not hide drift.
const liveLock = 3 * time.Hour

// Busy reports whether a plan that began at a time may show someone's work in progress.
func Busy(s ledger.Status, lock *backend.Lock, started time.Time) bool {
	byOperator := lock != nil && !s.Entry.Unfinished() && started.Sub(lock.Created) < liveLock
	return s.Held() || s.Running || s.NewerApplied || byOperator || s.Entry.Attempt.At.After(started)
}

// Unapplied names what the branch has and the stack lacks, and the reverse.
func Unapplied(s ledger.Status) []report.Finding {
	var causes []report.Finding
	e := s.Entry
	for _, m := range s.Unapplied {
		if !e.Hold.Applied(m) {
			causes = append(causes, report.Find(report.Warning, report.MergedNotApplied, "mr", m.MergeRequest, "commit", m.Commit))
		}
	}
	if e.Hold.MergeRequest != 0 && s.Holder.Merge == nil {
		causes = append(causes, report.Find(report.Warning, report.AppliedNotMerged, "mr", e.Hold.MergeRequest))
	}
	if e.Recheck.Upstream != "" {
		causes = append(causes, report.Find(report.Warning, report.UpstreamApplied, "upstream", e.Recheck.Upstream))
	}
	return causes
}

// OfOrphan is the check of a stack that has resources and no code on the branch.
func OfOrphan(o ledger.Orphan) Check {
	causes := Unapplied(ledger.Status{Entry: ledger.Entry{Hold: ledger.Hold{MergeRequest: o.Unmerged}}})
	return Check{Stack: report.Stack{Path: o.Name}, Orphan: true, Unapplied: append(causes, o.Warning())}
}

// Outlasts reports whether there is drift that an apply does not undo.
func (c Check) Outlasts() bool { return slices.ContainsFunc(c.Stack.Findings, report.Finding.IsStray) }

// Failed reports whether the check gave no answer.
func (c Check) Failed() bool {
	wrongState := func(f report.Finding) bool {
		return f.Kind == report.LocalState || f.Kind == report.StateMoved || f.Kind == report.CannotSee
	}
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
	if len(c.Stack.Outside) > 0 && c.Changes() || c.Outlasts() {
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

// OnlyWaits reports whether all that differs is a direct push, which is no drift.
func (c Check) OnlyWaits() bool {
	causes := c.Causes()
	return slices.ContainsFunc(causes, func(f report.Finding) bool { return f.Kind == report.MergedNotApplied && f.Args["mr"] == "0" }) &&
		!slices.ContainsFunc(causes, func(f report.Finding) bool { return f.Kind == report.ChangedOutside })
}

// Mended says what has ended the drift that was last seen at a time.
func (c Check) Mended(seen time.Time) report.Finding {
	if c.LastApply.At.After(seen) {
		return report.Find(report.Note, report.DriftApplied, "job", c.LastApply.JobURL)
	}
	return report.Find(report.Note, report.DriftGone)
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
		if f.IsStray() {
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

// DropOwned removes the strays that another stack's state holds after all, or that another has told of.
// While a stack has no plan, any object of the cloud may be that stack's.
func DropOwned(checks []Check) {
	owned := map[string]bool{}
	for _, c := range checks {
		for _, id := range c.Stack.Owns {
			owned[id] = true
		}
	}
	incomplete := slices.ContainsFunc(checks, func(c Check) bool { return !c.Stack.Planned() })
	for i := range checks {
		c := &checks[i]
		c.Stack.Findings = slices.DeleteFunc(c.Stack.Findings, func(f report.Finding) bool {
			if !f.IsStray() {
				return false
			}
			defer func() { owned[f.Args["id"]] = true }()
			return owned[f.Args["id"]]
		})
		if incomplete && c.Stack.Has(report.Stray) {
			c.Busy = c.Busy || !c.Changes()
			c.Stack.Findings = slices.DeleteFunc(c.Stack.Findings, func(f report.Finding) bool { return f.Kind == report.Stray })
		}
		if !c.Outlasts() {
			c.Stack.Findings = slices.DeleteFunc(c.Stack.Findings, func(f report.Finding) bool { return f.Kind == report.DeclareEnvironment })
		}
	}
}
