package gate

import (
	"slices"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// MaxCommandAge keeps a comment whose delivery was lost from being replayed days later.
const MaxCommandAge = 24 * time.Hour

var accessLevels = map[string]int{"developer": 30, "maintainer": 40, "owner": 50}

// Commenter is who gave a command, and when.
type Commenter struct {
	AccessLevel int
	Written     time.Time
	Now         time.Time
	// MaybeEdited is set if the comment may not have been a command when it was written.
	MaybeEdited bool
}

// MayCommand refuses a commenter below the role, and a stale or edited command.
func MayCommand(c Commenter, role string) []report.Refusal {
	switch {
	case c.AccessLevel < accessLevels[role]:
		return []report.Refusal{report.Refuse(report.RoleTooLow, "role", role)}
	case c.Now.Sub(c.Written) > MaxCommandAge:
		return []report.Refusal{report.Refuse(report.CommandTooOld)}
	case c.MaybeEdited:
		return []report.Refusal{report.Refuse(report.CommandEdited)}
	}
	return nil
}

// UnlockRole is the role that /force-unlock needs: never less than Maintainer.
func UnlockRole(role string) string {
	if accessLevels[role] < accessLevels["maintainer"] {
		return "maintainer"
	}
	return role
}

// OpenRequest holds the facts about an open merge request.
type OpenRequest struct {
	Author      int64
	Fork, Draft bool
	Head        string
	// PushedHead and PushedAt are those of GitLab's newest diff version. Commit dates are the author's to set.
	PushedHead  string
	PushedAt    time.Time
	Approvals   []Approval
	OpenThreads int
	// AwaitsPlan is set while the plan comment is of an earlier commit.
	AwaitsPlan bool
	// Pipeline is the status of its latest. MergesAfter lists those that the project demands one of, if any.
	Pipeline    string
	MergesAfter []string
}

// Approval is one user's approval.
type Approval struct {
	User int64
	At   time.Time
}

// MayRun refuses to have a merge request's code run at all, for a command written at a time.
func MayRun(mr OpenRequest, written time.Time) []report.Refusal {
	var refusals []report.Refusal
	if mr.Fork {
		refusals = append(refusals, report.Refuse(report.Fork))
	}
	if mr.PushedHead != mr.Head || !mr.PushedAt.Before(written) {
		refusals = append(refusals, report.Refuse(report.PushedSince))
	}
	return refusals
}

// Ready refuses to apply a merge request that its reviewers have not finished with.
func Ready(mr OpenRequest, rules config.Apply) []report.Refusal {
	var refusals []report.Refusal
	if !rules.BeforeMerge {
		refusals = append(refusals, report.Refuse(report.NeverBeforeMerge))
	}
	if len(mr.MergesAfter) > 0 && !slices.Contains(mr.MergesAfter, mr.Pipeline) {
		refusals = append(refusals, report.Refuse(report.PipelineNotPassed, "status", mr.Pipeline))
	}
	if mr.AwaitsPlan {
		refusals = append(refusals, report.Refuse(report.HeadNotPlanned))
	}
	if mr.Draft {
		refusals = append(refusals, report.Refuse(report.Draft))
	}
	approvers := mr.Approvers()
	if len(approvers) < rules.Approvals {
		refusals = append(refusals, report.Refuse(report.TooFewApprovals, "has", len(approvers), "needs", rules.Approvals))
	}
	if rules.ResolvedThreads && mr.OpenThreads > 0 {
		refusals = append(refusals, report.Refuse(report.OpenThreads, "count", mr.OpenThreads))
	}
	return refusals
}

// MayStartPlan refuses a pipeline whose job token, which is the bot's, would let unmerged code write.
func MayStartPlan(statesInGitLab []string, tokenPushes bool) []report.Refusal {
	switch {
	case tokenPushes:
		return []report.Refusal{report.Refuse(report.TokenPushes)}
	case len(statesInGitLab) > 0:
		return []report.Refusal{report.Refuse(report.StateInGitLab).Listing(statesInGitLab)}
	}
	return nil
}

// Deployments holds what GitLab's own approvals say of an environment. They hold back only the apply job.
type Deployments struct {
	NeedApprovals bool
	// Approved are the commits whose apply job was let start.
	Approved []string
}

// MayDeploy refuses an /apply of what the approvers have not let through: the tip, or an open merge request.
func MayDeploy(d Deployments, tip string, open bool) []report.Refusal {
	if d.NeedApprovals && (open || !slices.Contains(d.Approved, tip)) {
		return []report.Refusal{report.Refuse(report.DeploymentApproval, "open", open, "commit", tip)}
	}
	return nil
}
