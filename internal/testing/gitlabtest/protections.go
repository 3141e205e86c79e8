package gitlabtest

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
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

func (s *Server) mayPush(u User, branch string, forced bool) bool {
	a, rules := s.account(u), s.rules(branch)
	allowed := slices.ContainsFunc(rules, func(p Protection) bool { return p.Push > 0 && a.Role >= p.Push })
	return a.Role >= Developer && (len(rules) == 0 || allowed && (!forced || slices.ContainsFunc(rules, func(p Protection) bool { return p.ForcePush })))
}

// Protections lists the rules for branches, and the names of protected tags.
func (s *Server) Protections() (branches []Protection, tags []string) {
	defer s.lock()()
	return slices.Clone(s.protections), slices.Clone(s.protectedTags)
}

func (r *request) level(name string) int {
	level, err := strconv.Atoi(r.text(name))
	if err != nil {
		return Maintainer
	}
	return level
}

func (s *Server) postProtection(r *request) (any, error) {
	p := Protection{Name: r.text("name"), Push: r.level("push_access_level"), Merge: r.level("merge_access_level"), ForcePush: r.flag("allow_force_push", false)}
	if slices.ContainsFunc(s.protections, func(other Protection) bool { return other.Name == p.Name }) {
		return nil, refuse(http.StatusConflict, "Protected branch '"+p.Name+"' already exists")
	}
	s.protections = append(s.protections, p)
	return object{"name": p.Name}, nil
}

func (s *Server) deleteProtection(r *request) (any, error) {
	at := slices.IndexFunc(s.protections, func(p Protection) bool { return p.Name == r.PathValue("name") })
	if at < 0 {
		return nil, errNotFound
	}
	s.protections = slices.Delete(s.protections, at, at+1)
	return nil, nil
}

func (s *Server) listProtectedTags(r *request) (any, error) {
	return page(r, s.protectedTags, nil, func(name string) object { return object{"name": name} }), nil
}

func (s *Server) postProtectedTag(r *request) (any, error) {
	if slices.Contains(s.protectedTags, r.text("name")) {
		return nil, refuse(http.StatusUnprocessableEntity, []string{"Name has already been taken"})
	}
	s.protectedTags = append(s.protectedTags, r.text("name"))
	return object{"name": r.text("name")}, nil
}
