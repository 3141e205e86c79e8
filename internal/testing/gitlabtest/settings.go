package gitlabtest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Schedule is a pipeline schedule. The server starts it only when it is played.
type Schedule struct {
	ID                               int64
	Description, Ref, Cron, Timezone string
	Active                           bool
	Owner                            User
	CreatedAt                        time.Time
}

// AddSchedule adds a schedule.
func (s *Server) AddSchedule(schedule Schedule) Schedule {
	defer s.lock()()
	schedule.ID, schedule.CreatedAt = s.nextID(), s.stamp()
	s.schedules = append(s.schedules, &schedule)
	return schedule
}

// Schedules lists them all, oldest first.
func (s *Server) Schedules() []Schedule {
	defer s.lock()()
	return copies(s.schedules)
}

func (s *Server) scheduleJSON(c *Schedule) object {
	owner := s.account(c.Owner)
	return object{
		"id": c.ID, "description": c.Description, "ref": c.Ref, "cron": c.Cron, "cron_timezone": c.Timezone, "created_at": timeJSON(c.CreatedAt),
		"owner": s.userJSON(c.Owner), "active": c.Active && !owner.Blocked && owner.Role > Outsider, // F2
	}
}

func (s *Server) listSchedules(r *request) (any, error) {
	return page(r, s.schedules, nil, s.scheduleJSON), nil
}

func (s *Server) postSchedule(r *request) (any, error) {
	c := &Schedule{ID: s.nextID(), Timezone: "UTC", Active: true, Owner: r.user, CreatedAt: s.stamp()}
	if err := cmp.Or(r.missing("description", "ref", "cron"), s.fillSchedule(r, c)); err != nil {
		return nil, err
	}
	s.schedules = append(s.schedules, c)
	return s.scheduleJSON(c), nil
}

func (s *Server) putSchedule(r *request) (any, error) {
	c := find(s.schedules, func(c *Schedule) bool { return c.ID == r.id("id") })
	switch {
	case c == nil:
		return nil, notFound("Pipeline Schedule")
	case c.Owner.ID != r.user.ID:
		return nil, errForbidden
	}
	err := s.fillSchedule(r, c)
	return s.scheduleJSON(c), err
}

func (s *Server) takeSchedule(r *request) (any, error) {
	c := find(s.schedules, func(c *Schedule) bool { return c.ID == r.id("id") })
	if c == nil {
		return nil, notFound("Pipeline Schedule")
	}
	c.Owner = r.user
	return s.scheduleJSON(c), nil
}

// F2
func (s *Server) playSchedule(r *request) (any, error) {
	c := find(s.schedules, func(c *Schedule) bool { return c.ID == r.id("id") })
	if c == nil {
		return nil, notFound("Pipeline Schedule")
	}
	branch := strings.TrimPrefix(c.Ref, "refs/heads/")
	if !s.mayUpdate(r.user, branch) {
		return nil, errForbidden
	}
	if wait := s.overLimit(fmt.Sprint("play", c.ID), 1); wait > 0 {
		return nil, tooManyRequests(wait)
	}
	_, _ = s.createPipeline(Pipeline{Source: "schedule", Ref: branch, User: r.user, Predefined: map[string]string{"CI_PIPELINE_SCHEDULE_DESCRIPTION": c.Description}})
	return object{"message": "201 Created"}, nil
}

func (s *Server) fillSchedule(r *request, c *Schedule) error {
	branch, cron := strings.TrimPrefix(cmp.Or(r.text("ref"), c.Ref), "refs/heads/"), cmp.Or(r.text("cron"), c.Cron)
	switch {
	case len(strings.Fields(cron)) != 5:
		return invalid("cron", "is invalid syntax")
	case !s.mayUpdate(r.user, branch): // F2
		return errForbidden
	}
	c.Description, c.Timezone = cmp.Or(r.text("description"), c.Description), cmp.Or(r.text("cron_timezone"), c.Timezone)
	c.Ref, c.Cron, c.Active = "refs/heads/"+branch, cron, r.flag("active", c.Active)
	return nil
}

// Variable is a CI/CD variable of the project.
type Variable struct {
	Key, Value                           string
	Scope                                string // an environment, with * for anything; by default *
	Protected, Masked, Hidden, Raw, File bool
}

// SetVariable adds a variable, or replaces the one with its key and scope.
func (s *Server) SetVariable(v Variable) {
	defer s.lock()()
	v.Scope = cmp.Or(v.Scope, "*")
	_ = remove(&s.variables, v.same)
	s.variables = append(s.variables, &v)
}

// Variables lists them all, oldest first.
func (s *Server) Variables() []Variable {
	defer s.lock()()
	return copies(s.variables)
}

func (v *Variable) same(other *Variable) bool { return v.Key == other.Key && v.Scope == other.Scope }

func variableJSON(v *Variable) object {
	shown := object{
		"key": v.Key, "value": v.Value, "environment_scope": v.Scope, "protected": v.Protected, "masked": v.Masked,
		"hidden": v.Hidden, "raw": v.Raw, "variable_type": map[bool]string{true: "file", false: "env_var"}[v.File],
	}
	if v.Hidden {
		shown["value"] = nil
	}
	return shown
}

func (s *Server) listVariables(r *request) (any, error) {
	return page(r, s.variables, nil, variableJSON), nil
}

func (s *Server) postVariable(r *request) (any, error) {
	hidden := r.flag("masked_and_hidden", false) // F2
	v, err := fillVariable(r, Variable{Key: r.text("key"), Scope: "*", Masked: hidden, Hidden: hidden})
	if err := cmp.Or(r.missing("key", "value"), err); err != nil {
		return nil, err
	}
	if find(s.variables, v.same) != nil {
		return nil, invalid("key", "("+v.Key+") has already been taken")
	}
	s.variables = append(s.variables, &v)
	return variableJSON(&v), nil
}

func (s *Server) putVariable(r *request) (any, error) {
	filter, _ := r.params["filter"].(object)
	matches := slices.DeleteFunc(slices.Clone(s.variables), func(v *Variable) bool {
		return v.Key != r.PathValue("key") || filter != nil && v.Scope != fmt.Sprint(filter["environment_scope"])
	})
	switch {
	case len(matches) == 0:
		return nil, notFound("Variable")
	case len(matches) > 1:
		return nil, refuse(http.StatusConflict, "There are multiple variables with provided parameters. Please use 'filter[environment_scope]'")
	}
	v, err := fillVariable(r, *matches[0])
	if err == nil {
		*matches[0] = v
	}
	return variableJSON(&v), err
}

func fillVariable(r *request, v Variable) (Variable, error) {
	v.Value, v.Scope = cmp.Or(r.text("value"), v.Value), cmp.Or(r.text("environment_scope"), v.Scope)
	v.Protected, v.Masked, v.Raw = r.flag("protected", v.Protected), r.flag("masked", v.Masked), r.flag("raw", v.Raw)
	v.File = r.text("variable_type") == "file" || v.File && !r.has("variable_type")
	if v.Masked && (len(v.Value) < 8 || strings.ContainsFunc(v.Value, unicode.IsSpace)) { // F2
		return v, invalid("value", "is invalid")
	}
	return v, nil
}
