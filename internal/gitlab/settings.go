package gitlab

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v3"
	"golang.org/x/sync/errgroup"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/setup"
)

// Admin makes the calls that read and change a project's settings.
type Admin struct{ *session }

// Identity describes the client's token and its user.
func (c Admin) Identity(ctx context.Context) (setup.Identity, error) {
	self, err := c.Self(ctx)
	if err != nil {
		return setup.Identity{}, err
	}
	role, err := c.Role(ctx, self.ID)
	if err != nil {
		return setup.Identity{}, err
	}
	token, err := call(ctx, c.session, needs(Guest, "read the scopes of %s", c.tokenName), func(o options) (*api.PersonalAccessToken, *api.Response, error) {
		return c.api.PersonalAccessTokens.GetSinglePersonalAccessToken(o...)
	})
	return setup.Identity{
		Variable: c.tokenName, UserID: self.ID, Username: self.Username, Role: role, RoleName: RoleName(role),
		Scopes: value(token).Scopes, Expires: time.Time(value(value(token).ExpiresAt)),
	}, err
}

// Settings reads all that setup and doctor judge.
func (c Admin) Settings(ctx context.Context) (setup.Project, error) {
	project, err := c.Project(ctx)
	if err != nil {
		return setup.Project{}, err
	}
	version, err := c.version(ctx)
	if err == nil {
		err = config.RequireGitLab(version)
	}
	if err != nil {
		return setup.Project{}, err
	}
	p := setup.Project{
		CloneURL: project.CloneURL, CIFile: project.CIFile, IssuesOff: project.IssuesOff, PackagesOff: project.PackagesOff,
		ID: project.ID, Path: project.Path, DefaultBranch: project.DefaultBranch, VariablesRole: project.VariablesRole,
		ForkPipelines: project.ForkPipelines, APIURL: strings.TrimSuffix(project.WebURL, "/"+project.Path) + "/api/v4",
	}
	var reads errgroup.Group
	reads.Go(func() (err error) { p.ProtectedTags, err = c.protectedTags(ctx); return err })
	reads.Go(func() (err error) { p.Protections, err = c.Protections(ctx); return err })
	reads.Go(func() (err error) { p.StateRules, err = States(c).Rules(ctx); return err })
	reads.Go(func() (err error) {
		ledger, err := c.Branch(ctx, config.LedgerBranch)
		if p.HasLedgerBranch = ledger.Commit != ""; errors.Is(err, ErrNotFound) {
			return nil
		}
		return err
	})
	reads.Go(func() (err error) { p.Variables, err = c.variables(ctx); return err })
	reads.Go(func() (err error) { p.Triggers, err = c.triggers(ctx); return err })
	reads.Go(func() (err error) { p.Hooks, err = c.hooks(ctx); return err })
	reads.Go(func() (err error) { p.Schedules, err = c.schedules(ctx); return err })
	err = reads.Wait()
	return p, err
}

func (c Admin) version(ctx context.Context) (string, error) {
	server, err := call(ctx, c.session, needs(Guest, "read GitLab's version"), func(o options) (*api.Metadata, *api.Response, error) {
		return c.api.Metadata.GetMetadata(o...)
	})
	return value(server).Version, err
}

// Protections lists the rules for branches.
func (c Admin) Protections(ctx context.Context) ([]setup.Protection, error) {
	found, err := list(ctx, c.session, needs(Maintainer, "list the protected branches"), func(o options) ([]*api.ProtectedBranch, *api.Response, error) {
		return c.api.ProtectedBranches.ListProtectedBranches(c.project, nil, o...)
	})
	return convert(found, func(b *api.ProtectedBranch) setup.Protection {
		rule := setup.Protection{Name: b.Name, ForcePush: b.AllowForcePush}
		rule.Push = slices.ContainsFunc(b.PushAccessLevels, func(grant *api.BranchAccessDescription) bool {
			return grant.AccessLevel > 0 || grant.UserID != 0 || grant.GroupID != 0 || grant.DeployKeyID != 0
		})
		for _, grant := range slices.Concat(b.PushAccessLevels, b.MergeAccessLevels) {
			switch { // a grant to a user, a group or a key carries a level too, which means nothing
			case grant.UserID != 0:
				rule.Users = append(rule.Users, grant.UserID)
			case grant.GroupID != 0:
				rule.Groups = true
			case grant.DeployKeyID == 0:
				rule.Roles = append(rule.Roles, int(grant.AccessLevel))
			}
		}
		return rule
	}), err
}

