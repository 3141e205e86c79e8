package gitlabtest

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// Hook is a project webhook. Only one aimed at this server's trigger endpoint is delivered; the
// stand-in connects to nothing, so any other fails.
type Hook struct {
	ID                               int64
	Name, Description, URL           string
	Variables                        map[string]string // for {name} in the URL
	Notes, ConfidentialNotes, Pushes bool
	Insecure                         bool  // the certificate is not verified
	Deliveries                       []int // the status of each; 0 where nothing answered
	Failures                         int   // in a row, under Options.Hosted
	DisabledUntil                    time.Time
}

// AddHook adds a webhook.
func (s *Server) AddHook(h Hook) Hook {
	defer s.lock()()
	h.ID = s.nextID()
	s.hooks = append(s.hooks, &h)
	return h
}

// ConnectComments makes every comment start a pipeline on a branch as owner (A5).
func (s *Server) ConnectComments(owner User, branch string) Trigger {
	trigger := s.AddTrigger(owner, "comments")
	s.AddHook(Hook{
		URL:       fmt.Sprintf("%s/projects/%d/ref/%s/trigger/pipeline?token={token}", s.APIURL, ProjectID, url.PathEscape(branch)),
		Variables: map[string]string{"token": trigger.Token}, Notes: true, ConfidentialNotes: true,
	})
	return trigger
}

// Hooks lists them all, oldest first.
func (s *Server) Hooks() []Hook {
	defer s.lock()()
	return copies(s.hooks)
}

// A3.1
func (s *Server) alertStatus(h *Hook) string {
	switch {
	case h.Failures >= 40:
		return "disabled"
	case s.now().Before(h.DisabledUntil):
		return "temporarily_disabled"
	}
	return "executable"
}

// fireHooks knows no author or text to leave out (A3.6), and drops what a disabled hook misses (A3.3).
func (s *Server) fireHooks(n *Note, action string) {
	confidential := s.confidential(n.Thread) // A3.7
	for _, h := range s.hooks {
		if confidential && !h.ConfidentialNotes || !confidential && !h.Notes || s.alertStatus(h) != "executable" {
			continue
		}
		status := s.deliver(h, s.noteEvent(n, action))
		h.Deliveries = append(h.Deliveries, status)
		if status == http.StatusCreated {
			h.Failures = 0
		} else if s.options.Hosted { // A3.2
			if h.Failures++; h.Failures >= 4 {
				h.DisabledUntil = s.now().Add(min(time.Minute<<min(h.Failures-4, 11), 24*time.Hour))
			}
		}
	}
}

func (s *Server) confidential(t Thread) bool { return t.Issue && s.issue(t.IID).Confidential }

var triggerPath = regexp.MustCompile(`^/api/v4/projects/([^/]+)/ref/([^/]+)/trigger/pipeline$`)

func (s *Server) deliver(h *Hook, event object) (status int) {
	address := h.URL
	for name, value := range h.Variables {
		address = strings.ReplaceAll(address, "{"+name+"}", value)
	}
	target, err := url.Parse(address)
	if err != nil || target.Scheme+"://"+target.Host != s.URL {
		return 0
	}
	match := triggerPath.FindStringSubmatch(target.EscapedPath())
	if match == nil {
		return http.StatusNotFound
	}
	project, _ := url.PathUnescape(match[1])
	ref, _ := url.PathUnescape(match[2])
	_, err = s.trigger(target.Query().Get("token"), project, ref, event)
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.status
	}
	return http.StatusCreated
}

