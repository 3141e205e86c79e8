package setup

import (
	"slices"
	"strings"
)

const (
	statesCheck     = "States in GitLab"
	protectedCIOnly = "ci_on_protected_branch_only"
)

// StateRules are the protection rules of the states that GitLab keeps.
type StateRules struct {
	// Offered is false on a server that has no such thing.
	Offered bool
	Rules   []StateRule
}

// StateRule is one of them, as GitLab's API has it.
type StateRule struct {
	State       string `json:"state_name"`
	Role        string `json:"minimum_access_level_for_write"`
	AllowedFrom string `json:"allowed_from"`
}

// NewStateRule keeps a merge request's job from writing a state, whoever starts it.
func NewStateRule(state string) StateRule { return StateRule{state, "maintainer", protectedCIOnly} }

// Protects reports whether only the jobs of protected branches can write a state.
func (r StateRules) Protects(state string) bool {
	return slices.ContainsFunc(r.Rules, func(rule StateRule) bool { return rule.State == state && rule.AllowedFrom == protectedCIOnly })
}

func (r StateRules) has(state string) bool {
	return slices.ContainsFunc(r.Rules, func(rule StateRule) bool { return rule.State == state })
}

// ProtectState adds NewStateRule.
type ProtectState struct{ Name string }

func (c ProtectState) String() string {
	return "Let only the jobs of protected branches write the state " + c.Name + ". No access token can then, nor the tool at a terminal"
}

// planStates leaves a rule that the team has made as it is.
func (p Project) planStates(states []string) (changes []Change) {
	for _, state := range states {
		if p.StateRules.Offered && !p.StateRules.has(state) {
			changes = append(changes, ProtectState{state})
		}
	}
	return changes
}

func (p Project) stateObstacles(states []string) []Check {
	return p.CheckStates(where(states, func(state string) bool { return !p.StateRules.Offered || p.StateRules.has(state) }))
}

// CheckStates finds those that a merge request's job can write.
func (p Project) CheckStates(states []string) []Check {
	open := where(states, func(state string) bool { return !p.StateRules.Protects(state) })
	detail := "any job that a Maintainer starts can write " + strings.Join(open, ", ") + ", so /plan is refused on open merge requests"
	switch {
	case len(states) == 0:
		return nil
	case len(open) == 0:
		return []Check{Pass(statesCheck, "only the jobs of protected branches can write them")}
	case !p.StateRules.Offered:
		return []Check{Warn(statesCheck, detail, "This server has no protection rules for states. As a Maintainer, read a merge request's code before you run its pipeline.")}
	case slices.ContainsFunc(open, p.StateRules.has):
		return []Check{Warn(statesCheck, detail, "Have their protection rules allow only CI on protected branches, or delete those and run tofubot setup.")}
	}
	return []Check{Warn(statesCheck, detail, runSetup)}
}
