package history

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/drift"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/job"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// Issue is one that the bot keeps.
type Issue struct {
	gitlab.Issue
	Marker report.Marker
	Text   report.Description
}

// Issues returns the environment's by stack. The one about failed checks has the stack "".
func (h *History) Issues(ctx context.Context) (map[string]Issue, error) {
	all, err := h.job.GitLab.Issues.By(ctx, drift.Label, 0)
	issues, authors := map[string]Issue{}, map[int64]bool{}
	for _, issue := range all {
		if _, known := authors[issue.Author.ID]; !known && err == nil {
			authors[issue.Author.ID], err = isBots(ctx, h.job, issue)
		}
		marker, text, unread := report.ReadDescription(issue.Description)
		switch {
		case !authors[issue.Author.ID]:
		case marker.Stops(h.job.Env.Environment, unread):
			return nil, fmt.Errorf("issue #%d: %w", issue.IID, unread)
		case marker.Issue != nil && marker.Environment == h.job.Env.Environment:
			if kept, ok := issues[marker.Issue.Stack]; !ok || issue.Open && !kept.Open {
				issues[marker.Issue.Stack] = Issue{issue, marker, text}
			}
		}
	}
	return issues, err
}

// isBots reports whether the bot wrote an issue, with this token or an earlier one.
func isBots(ctx context.Context, j *job.Job, issue gitlab.Issue) (bool, error) {
	self, err := j.GitLab.Self(ctx)
	if err != nil || issue.Author.ID == self.ID || !slices.Contains(issue.Labels, drift.Label) {
		return err == nil && issue.Author.ID == self.ID, err
	}
	role, err := j.GitLab.Role(ctx, issue.Author.ID)
	return err == nil && drift.MayBeBot(issue.Author.Username, issue.AuthorActive, role), err
}

// HasNewerRun reports whether this job has ended in a later pipeline of its kind. An issue alone cannot tell,
// since a check that finds the same drift writes nothing.
func (h *History) HasNewerRun(ctx context.Context) (bool, error) {
	env := h.job.Env
	if !env.InCI() {
		return false, nil
	}
	pipelines, err := h.job.GitLab.CI.Pipelines(ctx, env.Branch, env.Source, "", 100)
	for _, p := range pipelines {
		if p.ID > env.PipelineID {
			if jobs, err := h.job.GitLab.CI.Jobs(ctx, p.ID); err != nil || jobs[env.JobName] == "success" || jobs[env.JobName] == "failed" {
				return err == nil, err
			}
		}
	}
	return false, err
}

// OpenIssues does without them if they cannot be read: a plan only points to them.
func (h *History) OpenIssues(ctx context.Context) map[string]Issue {
	issues, err := h.Issues(ctx)
	if err != nil {
		h.job.Logf("The drift issues are not known: %v", err)
	}
	maps.DeleteFunc(issues, func(_ string, issue Issue) bool { return !issue.Open })
	return issues
}

// Shown is the plan that the issue shows, if any.
func (i Issue) Shown() report.Shown {
	if i.Marker.Record == nil {
		return report.Shown{}
	}
	return i.Marker.Record.Stacks[i.Marker.Issue.Stack]
}