// noteEvent is the body of a Note Hook (A4). Its user is the note's author, even on another's edit.
func (s *Server) noteEvent(n *Note, action string) object {
	kind, id := s.subject(n.Thread)
	event := object{
		"object_kind": "note", "event_type": "note", "project_id": ProjectID, "project": s.projectJSON(),
		"user":       object{"id": n.Author.ID, "name": n.Author.Username, "username": n.Author.Username, "email": "[REDACTED]"},
		"repository": object{"url": s.CloneURL, "homepage": s.WebURL},
	}
	if s.confidential(n.Thread) {
		event["event_type"] = "confidential_note"
	}
	var page string
	if n.Thread.Issue {
		i := s.issue(n.Thread.IID)
		page, event["issue"] = i.URL, object{
			"id": i.ID, "iid": i.IID, "state": i.State, "title": i.Title, "description": i.Description,
			"author_id": i.Author.ID, "confidential": i.Confidential, "project_id": ProjectID,
		}
	} else {
		m := s.mergeRequest(n.Thread.IID)
		page, event["merge_request"] = m.URL, object{
			"id": m.ID, "iid": m.IID, "state": m.State, "title": m.Title, "description": m.Description, "author_id": m.Author.ID,
			"source_branch": m.Source, "target_branch": m.Target, "source_project_id": m.SourceProjectID(), "target_project_id": ProjectID,
			"last_commit": object{"id": m.Head}, "draft": m.Draft, "labels": []object{}, "detailed_merge_status": m.mergeStatus(),
		}
	}
	const layout = "2006-01-02 15:04:05 UTC" // not the API's
	event["object_attributes"] = object{
		"id": n.ID, "note": n.Body, "description": n.Body, "action": action, "author_id": n.Author.ID, "project_id": ProjectID,
		"noteable_type": kind, "noteable_id": id, "discussion_id": n.Discussion, "type": n.typeJSON(), "system": false, "internal": false, //nolint:misspell // GitLab's spelling
		"created_at": n.CreatedAt.Format(layout), "updated_at": n.UpdatedAt.Format(layout), "url": fmt.Sprintf("%s#note_%d", page, n.ID),
	}
	return event
}

// hookJSON keeps the values of URL variables to itself (F2).
func (s *Server) hookJSON(h *Hook) object {
	variables := []object{}
	for name := range h.Variables {
		variables = append(variables, object{"key": name})
	}
	return object{
		"id": h.ID, "project_id": ProjectID, "name": h.Name, "description": h.Description, "url": h.URL, "url_variables": variables,
		"note_events": h.Notes, "confidential_note_events": h.ConfidentialNotes, "push_events": h.Pushes,
		"enable_ssl_verification": !h.Insecure, "alert_status": s.alertStatus(h), "disabled_until": timeJSON(h.DisabledUntil),
	}
}

func (s *Server) listHooks(r *request) (any, error) { return page(r, s.hooks, nil, s.hookJSON), nil }

var placeholder = regexp.MustCompile(`\{([^}]*)\}`)

func (s *Server) postHook(r *request) (any, error) {
	if err := r.missing("url"); err != nil {
		return nil, err
	}
	if wait := s.overLimit("hooks", 5); wait > 0 { // F2
		return nil, tooManyRequests(wait)
	}
	h := &Hook{
		ID: s.nextID(), Name: r.text("name"), Description: r.text("description"), URL: r.text("url"), Variables: map[string]string{},
		Notes: r.flag("note_events", false), ConfidentialNotes: r.flag("confidential_note_events", false),
		Pushes: r.flag("push_events", true), Insecure: !r.flag("enable_ssl_verification", true), // F2
	}
	variables, _ := r.params["url_variables"].([]any)
	for _, v := range variables {
		pair, _ := v.(object)
		h.Variables[fmt.Sprint(pair["key"])] = fmt.Sprint(pair["value"])
	}
	for _, used := range placeholder.FindAllStringSubmatch(h.URL, -1) {
		if h.Variables[used[1]] == "" {
			return nil, refuse(http.StatusUnprocessableEntity, "Invalid url given")
		}
	}
	s.hooks = append(s.hooks, h)
	return s.hookJSON(h), nil
}

func (s *Server) deleteHook(r *request) (any, error) {
	return nil, remove(&s.hooks, func(h *Hook) bool { return h.ID == r.id("id") })
}
