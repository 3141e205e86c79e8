// Package config reads the job's environment variables and .tofubot.yml.
package config

import (
	"cmp"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// Settings are what .tofubot.yml says for one environment. The help tags go into the JSON Schema. by says
// whose value counts while a merge request is open, and hash whether a change makes a stack due.
type Settings struct {
	Branch           string            `yaml:"branch" by:"branch" hash:"no" help:"The protected branch that the environment is deployed from. Default: the default branch."`
	After            string            `yaml:"after" by:"branch" hash:"no" help:"An environment that must have applied a change before this one may."`
	Include          []string          `yaml:"include" by:"request" hash:"no" help:"Globs of the folders that may be stacks. Default: all."`
	Exclude          []string          `yaml:"exclude" by:"request" hash:"no" help:"Globs of folders that are not stacks."`
	Stacks           map[string]Stack  `yaml:"stacks" by:"request" hash:"no" help:"Settings by stack name. A folder listed here is a stack even if it looks like a module."`
	VarFiles         []string          `yaml:"var_files" by:"request" hash:"yes" help:"Var files in order: paths or globs from the repository's root, with {stack}, {dir} and {environment}, or $NAME for a file-type CI variable."`
	Variables        map[string]any    `yaml:"variables" by:"request" hash:"yes" help:"Input variables. They beat the var files."`
	Files            map[string]string `yaml:"files" by:"request" hash:"yes" help:"Secret files that git ignores: a repository path, and the file-type CI variable that holds it."`
	Workspace        string            `yaml:"workspace" by:"request" hash:"yes" help:"The workspace to select."`
	State            string            `yaml:"state" by:"request" hash:"yes" enum:"s3,gitlab" help:"Where the stacks with no backend of their own keep their states. Default: s3."`
	Backend          map[string]any    `yaml:"backend" by:"request" hash:"yes" help:"S3 backend settings for stacks whose own block is missing, or lacks its bucket or key."`
	Store            string            `yaml:"store" by:"request" hash:"no" help:"A name for the service that keeps the states. Environments with different names may use the same address."`
	Parallelism      int               `yaml:"parallelism" by:"request" hash:"no" help:"How many stacks run side by side. Default: 16."`
	IgnoreAttributes []string          `yaml:"ignore_attributes" by:"branch" hash:"no" help:"ADDRESS.ATTRIBUTE patterns whose values differ on every plan and are not compared with the review."`
	Apply            Apply             `yaml:"apply" by:"branch" hash:"no" help:"Who may apply, and when."`
	Guardrails       Guardrails        `yaml:"guardrails" by:"branch" hash:"no" help:"What needs /apply --allow-destroy."`
	Checks           []Check           `yaml:"checks" by:"branch" hash:"no" help:"Commands that must accept each plan."`
	Masking          Masking           `yaml:"masking" by:"branch" hash:"no" help:"More, or less, to treat as secret."`
	Drift            Drift             `yaml:"drift" by:"branch" hash:"no" help:"Drift issues."`
	OpenStack        OpenStack         `yaml:"openstack" by:"branch" hash:"no" help:"Checks against an OpenStack cloud."`
}

// Stack holds the settings of one stack.
type Stack struct {
	Dir           string            `yaml:"dir" by:"request" hash:"yes" help:"The stack's folder, which other stacks may share. Default: its name."`
	Workspace     string            `yaml:"workspace" by:"request" hash:"yes" help:"The workspace to select, in place of the environment's."`
	Variables     map[string]any    `yaml:"variables" by:"request" hash:"yes" help:"Input variables, over the environment's."`
	VarFiles      []string          `yaml:"var_files" by:"request" hash:"yes" help:"Var files that follow the environment's."`
	Env           map[string]string `yaml:"env" by:"request" hash:"yes" help:"Environment variables for the tool and for before. $NAME is one of the job's, and $$ a dollar sign."`
	Before        []string          `yaml:"before" by:"request" hash:"yes" help:"Shell commands to run in the stack's folder before init."`
	Binary        string            `yaml:"binary" by:"request" hash:"yes" help:"The tool: a program on the PATH, or a path from the repository's root."`
	Backend       map[string]any    `yaml:"backend" by:"request" hash:"yes" help:"Backend settings that add to the block and beat it, as -backend-config does."`
	StateKey      string            `yaml:"state_key" by:"request" hash:"yes" help:"The key of the stack's state, or its name in GitLab, where its backend block has none. May hold {environment}."`
	DependsOn     []string          `yaml:"depends_on" by:"request" hash:"no" help:"Stacks that are applied first."`
	IndependentOf []string          `yaml:"independent_of" by:"request" hash:"no" help:"Stacks whose state it reads, and that need not be applied first."`
	Paths         []string          `yaml:"paths" by:"request" hash:"no" help:"Globs of more files that affect the stack."`
	Destroy       bool              `yaml:"destroy" by:"request" hash:"yes" help:"Plan the destruction of everything in the stack."`
}

// The values of Settings.State. The default is kept empty.
const (
	StateInS3     = "s3"
	StateInGitLab = "gitlab"
)

// The values of Apply.When.
const (
	OnMerge   = "merge"
	OnCommand = "command"
	OnMessage = "message"
)

// Apply says who may apply, and when.
type Apply struct {
	When            string        `yaml:"when"             enum:"merge,command,message"      help:"Apply on every merge, only on /apply, or when the merge message matches. Default: merge, or command where after is set."`
	Message         string        `yaml:"message"          help:"Text that a merge message must hold, with * for any text."`
	Role            string        `yaml:"role"             enum:"developer,maintainer,owner" help:"The lowest role that may give commands. Default: maintainer."`
	Approvals       int           `yaml:"approvals"        help:"Approvals that /apply needs on an open merge request: not the author's, and after the last push."`
	ResolvedThreads bool          `yaml:"resolved_threads" help:"Whether /apply on an open merge request needs every thread resolved."`
	BeforeMerge     bool          `yaml:"before_merge"     help:"Whether /apply works on open merge requests. Default: true."`
	MergeAfter      bool          `yaml:"merge_after"      help:"Merge once /apply has applied every stack."`
	LockTimeout     time.Duration `yaml:"lock_timeout"     help:"How long to wait for a state lock. Default: 2m."`
	StateCopies     int           `yaml:"state_copies"     help:"How many copies of each stack's state to keep. Default: 10."`
}

// Guardrails limit what an apply may destroy.
type Guardrails struct {
	Protect    []string `yaml:"protect"     help:"Address patterns of resources that must not be destroyed."`
	MaxDestroy *int     `yaml:"max_destroy" help:"The most objects that one stack's plan may destroy or replace."`
}

// Check is a command that judges a plan.
type Check struct {
	Name string `yaml:"name" help:"The name shown in the comment."`
	Run  string `yaml:"run"  help:"A shell command, run in the protected branch's files. $PLAN_JSON is the plan's path, and $STACK the stack."`
}

// Masking adjusts what counts as secret.
type Masking struct {
	Names    []string `yaml:"names"    help:"Patterns of more names whose values are secret."`
	Patterns []string `yaml:"patterns" help:"Regular expressions whose matches are secret."`
	Exempt   []string `yaml:"exempt"   help:"Patterns of names that only sound secret."`
}

// Drift holds the settings of drift issues.
type Drift struct {
	Labels       []string      `yaml:"labels"       help:"More labels for drift issues."`
	MuteLabel    string        `yaml:"mute_label"   help:"The label that keeps an issue quiet until the drift changes. Default: tofubot-muted."`
	Assignees    []string      `yaml:"assignees"    help:"User names to assign new issues to."`
	Ignore       []string      `yaml:"ignore"       help:"ADDRESS or ADDRESS.ATTRIBUTE patterns that are never drift."`
	Confidential *bool         `yaml:"confidential" help:"Whether issues are confidential. Default: true on a public or internal project."`
	Timeout      time.Duration `yaml:"timeout"      help:"Stacks not checked by then are reported as such. Default: 30m."`
}

// The values of OpenStack.Checks.
const (
	ChecksBlock = "block"
	ChecksWarn  = "warn"
	ChecksOff   = "off"
)

// OpenStack holds the settings of the cloud checks.
type OpenStack struct {
	Checks    string   `yaml:"checks" enum:"block,warn,off" help:"What a certain failure does. Default: block."`
	Unmanaged []string `yaml:"unmanaged" enum:"flavors,networks,projects" help:"Kinds of object of which those that no stack holds are drift."`
}

// EnvironmentVariable is the input variable that gets the environment's name, in a stack that declares it.
const EnvironmentVariable = "tofubot_environment"

// Defaults are the settings of a repository with no file.
func Defaults() Settings {
	return Settings{
		Parallelism: 16,
		Apply:       Apply{Role: "maintainer", BeforeMerge: true, LockTimeout: 2 * time.Minute, StateCopies: 10},
		Drift:       Drift{MuteLabel: "tofubot-muted", Timeout: 30 * time.Minute},
		OpenStack:   OpenStack{Checks: ChecksBlock},
	}
}

// DirOf returns a stack's folder.
func (s Settings) DirOf(name string) string { return cmp.Or(s.Stacks[name].Dir, name) }

// Selects reports whether include and exclude let the folder be a stack.
func (s Settings) Selects(dir string) bool {
	return (len(s.Include) == 0 || matchesFolder(s.Include, dir)) && !matchesFolder(s.Exclude, dir)
}

func matchesFolder(globs []string, dir string) bool {
	for _, glob := range globs {
		if doublestar.MatchUnvalidated(glob, dir) || doublestar.MatchUnvalidated(glob+"/**", dir) {
			return true
		}
	}
	return false
}
