package gitlab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v3"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/setup"
)

// Make carries out one change of the plan for a project.
func (c Admin) Make(ctx context.Context, p setup.Project, change setup.Change) error {
	switch change := change.(type) {
	case setup.ForbidForks:
		return c.editProject(ctx, "forbid forks' pipelines", map[string]any{"ci_allow_fork_pipelines_to_run_in_parent_project": false},
			func(p Project) bool { return !p.ForkPipelines })
	case setup.ForbidVariables:
		return c.editProject(ctx, "forbid pipeline variables", map[string]any{"ci_pipeline_variables_minimum_override_role": setup.NoOneAllowed},
			func(p Project) bool { return p.VariablesRole == setup.NoOneAllowed })
	case setup.SetVariable:
		return c.setVariable(ctx, change.Variable, len(change.Differs) > 0)
	case setup.SetSchedule:
		if change.ID != 0 {
			return c.editSchedule(ctx, change.Schedule)
		}
		return c.addSchedule(ctx, change.Schedule)
	case setup.ProtectJobsBranch:
		return c.Protect(ctx, config.JobsBranch, 0)
	case setup.ProtectLedgerBranch:
		return c.Protect(ctx, config.LedgerBranch, Maintainer)
	case setup.ProtectState:
		return States(c).protect(ctx, change.Name)
	case setup.ProtectJobsTag:
		return add(ctx, c.session, needs(Maintainer, "protect the tag %s", config.JobsBranch), func(o options) (*api.ProtectedTag, *api.Response, error) {
			return c.api.ProtectedTags.ProtectRepositoryTags(c.project, &api.ProtectRepositoryTagsOptions{Name: new(config.JobsBranch), CreateAccessLevel: new(api.NoPermissions)}, o...)
		}, c.protectedTags, func(name string) bool { return name == config.JobsBranch })
	case setup.RemoveHook:
		return c.remove(ctx, "webhook", change.ID, c.api.Projects.DeleteProjectHook)
	case setup.RemoveTrigger:
		return c.remove(ctx, "trigger", change.ID, c.api.PipelineTriggers.DeletePipelineTrigger)
	case setup.AddHook:
		trigger, err := c.ensureTrigger(ctx, change.Trigger)
		if err != nil {
			return err
		}
		return c.addHook(ctx, p.NewHook(trigger.ID), trigger.Token)
	}
	return fmt.Errorf("unknown change %T", change)
}

// editProject reads the project back, because GitLab passes over a setting that it does not know or allow.
func (c Admin) editProject(ctx context.Context, what string, fields map[string]any, took func(Project) bool) error {
	if err := c.do(ctx, needs(Owner, "%s", what), http.MethodPut, "", fields, nil); err != nil {
		return err
	}
	project, err := c.Project(ctx)
	if err == nil && !took(project) {
		return fmt.Errorf("%s: GitLab left the setting as it was; ask an Owner to change it", what)
	}
	return err
}

// add is create for a setting, which is told from the others by its fields and not by its age.
func add[Sent, T any](ctx context.Context, c *session, a action, r request[Sent], read func(context.Context) ([]T, error), is func(T) bool) error {
	_, err := create(ctx, c, a, r, func(time.Time) (none Sent, found bool, err error) {
		all, err := read(ctx)
		_, found, err = first(all, err, is)
		return none, found, err
	})
	return err
}

// Protect replaces a branch's rule with one by which Maintainers merge, and a role pushes, or with 0 no one.
func (c Admin) Protect(ctx context.Context, branch string, push int) error {
	a := needs(Maintainer, "protect the branch %s", branch)
	// Only a paid tier can edit a rule's roles.
	if err := c.do(ctx, a, http.MethodDelete, "/protected_branches/"+api.PathEscape(branch), nil, nil); err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	return add(ctx, c.session, a, func(o options) (*api.ProtectedBranch, *api.Response, error) {
		return c.api.ProtectedBranches.ProtectRepositoryBranches(c.project, &api.ProtectRepositoryBranchesOptions{
			Name: &branch, PushAccessLevel: new(api.AccessLevelValue(push)), MergeAccessLevel: new(api.MaintainerPermissions),
		}, o...)
	}, c.Protections, func(stored setup.Protection) bool { return stored.Name == branch })
}