func (c Admin) protectedTags(ctx context.Context) ([]string, error) {
	found, err := list(ctx, c.session, needs(Maintainer, "list the protected tags"), func(o options) ([]*api.ProtectedTag, *api.Response, error) {
		return c.api.ProtectedTags.ListProtectedTags(c.project, nil, o...)
	})
	return convert(found, func(tag *api.ProtectedTag) string { return tag.Name }), err
}

func (c Admin) variables(ctx context.Context) ([]setup.Variable, error) {
	found, err := list(ctx, c.session, needs(Maintainer, "list the CI/CD variables"), func(o options) ([]*api.ProjectVariable, *api.Response, error) {
		return c.api.ProjectVariables.ListVariables(c.project, nil, o...)
	})
	return convert(found, func(v *api.ProjectVariable) setup.Variable {
		return setup.Variable{
			Key: v.Key, Scope: v.EnvironmentScope, Value: v.Value,
			Protected: v.Protected, Masked: v.Masked, Hidden: v.Hidden, File: v.VariableType == api.FileVariableType,
		}
	}), err
}

func (c Admin) triggers(ctx context.Context) ([]setup.Trigger, error) {
	found, err := list(ctx, c.session, needs(Maintainer, "list the triggers"), func(o options) ([]*api.PipelineTrigger, *api.Response, error) {
		return c.api.PipelineTriggers.ListPipelineTriggers(c.project, nil, o...)
	})
	return convert(found, triggerOf), err
}

func triggerOf(t *api.PipelineTrigger) setup.Trigger {
	return setup.Trigger{ID: t.ID, Owner: value(t.Owner).ID, Description: t.Description, Token: t.Token}
}

func (c Admin) hooks(ctx context.Context) ([]setup.Hook, error) {
	found, err := list(ctx, c.session, needs(Maintainer, "list the webhooks"), func(o options) ([]*api.ProjectHook, *api.Response, error) {
		return c.api.Projects.ListProjectHooks(c.project, nil, o...)
	})
	return convert(found, func(h *api.ProjectHook) setup.Hook {
		return setup.Hook{
			ID: h.ID, Name: h.Name, Description: h.Description, URL: h.URL, Template: h.CustomWebhookTemplate != "",
			Comments: h.NoteEvents, ConfidentialComments: h.ConfidentialNoteEvents,
			OtherEvents: h.PushEvents || h.TagPushEvents || h.MergeRequestsEvents || h.IssuesEvents || h.JobEvents || h.PipelineEvents || h.EmojiEvents,
			Disabled:    strings.HasSuffix(h.AlertStatus, "disabled"), DisabledForGood: h.AlertStatus == "disabled",
		}
	}), err
}

func (c Admin) schedules(ctx context.Context) ([]setup.Schedule, error) {
	found, err := list(ctx, c.session, needs(Reporter, "list the schedules"), func(o options) ([]*api.PipelineSchedule, *api.Response, error) {
		return c.api.PipelineSchedules.ListPipelineSchedules(c.project, nil, o...)
	})
	return convert(found, func(s *api.PipelineSchedule) setup.Schedule {
		return setup.Schedule{
			ID: s.ID, Owner: value(s.Owner).ID, Description: s.Description, Branch: strings.TrimPrefix(s.Ref, "refs/heads/"),
			Cron: s.Cron, Timezone: s.CronTimezone, Active: s.Active,
		}
	}), err
}
