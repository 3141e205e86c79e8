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

// environment is a repository as one environment's settings see it.
type environment struct {
	stack.Options
	repo *repository
	// foreign marks another environment than the job's, whose CI variables are out of sight.
	foreign bool
}

// Discover finds the stacks below root. A mistake in one stack breaks that stack; only a cycle, or a
// repository past the limits, is an error.
func Discover(root string, o stack.Options) (*stack.Set, error) {
	repo, err := openRepository(root, o.Files, o.Terraform)
	if err != nil {
		return nil, err
	}
	env := &environment{Options: o, repo: repo}
	modules := env.findModules()
	roots := env.roots(modules)
	if len(roots) > MaxStacks {
		return nil, fmt.Errorf("there are %d stacks, and the limit is %d; narrow them with include or exclude in %s",
			len(roots), MaxStacks, config.FileName)
	}
	found := stack.Found{
		Stacks: make([]*stack.Stack, len(roots)), Others: map[string]string{}, Foreign: env.foreignStates(modules), Defaults: env.complete(".", nil),
		Layout: stack.Layout{Folders: repo.folders, Links: repo.links, CIFile: o.Getenv("CI_CONFIG_PATH")},
	}
	found.HasEndpoint = env.endpoint(found.Defaults) != ""
	inParallel(len(roots), func(i int) { found.Stacks[i] = env.load(roots[i]) })
	for _, dir := range repo.folders {
		if _, isRoot := slices.BinarySearch(roots, dir); !isRoot {
			found.Others[dir] = cmp.Or(modules[dir], "include or exclude in "+config.FileName+" leaves it out")
		}
	}
	return stack.NewSet(found, o)
}

// findModules maps the folders that look like no root module to the reason.
func (e *environment) findModules() map[string]string {
	folders := e.repo.folders
	called := make([][]string, len(folders))
	inParallel(len(folders), func(i int) {
		m := e.repo.module(folders[i])
		s := e.rootScope(m)
		sources := slices.Clone(m.guessedSources)
		for call := range m.each("module") {
			sources = append(sources, s.source(call))
		}
		for _, source := range slices.DeleteFunc(sources, func(source string) bool { return !isLocal(source) }) {
			if dir, err := e.repo.resolve(path.Join(m.dir, source)); err == nil && dir != m.dir {
				called[i] = append(called[i], dir)
			}
		}
	})
	modules := map[string]string{}
	for _, dir := range folders {
		switch m := e.repo.module(dir); {
		case m.backend == nil && !m.has("provider") && stack.BelowAny(dir, "modules", "examples", "test", "tests"):
			modules[dir] = "it is below a modules, examples or tests folder, and has no backend or provider block"
		case !m.has("resource") && !m.has("module") && e.repo.allLinked(m.files):
			modules[dir] = "other folders link to all its files"
		}
	}
	for i, dirs := range slices.Backward(called) {
		for _, dir := range dirs {
			modules[dir] = "it is a module of " + folders[i]
		}
	}
	return modules
}

func (e *environment) roots(modules map[string]string) []string {
	roots := slices.DeleteFunc(slices.Clone(e.repo.folders), func(dir string) bool { return modules[dir] != "" })
	roots = slices.AppendSeq(roots, maps.Keys(e.Settings.Stacks))
	slices.Sort(roots)
	return slices.DeleteFunc(slices.Compact(roots), func(dir string) bool { return !e.Settings.Selects(dir) })
}

func (e *environment) load(dir string) *stack.Stack {
	m := e.repo.module(dir)
	code := &source{env: e, module: m}
	s := &stack.Stack{Name: dir, Dir: dir, Workspace: e.workspace(), Destroy: e.Settings.Stacks[dir].Destroy, Source: code}
	if len(m.files) == 0 && len(m.broken) == 0 {
		s.Fail(problem(config.FileName, "The stack's folder holds no .tf or .tofu file",
			"Correct its name under stacks, or remove it there. To destroy what it made, keep its code until that is applied."))
	}
	s.MigratesTo = m.migratesTo(e.Getenv("TF_ENCRYPTION"))
	root := e.rootScope(m)
	s.Fail(root.given().broken...)
	s.Configured, s.LacksVariables = m.backend != nil || m.has("provider"), root.given().lacksSome(m)
	inputs := slices.Clone(root.given().inputs)
	for _, file := range root.given().files {
		s.VarFiles = append(s.VarFiles, file.passAs)
	}
	for name, value := range e.variables() {
		if m.variables[name] != nil {
			if s.Variables == nil {
				s.Variables = map[string]any{}
			}
			s.Variables[name] = value
		}
	}
	for _, glob := range e.Settings.Stacks[dir].Paths {
		const why = "matches its paths setting"
		inputs = append(inputs, input{globbed, glob, why}, input{globbed, path.Join(glob, "**"), why})
	}
	s.Fail(root.walk(func(in *scope) {
		s.Fail(in.module.broken...)
		inputs = append(inputs, in.inputs()...)
		code.reads = append(code.reads, in.remoteStates()...)
		s.NeedsVariables = s.NeedsVariables || in.module.needsVariables
	})...)
	// Where a file does not parse, the backend may be in the part that was lost.
	backend, problems := root.backend()
	if s.Backend = backend; len(s.Broken) == 0 {
		s.Fail(problems...)
	}
	inputs = append(inputs, e.backendConfigInputs(dir)...)
	for _, in := range inputs {
		s.Inputs = append(s.Inputs, stack.Input{Kind: in.kind, Path: in.path, Why: in.why})
	}
	code.backend = backend
	s.Addresses = code.addresses()
	for _, read := range code.reads {
		s.Reads = append(s.Reads, code.Locate(read))
	}
	if backend.CannotLock {
		s.Findings = append(s.Findings, report.Find(report.Note, report.NoLocking, "why", "old", "version", e.Version))
	}
	return s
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
