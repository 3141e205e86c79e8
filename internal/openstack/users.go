package openstack

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// checkUsers says who depends on what the plans destroy.
func checkUsers(ctx context.Context, s *survey, n notes) {
	for _, g := range s.bySite(ctx, n, "what projects hold", (*resource).deletes, projectType) {
		s.checkHoldings(ctx, g)
	}
	for _, g := range s.bySite(ctx, n, "who uses it", (*resource).deletes, flavorType) {
		servers, _ := g.list(ctx, allServers)
		for _, r := range g.resources {
			g.tellUsers(ctx, s, r, filter(servers, func(server values) bool { return server.object("flavor").text("id") == r.id() }))
		}
	}
	for _, g := range s.bySite(ctx, n, "who uses it", (*resource).deletes, networkType, subnetType) {
		ports, _ := g.list(ctx, allPorts.where("network_id", g.texts(func(r *resource) string { return cmp.Or(r.before.text("network_id"), r.id()) })))
		for _, r := range g.resources {
			s.checkPorts(ctx, g, r, ports)
		}
	}
	for _, g := range s.bySite(ctx, n, "who uses it", (*resource).deletes, groupType) {
		ports, _ := g.list(ctx, allPorts.where("security_groups", g.texts((*resource).id)))
		for _, r := range g.resources {
			g.tellUsers(ctx, s, r, filter(ports, func(port values) bool { return slices.Contains(port.texts("security_groups"), r.id()) }))
		}
	}
}

func filter(all []values, keep func(values) bool) []values {
	return slices.DeleteFunc(slices.Clone(all), func(v values) bool { return !keep(v) })
}

// holders returns the resources that stand for an object, or for the server or router whose port it is.
func (s *survey) holders(object values) []*resource {
	return slices.Concat(s.byID[object.text("id")], s.byID[object.text("device_id")])
}

// goes reports whether the plans delete an object.
func (s *survey) goes(object values) bool {
	takesVolumes := func(server *resource) bool {
		return server.deletes() && slices.ContainsFunc(server.before.blocks("block_device"), func(device values) bool { return device.flag("delete_on_termination") })
	}
	if slices.ContainsFunc(object.blocks("attachments"), func(a values) bool { return slices.ContainsFunc(s.byID[a.text("server_id")], takesVolumes) }) {
		return true
	}
	return slices.ContainsFunc(s.holders(object), (*resource).deletes)
}

// tellUsers counts the servers, or ports, that another state than the resource's holds, or none.
func (g siteGroup) tellUsers(ctx context.Context, s *survey, r *resource, users []values) {
	servers, others, byProject := map[string]bool{}, 0, map[string]int{}
	for _, user := range users {
		server := cmp.Or(user.text("device_id"), user.text("id"))
		switch _, isPort := user["device_owner"]; {
		case servers[server], slices.ContainsFunc(s.holders(user), func(holder *resource) bool { return holder.stack == r.stack }):
			continue
		case isPort && !strings.HasPrefix(user.text("device_owner"), "compute:"):
			others++
		default:
			servers[server] = true
		}
		byProject[g.projectName(ctx, projectOf(user))]++
	}
	var items []string
	for project, count := range byProject {
		items = append(items, fmt.Sprintf("%s: %d", project, count))
	}
	if slices.Sort(items); len(items) > 0 {
		g.notes.add(r.stack, report.Find(report.Warning, InUse,
			"address", r.address, "servers", len(servers), "ports", others, "projects", len(items), "flavor", r.kind == flavorType).Listing(items))
	}
}

// checkPorts blocks the deletion of a network or a subnet that keeps a port.
func (s *survey) checkPorts(ctx context.Context, g siteGroup, r *resource, ports []values) {
	ports = filter(ports, func(port values) bool {
		inSubnet := slices.ContainsFunc(port.blocks("fixed_ips"), func(ip values) bool { return ip.text("subnet_id") == r.id() })
		neutrons := slices.Contains([]string{"network:dhcp", "network:distributed"}, port.text("device_owner"))
		return (inSubnet || port.text("network_id") == r.id()) && !neutrons
	})
	g.tellUsers(ctx, s, r, ports)
	var stay []string
	for _, port := range ports {
		// One that is updated may leave in time, unless the old subnet must go first.
		moves := !r.actions.DestroyBeforeCreate() && slices.ContainsFunc(s.holders(port), (*resource).acts)
		if !s.goes(port) && !moves {
			addresses := idsOf(port.blocks("fixed_ips"), func(ip values) string { return ip.text("ip_address") })
			stay = append(stay, fmt.Sprintf("%s (%s) in %s", port.text("id"), strings.Join(addresses, ", "), g.projectName(ctx, projectOf(port))))
		}
	}
	// Neutron takes back by itself the addresses that hosts choose.
	if mode := r.before.text("ipv6_address_mode"); len(stay) > 0 && mode != "slaac" && mode != "dhcpv6-stateless" {
		g.notes.add(r.stack, report.Find(s.certain(), HasPorts, "address", r.address).Listing(stay))
	}
}

// certain is the level of a failure that only what no plan shows could still avert, such as the ports that go with a load balancer.
func (s *survey) certain() report.Level {
	if s.actsUnseen() || s.deletesOpaque("") {
		return report.Warning
	}
	return report.Blocking
}

// deletesOpaque reports whether the plans delete something that takes unknown objects with it, and may be a project's. "" is any project.
func (s *survey) deletesOpaque(project string) bool {
	return s.anyOf(func(r *resource) bool {
		return r.deletes() && (project == "" || cmp.Or(projectOf(r.before), project) == project)
	}, slices.Collect(maps.Keys(opaque))...)
}

// belongings are what outlives a project, since Keystone asks no other service before it deletes one.
var belongings = []struct {
	noun string
	collection
}{{"server", allServers}, {"volume", allVolumes}, {"floating IP", allAddresses}}

func describeBelonging(noun string, object values) string {
	return fmt.Sprintf("%s %s (%s)", noun, cmp.Or(object.text("name"), object.text("floating_ip_address"), "with no name"), object.text("id"))
}

func (s *survey) checkHoldings(ctx context.Context, g siteGroup) {
	for _, kind := range belongings {
		all, _ := g.list(ctx, kind.collection)
		for _, r := range g.resources {
			// A provisioner is no reason to doubt: this harm is silent, where the others only fail the apply.
			level := report.Blocking
			if s.deletesOpaque(r.id()) {
				level = report.Warning
			}
			for _, object := range all {
				if projectOf(object) == r.id() && !s.goes(object) {
					g.notes.add(r.stack, report.Find(level, ProjectHolds, "project", r.before.text("name")).Listing([]string{describeBelonging(kind.noun, object)}))
				}
			}
		}
	}
}
