// Package report holds the masked, serialisable results that pass between planning, applying and
// publishing. No value in this package is secret.
package report

import (
	"cmp"
	"slices"
	"time"
)

// Stack is the result of planning one stack.
type Stack struct {
	Path string `json:"path"`
	// Failed is set when there is no complete plan. Changes may then hold a part of one.
	Failed bool `json:"failed,omitempty"`
	// Postponed is set when the stack was not planned, for a reason given in Findings.
	Postponed bool `json:"postponed,omitempty"`
	// Provisional is set when Changes rest on made-up values, and are only to look at.
	Provisional bool         `json:"provisional,omitempty"`
	Changes     []Change     `json:"changes,omitempty"`
	Outside     []Change     `json:"outside,omitempty"` // what the refresh found changed, where the plan acts on it
	Findings    []Finding    `json:"findings,omitempty"`
	Diagnostics []Diagnostic `json:"diagnostics,omitempty"`
	Quotas      []Quota      `json:"quotas,omitempty"`
	// Owns lists the cloud ids in this stack's state that another stack might take for strays.
	Owns []string `json:"owns,omitempty"`
	// Issue is its open drift issue, where the plan undoes that drift.
	Issue int64 `json:"issue,omitempty"`
	// Reused is set if the plan was made for an earlier push.
	Reused *Origin `json:"reused,omitempty"`
	Terms
}

// Origin says for which commit a plan was made, and when.
type Origin struct {
	Commit string    `json:"commit"`
	At     time.Time `json:"at"`
}

// Terms are what two plans must agree on before their digests can be compared.
type Terms struct {
	// Key is the id of the digests' key. It is empty in format 1, and where the job has no plan token.
	Key string `json:"key,omitempty"`
	// SecretVariables are the input variables whose values the digests leave out.
	SecretVariables []string `json:"secret_variables,omitempty"`
	// Providers holds versions by source, as in "hashicorp/null".
	Providers map[string]string `json:"providers,omitempty"`
	Scope     Scope             `json:"scope,omitzero"`
}

// Diagnostic is an error or a warning from the tool.
type Diagnostic struct {
	Error   bool   `json:"error,omitempty"`
	Summary string `json:"summary"`
	Detail  string `json:"detail,omitempty"`
	Address string `json:"address,omitempty"`
	File    string `json:"file,omitempty"` // relative to the repository
	Line    int    `json:"line,omitempty"`
	Code    string `json:"code,omitempty"`
}

// Quota is one limit of one cloud project, and what the plans do to it.
type Quota struct {
	Project  string `json:"project"`
	Resource string `json:"resource"`
	Used     int    `json:"used"`
	Change   int    `json:"change"`
	Peak     int    `json:"peak"`  // the most in use at any time during the apply
	Limit    int    `json:"limit"` // negative for no limit
}

// Exceeded reports whether the apply would need more than the limit allows.
func (q Quota) Exceeded() bool { return q.Limit >= 0 && q.Peak > q.Limit && q.Peak > q.Used }

// Planned reports whether the stack has a complete plan.
func (s Stack) Planned() bool { return !s.Failed && !s.Postponed && !s.Provisional }

// Awaits reports whether the stack can be planned only after another is applied.
func (s Stack) Awaits() bool { return s.Provisional || s.Has(AwaitsUpstream) }

// Digest is the sum of the stack's changes' hashes.
func (s Stack) Digest() Digest {
	var sum Digest
	for i := range s.Changes {
		sum = sum.Add(s.Changes[i].Hash)
	}
	return sum
}

// digestIfSecretsStay is nil where it would equal Digest.
func (s Stack) digestIfSecretsStay() *Digest {
	var sum Digest
	for i := range s.Changes {
		sum = sum.Add(*cmp.Or(s.Changes[i].IfSecretsStay, &s.Changes[i].Hash))
	}
	if sum == s.Digest() {
		return nil
	}
	return &sum
}

// Usable reports whether a plan leaves its job green. Waiting for an upstream stack is no failure.
func (s Stack) Usable() bool { return (s.Planned() || s.Awaits()) && len(s.Blocking()) == 0 }

// Creates returns the addresses of the resources that the plan creates anew.
func (s Stack) Creates() (addresses []string) {
	for i := range s.Changes {
		if c := &s.Changes[i]; c.Action == Create && !c.Output {
			addresses = append(addresses, c.Address)
		}
	}
	return addresses
}

// Any reports whether some change is as wanted.
func (s Stack) Any(wanted func(Change) bool) bool { return slices.ContainsFunc(s.Changes, wanted) }

// Only returns the plan with just the changes that are as wanted.
func (s Stack) Only(wanted func(Change) bool) Stack {
	s.Changes = slices.DeleteFunc(slices.Clone(s.Changes), func(c Change) bool { return !wanted(c) })
	return s
}

// Blocking returns the findings that forbid an apply.
func (s Stack) Blocking() []Finding {
	return slices.DeleteFunc(slices.Clone(s.Findings), func(f Finding) bool { return f.Level != Blocking })
}

// Has reports whether the stack has a finding of the kind.
func (s Stack) Has(kind Kind) bool {
	return Has(s.Findings, kind)
}

// Destructive returns the changes that destroy an object or its data.
func (s Stack) Destructive() []Change {
	var found []Change
	for i := range s.Changes {
		if s.Changes[i].Destructive() {
			found = append(found, s.Changes[i])
		}
	}
	return found
}

// Failure returns the report of a stack that could not be planned. The message must be masked.
func Failure(path, message string) Stack {
	return Stack{Path: path, Failed: true, Diagnostics: []Diagnostic{{Error: true, Summary: message}}}
}
