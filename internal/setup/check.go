package setup

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
)

// Status is how a check came out.
type Status string

// Only Failed makes a command fail.
const (
	Passed Status = "ok"
	Warned Status = "warn"
	Failed Status = "FAIL"
)

// Check is one line of a report. Fix is empty where nothing is wrong, or Detail names it.
type Check struct {
	Status            Status
	Name, Detail, Fix string
}

// Pass is a check that found nothing wrong.
func Pass(name, detail string) Check { return Check{Passed, name, detail, ""} }

// Warn is a check that found something which may be meant.
func Warn(name, detail, fix string) Check { return Check{Warned, name, detail, fix} }

// Fail is a check that found something broken or unsafe.
func Fail(name, detail, fix string) Check { return Check{Failed, name, detail, fix} }

func (c Check) String() string {
	lines := fmt.Sprintf("%-4s  %s: %s", c.Status, c.Name, c.Detail)
	if c.Fix != "" {
		lines += "\nFix: " + c.Fix
	}
	return strings.ReplaceAll(lines, "\n", "\n      ")
}

// orPass stands for a group of checks that found nothing.
func orPass(found []Check, name, detail string) []Check {
	if len(found) == 0 {
		return []Check{Pass(name, detail)}
	}
	return found
}

const (
	runSetup     = "Run tofubot setup."
	inProtection = "under Settings > Repository > Protected branches"
	inVariables  = "under Settings > CI/CD > Variables"
	inFeatures   = "under Settings > General > Visibility"
	expiryNotice = 30 * 24 * time.Hour
)

// CheckTool judges the version of OpenTofu or Terraform.
func CheckTool(tool, version string) Check {
	if config.Older(version, "1.10") {
		return Warn("Tool", tool+" cannot lock a state in S3 without DynamoDB", "Upgrade to 1.10 or later.")
	}
	return Pass("Tool", tool)
}

// CheckToken judges a token's role, scope and expiry.
func CheckToken(t Identity, now time.Time) Check {
	who := fmt.Sprintf("%s, %s", t.Username, t.RoleName)
	switch plans := t.Variable == PlanTokenVariable; {
	case !slices.Contains(t.Scopes, "api"):
		return Fail(t.Variable, "it lacks the scope api, so it cannot comment", "Create a token with the scope api.")
	case !plans && t.Role < maintainer:
		return Fail(t.Variable, who+", is below Maintainer", "Give that user the Maintainer role, or use a token that has it.")
	case plans && t.Role < reporter:
		return Fail(t.Variable, who+", is below Reporter", "Give that user the Reporter role, or use a token that has it.")
	case plans && t.Role >= developer:
		return Fail(t.Variable, who+", can push and approve, and every Developer can read this token", "Use a token with the Reporter role.")
	case t.Expires.IsZero():
		return Pass(t.Variable, who+", never expires")
	case t.Expires.Sub(now) < expiryNotice:
		return Warn(t.Variable, who+", expires on "+t.Expires.Format(time.DateOnly),
			"Rotate the token, which keeps its user, and run tofubot setup with the new value.")
	}
	return Pass(t.Variable, who+", expires on "+t.Expires.Format(time.DateOnly))
}

// CheckApart fails when both tokens are one user's.
func CheckApart(bot, planBot Identity) []Check {
	if bot.UserID != planBot.UserID {
		return nil
	}
	return []Check{Fail("Tokens", "both belong to "+bot.Username+", so any Developer could act as the user who applies",
		"Create "+PlanTokenVariable+" for a second user.")}
}

// CheckBranches judges the protection of the branches whose jobs get write credentials.
func (p Project) CheckBranches(environments []Environment) []Check {
	const name = "Branches"
	branches := []string{p.DefaultBranch} // the jobs branch takes its jobs from there
	for _, e := range environments {
		if !slices.Contains(branches, e.Branch) {
			branches = append(branches, e.Branch)
		}
	}
	var found []Check
	for _, branch := range branches {
		rules := p.protections(branch)
		if len(rules) == 0 {
			found = append(found, Fail(name, branch+" is not protected, so its jobs get no credentials", "Protect it "+inProtection+"."))
		} else if slices.ContainsFunc(rules, func(rule Protection) bool { return rule.ForcePush }) {
			found = append(found, Warn(name, branch+" allows force pushes, which can remove an applied commit", "Turn them off "+inProtection+"."))
		}
	}
	// Every protected branch gets the protected variables, whichever environment its jobs name.
	for _, rule := range where(p.Protections, func(rule Protection) bool { return rule.allows(developer) }) {
		found = append(found, Warn(name, "Developers may push or merge to the protected "+rule.Name+", and so can run code with write credentials",
			"Allow only Maintainers "+inProtection+", unless you trust every Developer with them."))
	}
	return orPass(found, name, strings.Join(branches, " and ")+" protected from Developers")
}

// CheckForks judges whether a fork's code can run with the project's variables.
func (p Project) CheckForks() Check {
	if p.ForkPipelines {
		return Fail("Forks", "a member can run a fork's pipeline with this project's variables", runSetup)
	}
	return Pass("Forks", "their pipelines do not run in this project")
}

// CheckDrift judges what the drift checks need.
func (p Project) CheckDrift() Check {
	const name = "Drift schedule"
	switch s, found := p.schedule(config.DriftSchedule); {
	case !found:
		return Warn(name, fmt.Sprintf("there is none named %q", config.DriftSchedule), "Run tofubot setup, unless a timer runs tofubot drift.")
	case s.Branch != config.JobsBranch:
		return Fail(name, "it runs on "+s.Branch+", not on "+config.JobsBranch, runSetup)
	case !s.Active:
		return Fail(name, "it is inactive, as it is when its owner has left", runSetup)
	case p.IssuesOff:
		return Fail(name, "issues are turned off, so drift cannot be reported", "Turn them on "+inFeatures+".")
	default:
		return Pass(name, s.Cron+" "+s.Timezone)
	}
}

// schedule finds one by its whole name: one on the jobs branch if there is any, and an active one before another.
func (p Project) schedule(description string) (Schedule, bool) {
	matching := where(p.Schedules, func(s Schedule) bool { return s.Description == description })
	if moved := where(matching, func(s Schedule) bool { return s.Branch == config.JobsBranch }); len(moved) > 0 {
		matching = moved
	}
	if len(matching) == 0 {
		return Schedule{}, false
	}
	return matching[max(0, slices.IndexFunc(matching, func(s Schedule) bool { return s.Active }))], true
}
