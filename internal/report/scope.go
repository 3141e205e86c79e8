package report

import (
	"slices"
	"time"
)

// Scope is what a /plan asked of a stack beyond its code.
type Scope struct {
	// Command is the id of that comment, and Asked its time. Of several, they are the latest's.
	Command int64     `json:"command,omitempty"`
	Asked   time.Time `json:"asked,omitzero"`
	Replace []string  `json:"replace,omitempty"`
	Target  []string  `json:"target,omitempty"`
}

// IsZero reports whether it asks for nothing.
func (s Scope) IsZero() bool { return len(s.Replace)+len(s.Target) == 0 }

// Targets reports whether it leaves a part of the stack out.
func (s Scope) Targets() bool { return len(s.Target) > 0 }

// Equal reports whether one command asked for both.
func (s Scope) Equal(other Scope) bool { return s.Within(other) && other.Within(s) }

// Within reports whether it is what is left of another.
func (s Scope) Within(other Scope) bool {
	return s.Command == other.Command && s.Asked.Equal(other.Asked) && slices.Equal(s.Target, other.Target) &&
		!slices.ContainsFunc(s.Replace, func(address string) bool { return !slices.Contains(other.Replace, address) })
}

// With adds another's replacements.
func (s Scope) With(other Scope) Scope {
	if len(other.Replace) == 0 {
		return s
	} else if other.Command > s.Command {
		s.Command, s.Asked = other.Command, other.Asked
	}
	s.Replace = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Replace, other.Replace))))
	return s
}

// PlanRequest is what a /plan asks of the pipeline that was started for it.
type PlanRequest struct {
	Pipeline int64    `json:"pipeline"`
	Head     string   `json:"head,omitempty"`
	Stacks   []string `json:"stacks,omitempty"`
	Scope
}

// ScopeFindings say what a plan's scope does, and which of its addresses name nothing.
func (s Stack) ScopeFindings() (findings []Finding) {
	if s.Scope.Targets() {
		findings = append(findings, Find(Warning, Targeted, "empty", s.Planned() && len(s.Changes) == 0).Listing(s.Scope.Target))
	}
	missed := slices.DeleteFunc(slices.Clone(s.Scope.Replace), func(address string) bool {
		return slices.ContainsFunc(s.Changes, func(c Change) bool { return c.Address == address })
	})
	if len(missed) > 0 && s.Planned() {
		findings = append(findings, Find(Warning, NothingToReplace).Listing(missed))
	}
	return findings
}
