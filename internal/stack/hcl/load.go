package hcl

import (
	"maps"
	"path"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// load reads the environment's stack.
func (e *environment) load() *stack.Stack {
	m := e.repo.module(e.code)
	code := &source{env: e, module: m}
	s := &stack.Stack{
		Name: e.name, Dir: e.dir, Workspace: e.workspace(), Destroy: e.own.Destroy, Source: code,
		Env: e.env, Before: e.own.Before, Binary: e.own.Binary, Terraform: e.Terraform, Pin: e.pin, Unit: e.unit,
		MigratesTo: m.migratesTo(e.Getenv("TF_ENCRYPTION")), Variables: e.variables(),
	}
	root := e.rootScope(m)
	s.Fail(e.mistakes(root)...)
	s.Configured, s.Lacks = m.backend != nil || m.has("provider") || e.unit != nil, root.given().lacks(m)
	for _, file := range root.given().files {
		s.VarFiles = append(s.VarFiles, file.passAs)
	}
	if maps.DeleteFunc(s.Variables, func(name string, _ any) bool { return m.variables[name] == nil }); len(s.Variables) == 0 {
		s.Variables = nil
	}
	inputs := slices.Concat(root.given().inputs, e.inputs())
	var needs []string
	s.Fail(root.walk(func(in *scope) {
		needs = append(needs, in.needs()...)
		s.Fail(in.module.broken...)
		inputs = append(inputs, in.inputs()...)
		code.reads = append(code.reads, in.remoteStates()...)
		s.NeedsVariables = s.NeedsVariables || in.module.needsVariables
	})...)
	slices.Sort(needs)
	s.Needs = strings.Join(slices.Compact(needs), " ")
	// Where a file does not parse, the backend may be in the part that was lost.
	backend, problems := root.backend()
	if s.Backend = backend; len(s.Broken) == 0 {
		s.Fail(problems...)
	}
	for _, in := range inputs {
		s.Inputs = append(s.Inputs, stack.Input{Kind: in.kind, Path: in.path, Why: in.why})
	}
	code.backend = backend
	s.Addresses = code.addresses()
	s.ReadWith = map[stack.Address]map[string]any{}
	for _, read := range code.reads {
		at := code.Locate(read)
		s.Reads, s.ReadWith[at] = append(s.Reads, at), read.Config
	}
	e.logIn(s, code.reads)
	if backend.CannotLock {
		s.Findings = append(s.Findings, report.Find(report.Note, report.NoLocking, "why", "old", "version", e.Version))
	}
	return s
}

// mistakes are those of the stack's settings. What before or Terragrunt may yet write is not missed.
func (e *environment) mistakes(root *scope) (problems []report.Diagnostic) {
	if len(e.unset) > 0 {
		problems = append(problems, problem(config.FileName, "The stack's env needs variables that this job lacks: "+strings.Join(e.unset, ", "),
			"Add them as CI/CD variables that plan jobs get too. Write ${NAME:-} for one that may be unset, and $$ for a dollar sign."))
	}
	if e.unit != nil {
		problems = append(problems, e.unit.Broken...)
		if len(e.unit.Broken) > 0 && len(e.own.Before) > 0 {
			problems = append(problems, problem(config.FileName, "A unit is read before its before commands run",
				"If its Terragrunt files need what those write, write it in the component's before_script."))
		}
		if e.own.StateKey != "" || len(e.own.Backend) > 0 {
			problems = append(problems, problem(config.FileName, "A Terragrunt unit takes neither state_key nor backend",
				"Other units would not find its state there. Set them in its remote_state."))
		}
	}
	if !e.prepared && (len(e.own.Before) > 0 || e.unit != nil) {
		return problems
	}
	if m := root.module; len(m.files) == 0 && len(m.broken) == 0 {
		problems = append(problems, problem(config.FileName, "The stack's folder holds no .tf or .tofu file",
			"Correct its name or its dir under stacks, or remove it there. To destroy what it made, keep its code until that is applied."))
	}
	return append(problems, root.given().broken...)
}

// inputs are those that no code names.
func (e *environment) inputs() []input {
	inputs := e.backendConfigInputs()
	for _, glob := range e.own.Paths {
		const why = "matches its paths setting"
		inputs = append(inputs, input{globbed, glob, why}, input{globbed, path.Join(glob, "**"), why})
	}
	for _, file := range e.versionPaths {
		inputs = append(inputs, input{stack.Named, file, "chooses its tool's version"})
	}
	if strings.Contains(e.own.Binary, "/") && !path.IsAbs(e.own.Binary) {
		inputs = append(inputs, input{exact, path.Clean(e.own.Binary), "is its binary"})
	}
	if len(e.own.Before) > 0 {
		inputs = append(inputs, input{stack.Unclaimed, "", "may be read by its before commands, and is no other stack's"})
	}
	if e.unit != nil {
		for _, in := range e.unit.Inputs {
			inputs = append(inputs, input{in.Kind, in.Path, in.Why})
		}
	}
	return inputs
}

// Reread reads the stack again, in a folder below root, with a whole environment.
func (s *source) Reread(root, dir string, env map[string]string) *stack.Stack {
	e := *s.env
	e.repo, e.code, e.prepared = s.env.repo.copyAt(root), dir, true
	e.Getenv = func(name string) string { return env[name] }
	return e.load()
}
