package openstack

import (
	"context"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// checkNames finds the names that fit several objects, where the apply needs one.
func checkNames(ctx context.Context, s *survey, n notes) {
	for _, r := range s.resources {
		for _, wanted := range s.uniqueNames(r) {
			at, ids, err := s.lookUp(ctx, r, wanted)
			if err != nil {
				n.skip(r.stack, wanted.noun, err)
				continue
			}
			count, most := s.matches(ctx, at, r, wanted, ids)
			doubt := ""
			if count < 2 {
				count, doubt = most, "order"
			} else if s.actsUnseen() {
				doubt = "commands"
			}
			if count > 1 {
				n.about(r, report.Find(levelFor(doubt), NameTwice,
					"what", wanted.noun, "name", wanted.name, "count", count, "project", at.token.Project.Name, "doubt", doubt))
			}
		}
	}
}

// uniqueNames leaves out flavors and keypairs, whose names the cloud keeps apart, and a floating IP's
// pool, for which the provider takes the first match.
func (s *survey) uniqueNames(r *resource) []need {
	needs := slices.DeleteFunc(s.needs(r), func(n need) bool {
		return n.name == "" || n.sort != imageSort && (n.sort != networkSort || r.kind != serverType)
	})
	if r.kind != serverType || !r.creates() && !r.updates() {
		return needs
	}
	for _, name := range r.after.texts("security_groups") {
		if name != "default" && (r.creates() || !slices.Contains(r.before.texts("security_groups"), name)) {
			needs = append(needs, need{groupSort, reference{name: name}})
		}
	}
	return needs
}

// matches returns how many objects have the name when the apply comes to r, in the luckiest order of
// steps and in the unluckiest. ids are those that have it now.
func (s *survey) matches(ctx context.Context, at *site, r *resource, wanted need, ids []string) (least, most int) {
	least, most = len(ids), len(ids)
	for _, other := range s.byKind[wanted.madeBy] {
		awaited := other.stack == r.stack && other.module == r.module && r.expressions.refersTo(other.block)
		if slices.Contains(ids, other.before.text("id")) && (other.deletes() || other.changes("name")) {
			least--
			if other.actions.DestroyBeforeCreate() && other.wants("name") == wanted.name || awaited && other.updates() {
				most--
			}
		}
		if other.wants("name") == wanted.name && s.makesIn(ctx, other, at) {
			most++
			if awaited {
				least++
			}
		}
	}
	return least, most
}

// makesIn reports whether the resource's object will belong to the site's project.
func (s *survey) makesIn(ctx context.Context, r *resource, at *site) bool {
	there, err := s.locate(ctx, r)
	return err == nil && there.place() == at.place() && !r.pending("tenant_id") && there.owner(r.after) == at.token.Project.ID
}
