package stack

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// MaxStacks is the most stacks that an environment may have.
const MaxStacks = 2000

// environment is a repository as one environment's settings see it.
type environment struct {
	Options
	repo *repository
	// foreign marks another environment than the job's, whose CI variables are out of sight.
	foreign bool
}

// Discover finds the stacks below root. A mistake in one stack breaks that stack; only a cycle, or a
// repository past the limits, is an error.
func Discover(root string, o Options) (*Set, error) {
	if o.Getenv == nil {
		o.Getenv = os.Getenv
	}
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
	set := &Set{Stacks: make([]*Stack, len(roots)), Others: map[string]string{}, byPath: map[string]*Stack{}, env: env}
	inParallel(len(roots), func(i int) { set.Stacks[i] = set.load(roots[i]) })
	for _, s := range set.Stacks {
		set.byPath[s.Path] = s
	}
	for _, dir := range repo.folders {
		if set.byPath[dir] == nil {
			set.Others[dir] = cmp.Or(modules[dir], "include or exclude in "+config.FileName+" leaves it out")
		}
	}
	set.inputs = newIndex(set)
	set.compareStates(modules)
	if err := set.order(); err != nil {
		return nil, err
	}
	return set, nil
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
		case m.backend == nil && !m.has("provider") && belowAny(dir, "modules", "examples", "test", "tests"):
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

func belowAny(dir string, names ...string) bool {
	return slices.ContainsFunc(strings.Split(dir, "/"), func(part string) bool { return slices.Contains(names, part) })
}

func (e *environment) roots(modules map[string]string) []string {
	roots := slices.DeleteFunc(slices.Clone(e.repo.folders), func(dir string) bool { return modules[dir] != "" })
	roots = slices.AppendSeq(roots, maps.Keys(e.Settings.Stacks))
	slices.Sort(roots)
	return slices.DeleteFunc(slices.Compact(roots), func(dir string) bool { return !e.Settings.Selects(dir) })
}

func (s *Set) load(dir string) *Stack {
	env, m := s.env, s.env.repo.module(dir)
	stack := &Stack{Path: dir, Workspace: env.workspace(), Destroy: env.Settings.Stacks[dir].Destroy, set: s, module: m}
	if len(m.files) == 0 && len(m.broken) == 0 {
		stack.fail(problem(config.FileName, "The stack's folder holds no .tf or .tofu file",
			"Correct its name under stacks, or remove it there. To destroy what it made, keep its code until that is applied."))
	}
	stack.MigratesTo = m.migratesTo(env.Getenv("TF_ENCRYPTION"))
	root := env.rootScope(m)
	stack.fail(root.given().broken...)
	stack.inputs = slices.Clone(root.given().inputs)
	for _, file := range root.given().files {
		stack.VarFiles = append(stack.VarFiles, file.passAs)
	}
	for name, value := range env.Settings.Variables {
		if m.variables[name] != nil {
			if stack.Variables == nil {
				stack.Variables = map[string]any{}
			}
			stack.Variables[name] = value
		}
	}
	for _, glob := range env.Settings.Stacks[dir].Paths {
		const why = "matches its paths setting"
		stack.inputs = append(stack.inputs, input{globbed, glob, why}, input{globbed, path.Join(glob, "**"), why})
	}
	stack.fail(root.walk(func(in *scope) {
		stack.fail(in.module.broken...)
		stack.inputs = append(stack.inputs, in.inputs()...)
		stack.reads = append(stack.reads, in.remoteStates()...)
		stack.NeedsVariables = stack.NeedsVariables || in.module.needsVariables
	})...)
	// Where a file does not parse, the backend may be in the part that was lost.
	backend, problems := root.backend()
	if stack.Backend = backend; len(stack.Broken) == 0 {
		stack.fail(problems...)
	}
	stack.inputs = append(stack.inputs, env.backendConfigInputs(dir)...)
	if backend.CannotLock {
		stack.Findings = append(stack.Findings, report.Find(report.Note, report.NoLocking, "why", "old", "version", env.Version))
	}
	return stack
}

func problem(file, summary, fix string) report.Diagnostic {
	return report.Diagnostic{Error: true, File: file, Summary: summary, Detail: fix}
}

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
