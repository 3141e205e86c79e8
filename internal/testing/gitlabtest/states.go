package gitlabtest

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// State is a state that GitLab keeps.
type State struct {
	Versions map[int64][]byte
	LockID   string
	LockedBy string
	LockedAt time.Time
}

// Latest is the version with the highest serial (I13), or nil.
func (st State) Latest() []byte {
	if len(st.Versions) == 0 {
		return nil
	}
	return st.Versions[slices.Max(slices.Collect(maps.Keys(st.Versions)))]
}

// StateRule is a protection rule (I17).
type StateRule struct{ State, Role, AllowedFrom string }

// States holds every record, by name.
func (s *Server) States() map[string]State {
	defer s.lock()()
	all := map[string]State{}
	for name, st := range s.states {
		all[name] = State{maps.Clone(st.Versions), st.LockID, st.LockedBy, st.LockedAt}
	}
	return all
}

// LockState does what an operator's tool would. With no id, it frees the state.
func (s *Server) LockState(by User, name, id string) {
	defer s.lock()()
	st := s.record(name)
	st.LockID, st.LockedBy, st.LockedAt = id, by.Username, s.stamp()
}

// PutState stores a version, whatever the lock says.
func (s *Server) PutState(name string, data []byte) error {
	defer s.lock()()
	return s.store(s.record(name), data)
}

// StateRules lists the protection rules.
func (s *Server) StateRules() []StateRule {
	defer s.lock()()
	return slices.Clone(s.stateRules)
}

func (s *Server) stateRoutes() []route {
	const state = "P/terraform/state/{state}"
	return []route{ // I3
		{"GET " + state, Developer, true, s.getState},
		{"POST " + state, Maintainer, true, s.writing(s.postState)},
		{"DELETE " + state, Maintainer, true, s.writing(s.deleteState)},
		{"POST " + state + "/lock", Maintainer, true, s.writing(s.lockState)},
		{"DELETE " + state + "/lock", Maintainer, true, s.writing(s.unlockState)},
		{"GET " + state + "/versions/{serial}", Developer, true, s.getStateVersion},
		{"GET P/terraform/state_protection_rules", Developer, false, s.listStateRules},
		{"POST P/terraform/state_protection_rules", Maintainer, false, s.postStateRule},
	}
}

// asBasicAuth turns a state's login into the headers that other routes take (I4). The job token goes in no other way.
func asBasicAuth(r *request) {
	if r.PathValue("state") == "" {
		return
	}
	r.Header.Del("Job-Token")
	if username, password, given := r.BasicAuth(); given && username == "gitlab-ci-token" {
		r.Header.Set("Job-Token", password)
	} else if given {
		r.Header.Set("Private-Token", password)
	}
}

func (s *Server) record(name string) *State {
	if s.states[name] == nil {
		s.states[name] = &State{Versions: map[int64][]byte{}}
	}
	return s.states[name]
}

// I1
func (s *Server) getState(r *request) (any, error) {
	st := s.states[r.PathValue("state")]
	if st == nil {
		return nil, errNotFound
	} else if st.Latest() == nil {
		r.status = http.StatusNoContent
	}
	return st.Latest(), nil
}

// I15
func (s *Server) getStateVersion(r *request) (any, error) {
	name := r.PathValue("state")
	if st := s.states[name]; st != nil && st.Versions[r.id("serial")] != nil && !strings.Contains(name, ".") {
		return st.Versions[r.id("serial")], nil
	}
	return nil, errNotFound
}

// writing applies the protection rules. Without one, the branch plays no part (I5, I17).
func (s *Server) writing(handle func(*request, string) (any, error)) func(*request) (any, error) {
	return func(r *request) (any, error) {
		name := r.PathValue("state")
		protected := r.job != nil && r.job.Pipeline.Source != "merge_request_event" && len(s.rules(r.job.Pipeline.Ref)) > 0
		for _, rule := range s.stateRules {
			if s.options.StateRules && rule.State == name && (rule.Role == "owner" && s.account(r.user).Role < Owner ||
				rule.AllowedFrom == "ci_only" && r.job == nil || rule.AllowedFrom == "ci_on_protected_branch_only" && !protected) {
				return nil, errForbidden
			}
		}
		r.status = http.StatusOK
		return handle(r, name)
	}
}

// I2, I9
func (s *Server) postState(r *request, name string) (any, error) {
	data, _ := io.ReadAll(r.Body) // it is in memory
	if len(data) == 0 {
		r.status = http.StatusNoContent
		return nil, nil
	} else if limit := s.options.StateSizeLimit; limit > 0 && len(data) > limit {
		return nil, refuse(http.StatusRequestEntityTooLarge, "413 Request Entity Too Large")
	}
	st := s.record(name)
	if r.URL.Query().Get("ID") != st.LockID {
		return nil, errors.New("500 Internal Server Error")
	}
	return []byte{}, s.store(st, data)
}

// I12, I13
func (s *Server) store(st *State, data []byte) error {
	var file struct{ Serial *int64 }
	if json.Unmarshal(data, &file) != nil || file.Serial == nil || st.Versions[*file.Serial] != nil {
		return refuse(http.StatusUnprocessableEntity, "422 Unprocessable Entity")
	}
	st.Versions[*file.Serial] = data
	return nil
}

// I16, less the time that it takes.
func (s *Server) deleteState(_ *request, name string) (any, error) {
	if st := s.states[name]; st == nil {
		return nil, errNotFound
	} else if st.LockID == "" {
		delete(s.states, name)
	}
	return []byte{}, nil
}

// I6, I7
func (s *Server) lockState(r *request, name string) (any, error) {
	if err := r.missing("ID", "Operation", "Info", "Who", "Version", "Created", "Path"); err != nil {
		return nil, err
	}
	st := s.record(name)
	if st.LockID == "" {
		st.LockID, st.LockedBy, st.LockedAt = r.text("ID"), r.user.Username, s.stamp()
	} else {
		r.status = http.StatusConflict
	}
	return object{
		"ID": st.LockID, "Who": st.LockedBy, "Created": timeJSON(st.LockedAt),
		"Operation": r.text("Operation"), "Info": r.text("Info"), "Version": r.text("Version"), "Path": r.text("Path"),
	}, nil
}

// I8
func (s *Server) unlockState(r *request, name string) (any, error) {
	st := s.record(name)
	if r.has("ID") && r.text("ID") != st.LockID {
		return nil, refuse(http.StatusConflict, "409 Conflict")
	}
	st.LockID = ""
	return []byte{}, nil
}

func (s *Server) listStateRules(r *request) (any, error) {
	if !s.options.StateRules {
		return nil, errNotFound
	}
	return page(r, s.stateRules, nil, func(rule StateRule) object {
		return object{"state_name": rule.State, "minimum_access_level_for_write": rule.Role, "allowed_from": rule.AllowedFrom}
	}), nil
}

func (s *Server) postStateRule(r *request) (any, error) {
	if !s.options.StateRules {
		return nil, errNotFound
	} else if err := r.missing("state_name", "minimum_access_level_for_write"); err != nil {
		return nil, err
	}
	rule := StateRule{r.text("state_name"), r.text("minimum_access_level_for_write"), r.text("allowed_from")}
	if slices.ContainsFunc(s.stateRules, func(other StateRule) bool { return other.State == rule.State }) {
		return nil, refuse(http.StatusUnprocessableEntity, []string{"State name has already been taken"})
	}
	s.stateRules = append(s.stateRules, rule)
	return object{"state_name": rule.State}, nil
}
