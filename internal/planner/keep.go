package planner

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/drift"
	"gitlab.com/tofubot/tofubot/internal/keep"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// Keep works out the edits that make a stack match the cloud, and plans them. The working tree ends as it began.
func (p *Planner) Keep(ctx context.Context, s *stack.Stack, all *stack.Set, r keep.Request) (keep.Result, error) {
	p.keeps = true
	plan := p.Plan(ctx, []*stack.Stack{s})[0]
	if slices.ContainsFunc(plan.Report.Findings, report.Finding.IsStray) && len(all.Stacks) > 1 {
		// Another stack may hold them.
		others := slices.DeleteFunc(slices.Clone(all.Stacks), func(other *stack.Stack) bool { return other == s })
		var checks []drift.Check
		for _, other := range p.Plan(ctx, append([]*stack.Stack{s}, others...)) {
			checks = append(checks, drift.Check{Stack: other.Report})
		}
		drift.DropOwned(checks)
		plan.Report.Findings = checks[0].Stack.Findings
	}
	if (drift.Check{Stack: plan.Report}).Failed() {
		return keep.Result{}, errors.New("the stack cannot be planned; run the drift check, which says why")
	}
	root := p.runner.Checkout()
	code := keep.Code{Files: os.DirFS(root), Dir: s.Dir, VarFile: s.VarFile, Committed: func(name string) bool {
		within, err := filepath.Rel(s.Dir, name)
		info, _ := os.Lstat(filepath.Join(root, name))
		return err == nil && s.Committed(within) && info != nil && info.Mode().IsRegular()
	}}
	// The code that adopts an object may be the first to declare this variable.
	edited := s.With(s.Scope)
	if plan.Report.Has(report.DeclareEnvironment) {
		edited.Variables = map[string]any{config.EnvironmentVariable: p.options.Env.Environment}
		maps.Copy(edited.Variables, s.Variables)
	}
	var failure error
	before := map[string]report.Stack{}
	result := code.Verify(code.Items(r, plan.differences, plan.Report.Findings), plan.Report, func(files map[string][]byte) report.Stack {
		stacks := []*stack.Stack{edited}
		for _, other := range all.Named(slices.Sorted(maps.Keys(all.Affected(slices.Collect(maps.Keys(files)))))) {
			if _, known := before[other.Name]; other != s && !known {
				before[other.Name] = p.Plan(ctx, []*stack.Stack{other})[0].Report
			}
			if other != s {
				stacks = append(stacks, other)
			}
		}
		var plans []*Plan
		failure = errors.Join(failure, withFiles(root, files, func() { plans = p.Plan(ctx, stacks) }))
		return joined(plans, before)
	})
	return result, errors.Join(failure, ctx.Err())
}

// joined is the first plan, with what is new in those of the other stacks that read the edited files.
func joined(plans []*Plan, before map[string]report.Stack) report.Stack {
	if len(plans) == 0 {
		return report.Stack{Failed: true}
	}
	all := plans[0].Report
	for _, other := range plans[1:] {
		all.Failed = all.Failed || !other.Report.Planned()
		for _, c := range other.Report.Changes {
			if keep.IsNew(c, before[other.Stack.Name]) {
				c.Address, c.Output = c.Address+" in "+other.Stack.Name, false
				all.Changes = append(all.Changes, c)
			}
		}
	}
	return all
}

func withFiles(root string, files map[string][]byte, do func()) (err error) {
	for name, content := range files {
		file := filepath.Join(root, name)
		old, unread := os.ReadFile(file)
		if unread != nil && !errors.Is(unread, fs.ErrNotExist) {
			return unread
		}
		defer func() {
			if unread != nil {
				err = errors.Join(err, os.Remove(file))
			} else {
				err = errors.Join(err, os.WriteFile(file, old, 0o600))
			}
		}()
		if err := os.WriteFile(file, content, 0o600); err != nil {
			return err
		}
	}
	do()
	return nil
}
