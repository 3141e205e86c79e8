package setup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
)

// Wish is what a project is to be set up for.
type Wish struct {
	Bot, PlanBot   Identity
	Environments   []Environment
	Cron, Timezone string // of the drift schedule; empty keeps an existing one's
	NoDrift        bool
	Poll           bool // look for commands on a schedule, in place of the webhook
	// States names those that the project's GitLab keeps.
	States []string
	// RescuePassphrase is for the environments that have none yet.
	RescuePassphrase string
}

// command is setup with the flags that only count once the webhook and the schedules can be made.
func (w Wish) command() string {
	words := []string{"tofubot setup"}
	for flag, given := range map[string]bool{
		"--poll": w.Poll, "--no-drift": w.NoDrift, fmt.Sprintf("--cron %q", w.Cron): w.Cron != "", "--timezone " + w.Timezone: w.Timezone != "",
	} {
		if given {
			words = append(words, flag)
		}
	}
	slices.Sort(words[1:])
	return strings.Join(words, " ")
}

// Change is one of this package's types with a String method. Its text holds no secret.
type Change fmt.Stringer

type (
	// ForbidForks keeps forks' pipelines out of the project.
	ForbidForks struct{}
	// ForbidVariables lets no one set pipeline variables.
	ForbidVariables struct{}
	// SetVariable creates a variable, or changes one as Differs says.
	SetVariable struct {
		Variable
		Differs []string
	}
	// SetSchedule creates a schedule, or takes over the one with its ID.
	SetSchedule struct{ Schedule }
	// RemoveHook removes the webhook for comments.
	RemoveHook struct {
		ID  int64
		Why string
	}
	// RemoveTrigger removes a trigger of setup's own, whose owner is no longer the bot.
	RemoveTrigger struct{ ID int64 }
	// AddHook creates NewHook for a trigger, and first that trigger if it has no ID.
	AddHook struct{ Trigger Trigger }
)

func (ForbidForks) String() string { return "Stop forks' pipelines from running in this project" }

func (ForbidVariables) String() string {
	return "Let no one set pipeline variables. Schedules, triggers and manual pipelines that pass variables " +
		"will stop working, and only an Owner can undo this"
}

func (c SetVariable) String() string {
	if len(c.Differs) > 0 {
		return fmt.Sprintf("Change the variable %s: %s", c.Variable, strings.Join(c.Differs, ", "))
	}
	return fmt.Sprintf("Add the variable %s, masked and %s", c.Variable, protection(c.Protected))
}

func protection(protected bool) string {
	if protected {
		return "protected"
	}
	return "not protected"
}

func (c SetSchedule) String() string {
	verb := "Add"
	if c.ID != 0 {
		verb = "Take over and set"
	}
	return fmt.Sprintf("%s the schedule %q on %s, at %s %s", verb, c.Description, c.Branch, c.Cron, c.Timezone)
}

func (c RemoveHook) String() string { return fmt.Sprintf("Remove webhook %d, which %s", c.ID, c.Why) }

func (c RemoveTrigger) String() string {
	return fmt.Sprintf("Remove trigger %d, which belongs to an earlier bot user", c.ID)
}

func (c AddHook) String() string {
	if c.Trigger.ID == 0 {
		return fmt.Sprintf("Add the trigger %q, and a webhook that calls it for each comment", TriggerName)
	}
	return fmt.Sprintf("Add a webhook that calls the trigger %q for each comment", TriggerName)
}

// Plan lists the changes that a project needs, in the order they must be made in, and what setup cannot mend.
func (p Project) Plan(w Wish) (changes []Change, left []Check) {
	left = append(p.CheckBranches(w.Environments), p.checkWildcards()...)
	if p.ForkPipelines {
		changes = append(changes, ForbidForks{})
	}
	changes = append(changes, p.planVariables(w)...)
	// One that exists is never changed: it may be all that opens a rescued state.
	for _, e := range p.withoutRescuePassphrase(w.Environments) {
		changes = append(changes, SetVariable{Variable: Variable{Key: RescueVariable, Scope: e.Name, Value: w.RescuePassphrase, Masked: true, Protected: true}})
	}
	for _, v := range where(p.Variables, func(v Variable) bool { return v.Hidden && (v.Key == TokenVariable || v.Key == PlanTokenVariable) }) {
		left = append(left, Warn("Token variables", v.String()+" is hidden, so setup cannot tell when it is out of date",
			"After rotating the token, edit it "+inVariables+"."))
	}
	changes = slices.Concat(changes, p.planJobsBranch(w.Bot), p.planLedgerBranch(), p.planStates(w.States))
	left = slices.Concat(left, p.ledgerObstacles(), p.stateObstacles(w.States))
	// Until then their calls would fail, and GitLab turns off a webhook whose calls do.
	jobs := p.checkJobs()
	jobs.Fix = strings.ReplaceAll(jobs.Fix, "tofubot setup", w.command())
	if left = append(left, jobs); jobs.Status == Passed {
		comments, obstacles := p.planComments(w)
		changes, left = slices.Concat(changes, p.planSchedules(w), comments), append(left, obstacles...)
	}
	return changes, where(left, func(c Check) bool { return c.Status != Passed })
}

