// Package secret knows which values are secret, and finds them in text however they are encoded.
package secret

import (
	"regexp"
	"strings"
)

// Mask is what stands in place of a secret.
const Mask = "(secret)"

// Kind says why something is hidden. Only Given has any effect on what a review compares.
type Kind int

// The kinds, from the weakest claim to the strongest.
const (
	// Guessed is what only its name or its form says is secret.
	Guessed Kind = iota + 1
	// Unexamined is an encoding that is past the limits, or that cannot be opened.
	Unexamined
	// Doubted is an old value that stands where a secret may have stood.
	Doubted
	// Known is a job's credential, a secret's previous value, or a part of a secret.
	Known
	// Given is what the plan job and the apply job may each hold their own of.
	Given
)

// Origin says where a secret comes from.
type Origin struct {
	Kind Kind
	// Name is set where nothing but this name says that the value is secret.
	Name string
}

// Rules are a project's additions. Patterns must be valid regular expressions.
type Rules struct{ Names, Patterns, Exempt []string }

// Set holds secrets. Once the last one is added, it is safe for concurrent use.
type Set struct {
	*Names
	patterns []*regexp.Regexp
	parent   *Set
	values   index
	added    map[string]Origin
	whole    map[string]Origin
	scans    scans
}

// New returns a set that holds the credentials of this job.
func New(r Rules, credentials ...string) *Set {
	s := &Set{Names: NewNames(r.Names, r.Exempt)}
	for _, p := range r.Patterns {
		s.patterns = append(s.patterns, regexp.MustCompile(p))
	}
	for _, value := range credentials {
		s.Add(value, Origin{Kind: Known})
	}
	return s
}

// Child returns a set that holds all that s holds. What is added to it stays out of s.
func (s *Set) Child() *Set { return &Set{Names: s.Names, patterns: s.patterns, parent: s} }

// Add makes a value secret wherever it turns up, with its checksums and its parts. A weak value is
// left out, since hiding it everywhere would shred a plan.
func (s *Set) Add(value string, o Origin) {
	if value == "" || !outranks(o, s.added[value]) || o.Kind == Guessed && isPlainWord(value) {
		return
	}
	if s.added == nil {
		s.added = map[string]Origin{}
	}
	s.added[value] = o
	s.AddChecksums(value, o)
	if Weak(value) {
		return
	}
	s.AddHere(value, o)
	if decoded, _, ok := Decode(value); ok {
		s.Add(decoded, o)
	}
	s.addParts(value, o)
}

// AddHere adds even a weak value. It is for a child that covers only the place where the value is used.
func (s *Set) AddHere(value string, o Origin) {
	if TooShort(value) {
		s.AddWhole(value, o)
	} else {
		s.values.add(value, o)
	}
}

// AddWhole hides a text that is exactly this value, and no text that only holds it.
func (s *Set) AddWhole(value string, o Origin) {
	if s.whole == nil {
		s.whole = map[string]Origin{}
	}
	if value != "" && outranks(o, s.whole[value]) {
		s.whole[value] = o
		s.values.edits++
	}
}

// outranks prefers the stronger kind, and of one kind the origin that needs no name.
func outranks(a, b Origin) bool {
	return a.Kind > b.Kind || a.Kind == b.Kind && a.Name < b.Name
}

var commonWords = set(`admin administrator root user test demo guest default true false null none password secret token
	changeme example public private internal localhost ubuntu debian centos fedora core openstack terraform
	staging production prod main master latest enabled disabled active required optional postgres mysql`)

// TooShort reports whether a value cannot be found inside a longer text.
func TooShort(value string) bool { return len(squeeze(value)) < shortest }

// Weak reports whether a value turns up in plans that have nothing to do with it.
func Weak(value string) bool {
	value = strings.TrimSpace(value)
	return TooShort(value) || commonWords[strings.ToLower(value)] || value == Mask ||
		len(value) < shortestNumber && strings.Contains(value, ".") && strings.Trim(value, "0123456789.") == ""
}
