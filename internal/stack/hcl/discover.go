// Package hcl finds stacks by reading their code. It runs nothing.
package hcl

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// MaxStacks is the most stacks that an environment may have.
const MaxStacks = 2000

// Discover finds the stacks below root. A mistake in one stack breaks that stack; only a
// repository past the limits is an error.
func Discover(root string, o stack.Options) (*stack.Set, error) {
	repo, err := openRepository(root, o.Files, o.Terraform)
	if err != nil {
		return nil, err
	}
	if o.Probe != nil {
		// The code is parsed while the tool says what it is. Its name is mostly right.
		inParallel(len(repo.folders), func(i int) { repo.module(repo.folders[i]) })
		if o.Tool = o.Probe(o.Binary); o.Terraform != repo.terraform {
			if repo, err = openRepository(root, o.Files, o.Terraform); err != nil {
				return nil, err
			}
		}
	}
	env := &environment{Options: o, repo: repo}
	if o.Units != nil {
		repo.folders = slices.Compact(slices.Sorted(slices.Values(slices.Concat(repo.folders, o.Units.Dirs()))))
	}
	modules := env.findModules()
	roots := env.roots(modules)
	if len(roots) > MaxStacks {
		return nil, fmt.Errorf("there are %d stacks, and the limit is %d; narrow them with include or exclude in %s",
			len(roots), MaxStacks, config.FileName)
	}
	found := stack.Found{
		Stacks: make([]*stack.Stack, len(roots)), Others: map[string]string{}, Foreign: env.foreignStates(modules), Defaults: env.forStack(".").complete(nil),
		Layout: stack.Layout{Folders: repo.folders, Links: repo.links, CIFile: o.Getenv("CI_CONFIG_PATH")},
	}
	found.HasEndpoint = env.endpoint(found.Defaults) != ""
	inParallel(len(roots), func(i int) { found.Stacks[i] = env.forStack(roots[i]).withTool().load() })
	users := map[string]int{}
	for _, s := range found.Stacks {
		users[s.Dir]++
	}
	for _, s := range found.Stacks {
		s.SharesFolder = users[s.Dir] > 1
	}
	for _, dir := range repo.folders {
		if users[dir] == 0 {
			found.Others[dir] = cmp.Or(modules[dir], "include or exclude in "+config.FileName+" leaves it out")
		}
	}
	return stack.NewSet(found, o), nil
}

// findModules maps the folders that look like no root module to the reason.
func (e *environment) findModules() map[string]string {
	folders := e.repo.folders
	called := make([][]string, len(folders))
	inParallel(len(folders), func(i int) {
		m := e.repo.module(folders[i])
		s := e.forStack(m.dir).rootScope(m)
		sources := slices.Clone(m.guessedSources)
		for call := range m.each("module") {
			sources = append(sources, s.source(call))
		}
		if u := e.unitIn(m.dir); u != nil && u.Source != "" {
			called[i] = append(called[i], u.Source)
		}
		for _, source := range slices.DeleteFunc(sources, func(source string) bool { return !isLocal(source) }) {
			if dir, err := e.repo.resolve(path.Join(m.dir, source)); err == nil && dir != m.dir {
				called[i] = append(called[i], dir)
			}
		}
	})
	modules := map[string]string{}
	for _, dir := range folders {
		switch m, u := e.repo.module(dir), e.unitIn(dir); {
		case u != nil:
			modules[dir] = u.NoStack
		case e.Units != nil && stack.BelowAny(dir, "modules"):
			modules[dir] = "it is below a modules folder of a Terragrunt repository, and is no unit"
		case m.backend == nil && !m.has("provider") && stack.BelowAny(dir, "modules", "examples", "test", "tests"):
			modules[dir] = "it is below a modules, examples or tests folder, and has no backend or provider block"
		case !m.has("resource") && !m.has("module") && e.repo.allLinked(m.files):
			modules[dir] = "other folders link to all its files"
		}
	}
	for i, dirs := range slices.Backward(called) {
		for _, dir := range dirs {
			if u := e.unitIn(dir); u == nil || u.NoStack != "" {
				modules[dir] = "it is a module of " + folders[i]
			}
		}
	}
	return modules
}

// roots names the stacks. A folder that a listed stack has as its dir is none by itself.
func (e *environment) roots(modules map[string]string) []string {
	taken := map[string]bool{}
	for name := range e.Settings.Stacks {
		taken[e.Settings.DirOf(name)] = true
	}
	roots := slices.DeleteFunc(slices.Clone(e.repo.folders), func(dir string) bool { return modules[dir] != "" || taken[dir] })
	roots = slices.AppendSeq(roots, maps.Keys(e.Settings.Stacks))
	slices.Sort(roots)
	return slices.DeleteFunc(slices.Compact(roots), func(name string) bool { return !e.Settings.Selects(e.Settings.DirOf(name)) })
}

var problem = stack.Problem

func problemAt(where hcl.Range, summary, fix string) report.Diagnostic {
	d := problem(where.Filename, summary, fix)
	d.Line = where.Start.Line
	return d
}

// inParallel keeps its goroutines, because each new one would grow a stack for the parser again.
func inParallel(n int, work func(i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				work(i)
			}
		})
	}
	workers.Wait()
}
