// Package setup holds the rules for a GitLab project's settings: what tofubot needs of them, what is
// wrong with them, and which changes put that right. It does no I/O.
package setup

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/text"
)

// The variables that hold the bot's two tokens.
const (
	TokenVariable     = "TOFUBOT_TOKEN"
	PlanTokenVariable = "TOFUBOT_PLAN_TOKEN"
)

// RescueVariable holds the passphrase of states that could not be uploaded.
const RescueVariable = "TOFUBOT_RESCUE_PASSPHRASE"

// NoOneAllowed is the value of Project.VariablesRole that makes a trigger token harmless.
const NoOneAllowed = "no_one_allowed"

const (
	reporter   = 20
	developer  = 30
	maintainer = 40
	owner      = 50
)

// Project is a project's settings, as a Maintainer sees them.
type Project struct {
	ID                     int64
	Path, DefaultBranch    string
	APIURL                 string // at the server's own address, which its webhooks may always call
	CloneURL               string
	CIFile                 string // the setting: none, a path, path@project or a URL
	VariablesRole          string // who may set pipeline variables
	ForkPipelines          bool   // a fork's pipeline may run here
	IssuesOff, PackagesOff bool

	HasLedgerBranch bool

	StateRules    StateRules
	Jobs          Jobs
	Protections   []Protection
	ProtectedTags []string
	Variables     []Variable
	Triggers      []Trigger
	Hooks         []Hook
	Schedules     []Schedule
}

// Protection is a rule for protected branches.
type Protection struct {
	Name            string // * matches anything
	Roles           []int  // from which on one may push or merge
	Users           []int64
	Groups          bool // some group may, whose members we cannot see
	Push, ForcePush bool // someone may
}

// Variable is a CI/CD variable of the project. A hidden one has no Value.
type Variable struct {
	Key, Scope, Value               string
	Protected, Masked, Hidden, File bool
}

// Trigger is a pipeline trigger token. Only its owner sees the whole Token.
type Trigger struct {
	ID, Owner          int64
	Description, Token string
}

// Hook is a webhook.
type Hook struct {
	ID                             int64
	Name, Description, URL         string
	Comments, ConfidentialComments bool
	OtherEvents, Template          bool // Template: it has a payload of its own
	Disabled, DisabledForGood      bool // by GitLab, after failures
}

// Schedule is a pipeline schedule.
type Schedule struct {
	ID, Owner                           int64
	Description, Branch, Cron, Timezone string
	Active                              bool
}

// Identity is a token and its user.
type Identity struct {
	Variable string
	Token    string
	UserID   int64
	Username string
	Role     int
	RoleName string
	Scopes   []string
	Expires  time.Time // zero: never
}

// Environment is an environment and the branch that it is deployed from.
type Environment struct{ Name, Branch string }

func (p Project) protections(branch string) []Protection {
	return where(p.Protections, func(rule Protection) bool { return text.NewWildcards(rule.Name).Match(branch) })
}

func (rule Protection) allows(role int) bool {
	return slices.ContainsFunc(rule.Roles, func(least int) bool { return least > 0 && role >= least })
}

// runsPipelines reports whether a user's triggers and schedules may start pipelines under this rule.
func (rule Protection) runsPipelines(user Identity) bool {
	return rule.allows(user.Role) || rule.Groups || slices.Contains(rule.Users, user.UserID)
}

// PlanScope is the GitLab environment of an environment's plan jobs.
func PlanScope(environment string) string { return environment + "/plan" }

// Variable returns the one that a job gets: of those in scope, the narrowest.
func (p Project) Variable(key, scope string, protectedBranch bool) (Variable, bool) {
	given := where(p.Variables, func(v Variable) bool {
		return v.Key == key && (protectedBranch || !v.Protected) && text.NewWildcards(v.Scope).Match(scope)
	})
	if len(given) == 0 {
		return Variable{}, false
	}
	narrowness := func(v Variable) int { return len(strings.ReplaceAll(v.Scope, "*", "")) }
	return slices.MaxFunc(given, func(a, b Variable) int { return cmp.Compare(narrowness(a), narrowness(b)) }), true
}

// Text is what a job finds in the variable, or "" where only GitLab can know.
func (v Variable) Text() string {
	if v.Hidden || v.File || strings.HasPrefix(v.Value, "$") {
		return ""
	}
	return strings.TrimSpace(v.Value)
}

func (v Variable) String() string { return v.Key + " (scope " + v.Scope + ")" }

func where[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
