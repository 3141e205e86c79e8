package gitlabtest

import "time"

// Deployment is that of a job which waited for approvals (N6), by a rule of the project or of its group.
type Deployment struct {
	Environment, SHA string
	// Approved is set once its job was let start. One that was rejected has failed without that.
	Approved, Rejected bool

	id int64
	at time.Time
}

// AddDeployment adds one.
func (s *Server) AddDeployment(d Deployment) {
	defer s.lock()()
	d.id, d.at = s.nextID(), s.stamp()
	s.deployments = append(s.deployments, &d)
}

func (d *Deployment) json() object {
	shown := object{"id": d.id, "sha": d.SHA, "status": "blocked", "deployable": object{"started_at": nil}}
	if d.Approved {
		shown["status"], shown["deployable"] = "success", object{"started_at": timeJSON(d.at)}
	} else if d.Rejected {
		shown["status"] = "failed"
	}
	return shown
}

func (s *Server) listDeployments(r *request) (any, error) {
	all := s.deployments
	if r.text("sort") == "desc" {
		all = newestFirst(r, all)
	}
	return page(r, all, func(d *Deployment) bool { return r.allows("environment", d.Environment) }, (*Deployment).json), nil
}

// Only a single deployment shows its approvals.
func (s *Server) getDeployment(r *request) (any, error) {
	d := find(s.deployments, func(d *Deployment) bool { return d.id == r.id("id") })
	if d == nil {
		return nil, errNotFound
	}
	shown := d.json()
	if shown["pending_approval_count"], shown["approvals"] = 1, []object{}; d.Approved || d.Rejected {
		shown["pending_approval_count"], shown["approvals"] = 0, []object{{"status": map[bool]string{true: "approved", false: "rejected"}[d.Approved]}}
	}
	return shown, nil
}

func (s *Server) getProtectedEnvironment(r *request) (any, error) {
	if r.PathValue("name") != s.options.ApprovedEnvironment {
		return nil, errNotFound
	}
	return object{"name": r.PathValue("name"), "required_approval_count": 0, "approval_rules": []object{{"required_approvals": 1}}}, nil
}
