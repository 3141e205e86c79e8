package openstack

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"

	"github.com/gophercloud/gophercloud/v2"
)

// collection is a list that a service keeps. key is its name in the answer.
type collection struct {
	api       service
	path, key string
}

var (
	allProjects    = collection{keystone, "projects", "projects"}
	allUsers       = collection{keystone, "users", "users"}
	allUserGroups  = collection{keystone, "groups", "groups"}
	allRoles       = collection{keystone, "roles", "roles"}
	allAssignments = collection{keystone, "role_assignments?include_names=true", "role_assignments"}
	allServers     = collection{nova, "servers/detail?all_tenants=1", "servers"}
	allFlavors     = collection{nova, "flavors/detail?is_public=None", "flavors"}
	allVolumes     = collection{cinder, "volumes/detail?all_tenants=1", "volumes"}
	allAddresses   = collection{neutron, "floatingips", "floatingips"}
	allPorts       = collection{neutron, "ports", "ports"}
	sharedNetworks = collection{neutron, "networks?shared=true", "networks"}
	allGroups      = collection{neutron, "security-groups", "security_groups"}
	allRules       = collection{neutron, "security-group-rules", "security_group_rules"}
)

// where narrows one of Neutron's to some ids. Past the length of a URL it is the whole list, so the caller filters too.
func (c collection) where(field string, ids []string) collection {
	const most = 50
	if ids = slices.Compact(slices.Sorted(slices.Values(ids))); len(ids) <= most {
		c.path += "?" + url.Values{field: ids}.Encode()
	}
	return c
}

// all reads every page, once for each site.
func (s *site) all(ctx context.Context, c collection) ([]values, error) {
	return ask(s, c.api, "list "+c.path, func(client *gophercloud.ServiceClient) (items []values, err error) {
		first := client.ServiceURL(c.path)
		for address := first; ; {
			var page values
			if _, err := client.Get(ctx, address, &page, nil); err != nil { //nolint:bodyclose // closed by gophercloud
				return nil, err
			} else if page.flag("truncated") {
				return nil, errors.New("its list of " + c.key + " is cut off by list_limit")
			}
			items = append(items, page.blocks(c.key)...)
			links := page.blocks(c.key + "_links")
			i := slices.IndexFunc(links, func(link values) bool { return link.text("rel") == "next" })
			if i < 0 || len(page.blocks(c.key)) == 0 {
				return items, nil
			}
			// A link may name a host that only the service knows, so only its query is taken.
			next, err := url.Parse(links[i].text("href"))
			if err != nil {
				return nil, err
			}
			own, _ := url.Parse(first) // it has just been asked
			own.RawQuery = next.RawQuery
			address = own.String()
		}
	})
}

// one reads an object, once for each site.
func (s *site) one(ctx context.Context, api service, path, key string) (values, error) {
	return ask(s, api, "get "+path, func(client *gophercloud.ServiceClient) (values, error) {
		var answer values
		_, err := client.Get(ctx, client.ServiceURL(path), &answer, nil) //nolint:bodyclose // closed by gophercloud
		return answer.object(key), err
	})
}

// names returns those of one of Keystone's lists, by id.
func (s *site) names(ctx context.Context, c collection) (map[string]string, error) {
	return once(&s.answers, "names "+c.path, func() (map[string]string, error) {
		all, err := s.all(ctx, c)
		names := map[string]string{}
		for _, object := range all {
			names[object.text("id")] = object.text("name")
		}
		return names, err
	})
}

// projectName is the id, if Keystone does not tell.
func (s *site) projectName(ctx context.Context, id string) string {
	if id == s.token.Project.ID {
		return s.token.Project.Name
	}
	names, _ := s.names(ctx, allProjects)
	return cmp.Or(names[id], id)
}

func projectOf(object values) string {
	return cmp.Or(object.text("tenant_id"), object.text("project_id"), object.text("os-vol-tenant-attr:tenant_id"))
}

// bySite groups the resources of some types for which a test holds. It notes those whose cloud cannot be reached.
func (s *survey) bySite(ctx context.Context, n notes, check string, test func(*resource) bool, kinds ...string) (groups []siteGroup) {
	for _, kind := range kinds {
		for _, r := range s.byKind[kind] {
			if !test(r) {
				continue
			}
			at, err := s.siteBefore(ctx, r)
			if r.before == nil {
				at, err = s.locate(ctx, r)
			}
			if err != nil {
				n.warn(r.stack, check, err)
			} else if i := slices.IndexFunc(groups, func(g siteGroup) bool { return g.site == at }); i >= 0 {
				groups[i].resources = append(groups[i].resources, r)
			} else {
				groups = append(groups, siteGroup{at, []*resource{r}, n, check})
			}
		}
	}
	return groups
}

type siteGroup struct {
	*site
	resources []*resource
	notes     notes
	check     string
}

// list warns the group's stacks if it cannot be had.
func (g siteGroup) list(ctx context.Context, c collection) (all []values, ok bool) {
	all, err := g.all(ctx, c)
	if err != nil {
		for _, r := range g.resources {
			g.notes.warn(r.stack, g.check, err)
		}
	}
	return all, err == nil
}

func (g siteGroup) texts(of func(*resource) string) []string { return idsOf(g.resources, of) }
