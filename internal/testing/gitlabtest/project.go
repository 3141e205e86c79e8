package gitlabtest

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Protection is a rule for protected branches.
type Protection struct {
	Name        string // * matches anything
	Push, Merge int    // the least role; 0 for no one
	ForcePush   bool
}

// Protect adds a rule, or replaces the one of that name.
func (s *Server) Protect(p Protection) {
	s.Unprotect(p.Name)
	defer s.lock()()
	s.protections = append(s.protections, p)
}

// Unprotect removes a rule.
func (s *Server) Unprotect(name string) {
	defer s.lock()()
	s.protections = slices.DeleteFunc(s.protections, func(p Protection) bool { return p.Name == name })
}

// Protected reports whether a branch's pipelines get the protected variables (C8).
func (s *Server) Protected(branch string) bool {
	defer s.lock()()
	return len(s.rules(branch)) > 0
}

func (s *Server) rules(branch string) []Protection {
	return slices.DeleteFunc(slices.Clone(s.protections), func(p Protection) bool { return !wildcard(p.Name, branch) })
}

func wildcard(pattern, name string) bool {
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(name)
}

// mayUpdate reports whether a user may merge or push to a branch. The most permissive rule wins.
func (s *Server) mayUpdate(u User, branch string) bool {
	a, rules := s.account(u), s.rules(branch)
	return !a.Blocked && a.Role >= Developer && (len(rules) == 0 || slices.ContainsFunc(rules, func(p Protection) bool {
		return p.Merge > 0 && a.Role >= p.Merge || p.Push > 0 && a.Role >= p.Push
	}))
}

func (s *Server) listProtections(r *request) (any, error) {
	return page(r, s.protections, nil, func(p Protection) object {
		return object{
			"name": p.Name, "allow_force_push": p.ForcePush,
			"push_access_levels": []object{{"access_level": p.Push}}, "merge_access_levels": []object{{"access_level": p.Merge}},
		}
	}), nil
}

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

func (s *Server) olderThan(major, minor int) bool {
	version := make([]int, 2)
	_, _ = fmt.Sscanf(s.options.Version, "%d.%d", &version[0], &version[1])
	return slices.Compare(version, []int{major, minor}) < 0
}

func (s *Server) hasVariablesRole() bool { return !s.olderThan(17, 1) }

func (s *Server) projectJSON() object {
	return object{
		"id": ProjectID, "path_with_namespace": s.Project, "default_branch": s.options.DefaultBranch, "web_url": s.WebURL,
	}
}

func (s *Server) getProject(r *request) (any, error) {
	project := s.projectJSON()
	project["visibility"] = map[bool]string{true: "public", false: "private"}[s.options.Public]
	if s.account(r.user).Role >= Maintainer {
		project["ci_allow_fork_pipelines_to_run_in_parent_project"] = !s.options.NoForkPipelines
		if s.hasVariablesRole() {
			project["ci_pipeline_variables_minimum_override_role"] = s.options.VariablesRole
		}
	}
	return project, nil
}

// variablesRoles are the values of the setting, with the least role that each lets set variables (A2.5).
var variablesRoles = map[string]int{"developer": Developer, "maintainer": Maintainer, "owner": Owner, "no_one_allowed": Owner + 1}

func (s *Server) updateProject(r *request) (any, error) {
	const setting = "ci_pipeline_variables_minimum_override_role"
	if role := r.text(setting); role != "" && role != s.options.VariablesRole && s.hasVariablesRole() {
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
