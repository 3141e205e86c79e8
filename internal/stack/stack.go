// Package stack finds a repository's root modules, their inputs, their state and their order.
// It reads the code and runs nothing.
package stack

import (
	"slices"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// Options say which environment the stacks are wanted for.
type Options struct {
	Environment string
	Config      *config.File // for the other environments; may be nil
	Settings    config.Settings
	Bucket      string // TOFUBOT_STATE_BUCKET
	Terraform   bool   // the tool ignores .tofu files
	Version     string // the tool's; empty stands for the newest
	// Files are the repository's files, as git lists them. With none, the root is walked.
	Files []string
	// Untracked are those of them that are in no commit. Both are sorted.
	Untracked []string
	Getenv    func(string) string // os.Getenv if nil
}

// Set holds the stacks of one environment.
type Set struct {
	// Stacks has each stack after those it depends on.
	Stacks []*Stack
	// Others says of every other folder with code why it is no stack.
	Others map[string]string

	byPath map[string]*Stack
	inputs *index
	env    *environment
}

// Stack is a root module. Its methods are safe for concurrent use.
type Stack struct {
	// Path is the folder from the repository's root, which itself is ".".
	Path string
	// Broken says why the stack cannot be planned. The other fields are then a best guess.
	Broken    []report.Diagnostic
	Backend   Backend
	Workspace string // empty for the default one
	DependsOn []string
	VarFiles  []string // absolute, in order
	// Variables are those of the settings that the stack declares.
	Variables map[string]any
	Destroy   bool
	// NeedsVariables is set where the tool needs variables just to load the code and the state.
	NeedsVariables bool
	// MigratesTo is the state's encryption method, such as method.aes_gcm.new, while that has a fallback.
	MigratesTo string
	Findings   []report.Finding

	set    *Set
	module *module
	inputs []input
	reads  []RemoteState
}

// Get returns the stack in a folder, or nil.
func (s *Set) Get(path string) *Stack { return s.byPath[config.CleanPath(path)] }

// Dependents lists, in order, the other stacks that depend on any of these, however indirectly.
func (s *Set) Dependents(paths ...string) []string {
	reached := map[string]bool{}
	for _, path := range paths {
		reached[path] = true
	}
	var dependents []string
	for _, stack := range s.Stacks {
		if !reached[stack.Path] && slices.ContainsFunc(stack.DependsOn, func(p string) bool { return reached[p] }) {
			reached[stack.Path] = true
			dependents = append(dependents, stack.Path)
		}
	}
	return dependents
}

func (s *Stack) fail(problems ...report.Diagnostic) {
	for _, problem := range problems {
		if !slices.Contains(s.Broken, problem) {
			s.Broken = append(s.Broken, problem)
		}
	}
}
