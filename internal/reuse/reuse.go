// Package reuse decides when a merge request's plan may stand for the next push's. It reaches files only through Folder.
package reuse

import (
	"bytes"
	"context"
	"crypto/hmac"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// MaxAge bounds how long a plan goes without a look at the cloud.
const MaxAge = time.Hour

// Folder is the clone, whose .tofubot/plans the CI cache keeps.
type Folder interface {
	Write(name string, data []byte) error
	Read(glob string) ([][]byte, error)
}

// Plans are one merge request's, for one environment. A nil one keeps nothing. It is safe for concurrent use.
type Plans struct {
	Folder       Folder
	Key          report.Key
	Environment  string
	MergeRequest int64
	Head         string
	// Afresh is set where this pipeline is not the first for its head.
	Afresh bool
	// Standing is the record of the plan comment, if any. A runner's cache may be older than that.
	Standing *report.Record
	Now      func() time.Time
	// Conditions lists all that a stack's plan follows from, but for the tool. It is nil if that cannot be known.
	Conditions func(context.Context, *stack.Stack) []string
}

// Entry is a masked plan.
type Entry struct {
	Report      report.Stack `json:"report"`
	StartsEmpty bool         `json:"starts_empty,omitempty"`
	// Cloud is what the OpenStack checks need, since they judge all the stacks together.
	Cloud json.RawMessage `json:"cloud,omitempty"`
}

type stored struct {
	Conditions report.Digest `json:"conditions"`
	Origin     report.Origin `json:"origin"`
	Entry
}

// Knowable reports whether a stack's files, settings and states can tell all that its plan follows from.
func Knowable(s *stack.Stack) bool {
	return s.Unit == nil && len(s.Broken) == 0 && !slices.Contains(s.Reads, stack.Address{}) && !slices.ContainsFunc(s.Inputs, func(in stack.Input) bool {
		return in.Kind == stack.Unclaimed || in.Kind == stack.Outside && (in.Path == "" || strings.Contains(in.Path, "*"))
	})
}

func (p *Plans) file(name string) string {
	return ".tofubot/plans/" + report.ID(p.Environment, name) + ".json"
}

// seal ties an entry to its merge request and its stack. Whoever has the plan token can make one.
func (p *Plans) seal(name string, data []byte) []byte {
	return []byte(p.Key.Sum(fmt.Appendf(nil, "%q %d %q %s", p.Environment, p.MergeRequest, name, data)).String())
}

// Slot is one stack's place among the plans. A nil one has and keeps nothing.
type Slot struct {
	plans      *Plans
	stack      *stack.Stack
	earlier    *stored
	conditions []string
	began      time.Time
}

// Open reads a stack's entry. Whatever is wrong with it, there is none.
func (p *Plans) Open(s *stack.Stack) *Slot {
	if p == nil || !Knowable(s) {
		return nil
	}
	slot := &Slot{plans: p, stack: s, began: p.Now()}
	if files, _ := p.Folder.Read(p.file(s.Name)); len(files) == 1 && !p.Afresh {
		var e stored
		seal, data, _ := bytes.Cut(files[0], []byte("\n"))
		if hmac.Equal(seal, p.seal(s.Name, data)) && json.Unmarshal(data, &e) == nil && e.Origin.Commit != p.Head && slot.began.Sub(e.Origin.At).Abs() < MaxAge && !p.overtaken(s.Name, e.Report) {
			slot.earlier = &e
		}
	}
	return slot
}

func (p *Plans) overtaken(name string, kept report.Stack) bool {
	if p.Standing == nil {
		return false
	}
	shown, stands := p.Standing.Stacks[name]
	return stands && shown.Digest != kept.Digest()
}

// Filled reports whether there is an entry that may match.
func (s *Slot) Filled() bool { return s != nil && s.earlier != nil }

// Look finds the conditions. It must end before a plan begins, so that no later state passes for the one that was planned.
func (s *Slot) Look(ctx context.Context) {
	if s != nil {
		s.conditions = s.plans.Conditions(ctx, s.stack)
	}
}

func (s *Slot) digest(tool string) report.Digest {
	scope, _ := json.Marshal(s.stack.Scope) // texts, numbers and a time
	return s.plans.Key.Sum(fmt.Appendf(nil, "%q %q %s", s.conditions, tool, scope))
}

// Find returns the earlier plan if all is as it was then. tool stands for the program, and what its init fetches.
func (s *Slot) Find(tool string) (Entry, bool) {
	if !s.Filled() || s.conditions == nil || s.earlier.Conditions != s.digest(tool) {
		return Entry{}, false
	}
	e := s.earlier.Entry
	e.Report.Reused = &s.earlier.Origin
	return e, true
}

// Keep stores a fresh plan that is complete, and that nothing refuses.
func (s *Slot) Keep(tool string, e Entry) error {
	if s == nil {
		return nil
	}
	// A plan that could not be made again must not come back with the next push.
	var file []byte
	if s.conditions != nil && e.Report.Planned() && len(e.Report.Blocking()) == 0 {
		data, err := json.Marshal(stored{s.digest(tool), report.Origin{Commit: s.plans.Head, At: s.began.UTC()}, e})
		if err != nil {
			return err
		}
		file = slices.Concat(s.plans.seal(s.stack.Name, data), []byte("\n"), data)
	}
	return s.plans.Folder.Write(s.plans.file(s.stack.Name), file)
}
