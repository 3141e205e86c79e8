package openstack

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// checkExisting blocks the creation of what the cloud takes only once.
func checkExisting(ctx context.Context, s *survey, n notes) {
	named := func(r *resource) bool {
		return r.wants("name") != "" && (r.wants("name") != r.before.text("name") || r.actions.CreateBeforeDestroy())
	}
	for _, unique := range []struct {
		kind string
		collection
	}{{projectType, allProjects}, {userType, allUsers}, {"openstack_identity_group_v3", allUserGroups}, {"openstack_identity_role_v3", allRoles}, {flavorType, allFlavors}} {
		for _, g := range s.bySite(ctx, n, "names", named, unique.kind) {
			all, _ := g.list(ctx, unique.collection)
			for _, r := range g.resources {
				s.tellExisting(n, r, filter(all, func(object values) bool { return g.sameName(r, object) }))
			}
		}
	}
	decided := func(r *resource) bool {
		return r.creates() && !slices.ContainsFunc(append(slices.Clone(ruleFields), "security_group_id", "direction", "ethertype"), r.pending)
	}
	for _, g := range s.bySite(ctx, n, "rules", decided, ruleType) {
		all, _ := g.list(ctx, allRules.where("security_group_id", g.texts(func(r *resource) string { return r.after.text("security_group_id") })))
		alike := map[string][]values{}
		for _, rule := range all {
			alike[ruleIdentity(rule)] = append(alike[ruleIdentity(rule)], rule)
		}
		for _, r := range g.resources {
			s.tellExisting(n, r, alike[ruleIdentity(r.after)])
		}
	}
}

// Keystone keeps names apart within a domain, and puts a new project or user into the token's.
func (s *site) sameName(r *resource, object values) bool {
	domain := r.after.text("domain_id")
	if r.kind != flavorType && r.kind != "openstack_identity_role_v3" {
		domain = cmp.Or(domain, s.token.Project.Domain.ID)
	}
	return strings.EqualFold(object.text("name"), r.wants("name")) && object.text("domain_id") == domain && !r.pending("domain_id")
}

// ruleIdentity is equal for the rules that Neutron takes for one.
func ruleIdentity(v values) string {
	r := ruleOf(v)
	r.Protocol = strings.ToLower(r.Protocol)
	r.Protocol = cmp.Or(map[string]string{"1": "icmp", "6": "tcp", "17": "udp"}[r.Protocol], r.Protocol)
	if strings.HasSuffix(r.RemoteIPPrefix, "/0") {
		r.RemoteIPPrefix = ""
	}
	return r.SecGroupID + " " + describe(r)
}

func (s *survey) tellExisting(n notes, r *resource, existing []values) {
	for _, object := range existing {
		id := object.text("id")
		if slices.ContainsFunc(s.byID[id], func(holder *resource) bool {
			return holder.deletes() && (holder != r || !r.actions.CreateBeforeDestroy()) || holder.changes("name")
		}) {
			continue
		}
		f := report.Find(s.certain(), Exists, "address", r.address, "id", id)
		if holders := s.byID[id]; len(holders) > 0 {
			f.Args["holder"] = holders[0].address
		} else if r.before == nil {
			f = f.Showing(s.adoption(r, r.address, id).text())
			s.noteVariable(n, r.stack)
		}
		n.add(r.stack, f)
	}
}

// checkVolumes needs no call, but a cloud may allow what the provider's default does not.
func checkVolumes(_ context.Context, s *survey, n notes) {
	for _, r := range s.resources {
		if !r.isVolume() || !r.changes("size") || r.unknown.flag("size") {
			continue
		}
		detached := s.anyOf(func(attach *resource) bool { return attach.deletes() && attach.before.text("volume_id") == r.id() }, "openstack_compute_volume_attach_v2")
		switch {
		case r.after.number("size") < r.before.number("size"):
			n.about(r, report.Refuse(CannotResize, "shrinks", true))
		case len(r.before.blocks("attachment")) > 0 && !r.after.flag("enable_online_resize") && !detached:
			n.about(r, report.Refuse(CannotResize, "shrinks", false))
		}
	}
}
