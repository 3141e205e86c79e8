package reuse_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/reuse"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// folder holds one file, whatever it is called.
type folder struct{ data []byte }

func (f *folder) Write(_ string, data []byte) error { f.data = data; return nil }
func (f *folder) Read(string) ([][]byte, error)     { return [][]byte{f.data}, nil }

type push struct {
	reuse.Plans
	stack.Stack
	file        *folder
	tool, state string
	at          time.Time
}

func (p *push) open(t *testing.T) *reuse.Slot {
	p.Folder, p.Now = p.file, func() time.Time { return p.at }
	p.Conditions = func(context.Context, *stack.Stack) []string {
		return map[bool][]string{true: {p.state}}[p.state != "unknown"]
	}
	slot := p.Open(&p.Stack)
	slot.Look(t.Context())
	return slot
}

func TestAPlanIsReusedOnlyIfNothingDiffers(t *testing.T) {
	plan := reuse.Entry{Report: report.Stack{Changes: []report.Change{{Address: "a.b"}}}}
	for name, change := range map[string]func(*push){
		"":              func(p *push) { p.at = p.at.Add(59 * time.Minute) },
		"an hour":       func(p *push) { p.at = p.at.Add(time.Hour) },
		"the same head": func(p *push) { p.Head = "first" },
		"a second run":  func(p *push) { p.Afresh = true },
		"a newer plan": func(p *push) {
			p.Standing = &report.Record{Stacks: map[string]report.Shown{p.Name: {Digest: p.Key.Sum(nil)}}}
		},
		"another merge request": func(p *push) { p.MergeRequest++ },
		"another environment":   func(p *push) { p.Environment = "production" },
		"another stack":         func(p *push) { p.Name = "db" },
		"another token":         func(p *push) { p.Key = report.NewKey("new") },
		"another tool":          func(p *push) { p.tool = "1.12" },
		"another state":         func(p *push) { p.state = "2" },
		"no version":            func(p *push) { p.state = "unknown" },
		"a scope":               func(p *push) { p.Scope.Replace = []string{"a.b"} },
		"before":                func(p *push) { p.Inputs = []stack.Input{{Kind: stack.Unclaimed}} },
		"any file":              func(p *push) { p.Inputs = []stack.Input{{Kind: stack.Outside}} },
		"an unknown upstream":   func(p *push) { p.Reads = []stack.Address{{}} },
		"Terragrunt":            func(p *push) { p.Unit = &stack.Unit{} },
		"an edit":               func(p *push) { p.file.data = bytes.Replace(p.file.data, []byte("a.b"), []byte("a.c"), 1) },
		"a cut":                 func(p *push) { p.file.data = p.file.data[:len(p.file.data)/2] },
		"a failure since":       func(p *push) { _ = p.open(t).Keep(p.tool, reuse.Entry{Report: report.Stack{Failed: true}}) },
	} {
		p := &push{Plans: reuse.Plans{Key: report.NewKey("token"), MergeRequest: 1, Head: "first"}, Stack: stack.Stack{Name: "app"}, file: &folder{}, at: time.Unix(1e9, 0)}
		if err := p.open(t).Keep(p.tool, plan); err != nil {
			t.Fatal(err)
		}
		p.Head = "second"
		change(p)
		if e, found := p.open(t).Find(p.tool); found != (name == "") || found && (e.Report.Reused.Commit != "first" || len(e.Report.Changes) != 1) {
			t.Errorf("after %q: found is %v, with %+v", name, found, e)
		}
	}
}
