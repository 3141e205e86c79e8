package gitlabtest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"time"
)

// Pipeline is a pipeline. The server makes only the triggered ones by itself, and runs none.
type Pipeline struct {
	ID        int64
	Source    string // merge_request_event, push, schedule or trigger
	Ref, SHA  string
	User      User
	URL       string
	CreatedAt time.Time

	Payload   []byte            // TRIGGER_PAYLOAD
	Variables map[string]string // given to the trigger; they outrank all others (A2.4)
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

// FinishJob sets a job's status: success, failed or canceled.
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

func (s *Server) pipelineJSON(p *Pipeline) object {
	status := "created"
	for _, job := range s.jobs {
		if job.Pipeline.ID == p.ID && status != "running" {
			status = job.Status
		}
	}
	return object{
		"id": p.ID, "project_id": ProjectID, "source": p.Source, "ref": p.Ref, "sha": p.SHA, "status": status,
		"web_url": p.URL, "created_at": timeJSON(p.CreatedAt),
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
		return r.allows("source", p.Source) && r.allows("ref", p.Ref)
	}, s.pipelineJSON), nil
}

func (s *Server) postTriggerPipeline(r *request) (any, error) {
	if r.Header.Get("X-Gitlab-Event") == "Pipeline Hook" { // A1.2
		return nil, errForbidden
	}
	p, err := s.trigger(r.text("token"), r.PathValue("project"), r.PathValue("ref"), r.params)
	if err != nil {
		return nil, err
	}
	return s.pipelineJSON(p), nil
}

// trigger is the endpoint of A1.
func (s *Server) trigger(token, project, ref string, params object) (*Pipeline, error) {
	trigger := find(s.triggers, func(t *Trigger) bool { return t.Token == token })
	if trigger == nil || !s.isProject(project) {
		return nil, errNotFound
	}
	given, _ := params["variables"].(object)
	variables := map[string]string{}
	for name, value := range given {
		text, ok := value.(string)
		if !ok {
			return nil, invalid("variables", "is invalid")
		}
		variables[name] = text
	}

	// TRIGGER_PAYLOAD itself counted as a variable before the fix of A2.6.
	setsVariables := len(variables) > 0 || s.olderThan(18, 5) && s.options.VariablesRole == "no_one_allowed"
	sha, payload := s.tip(ref), triggerPayload(params, project, ref)
	switch {
	case sha == "":
		return nil, invalid("base", "Reference not found")
	case !s.mayUpdate(trigger.Owner, ref): // A1.5
		return nil, invalid("base", "You do not have sufficient permission to run a pipeline on '"+ref+"'.")
	case setsVariables && s.account(trigger.Owner).Role < variablesRoles[s.options.VariablesRole]: // A2.5
		return nil, invalid("base", "Insufficient permissions to set pipeline variables")
	case given["TRIGGER_PAYLOAD"] != nil:
		return nil, refuse(http.StatusUnprocessableEntity, object{"base": []string{"Duplicate variable name: TRIGGER_PAYLOAD"}})
	case s.options.DropPipelines:
		return nil, invalid("base", "The resulting pipeline would have been empty.")
	case s.options.Hosted && len(payload) > 1<<20: // A2.10
		return nil, invalid("base", "Variable TRIGGER_PAYLOAD is too large")
	case s.options.Hosted && s.overLimit(fmt.Sprint("pipelines", trigger.Owner.ID, sha), 25) > 0: // A3.9
		return nil, invalid("base", "Too many pipelines created in the last minute. Try again later.")
	}
	// It runs as the token's owner, whoever commented (A1.4).
	return s.addPipeline(Pipeline{Source: "trigger", Ref: ref, SHA: sha, User: trigger.Owner, Payload: payload, Variables: variables}), nil
}

// triggerPayload holds every parameter but the token, those of the path included (A2.1, A1.3).
func triggerPayload(params object, project, ref string) []byte {
	all := maps.Clone(params)
	delete(all, "token")
	all["id"], all["ref"] = project, ref
	if all["variables"] == nil {
		all["variables"] = object{}
	}
	payload, _ := json.Marshal(all) // it holds only what JSON gave
	return payload
}

// Trigger is a pipeline trigger token.
type Trigger struct {
	ID          int64
	Description string
	Token       string
	Owner       User
}

// AddTrigger creates a trigger that runs as its owner (F2).
func (s *Server) AddTrigger(owner User, description string) Trigger {
	defer s.lock()()
	return *s.addTrigger(owner, description)
}

func (s *Server) addTrigger(owner User, description string) *Trigger {
	t := &Trigger{ID: s.nextID(), Description: description, Token: "glptt-" + rand.Text(), Owner: owner}
	s.triggers = append(s.triggers, t)
	return t
}

// Triggers lists them all, oldest first.
func (s *Server) Triggers() []Trigger {
	defer s.lock()()
	return copies(s.triggers)
}

func (s *Server) triggerJSON(reader User, t *Trigger) object {
	token := t.Token
	if reader.ID != t.Owner.ID { // F2
		token = token[len("glptt-"):][:4]
	}
	return object{"id": t.ID, "description": t.Description, "token": token, "owner": s.userJSON(t.Owner)}
}

func (s *Server) listTriggers(r *request) (any, error) {
	return page(r, s.triggers, nil, func(t *Trigger) object { return s.triggerJSON(r.user, t) }), nil
}

func (s *Server) postTrigger(r *request) (any, error) {
	if err := r.missing("description"); err != nil {
		return nil, err
	}
	return s.triggerJSON(r.user, s.addTrigger(r.user, r.text("description"))), nil
}

func (s *Server) deleteTrigger(r *request) (any, error) {
	return nil, remove(&s.triggers, func(t *Trigger) bool { return t.ID == r.id("id") })
}