// planVariables scopes the Maintainer's token to each environment, which keeps it from the project's other jobs.
func (p Project) planVariables(w Wish) (changes []Change) {
	tokens := map[string]string{TokenVariable: w.Bot.Token, PlanTokenVariable: w.PlanBot.Token}
	p.Variables = where(p.Variables, func(v Variable) bool { return tokens[v.Key] != "" })
	var used []Variable
	for _, e := range w.Environments {
		for _, need := range tokenNeeds(e) {
			v, given := p.Variable(need.key, need.scope, true)
			if !given {
				v = Variable{Key: need.key, Scope: "*", Value: tokens[need.key], Masked: true, Protected: need.key == TokenVariable}
				if v.Protected {
					v.Scope = e.Name
				}
				p.Variables, changes = append(p.Variables, v), append(changes, SetVariable{Variable: v})
			}
			used = append(used, v)
		}
	}
	for _, v := range p.Variables {
		if inUse := slices.Contains(used, v); inUse || v.Key == TokenVariable {
			if change := mendVariable(v, tokens[v.Key], inUse); len(change.Differs) > 0 {
				changes = append(changes, change)
			}
		}
	}
	return changes
}

// mendVariable leaves the value of a variable that serves some other environment, or that it cannot read.
func mendVariable(v Variable, token string, inUse bool) SetVariable {
	c := SetVariable{Variable: v}
	if c.Protected = v.Key == TokenVariable; c.Protected != v.Protected {
		c.Differs = append(c.Differs, protection(c.Protected))
	}
	// Only a token that has been checked may lose its protection.
	exposed := v.Protected && !c.Protected
	if !inUse || !exposed && (v.Hidden || strings.HasPrefix(v.Value, "$")) {
		return c
	}
	if v.Value != token {
		c.Value, c.Differs = token, append(c.Differs, "the token given now")
	}
	if !v.Masked {
		c.Masked, c.Differs = true, append(c.Differs, "masked")
	}
	if v.File {
		c.File, c.Differs = false, append(c.Differs, "not a file")
	}
	return c
}

// planSchedules also moves one that it would not add.
func (p Project) planSchedules(w Wish) (changes []Change) {
	for _, fresh := range []struct {
		Schedule
		wanted         bool
		cron, timezone string
	}{
		{Schedule{Description: config.DriftSchedule, Cron: "10 3 * * *"}, !w.NoDrift, w.Cron, w.Timezone},
		{Schedule{Description: config.CommandSchedule, Cron: "*/10 * * * *"}, w.Poll, "", ""},
	} {
		existing, found := p.schedule(fresh.Description)
		s := cmp.Or(existing, fresh.Schedule)
		s.Branch, s.Active = config.JobsBranch, s.Active || fresh.wanted
		s.Cron, s.Timezone = cmp.Or(fresh.cron, s.Cron), cmp.Or(fresh.timezone, s.Timezone, "UTC")
		if s != existing && (found || fresh.wanted) {
			changes = append(changes, SetSchedule{s})
		}
		for _, other := range p.Schedules {
			if other.Description == s.Description && other.ID != s.ID && other.Branch != config.JobsBranch {
				other.Branch = config.JobsBranch
				changes = append(changes, SetSchedule{other})
			}
		}
	}
	return changes
}

func (p Project) planComments(w Wish) (changes []Change, left []Check) {
	h, hooked := p.commentHook()
	if polls, _ := p.schedule(config.CommandSchedule); w.Poll || polls.Active && !hooked {
		if hooked && p.mayReplace(h) {
			changes = append(changes, RemoveHook{h.ID, "the schedule replaces"})
		}
		return changes, nil
	}
	if p.VariablesRole == "owner" && w.Bot.Role < owner {
		return nil, []Check{Fail("Pipeline variables", "only an Owner can forbid them here, and until then no trigger or webhook is made",
			restrictByHand+" Then run tofubot setup again.")}
	}
	if p.VariablesRole != NoOneAllowed {
		changes = append(changes, ForbidVariables{})
	}

	if hooked {
		fault := p.hookFault(h, w.Bot)
		if fault == "" || !p.mayReplace(h) {
			return changes, []Check{p.checkHook(w.Bot)}
		}
		// Editing a webhook's address would wipe its token.
		changes = append(changes, RemoveHook{h.ID, fault})
	}
	var own Trigger
	for _, t := range where(p.Triggers, func(t Trigger) bool { return t.Description == TriggerName }) {
		if t.Owner == w.Bot.UserID {
			own = t
		} else {
			changes = append(changes, RemoveTrigger{t.ID})
		}
	}
	return append(changes, AddHook{own}), nil
}
