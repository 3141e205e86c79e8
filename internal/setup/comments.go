package setup

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/install"
)

// The names by which setup knows what it made.
const (
	HookName    = "tofubot"
	TriggerName = "tofubot comments"
)

// NewHook is the webhook that starts a pipeline for each comment. GitLab fills in {token}, and never
// shows it again, so the description says which trigger's it is.
func (p Project) NewHook(trigger int64) Hook {
	return Hook{
		Name: HookName, Description: fmt.Sprintf("Starts a pipeline for each comment, with trigger %d.", trigger),
		URL:      fmt.Sprintf("%s/projects/%d/ref/%s/trigger/pipeline?token={token}", p.APIURL, p.ID, config.JobsBranch),
		Comments: true, ConfidentialComments: true,
	}
}

// commentHook finds setup's webhook, or else one that somebody has made by hand to the same end.
func (p Project) commentHook() (Hook, bool) {
	i := slices.IndexFunc(p.Hooks, func(h Hook) bool { return h.Name == HookName })
	if i < 0 {
		i = slices.IndexFunc(p.Hooks, func(h Hook) bool {
			return h.Comments && (p.startsPipelines(h, config.JobsBranch) || p.startsPipelines(h, p.DefaultBranch))
		})
	}
	if i < 0 {
		return Hook{}, false
	}
	return p.Hooks[i], true
}

func (p Project) startsPipelines(h Hook, branch string) bool {
	address, _, _ := strings.Cut(h.URL, "?")
	address, _ = url.PathUnescape(address)
	return slices.ContainsFunc([]any{p.ID, p.Path}, func(project any) bool {
		return address == fmt.Sprintf("%s/projects/%v/ref/%s/trigger/pipeline", p.APIURL, project, branch)
	})
}

// mayReplace holds for setup's own webhook, and for one made by hand that only has to move.
func (p Project) mayReplace(h Hook) bool {
	return h.Name == HookName || !h.OtherEvents && p.startsPipelines(h, p.DefaultBranch)
}

// hookFault says why a comment webhook does not do its job, if it does not.
func (p Project) hookFault(h Hook, bot Identity) string {
	isItsTrigger := func(t Trigger) bool { return t.Owner == bot.UserID && p.NewHook(t.ID).Description == h.Description }
	switch {
	case !p.startsPipelines(h, config.JobsBranch):
		return "is not aimed at this project's branch " + config.JobsBranch
	case !h.Comments || !h.ConfidentialComments:
		return "leaves out comments, or confidential ones"
	case h.OtherEvents:
		return "starts pipelines for other events too"
	case h.Template:
		return "has a custom payload"
	case h.Name == HookName && !slices.ContainsFunc(p.Triggers, isItsTrigger):
		return "uses a trigger that is gone, or is not " + bot.Username + "'s"
	case h.DisabledForGood:
		return "was turned off by GitLab after failed calls"
	case h.Disabled:
		return "is paused by GitLab after failed calls, and comments are being lost"
	}
	return ""
}

// HasCommentHook reports whether comments are meant to start pipelines.
func (p Project) HasCommentHook() bool {
	_, found := p.commentHook()
	return found
}

// CheckComments judges the way from a comment to a command job.
func (p Project) CheckComments(bot Identity) []Check {
	checks := []Check{p.checkHook(bot)}
	if len(p.Triggers) > 0 && p.VariablesRole != NoOneAllowed {
		checks = append(checks, Fail("Pipeline variables", "a trigger token may be able to set any variable of a job with write credentials", restrictByHand))
	} else if len(p.Triggers) > 0 {
		checks = append(checks, Pass("Pipeline variables", "no one may set them"))
	}
	return checks
}

const restrictByHand = `Set "Minimum role to use pipeline variables" to "No one allowed" ` + inVariables + "."

func (p Project) checkHook(bot Identity) Check {
	const name = "Webhook"
	h, found := p.commentHook()
	if s, _ := p.schedule(config.CommandSchedule); !found && s.Active && s.Branch == config.JobsBranch {
		return Pass(name, "there is none; a schedule looks for commands at "+s.Cron)
	}
	switch fault := p.hookFault(h, bot); {
	case !found:
		return Fail(name, "there is none, so commands such as /apply get no answer", runSetup)
	case fault == "":
		return Pass(name, "comments start pipelines on "+config.JobsBranch)
	case h.Disabled:
		return Fail(name, "it "+fault, "See why "+underRecentEvents+", mend that, and run tofubot setup.")
	case !p.mayReplace(h):
		return Fail(name, fmt.Sprintf("webhook %d %s", h.ID, fault), "Delete it under Settings > Webhooks, and run tofubot setup.")
	default:
		return Fail(name, "it "+fault, runSetup)
	}
}

const underRecentEvents = "under Settings > Webhooks > Edit > Recent events"

// NoPipeline is the failure of a comment that started none.
func NoPipeline(name, detail string) Check {
	return Fail(name, detail, "Read GitLab's answer "+underRecentEvents+". 400 means that "+install.OwnFile+" has no job for a triggered pipeline, "+
		"and 404 that the trigger is gone. If GitLab cannot call its own address, run tofubot setup --poll.")
}

// Pipeline is one that a comment with no command has started.
type Pipeline struct {
	URL, Status, Problem string
	Jobs                 map[string]string // the status of each
}

// Check judges it: each environment's command job is there and is not run, and no other job is there.
func (p Pipeline) Check(name string, environments []Environment) Check {
	jobs := slices.Sorted(maps.Keys(p.Jobs))
	missing := where(environments, func(e Environment) bool { return p.Jobs[config.JobName(e.Name, "command")] == "" })
	ran := where(jobs, func(job string) bool { return !slices.Contains([]string{"created", "manual", "skipped"}, p.Jobs[job]) })
	switch {
	case p.Problem != "" || len(jobs) == 0:
		return Fail(name, p.URL+" is "+p.Status+", with no job: "+cmp.Or(p.Problem, "its page says why"), "Correct "+install.OwnFile+", merge that, and run tofubot setup.")
	case len(foreign(jobs)) > 0:
		return Fail(name, p.URL+" has jobs of yours: "+strings.Join(foreign(jobs), ", "), "Delete the webhook now, under Settings > Webhooks. tofubot setup then says what to change.")
	case len(missing) > 0:
		return Fail(name, p.URL+" has no command job for "+missing[0].Name, "Run tofubot init, and merge what it writes.")
	case p.Status == "failed" || p.Status == "canceled":
		return Fail(name, p.URL+" is "+p.Status, "Read the log of "+strings.Join(ran, " and ")+".")
	case len(ran) > 0:
		return Warn(name, p.URL+" runs "+ran[0]+" for a comment that is no command", "Commands work. This GitLab hides the payload from rules, so each comment costs a short job.")
	}
	return Pass(name, "a comment started "+p.URL+", which has only the command jobs, and runs none")
}
