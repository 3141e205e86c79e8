package report

import (
	"fmt"
	"slices"
)

// Kind names a finding. Its wording is the template of the same name.
type Kind string

// Level says how much a finding matters.
type Level string

// The levels. A blocking finding fails the job and forbids the apply.
const (
	Note     Level = "note"
	Warning  Level = "warning"
	Blocking Level = "blocking"
)

// Finding is something that a reader should know. It holds facts only: render puts them in words.
type Finding struct {
	Kind   Kind              `json:"kind"`
	Level  Level             `json:"level"`
	Args   map[string]string `json:"args,omitempty"`
	Items  []string          `json:"items,omitempty"`
	Detail string            `json:"detail,omitempty"` // shown as a block below the sentence
}

// Refusal is a blocking finding.
type Refusal = Finding

// Find makes a finding from pairs of an argument's name and its value.
func Find(level Level, kind Kind, pairs ...any) Finding {
	f := Finding{Kind: kind, Level: level}
	if len(pairs) > 0 {
		f.Args = make(map[string]string, len(pairs)/2)
	}
	for i := 0; i+1 < len(pairs); i += 2 {
		f.Args[fmt.Sprint(pairs[i])] = fmt.Sprint(pairs[i+1])
	}
	return f
}

// Refuse makes a blocking finding.
func Refuse(kind Kind, pairs ...any) Refusal { return Find(Blocking, kind, pairs...) }

// AsWarnings returns refusals as the warnings that announce them.
func AsWarnings(refusals ...Refusal) []Finding {
	warnings := slices.Clone(refusals)
	for i := range warnings {
		warnings[i].Level = Warning
	}
	return warnings
}

// Listing returns the finding with a list of items.
func (f Finding) Listing(items []string) Finding {
	f.Items = items
	return f
}

// Showing returns the finding with a block of text.
func (f Finding) Showing(detail string) Finding {
	f.Detail = detail
	return f
}

// Masked returns a copy with mask applied to all its text.
func (f Finding) Masked(mask func(string) string) Finding {
	masked := Finding{Kind: f.Kind, Level: f.Level, Detail: mask(f.Detail)}
	if f.Args != nil {
		masked.Args = make(map[string]string, len(f.Args))
	}
	for name, value := range f.Args {
		masked.Args[name] = mask(value)
	}
	for _, item := range f.Items {
		masked.Items = append(masked.Items, mask(item))
	}
	return masked
}

// Has reports whether a finding is of any of the kinds.
func Has(findings []Finding, kinds ...Kind) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return slices.Contains(kinds, f.Kind) })
}
