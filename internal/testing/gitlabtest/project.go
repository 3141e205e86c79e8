package gitlabtest

import (
	"fmt"
	"net/http"
	"path"
)

func (s *Server) getBranch(r *request) (any, error) {
	name := r.PathValue("branch")
	tip := s.tip(name)
	if tip == "" {
		return nil, notFound("Branch")
	}
	return object{"name": name, "commit": object{"id": tip}, "protected": len(s.rules(name)) > 0, "default": name == s.options.DefaultBranch}, nil
}

func (s *Server) getMetadata(*request) (any, error) {
	if s.options.Community {
		return object{"version": s.options.Version, "enterprise": false}, nil
	}
	return object{"version": s.options.Version + "-ee", "enterprise": true}, nil
}

func (s *Server) projectJSON() object {
	return object{
		"id": ProjectID, "path_with_namespace": s.Project, "default_branch": s.options.DefaultBranch, "web_url": s.WebURL,
	}
}

func (s *Server) getProject(r *request) (any, error) {
	project := s.projectJSON()
	project["visibility"] = map[bool]string{true: "public", false: "private"}[s.options.Public]
	level := map[bool]string{true: "disabled", false: "enabled"}
	project["issues_access_level"], project["package_registry_access_level"] = level[s.options.IssuesOff], level[s.options.PackagesOff]
	project["only_allow_merge_if_pipeline_succeeds"], project["merge_trains_enabled"] = s.options.PipelinesMustSucceed, s.options.MergeTrains
	project["ci_config_path"], project["http_url_to_repo"] = s.options.CIFile, s.WebURL+".git"
	if s.account(r.user).Role >= Maintainer {
		project["ci_push_repository_for_job_token_allowed"] = s.options.JobTokenPushes
		project["ci_allow_fork_pipelines_to_run_in_parent_project"] = !s.options.NoForkPipelines
		project["ci_pipeline_variables_minimum_override_role"] = s.options.VariablesRole
	}
	return project, nil
}

// variablesRoles are the values of the setting, with the least role that each lets set variables (A2.5).
var variablesRoles = map[string]int{"developer": Developer, "maintainer": Maintainer, "owner": Owner, "no_one_allowed": Owner + 1}

func (s *Server) updateProject(r *request) (any, error) {
	const setting = "ci_pipeline_variables_minimum_override_role"
	if role := r.text(setting); role != "" && role != s.options.VariablesRole {
		switch {
		case variablesRoles[role] == 0:
			return nil, invalid(setting, "does not have a valid value")
		case variablesRoles[s.options.VariablesRole] >= Owner && s.account(r.user).Role < Owner: // A2.5
			return nil, refuse(http.StatusBadRequest, "Changing the "+setting+" is not allowed")
		}
		s.options.VariablesRole = role
	}
	s.options.NoForkPipelines = !r.flag("ci_allow_fork_pipelines_to_run_in_parent_project", !s.options.NoForkPipelines)
	return s.getProject(r)
}

func (s *Server) getGroup(r *request) (any, error) {
	if r.PathValue("group") != path.Dir(s.Project) {
		return nil, notFound("Group")
	}
	return object{"id": groupID, "full_path": path.Dir(s.Project)}, nil
}

const groupID = 7

// postProject can only make the one project, whatever name is asked for.
func (s *Server) postProject(r *request) (any, error) {
	switch {
	case s.account(r.user).Role < Maintainer || r.text("namespace_id") != fmt.Sprint(groupID):
		return nil, errForbidden
	case !s.options.Absent:
		return nil, invalid("path", "has already been taken")
	}
	s.options.Absent = false
	return s.getProject(r)
}

func (s *Server) deleteProject(r *request) (any, error) {
	s.options.Absent, r.status = true, http.StatusAccepted
	return object{"message": "202 Accepted"}, nil
}
