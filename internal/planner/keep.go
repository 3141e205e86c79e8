package planner

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/drift"
	"gitlab.com/tofubot/tofubot/internal/keep"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// Keep works out the edits that make a stack match the cloud, and plans them. The working tree ends as it began.
func (p *Planner) Keep(ctx context.Context, s *stack.Stack, all []*stack.Stack, r keep.Request) (keep.Result, error) {
	p.keeps = true
	plan := p.Plan(ctx, []*stack.Stack{s})[0]
	if slices.ContainsFunc(plan.Report.Findings, report.Finding.IsStray) && len(all) > 1 {
		// Another stack may hold them.
		others := slices.DeleteFunc(slices.Clone(all), func(other *stack.Stack) bool { return other == s })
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
	var failure error
	result := code.Verify(code.Items(r, plan.differences, plan.Report.Findings), plan.Report, func(files map[string][]byte) (edited report.Stack) {
		failure = errors.Join(failure, withFiles(root, files, func() { edited = p.Plan(ctx, []*stack.Stack{s})[0].Report }))
		return edited
	})
	return result, errors.Join(failure, ctx.Err())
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
