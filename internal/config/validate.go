package config

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Environment and workspace names become parts of state keys and file names.
var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)

var (
	variableName = regexp.MustCompile(`^\w+$`)
	envName      = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)
	ownVariable  = regexp.MustCompile(`\$\{?` + Prefix)
)

// CleanPath gives a repository path its one spelling: "./app/" is "app".
func CleanPath(p string) string { return path.Clean(strings.TrimSpace(p)) }

func (s *Settings) normalise() {
	for i, name := range s.Drift.Assignees {
		s.Drift.Assignees[i] = strings.TrimPrefix(name, "@")
	}
	for _, list := range s.pathLists() {
		for i := range list {
			list[i] = CleanPath(list[i])
		}
	}
	for name, stack := range s.Stacks {
		if stack.Dir != "" {
			stack.Dir = CleanPath(stack.Dir)
			s.Stacks[name] = stack
		}
	}
	switch {
	case s.Apply.When != "":
	case s.Apply.Message != "":
		s.Apply.When = OnMessage
	case s.After != "":
		s.Apply.When = OnCommand
	default:
		s.Apply.When = OnMerge
	}
	if s.Workspace == "default" {
		s.Workspace = ""
	}
	if s.State == StateInS3 {
		s.State = ""
	}
}

func (s *Settings) pathLists() [][]string {
	lists := [][]string{s.Include, s.Exclude, s.VarFiles}
	for _, stack := range s.Stacks {
		lists = append(lists, stack.DependsOn, stack.IndependentOf, stack.Paths, stack.VarFiles)
	}
	return lists
}

func (f *File) validate() []string {
	var problems []string
	if len(f.names) == 0 {
		problems = f.common.validate()
		if f.common.After != "" {
			problems = append(problems, "after needs both environments to be listed under environments")
		}
	}
	if f.defaultName != "" && !slices.Contains(f.names, f.defaultName) {
		problems = append(problems, fmt.Sprintf("default_environment is %q, which is not listed under environments", f.defaultName))
	}
	for _, name := range f.names {
		if !plainName.MatchString(name) {
			problems = append(problems, fmt.Sprintf("the environment name %q may hold only letters, digits, _, . and -", name))
		}
		s := f.environments[name]
		problems = append(append(problems, s.validate()...), f.validateOrder(name)...)
	}
	slices.Sort(problems)
	return slices.Compact(problems)
}

func (f *File) validateOrder(name string) []string {
	chain := []string{name}
	for next := f.environments[name].After; next != ""; next = f.environments[next].After {
		if _, listed := f.environments[next]; !listed {
			return []string{fmt.Sprintf("after names %q, which is not listed under environments", next)}
		}
		if slices.Contains(chain, next) {
			return []string{"environments come after one another in a circle: " + strings.Join(append(chain, next), " after ")}
		}
		chain = append(chain, next)
	}
	return nil
}

func (s *Settings) validate() []string {
	var problems []string
	require := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Sprintf(format, args...))
		}
	}
	paths := slices.Concat(append(s.pathLists(), slices.Collect(maps.Keys(s.Stacks)), slices.Collect(maps.Keys(s.Files)))...)
	workspaces := []string{s.Workspace}
	for name, stack := range s.Stacks {
		paths, workspaces = append(paths, s.DirOf(name)), append(workspaces, stack.Workspace)
		require(!strings.Contains(name+stack.Dir, "*"), "stacks takes folders, not globs such as %q; use include for globs", s.DirOf(name))
		for variable, value := range stack.Env {
			require(envName.MatchString(variable), "the env of %s has %q, which is no variable's name", name, variable)
			require(!strings.HasPrefix(variable, Prefix) && !ownVariable.MatchString(value),
				"the env of %s uses a %s variable for %s, and no other program gets those; use another variable", name, Prefix, variable)
		}
		for _, other := range stack.IndependentOf {
			require(!slices.Contains(stack.DependsOn, other), "%s has %s in both depends_on and independent_of; remove one", name, other)
		}
	}
	for _, p := range paths {
		require(filepath.IsLocal(p) && !strings.HasPrefix(p+"/", ".git/"), "the path %q leaves the repository's files; write it from the repository's root", p)
		require(!strings.Contains(p, `\`), `the path %q holds a backslash; write paths with /`, p)
		require(doublestar.ValidatePattern(p), "the path %q has an unclosed [ or {", p)
	}
	for p, variable := range s.Files {
		require(variableName.MatchString(variable), "files must give %q the name of a file-type CI variable, not a file's content", p)
	}
	for _, pattern := range s.Masking.Patterns {
		_, err := regexp.Compile(pattern)
		require(err == nil, "masking.patterns: %v", err)
	}
	for _, check := range s.Checks {
		require(check.Name != "" && check.Run != "", "each of checks needs a name and a run command")
	}
	for _, name := range workspaces {
		require(name == "" || plainName.MatchString(name), "the workspace name %q may hold only letters, digits, _, . and -", name)
	}
	require(s.Apply.When != OnMessage || s.Apply.Message != "", "apply.when is message, so apply.message must say what a merge message has to hold")
	require(s.Parallelism > 0, "parallelism must be 1 or more")
	require(s.Apply.StateCopies > 0, "apply.state_copies must be 1 or more")
	require(s.Apply.Approvals >= 0, "apply.approvals must be 0 or more")
	require(s.Apply.LockTimeout >= 0, "apply.lock_timeout must be 0s or more")
	require(s.Drift.Timeout > 0, "drift.timeout must be more than 0s")
	require(s.Guardrails.MaxDestroy == nil || *s.Guardrails.MaxDestroy >= 0, "guardrails.max_destroy must be 0 or more")
	return problems
}
