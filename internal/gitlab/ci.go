package gitlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v3"
)

// CI makes the calls about pipelines, jobs and deployments.
type CI struct{ *session }

// Pipeline is a pipeline. Problem is what GitLab found wrong with its CI file; a list leaves that out.
type Pipeline struct {
	ID                   int64
	URL, Status, Problem string
	CreatedAt            time.Time
}

func pipelineOf(p *api.Pipeline) Pipeline {
	return Pipeline{ID: p.ID, URL: p.WebURL, Status: p.Status, Problem: p.YamlErrors, CreatedAt: value(p.CreatedAt)}
}

// Pipelines lists the newest of a branch that have a source, and a status unless that is "".
func (c CI) Pipelines(ctx context.Context, branch, source, status string, count int64) ([]Pipeline, error) {
	filter := &api.ListProjectPipelinesOptions{Source: &source, Ref: &branch, ListOptions: api.ListOptions{PerPage: count}}
	if status != "" {
		filter.Status = new(api.BuildStateValue(status))
	}
	newest, err := call(ctx, c.session, needs(Reporter, "list pipelines"), func(o options) ([]*api.PipelineInfo, *api.Response, error) {
		return c.api.Pipelines.ListProjectPipelines(c.project, filter, o...)
	})
	return convert(newest, func(p *api.PipelineInfo) Pipeline {
		return Pipeline{ID: p.ID, URL: p.WebURL, Status: p.Status, CreatedAt: value(p.CreatedAt)}
	}), err
}

// Pipeline reads a pipeline.
func (c CI) Pipeline(ctx context.Context, id int64) (Pipeline, error) {
	p, err := call(ctx, c.session, needs(Reporter, "read pipeline %d", id), func(o options) (*api.Pipeline, *api.Response, error) {
		return c.api.Pipelines.GetPipeline(c.project, id, o...)
	})
	return pipelineOf(new(value(p))), err
}

// Jobs returns the status of each of a pipeline's jobs, by name.
func (c CI) Jobs(ctx context.Context, pipeline int64) (map[string]string, error) {
	jobs, err := list(ctx, c.session, needs(Reporter, "list the jobs of pipeline %d", pipeline), func(o options) ([]*api.Job, *api.Response, error) {
		return c.api.Jobs.ListPipelineJobs(c.project, pipeline, nil, o...)
	})
	statuses := map[string]string{}
	for _, job := range jobs {
		statuses[job.Name] = job.Status
	}
	return statuses, err
}

// Start runs a merge request's own pipeline. It is zero if GitLab makes none. A lost answer may start two.
func (c CI) Start(ctx context.Context, iid int64) (Pipeline, error) {
	started, err := call(ctx, c.session, needs(Developer, "start the pipeline of !%d", iid), func(o options) (*api.PipelineInfo, *api.Response, error) {
		return c.api.MergeRequests.CreateMergeRequestPipeline(c.project, iid, o...)
	})
	if api.StatusCode(err) == http.StatusBadRequest {
		return Pipeline{}, nil
	}
	return Pipeline{ID: value(started).ID, URL: value(started).WebURL, Status: value(started).Status}, err
}

// JobRunning reports whether a job may still be at work. One that is being cancelled is; a deleted one is not.
func (c CI) JobRunning(ctx context.Context, jobID int64) (bool, error) {
	job, err := call(ctx, c.session, needs(Reporter, "read job %d", jobID), func(o options) (*api.Job, *api.Response, error) {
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

// Schedule is what a job needs to know of the one that started it.
type Schedule struct {
	ID        int64
	CreatedAt time.Time
}

// Schedule finds one by its description.
func (c CI) Schedule(ctx context.Context, description string) (Schedule, error) {
	a := needs(Reporter, "find the schedule %q", description)
	schedules, err := list(ctx, c.session, a, func(o options) ([]*api.PipelineSchedule, *api.Response, error) {
		return c.api.PipelineSchedules.ListPipelineSchedules(c.project, nil, o...)
	})
	schedule, found, err := first(schedules, err, func(s *api.PipelineSchedule) bool { return s.Description == description })
	if !found {
		return Schedule{}, cmp.Or(err, fmt.Errorf("%s: %w", a.what, ErrNotFound))
	}
	return Schedule{schedule.ID, value(schedule.CreatedAt)}, nil
}

// PlaySchedule runs the schedule with this description once more. GitLab allows that once a minute.
func (c CI) PlaySchedule(ctx context.Context, description string) error {
	schedule, err := c.Schedule(ctx, description)
	if err != nil {
		return err
	}
	_, err = call(ctx, c.session, needs(Maintainer, "run the schedule %q", description), func(o options) (struct{}, *api.Response, error) {
		response, err := c.api.PipelineSchedules.RunPipelineSchedule(c.project, schedule.ID, o...)
		return struct{}{}, response, err
	})
	return err
}

// Deployments says whether an environment's deployments need approvals and, if so, the commits of the
// latest that got them. A project's token cannot read its group's rules, so the last deployment tells of those.
func (c CI) Deployments(ctx context.Context, environment string) (needApprovals bool, approved []string, err error) {
	a := needs(Maintainer, "read the deployments of %s", environment)
	filter := &api.ListProjectDeploymentsOptions{Environment: &environment, OrderBy: new("id"), Sort: new("desc")}
	latest, err := call(ctx, c.session, a, func(o options) ([]*api.Deployment, *api.Response, error) {
		return c.api.Deployments.ListProjectDeployments(c.project, filter, o...)
	})
	var last struct {
		Pending   int   `json:"pending_approval_count"`
		Approvals []any `json:"approvals"`
	}
	if err == nil && len(latest) > 0 {
		err = c.do(ctx, a, http.MethodGet, fmt.Sprint("/deployments/", latest[0].ID), nil, &last)
	}
	if err != nil {
		return false, nil, err
	}
	for _, d := range latest {
		if d.Deployable.StartedAt != nil {
			approved = append(approved, d.SHA)
		}
	}
	rule, err := call(ctx, c.session, a, func(o options) (*api.ProtectedEnvironment, *api.Response, error) {
		return c.api.ProtectedEnvironments.GetProtectedEnvironment(c.project, environment, o...)
	})
	if errors.Is(err, ErrNotFound) || api.StatusCode(err) == http.StatusForbidden { // as on a tier without them
		err = nil
	}
	return last.Pending > 0 || len(last.Approvals) > 0 || value(rule).RequiredApprovalCount > 0 || len(value(rule).ApprovalRules) > 0, approved, err
}
