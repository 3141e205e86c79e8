package openstack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"gitlab.com/tofubot/tofubot/internal/report"
)

func (r *resource) exists() bool { return r.before != nil }

// findStrayAssignments lists the roles on managed projects that no state holds.
func findStrayAssignments(ctx context.Context, s *survey, n notes) {
	for _, g := range s.bySite(ctx, n, "role assignments", (*resource).exists, projectType) {
		all, _ := g.list(ctx, allAssignments)
		for _, a := range all {
			project, user, group, role := a.object("scope").object("project"), a.object("user"), a.object("group"), a.object("role")
			id := strings.Join([]string{"", project.text("id"), group.text("id"), user.text("id"), role.text("id")}, "/")
			holders, kind := s.byID[project.text("id")], assignmentTypes[0]
			i := slices.IndexFunc(holders, func(r *resource) bool { return r.kind == projectType })
			if i < 0 || s.byID[id] != nil || !slices.Contains(g.resources, holders[i]) {
				continue
			} else if a.object("scope")["OS-INHERIT:inherited_to"] != nil {
				kind = assignmentTypes[1]
			}
			who := cmp.Or(user.text("name"), group.text("name"))
			f := report.Find(report.Warning, report.Stray, "what", "assignment", "name", who, "role", role.text("name"), "project", project.text("name"))
			s.stray(n, holders[i], f, kind, fmt.Sprintf("%s_%s_%s_%.4s", project.text("name"), who, role.text("name"), report.ID(id)), id, func(body *hclwrite.Body) {
				setTexts(body, "project_id", project.text("id"), "user_id", user.text("id"), "group_id", group.text("id"), "role_id", role.text("id"))
			})
		}
	}
}

// unmanagedKinds are the values of openstack.unmanaged.
var unmanagedKinds = []struct {
	setting, noun, kind string
	collection
	fill func(*hclwrite.Body, values)
}{
	{"flavors", "flavor", flavorType, allFlavors, func(body *hclwrite.Body, v values) {
		for _, name := range []string{"vcpus", "ram", "disk"} {
			setNumber(body, name, v.number(name))
		}
		for _, optional := range [][2]string{{"swap", "swap"}, {"ephemeral", "OS-FLV-EXT-DATA:ephemeral"}} {
			if size := v.number(optional[1]); size > 0 {
				setNumber(body, optional[0], size)
			}
		}
		body.SetAttributeValue("is_public", cty.BoolVal(v.flag("os-flavor-access:is_public")))
	}},
	{"networks", "network", networkType, sharedNetworks, func(body *hclwrite.Body, v values) {
		setTexts(body, "description", v.text("description"))
		body.SetAttributeValue("shared", cty.True)
		setTags(body, v)
	}},
	{"projects", "project", projectType, allProjects, func(body *hclwrite.Body, v values) {
		if setTexts(body, "description", v.text("description")); !v.flag("enabled") {
			body.SetAttributeValue("enabled", cty.False)
		}
		setTags(body, v)
	}},
}

func setTags(body *hclwrite.Body, v values) {
	var tags []cty.Value
	for _, tag := range v.texts("tags") {
		tags = append(tags, cty.StringVal(tag))
	}
	if len(tags) > 0 {
		body.SetAttributeValue("tags", cty.ListVal(tags))
	}
}

// findUnmanaged tells the first stack that holds objects of a kind, or else the first, of those that no state holds.
func findUnmanaged(ctx context.Context, s *survey, n notes) {
	for _, u := range unmanagedKinds {
		if !slices.Contains(s.Unmanaged, u.setting) || len(s.resources) == 0 {
			continue
		}
		groups := s.bySite(ctx, n, "unmanaged "+u.setting, (*resource).exists, u.kind)
		if first := s.resources[0]; len(groups) == 0 {
			groups = s.bySite(ctx, n, "unmanaged "+u.setting, func(r *resource) bool { return r == first }, first.kind)
		}
		for _, g := range groups {
			all, ok := g.list(ctx, u.collection)
			for _, object := range all {
				id, name := object.text("id"), object.text("name")
				clouds := u.kind == projectType && (id == g.token.Project.ID || slices.Contains([]string{"admin", "service", "services"}, name))
				if s.byID[id] == nil && !clouds {
					f := report.Find(report.Warning, report.Stray, "what", u.noun, "name", name)
					s.stray(n, g.resources[0], f, u.kind, fmt.Sprintf("%s_%.4s", name, report.ID(id)), id, func(body *hclwrite.Body) {
						setTexts(body, "name", name)
						u.fill(body, object)
					})
				}
			}
			if ok && u.kind == projectType {
				g.findLeftovers(ctx, s, idsOf(all, func(project values) string { return project.text("id") }))
			}
		}
	}
}

// findLeftovers lists what belongs to a project that Keystone no longer has.
func (g siteGroup) findLeftovers(ctx context.Context, s *survey, projects []string) {
	for _, kind := range belongings {
		all, _ := g.list(ctx, kind.collection)
		for _, object := range all {
			owner := projectOf(object)
			if owner == "" || slices.Contains(projects, owner) || s.byID[object.text("id")] != nil {
				continue
			}
			// The list may be of one domain, or older than the object.
			if _, err := g.one(ctx, keystone, "projects/"+owner, "project"); notFound(err) {
				g.notes.add(g.resources[0].stack, report.Find(report.Warning, report.Stray,
					"what", "leftover", "name", describeBelonging(kind.noun, object), "project", owner, "id", object.text("id")))
			}
		}
	}
}
