package openstack

import (
	"cmp"
	"context"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

var assignmentTypes = []string{"openstack_identity_role_assignment_v3", "openstack_identity_inherit_role_assignment_v3"}

// namedIn gives the list that knows the id in an argument.
var namedIn = map[string]collection{"project_id": allProjects, "tenant_id": allProjects, "user_id": allUsers, "group_id": allUserGroups, "role_id": allRoles}

// findNames names the projects, users and roles in the plans. A tenant may not ask, and then reads ids.
func findNames(ctx context.Context, s *survey, n notes) {
	for _, r := range s.resources {
		for argument, list := range namedIn {
			for _, id := range []string{r.before.text(argument), r.after.text(argument)} {
				if id == "" || !r.acts() {
					continue
				}
				if at, err := s.siteBefore(ctx, r); err == nil && id != at.token.Project.ID && id != at.token.User.ID {
					names, _ := at.names(ctx, list)
					n[r.stack].name(id, names[id])
				} else if err == nil {
					n[r.stack].name(at.token.Project.ID, at.token.Project.Name)
					n[r.stack].name(at.token.User.ID, at.token.User.Name)
				}
			}
		}
	}
}

func (r *Result) name(id, name string) {
	if r.Names == nil {
		r.Names = map[string]string{}
	}
	if name != "" {
		r.Names[id] = name
	}
}

// checkGrants warns of the role that, under the default policies, reaches every project from any.
func checkGrants(ctx context.Context, s *survey, n notes) {
	for _, g := range s.bySite(ctx, n, "roles", (*resource).creates, assignmentTypes...) {
		roles, _ := g.list(ctx, allRoles)
		for _, r := range g.resources {
			if slices.ContainsFunc(roles, func(role values) bool {
				return role.text("id") == r.after.text("role_id") && strings.EqualFold(role.text("name"), "admin")
			}) {
				n.about(r, report.Find(report.Warning, GrantsAdmin))
			}
		}
	}
}

// checkSight finds the objects that the provider took for deleted, where these credentials get that answer anyway.
func checkSight(ctx context.Context, s *survey, n notes) {
	unseen := map[int][]string{}
	for _, r := range s.resources {
		if r.before != nil || r.remembered == nil || !r.creates() {
			continue
		}
		if at, err := s.site(ctx, r, r.remembered.text("region")); err != nil {
			n.warn(r.stack, "what the credentials see", err)
		} else if hidden, err := s.hiddenFrom(ctx, at, r); err != nil {
			n.warn(r.stack, "what the credentials see", err)
		} else if hidden {
			unseen[r.stack] = append(unseen[r.stack], r.address)
		}
	}
	for stack, addresses := range unseen {
		n.add(stack, report.Refuse(Unseen).Listing(addresses))
	}
}

func (s *survey) hiddenFrom(ctx context.Context, at *site, r *resource) (bool, error) {
	was, own := r.remembered, at.token.Project.ID
	switch owner := was.text("tenant_id"); {
	case r.kind == keyType:
		return cmp.Or(was.text("user_id"), at.token.User.ID) != at.token.User.ID && r.expressions["user_id"] == nil, nil
	case slices.Contains(at.roles(), "admin"):
		return false, nil
	case slices.Contains(assignmentTypes, r.kind):
		// The provider takes a refusal of this question for a no.
		_, err := at.one(ctx, keystone, path.Join(grantPath(was)...), "")
		if forbidden(err) || notFound(err) {
			return forbidden(err), nil
		}
		return false, err
	case r.kind == flavorType:
		return !was.flag("is_public") && !s.anyOf(func(access *resource) bool {
			return slices.ContainsFunc([]values{access.before, access.remembered}, func(v values) bool {
				return v.text("flavor_id") == was.text("id") && v.text("tenant_id") == own
			})
		}, "openstack_compute_flavor_access_v2"), nil
	case owner == "" || owner == own || !strings.HasPrefix(r.kind, "openstack_networking_"):
		return false, nil
	default:
		// Neutron tells another project's quota to just those who can see that project's objects.
		_, err := at.one(ctx, neutron, "quotas/"+url.PathEscape(owner)+"/details.json", "quota")
		if forbidden(err) {
			return true, nil
		}
		return false, err
	}
}

// grantPath lists the roles of an assignment's user or group.
func grantPath(v values) (parts []string) {
	for _, kind := range []string{"project", "domain", "user", "group"} {
		if id := v.text(kind + "_id"); id != "" {
			parts = append(parts, kind+"s", url.PathEscape(id))
		}
	}
	return append(parts, "roles")
}

var namedObject = regexp.MustCompile(`openstack_\w+ [\w/-]+`)

var forbiddenAnswer = regexp.MustCompile(`got 403 instead|"code": ?403|Forbidden`)

// Forbidden explains a plan that failed because its credentials may not read some objects.
func Forbidden(diagnostics []report.Diagnostic) []report.Finding {
	var addresses []string
	for _, d := range diagnostics {
		// An import's error has no address.
		object := cmp.Or(d.Address, namedObject.FindString(d.Summary))
		if d.Error && strings.Contains("."+object, ".openstack_") && forbiddenAnswer.MatchString(d.Summary+d.Detail) {
			addresses = append(addresses, object)
		}
	}
	if slices.Sort(addresses); len(addresses) == 0 {
		return nil
	}
	return []report.Finding{report.Refuse(Unseen).Listing(slices.Compact(addresses))}
}
