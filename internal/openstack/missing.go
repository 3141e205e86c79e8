package openstack

import (
	"context"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// sort is a sort of object that a resource can name.
type sort struct {
	noun   string
	madeBy string
	idKey  string   // the argument of madeBy that chooses an id
	grants []string // the types that let a project see one
	find   func(*site, context.Context, reference) (ids []string, err error)
}

var (
	flavorSort = &sort{"flavor", flavorType, "flavor_id", []string{"openstack_compute_flavor_access_v2"}, (*site).findFlavors}
	imageSort  = &sort{
		"image", "openstack_images_image_v2", "image_id",
		[]string{"openstack_images_image_access_v2", "openstack_images_image_access_accept_v2"}, (*site).findImages,
	}
	networkSort = &sort{"network", networkType, "", []string{"openstack_networking_rbac_policy_v2"}, (*site).findNetworks}
	keypairSort = &sort{"keypair", keyType, "", nil, (*site).findKeypairs}
	groupSort   = &sort{"security group", groupType, "", nil, (*site).findGroups}
)

type need struct {
	*sort
	reference
}

func checkReferences(ctx context.Context, s *survey, n notes) {
	for _, r := range s.resources {
		for _, wanted := range s.needs(r) {
			if wanted.String() == "" || s.anyOf(wanted.providedBy, wanted.madeBy) {
				continue
			}
			if at, ids, err := s.lookUp(ctx, r, wanted); err != nil {
				n.skip(r.stack, wanted.noun, err)
			} else if len(ids) == 0 {
				doubt := s.mayAppear(ctx, at, wanted.sort)
				n.about(r, report.Find(levelFor(doubt), Missing,
					"what", wanted.noun, "name", wanted.reference, "project", at.token.Project.Name, "doubt", doubt))
			}
		}
	}
}

// lookUp returns what the resource's provider would find now.
func (s *survey) lookUp(ctx context.Context, r *resource, wanted need) (at *site, ids []string, err error) {
	if at, err = s.locate(ctx, r); err == nil {
		ids, err = wanted.find(at, ctx, wanted.reference)
	}
	return at, ids, err
}

// needs lists what the apply will look up for the resource.
func (s *survey) needs(r *resource) []need {
	switch r.kind {
	case serverType:
		return s.serverNeeds(r)
	case "openstack_blockstorage_volume_v3":
		image := r.wants("image_id") // Cinder takes a name here too
		return []need{{imageSort, reference{id: image, name: image}}}
	case "openstack_networking_port_v2", "openstack_networking_subnet_v2", serverInterfaceType:
		return []need{{networkSort, reference{id: r.wants("network_id")}}}
	case "openstack_networking_router_v2":
		return []need{{networkSort, reference{id: r.wants("external_network_id")}}}
	case "openstack_networking_floatingip_v2":
		return []need{{networkSort, reference{name: r.wants("pool")}}}
	}
	return nil
}

func (s *survey) serverNeeds(r *resource) []need {
	needs := []need{{flavorSort, s.wanted(r, "flavor")}, {keypairSort, reference{name: r.wants("key_pair")}}}
	if bootsFromImage(r.after) && !r.unknown.flag("block_device") {
		needs = append(needs, need{imageSort, s.wanted(r, "image")})
	}
	if !r.creates() {
		return needs
	}
	for _, device := range r.after.blocks("block_device") {
		if device.text("source_type") == "image" && device.text("destination_type") == "volume" {
			needs = append(needs, need{imageSort, reference{id: device.text("uuid")}})
		}
	}
	attached, written := r.after.blocks("network"), r.expressions.blocks("network")
	for i, network := range attached {
		var code values
		if len(written) == len(attached) {
			code = written[i]
		}
		// A port beats an id, and an id beats a name.
		switch {
		case network.text("port") != "" || code["port"] != nil:
		case network.text("uuid") != "" || code["uuid"] != nil:
			needs = append(needs, need{networkSort, reference{id: network.text("uuid")}})
		default:
			needs = append(needs, need{networkSort, reference{name: network.text("name")}})
		}
	}
	return needs
}

// providedBy reports whether applying the resource may bring what is needed into being, or into view.
func (n need) providedBy(r *resource) bool {
	if !r.creates() && !r.updates() {
		return false
	}
	return n.name != "" && (r.after.text("name") == n.name || r.unknown.flag("name")) ||
		n.id != "" && (r.after.text("id") == n.id || r.after.text(n.idKey) == n.id || r.pending(n.idKey))
}

// mayAppear says why something that we cannot find may be there for the apply.
func (s *survey) mayAppear(ctx context.Context, at *site, what *sort) string {
	switch {
	case s.anyOf((*resource).acts, what.grants...):
		return "access"
	case s.actsUnseen():
		return "commands"
	case what == keypairSort && at.mayBeAnotherUser(ctx):
		return "user"
	}
	return ""
}

// actsUnseen reports whether the apply may make or delete objects that no plan shows.
func (s *survey) actsUnseen() bool {
	return len(s.unread) > 0 || s.anyOf((*resource).acts, "openstack_orchestration_stack_v1") ||
		slices.ContainsFunc(s.plans, func(p *plan) bool { return p.runsCommands })
}
