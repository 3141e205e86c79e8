package setup

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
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
		URL:      fmt.Sprintf("%s/projects/%d/ref/%s/trigger/pipeline?token={token}", p.APIURL, p.ID, url.PathEscape(p.DefaultBranch)),
		Comments: true, ConfidentialComments: true,
	}
}

// commentHook finds setup's webhook, or else one that somebody has made by hand to the same end.
func (p Project) commentHook() (Hook, bool) {
	i := slices.IndexFunc(p.Hooks, func(h Hook) bool { return h.Name == HookName })
	if i < 0 {
		i = slices.IndexFunc(p.Hooks, func(h Hook) bool { return h.Comments && p.startsPipelines(h) })
	}
	if i < 0 {
		return Hook{}, false
	}
	return p.Hooks[i], true
}

func (p Project) startsPipelines(h Hook) bool {
	address, _, _ := strings.Cut(h.URL, "?")
	address, _ = url.PathUnescape(address)
	return slices.ContainsFunc([]any{p.ID, p.Path}, func(project any) bool {
		return address == fmt.Sprintf("%s/projects/%v/ref/%s/trigger/pipeline", p.APIURL, project, p.DefaultBranch)
	})
}

// hookFault says why a comment webhook does not do its job, if it does not.
func (p Project) hookFault(h Hook, bot Identity) string {
	isItsTrigger := func(t Trigger) bool { return t.Owner == bot.UserID && p.NewHook(t.ID).Description == h.Description }
	switch {
	case !p.startsPipelines(h):
		return "is not aimed at this project's branch " + p.DefaultBranch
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
	if s, _ := p.schedule(commandWord); !found && s.Active {
		return Pass(name, "there is none; a schedule looks for commands at "+s.Cron)
	}
	switch fault := p.hookFault(h, bot); {
	case !found:
		return Fail(name, "there is none, so commands such as /apply get no answer", runSetup)
	case fault == "":
		return Pass(name, "comments start pipelines on "+p.DefaultBranch)
	case h.Disabled:
		return Fail(name, "it "+fault, "See why "+underRecentEvents+", mend that, and run tofubot setup.")
	case h.Name != HookName:
		return Fail(name, fmt.Sprintf("webhook %d %s", h.ID, fault), "Delete it under Settings > Webhooks, and run tofubot setup.")
	default:
		return Fail(name, "it "+fault, runSetup)
	}
}

const underRecentEvents = "under Settings > Webhooks > Edit > Recent events"

// NoPipeline is the failure of a comment that started none.
func NoPipeline(name, detail string) Check {
	return Fail(name, detail, "Read GitLab's answer "+underRecentEvents+". 400 means that .gitlab-ci.yml has no job for a triggered pipeline, "+
		"and 404 that the trigger is gone. If GitLab cannot call its own address, run tofubot setup --poll.")
}
