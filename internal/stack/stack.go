// Package stack is the model of a repository's root modules: their inputs, their states and their
// order. It does no I/O. Package hcl finds them.
package stack

import (
	"slices"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
)

// Options say which environment the stacks are wanted for.
type Options struct {
	Environment string
	Config      *config.File // for the other environments; may be nil
	Settings    config.Settings
	Bucket      string // TOFUBOT_STATE_BUCKET
	Project     config.Project
	// Tool is the job's, as far as it is known, and Probe asks a program for what it is. Probe may be nil.
	Tool
	Probe func(binary string) Tool
	// Binary is TOFUBOT_BINARY, and Tenv is set where tenv is installed.
	Binary string
	Tenv   bool
	// Units is nil in a repository with no Terragrunt.
	Units Units
	// Files are the repository's files, as git lists them. With none, the root is walked.
	Files []string
	// Uncommitted are those of them that are not as a commit has them. Both are sorted.
	Uncommitted []string
	// Missing says, of each submodule and LFS file that is not in the tree, why.
	Missing map[string]string
	Getenv  func(string) string
}

// Tool is what a stack's reading depends on, of the program that plans it.
type Tool struct {
	Terraform bool   // it ignores .tofu files
	Version   string // empty stands for the newest
}

// Pin is the version of a tool that a stack asks for, in tenv's terms, and the file or variable that does.
type Pin struct {
	Tool
	From string
	// Variable is the one that tells tenv.
	Variable string
}

// Stack is a root module with one state. Its methods are safe for concurrent use.
type Stack struct {
	// Name is what people, the settings and the ledger call it.
	Name string
	// Dir is its folder from the repository's root, which itself is ".".
	Dir string
	// SharesFolder is set if another stack of the environment has the same.
	SharesFolder bool
	// Env and Before are those of the settings, with the job's variables filled in.
	Env    map[string]string
	Before []string
	// Login holds the variables by which the tool reaches the states in GitLab. In a backend's settings, a plan file would keep them.
	Login map[string]string
	// Binary is empty for the job's own tool.
	Binary    string
	Terraform bool
	Pin       Pin
	// Unit is set if Terragrunt runs the stack.
	Unit *Unit
	// Broken says why the stack cannot be planned. The other fields are then a best guess.
	Broken    []report.Diagnostic
	Backend   Backend
	Workspace string // empty for the default one
	DependsOn []string
	VarFiles  []string // absolute, in order
	// Variables are those of the settings that the stack declares.
	Variables map[string]any
	Destroy   bool
	Scope     report.Scope
	// NeedsVariables is set where the tool needs variables just to load the code and the state.
	NeedsVariables bool
	// Configured is set if it has a backend or a provider block. Lacks names the variables that no file gives a value.
	Configured bool
	Lacks      []string
	// Needs is the same for stacks whose code asks for the same providers, and empty if it asks for none.
	Needs string
	// MigratesTo is the state's encryption method, such as method.aes_gcm.new, while that has a fallback.
	MigratesTo string
	Findings   []report.Finding

	Inputs []Input
	// Addresses are those under which other stacks may read its state, and Reads the states that it reads.
	Addresses, Reads []Address
	// ReadWith holds the settings with which it reads each.
	ReadWith map[Address]map[string]any
	Source

	set *Set
}

// Source answers what only a stack's code can tell.
type Source interface {
	// Secrets adds those that are known before any plan, since an error can quote them.
	Secrets(*secret.Set)
	Code() Code
	// Committed reports whether a file of the stack's folder is as a commit has it.
	Committed(name string) bool
	// VarFile names the committed file that sets a variable. It is "" for any other source, and set is false if the default holds.
	VarFile(variable string) (name string, set bool)
	// Providers returns the blocks of a provider by their keys in plan JSON, such as "openstack",
	// "openstack.alias" and "module.x:openstack".
	Providers(name string) map[string]Provider
	RemoteStates() []RemoteState
	// Locate is zero for a state that is not in S3, in GitLab or in a file.
	Locate(RemoteState) Address
	SensitiveOutputs() []string
	// Reread reads the stack again, as before or Terragrunt has left it: in a folder below root, with a whole environment.
	Reread(root, dir string, env map[string]string) *Stack
}

// Code tells what a plan's JSON leaves out of a stack's code. It is not safe for concurrent use.
type Code interface {
	// References lists what each local and each dynamic block refers to.
	References() map[string][]string
	// Hashed lists, by the same names and for every argument and output, what goes through a hash function.
	Hashed() map[string][]string
	// Provisioners and Provider write down the values that the repository gives to an instance's
	// provisioners, and to a provider block.
	Provisioners(address string, creating, destroying bool) string
	Provider(key string) string
}

// Provider is what a provider block says.
type Provider struct {
	// Args holds the arguments as text. An entry of a map is named as in "endpoint_overrides.compute".
	Args map[string]string
	// Unresolved names the arguments whose values only a plan can tell.
	Unresolved []string
}

// Fail adds reasons why the stack cannot be planned.
func (s *Stack) Fail(problems ...report.Diagnostic) {
	for _, problem := range problems {
		if !slices.Contains(s.Broken, problem) {
			s.Broken = append(s.Broken, problem)
		}
	}
}

// Problem is a mistake in a file, and what to do about it.
func Problem(file, summary, fix string) report.Diagnostic {
	return report.Diagnostic{Error: true, File: file, Summary: summary, Detail: fix}
}

// Names returns the stacks' names.
func Names(stacks []*Stack) []string {
	names := make([]string, len(stacks))
	for i, s := range stacks {
		names[i] = s.Name
	}
	return names
}

// As returns the stack with the code, and all that follows from it, of a later reading.
func (s *Stack) As(reread *Stack) *Stack {
	prepared := *s
	prepared.Source, prepared.Broken, prepared.VarFiles, prepared.Variables = reread.Source, reread.Broken, reread.VarFiles, reread.Variables
	prepared.NeedsVariables, prepared.MigratesTo, prepared.Needs = reread.NeedsVariables, reread.MigratesTo, reread.Needs
	if now := reread.Backend; len(reread.Broken) > 0 {
		return &prepared
	} else if now.Type != s.Backend.Type || now.Address() != s.Backend.Address() {
		// The ledger, the lock and the copies all go by the first reading.
		prepared.Fail(Problem(s.Dir, "The stack's state is at "+now.String()+", but its files and settings say "+s.Backend.String(),
			"tofubot must know the state before it runs anything for the stack. Commit a backend block, and give what it lacks in the stack's backend in "+
				config.FileName+". For a Terragrunt unit, use remote_state."))
	}
	prepared.Backend = reread.Backend
	return &prepared
}

// With returns the stack as it is planned with a scope.
func (s *Stack) With(scope report.Scope) *Stack {
	scoped := *s
	scoped.Scope = scope
	return &scoped
}
