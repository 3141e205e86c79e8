package gitlabtest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
)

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

	sha, payload := s.tip(ref), triggerPayload(params, project, ref)
	switch {
	case sha == "":
		return nil, invalid("base", "Reference not found")
	case !s.mayUpdate(trigger.Owner, ref): // A1.5
		return nil, invalid("base", "You do not have sufficient permission to run a pipeline on '"+ref+"'.")
	case len(variables) > 0 && s.account(trigger.Owner).Role < variablesRoles[s.options.VariablesRole]: // A2.5
		return nil, invalid("base", "Insufficient permissions to set pipeline variables")
	case given["TRIGGER_PAYLOAD"] != nil:
		return nil, refuse(http.StatusUnprocessableEntity, object{"base": []string{"Duplicate variable name: TRIGGER_PAYLOAD"}})
	case s.options.Hosted && len(payload) > 1<<20: // A2.10
		return nil, invalid("base", "Variable TRIGGER_PAYLOAD is too large")
	case s.options.Hosted && s.overLimit(fmt.Sprint("pipelines", trigger.Owner.ID, sha), 25) > 0: // A3.9
		return nil, invalid("base", "Too many pipelines created in the last minute. Try again later.")
	}
	// It runs as the token's owner, whoever commented (A1.4).
	p, err := s.createPipeline(Pipeline{Source: "trigger", Ref: ref, SHA: sha, User: trigger.Owner, Payload: payload, Variables: variables})
	if err == nil && p.Error != "" { // N1
		return nil, refuse(http.StatusUnprocessableEntity, object{"base": []string{p.Error}})
	}
	return p, err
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
