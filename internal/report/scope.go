package report

import "slices"

// Scope is what a /plan asked of a stack beyond its code.
type Scope struct {
	// Command is the id of that comment.
	Command int64    `json:"command,omitempty"`
	Replace []string `json:"replace,omitempty"`
	Target  []string `json:"target,omitempty"`
}

// IsZero reports whether it asks for nothing.
func (s Scope) IsZero() bool { return len(s.Replace)+len(s.Target) == 0 }

// Targets reports whether it leaves a part of the stack out.
func (s Scope) Targets() bool { return len(s.Target) > 0 }

// Equal reports whether one command asked for both.
func (s Scope) Equal(other Scope) bool {
	return s.Command == other.Command && slices.Equal(s.Replace, other.Replace) && slices.Equal(s.Target, other.Target)
}

// PlanRequest is what a /plan asks of the pipeline that was started for it.
type PlanRequest struct {
	Pipeline int64    `json:"pipeline"`
	Stacks   []string `json:"stacks,omitempty"`
	Scope
}

// ScopeFindings say what a plan's scope does, and which of its addresses name nothing.
func (s Stack) ScopeFindings() (findings []Finding) {
	if s.Scope.Targets() {
		findings = append(findings, Find(Warning, Targeted).Listing(s.Scope.Target))
	}
	missed := slices.DeleteFunc(slices.Clone(s.Scope.Replace), func(address string) bool {
		return slices.ContainsFunc(s.Changes, func(c Change) bool { return c.Address == address })
	})
	if len(missed) > 0 && s.Planned() {
		findings = append(findings, Find(Warning, NothingToReplace).Listing(missed))
	}
	return findings
}
