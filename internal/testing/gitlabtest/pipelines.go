package gitlabtest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/cifile"
)

// Pipeline is a pipeline. The server makes those that the API and pushes over HTTP ask for, and runs none.
type Pipeline struct {
	ID        int64
	Source    string // merge_request_event, push, schedule or trigger
	Ref, SHA  string
	User      User
	URL       string
	CreatedAt time.Time

	Payload   []byte            // TRIGGER_PAYLOAD
	Variables map[string]string // given to the trigger; they outrank all others (A2.4)
	// Predefined are the variables that only this kind of pipeline has (D1).
	Predefined map[string]string

	// Jobs are those that its CI file gives it, and Error is what is wrong with that file.
	Jobs  []cifile.Job
	Error string
}

// Job is a job of a pipeline.
type Job struct {
	ID        int64
	Name      string
	Pipeline  Pipeline
	Status    string // running, until FinishJob
	URL       string
	Token     string // CI_JOB_TOKEN
	StartedAt time.Time
}

// AddPipeline creates a pipeline with the source, ref, commit and user given.
func (s *Server) AddPipeline(p Pipeline) Pipeline {
	defer s.lock()()
	return *s.addPipeline(p)
}

func (s *Server) addPipeline(p Pipeline) *Pipeline {
	p.ID, p.CreatedAt = s.nextID(), s.stamp()
	p.URL = fmt.Sprintf("%s/-/pipelines/%d", s.WebURL, p.ID)
	s.pipelines = append(s.pipelines, &p)
	return &p
}

// Pipelines lists them all, oldest first.
func (s *Server) Pipelines() []Pipeline {
	defer s.lock()()
	return copies(s.pipelines)
}

// StartJob starts a job in a pipeline, which is added first if it has no ID. A retry is a new job in the same one.
func (s *Server) StartJob(p Pipeline, name string) Job {
	defer s.lock()()
	if p.ID == 0 {
		p = *s.addPipeline(p)
	}
	job := &Job{ID: s.nextID(), Name: name, Pipeline: p, Status: "running", Token: "glcbt-" + rand.Text(), StartedAt: s.stamp()}
	job.URL = fmt.Sprintf("%s/-/jobs/%d", s.WebURL, job.ID)
	s.jobs = append(s.jobs, job)
	return *job
}

// FinishJob sets a job's status: success, failed, canceled or skipped.
func (s *Server) FinishJob(id int64, status string) {
	defer s.lock()()
	if job := s.job(id); job != nil {
		job.Status = status
	}
}

// Jobs lists them all, oldest first.
func (s *Server) Jobs() []Job {
	defer s.lock()()
	return copies(s.jobs)
}

func (s *Server) job(id int64) *Job { return find(s.jobs, func(j *Job) bool { return j.ID == id }) }

// C1
func (s *Server) runningJob(token string) *Job {
	return find(s.jobs, func(j *Job) bool { return j.Token == token && j.Status == "running" })
}

// statuses holds that of each job's last run, by name.
func (s *Server) statuses(p *Pipeline) map[string]string {
	statuses := map[string]string{}
	for _, job := range p.Jobs {
		statuses[job.Name] = cmp.Or(map[string]string{"manual": "manual"}[job.When], "created") // A3.5
	}
	for _, job := range s.jobs {
		if job.Pipeline.ID == p.ID {
			statuses[job.Name] = job.Status
		}
	}
	return statuses
}

func (s *Server) status(p *Pipeline) string {
	statuses := slices.Collect(maps.Values(s.statuses(p)))
	for _, status := range []string{"running", "created", "failed", "canceled", "success"} {
		if slices.Contains(statuses, status) {
			return status
		}
	}
	switch {
	case p.Error != "":
		return "failed"
	case len(statuses) == 0:
		return "created"
	}
	return "skipped"
}

func (s *Server) pipelineJSON(p *Pipeline) object {
	return object{
		"id": p.ID, "project_id": ProjectID, "source": p.Source, "ref": p.Ref, "sha": p.SHA, "status": s.status(p), "yaml_errors": orNull(p.Error),
		"web_url": p.URL, "user": s.userJSON(p.User), "created_at": timeJSON(p.CreatedAt),
	}
}

// C12
func (s *Server) jobJSON(j *Job) (any, error) {
	if j == nil {
		return nil, errNotFound
	}
	return object{
		"id": j.ID, "name": j.Name, "status": j.Status, "ref": j.Pipeline.Ref, "web_url": j.URL, "started_at": timeJSON(j.StartedAt),
		"user": s.userJSON(j.Pipeline.User), "pipeline": s.pipelineJSON(&j.Pipeline),
	}, nil
}

func (s *Server) getJob(r *request) (any, error)    { return s.jobJSON(s.job(r.id("job"))) }
func (s *Server) getOwnJob(r *request) (any, error) { return s.jobJSON(r.job) }

func (s *Server) listPipelines(r *request) (any, error) {
	return page(r, newestFirst(r, s.pipelines), func(p *Pipeline) bool {
		return r.allows("source", p.Source) && r.allows("ref", p.Ref) && (!r.has("status") || r.allows("status", s.status(p)))
	}, s.pipelineJSON), nil
}

func (s *Server) pipeline(id int64) *Pipeline {
	return find(s.pipelines, func(p *Pipeline) bool { return p.ID == id })
}

func (s *Server) getPipeline(r *request) (any, error) {
	if p := s.pipeline(r.id("id")); p != nil {
		return s.pipelineJSON(p), nil
	}
	return nil, errNotFound
}

func (s *Server) listJobs(r *request) (any, error) {
	p := s.pipeline(r.id("id"))
	if p == nil {
		return nil, errNotFound
	}
	statuses := s.statuses(p)
	return page(r, slices.Sorted(maps.Keys(statuses)), nil, func(name string) object { return object{"name": name, "status": statuses[name]} }), nil
}

func (s *Server) headPipeline(m *mergeRequest) *Pipeline {
	for _, p := range slices.Backward(s.pipelines) {
		if strings.HasPrefix(p.Ref, fmt.Sprintf("refs/merge-requests/%d/", m.IID)) {
			return p
		}
	}
	return nil
}

// M1, M2
func (s *Server) postMergeRequestPipeline(r *request) (any, error) {
	m := s.mergeRequest(r.id("iid"))
	switch {
	case m == nil:
		return nil, errNotFound
	case m.Fork || !s.mayUpdate(r.user, m.Source):
		return nil, invalid("base", "Insufficient permissions to create a new pipeline")
	}
	p, err := s.createPipeline(m.pipeline(r.user)) // M3
	if err != nil {
		return nil, err
	}
	r.status = http.StatusOK
	return s.pipelineJSON(p), nil
}
