package gitlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	api "gitlab.com/gitlab-org/api/client-go/v3"
)

// The roles, as GitLab numbers them.
const (
	Guest      = 10
	Reporter   = 20
	Developer  = 30
	Maintainer = 40
	Owner      = 50
)

// RoleName is GitLab's word for a role.
func RoleName(role int) string {
	names := map[int]string{
		0: "non-member", 5: "Minimal Access", Guest: "Guest", 15: "Planner", Reporter: "Reporter",
		25: "Security Manager", Developer: "Developer", Maintainer: "Maintainer", Owner: "Owner",
	}
	if name, ok := names[role]; ok {
		return name
	}
	return fmt.Sprintf("level %d", role)
}

func userOf(u *api.BasicUser) User { return User{ID: value(u).ID, Username: value(u).Username} }

// Project is the project that the client works on.
type Project struct {
	ID                          int64
	Path, DefaultBranch, WebURL string
	Public                      bool // people who are not members can read it

	VariablesRole string // who may set pipeline variables; "" on a server without that setting
	ForkPipelines bool   // a fork's pipeline may run in this project
}

// Branch is a branch's tip.
type Branch struct {
	Commit    string
	Protected bool
}

// Self is the token's user.
func (c *Client) Self(ctx context.Context) (User, error) {
	c.selfMu.Lock()
	defer c.selfMu.Unlock()
	if c.self.ID != 0 {
		return c.self, nil
	}
	user, err := call(ctx, c, needs(Guest, "look up the user of %s", c.tokenName), func(o options) (*api.User, *api.Response, error) {
		return c.api.Users.CurrentUser(o...)
	})
	if err != nil {
		return User{}, err
	}
	c.self = User{ID: user.ID, Username: user.Username}
	return c.self, nil
}

// Project reads the project.
func (c *Client) Project(ctx context.Context) (Project, error) {
	p, err := call(ctx, c, needs(Guest, "read the project"), func(o options) (*api.Project, *api.Response, error) {
		return c.api.Projects.GetProject(c.project, nil, o...)
	})
	if err != nil {
		return Project{}, err
	}
	return Project{
		ID: p.ID, Path: p.PathWithNamespace, DefaultBranch: p.DefaultBranch, WebURL: p.WebURL,
		Public:        p.Visibility != api.PrivateVisibility,
		VariablesRole: p.CIPipelineVariablesMinimumOverrideRole,
		ForkPipelines: p.CIAllowForkPipelinesToRunInParentProject,
	}, nil
}

// Branch reads a branch.
func (c *Client) Branch(ctx context.Context, name string) (Branch, error) {
	b, err := call(ctx, c, needs(Reporter, "read branch %s", name), func(o options) (*api.Branch, *api.Response, error) {
		return c.api.Branches.GetBranch(c.project, name, o...)
	})
	if err != nil {
		return Branch{}, err
	}
	return Branch{Commit: value(b.Commit).ID, Protected: b.Protected}, nil
}

// Role is a user's highest role in the project, inherited or not. It is 0 for outsiders and blocked users.
func (c *Client) Role(ctx context.Context, userID int64) (int, error) {
	member, err := call(ctx, c, needs(Guest, "read the role of user %d", userID), func(o options) (*api.ProjectMember, *api.Response, error) {
		return c.api.ProjectMembers.GetInheritedProjectMember(c.project, userID, o...)
	})
	switch {
	case errors.Is(err, ErrNotFound):
		return 0, nil
	case err != nil || member.State != "active":
		return 0, err
	}
	return int(member.AccessLevel), nil
}

// JobRunning reports whether a job may still be at work. One that is being cancelled is; a deleted one is not.
func (c *Client) JobRunning(ctx context.Context, jobID int64) (bool, error) {
	job, err := call(ctx, c, needs(Reporter, "read job %d", jobID), func(o options) (*api.Job, *api.Response, error) {
		return c.api.Jobs.GetJob(c.project, jobID, o...)
	})
	switch {
	case errors.Is(err, ErrNotFound):
		return false, nil
	case err != nil:
		return false, err
	}
	return !slices.Contains([]string{"success", "failed", "canceled", "skipped", "manual"}, job.Status), nil
}

// PlaySchedule runs the schedule with this description once more. GitLab allows that once a minute.
func (c *Client) PlaySchedule(ctx context.Context, description string) error {
	a := needs(Maintainer, "run the schedule %q", description)
	schedules, err := list(ctx, c, a, func(o options) ([]*api.PipelineSchedule, *api.Response, error) {
		return c.api.PipelineSchedules.ListPipelineSchedules(c.project, nil, o...)
	})
	schedule, found, err := first(schedules, err, func(s *api.PipelineSchedule) bool { return s.Description == description })
	if !found {
		return cmp.Or(err, fmt.Errorf("%s: %w", a.what, ErrNotFound))
	}
	_, err = call(ctx, c, a, func(o options) (struct{}, *api.Response, error) {
		response, err := c.api.PipelineSchedules.RunPipelineSchedule(c.project, schedule.ID, o...)
		return struct{}{}, response, err
	})
	return err
}