func (c Admin) setVariable(ctx context.Context, v setup.Variable, exists bool) error {
	a, kind := needs(Maintainer, "set the variable %s", v), api.EnvVariableType
	if v.File {
		kind = api.FileVariableType
	}
	if !exists {
		return add(ctx, c.session, a, func(o options) (*api.ProjectVariable, *api.Response, error) {
			return c.api.ProjectVariables.CreateVariable(c.project, &api.CreateProjectVariableOptions{
				Key: &v.Key, Value: &v.Value, EnvironmentScope: &v.Scope, Protected: &v.Protected, Masked: &v.Masked, Raw: new(true), VariableType: &kind,
			}, o...)
		}, c.variables, func(stored setup.Variable) bool { return stored == v })
	}
	fields := &api.UpdateProjectVariableOptions{Filter: &api.VariableFilter{EnvironmentScope: v.Scope}, Protected: &v.Protected}
	if v.Value != "" { // a hidden one reads as empty
		fields.Value, fields.Masked, fields.VariableType = &v.Value, &v.Masked, &kind
	}
	_, err := call(ctx, c.session, a, func(o options) (*api.ProjectVariable, *api.Response, error) {
		return c.api.ProjectVariables.UpdateVariable(c.project, v.Key, fields, o...)
	})
	return err
}

func (c Admin) addSchedule(ctx context.Context, s setup.Schedule) error {
	return add(ctx, c.session, needs(Maintainer, "add the schedule %q", s.Description), func(o options) (*api.PipelineSchedule, *api.Response, error) {
		return c.api.PipelineSchedules.CreatePipelineSchedule(c.project, &api.CreatePipelineScheduleOptions{
			Description: &s.Description, Ref: new("refs/heads/" + s.Branch), Cron: &s.Cron, CronTimezone: &s.Timezone, Active: &s.Active,
		}, o...)
	}, c.schedules, func(stored setup.Schedule) bool { return stored.Description == s.Description })
}

func (c Admin) editSchedule(ctx context.Context, s setup.Schedule) error {
	a := needs(Maintainer, "change the schedule %q", s.Description)
	self, err := c.Self(ctx)
	if err == nil && s.Owner != self.ID { // only its owner may edit it
		_, err = call(ctx, c.session, a, func(o options) (*api.PipelineSchedule, *api.Response, error) {
			return c.api.PipelineSchedules.TakeOwnershipOfPipelineSchedule(c.project, s.ID, o...)
		})
	}
	if err != nil {
		return err
	}
	_, err = call(ctx, c.session, a, func(o options) (*api.PipelineSchedule, *api.Response, error) {
		return c.api.PipelineSchedules.EditPipelineSchedule(c.project, s.ID, &api.EditPipelineScheduleOptions{
			Ref: new("refs/heads/" + s.Branch), Cron: &s.Cron, CronTimezone: &s.Timezone, Active: &s.Active,
		}, o...)
	})
	return err
}

func (c Admin) ensureTrigger(ctx context.Context, t setup.Trigger) (setup.Trigger, error) {
	if t.ID != 0 {
		return t, nil
	}
	return create(ctx, c.session, needs(Maintainer, "add the trigger"), func(o options) (setup.Trigger, *api.Response, error) {
		added, response, err := c.api.PipelineTriggers.AddPipelineTrigger(c.project, &api.AddPipelineTriggerOptions{Description: new(setup.TriggerName)}, o...)
		return triggerOf(new(value(added))), response, err
	}, func(time.Time) (setup.Trigger, bool, error) {
		all, err := c.triggers(ctx)
		return first(all, err, func(t setup.Trigger) bool { return t.Description == setup.TriggerName })
	})
}

func (c Admin) addHook(ctx context.Context, h setup.Hook, token string) error {
	return add(ctx, c.session, needs(Maintainer, "add the webhook"), func(o options) (*api.ProjectHook, *api.Response, error) {
		return c.api.Projects.AddProjectHook(c.project, &api.AddProjectHookOptions{
			Name: &h.Name, Description: &h.Description, URL: &h.URL, URLVariables: []api.HookURLVariable{{Key: "token", Value: token}},
			NoteEvents: &h.Comments, ConfidentialNoteEvents: &h.ConfidentialComments, EnableSSLVerification: new(true),
			PushEvents: new(false), // on unless it is turned off
		}, o...)
	}, c.hooks, func(stored setup.Hook) bool { return stored.Description == h.Description })
}

// remove takes "not found" for success, which is what the repeat of a removal meets.
func (c Admin) remove(ctx context.Context, what string, id int64, remove func(any, int64, ...api.RequestOptionFunc) (*api.Response, error)) error {
	_, err := call(ctx, c.session, needs(Maintainer, "remove %s %d", what, id), func(o options) (struct{}, *api.Response, error) {
		response, err := remove(c.project, id, o...)
		return struct{}{}, response, err
	})
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
