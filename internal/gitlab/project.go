package gitlab

import (
	"context"
	"errors"
	"fmt"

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

	CloneURL, CIFile string
	VariablesRole    string // who may set pipeline variables
	ForkPipelines    bool   // a fork's pipeline may run in this project

	IssuesOff, PackagesOff, MergeTrains, JobTokenPushes bool
	// MergesAfter lists the statuses of a pipeline that allow a merge. It is empty where any does.
	MergesAfter []string
}

// Branch is a branch's tip.
type Branch struct {
	Commit    string
	Protected bool
}

// Self is the token's user.
func (c *session) Self(ctx context.Context) (User, error) {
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
func (c *session) Project(ctx context.Context) (Project, error) {
	p, err := call(ctx, c, needs(Guest, "read the project"), func(o options) (*api.Project, *api.Response, error) {
		return c.api.Projects.GetProject(c.project, nil, o...)
	})
	if err != nil {
		return Project{}, err
	}
	var mergesAfter []string
	if p.OnlyAllowMergeIfPipelineSucceeds {
		if mergesAfter = []string{"success"}; p.AllowMergeOnSkippedPipeline {
			mergesAfter = append(mergesAfter, "skipped")
		}
	}
	return Project{
		JobTokenPushes: p.CIPushRepositoryForJobTokenAllowed,
		CloneURL:       p.HTTPURLToRepo, CIFile: p.CIConfigPath, MergeTrains: p.MergeTrainsEnabled, MergesAfter: mergesAfter,
		IssuesOff: p.IssuesAccessLevel == api.DisabledAccessControl, PackagesOff: p.PackageRegistryAccessLevel == api.DisabledAccessControl,
		ID: p.ID, Path: p.PathWithNamespace, DefaultBranch: p.DefaultBranch, WebURL: p.WebURL,
		Public:        p.Visibility != api.PrivateVisibility,
		VariablesRole: p.CIPipelineVariablesMinimumOverrideRole,
		ForkPipelines: p.CIAllowForkPipelinesToRunInParentProject,
	}, nil
}

// Branch reads a branch.
func (c *session) Branch(ctx context.Context, name string) (Branch, error) {
	b, err := call(ctx, c, needs(Reporter, "read branch %s", name), func(o options) (*api.Branch, *api.Response, error) {
		return c.api.Branches.GetBranch(c.project, name, o...)
	})
	if err != nil {
		return Branch{}, err
	}
	return Branch{Commit: value(b.Commit).ID, Protected: b.Protected}, nil
}

// Role is a user's highest role in the project, inherited or not. It is 0 for outsiders and blocked users.
func (c *session) Role(ctx context.Context, userID int64) (int, error) {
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
