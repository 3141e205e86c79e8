package openstack

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	neutronnets "github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// sort is a sort of object that a resource can name.
type sort struct {
	noun   string
	madeBy string
	idKey  string   // the argument of madeBy that chooses an id
	grants []string // the types that let a project see one
	exists func(*site, context.Context, reference) (bool, error)
}

var (
	flavorSort = &sort{"flavor", flavorType, "flavor_id", []string{"openstack_compute_flavor_access_v2"}, (*site).hasFlavor}
	imageSort  = &sort{
		"image", "openstack_images_image_v2", "image_id",
		[]string{"openstack_images_image_access_v2", "openstack_images_image_access_accept_v2"}, (*site).hasImage,
	}
	networkSort = &sort{"network", "openstack_networking_network_v2", "", []string{"openstack_networking_rbac_policy_v2"}, (*site).hasNetwork}
	keypairSort = &sort{"keypair", "openstack_compute_keypair_v2", "", nil, (*site).hasKeypair}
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
			at, err := s.locate(ctx, r)
			exists := false
			if err == nil {
				exists, err = wanted.exists(at, ctx, wanted.reference)
			}
			if err != nil {
				n.skip(r.stack, wanted.noun, err)
			} else if !exists {
				doubt := s.mayAppear(ctx, at, wanted.sort)
				n.about(r, report.Find(levelFor(doubt), Missing,
					"what", wanted.noun, "name", wanted.reference, "project", at.token.Project.Name, "doubt", doubt))
			}
		}
	}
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
	case len(s.unread) > 0 || s.anyOf((*resource).acts, "openstack_orchestration_stack_v1") ||
		slices.ContainsFunc(s.plans, func(p *plan) bool { return p.runsCommands }):
		return "commands"
	case what == keypairSort && at.onlyReads():
		// Keypairs belong to users. A reader stands for the user who applies only through that user's
		// application credential, and a user who owns no keypair at all is likely someone else.
		if owned, _ := at.keypairs(ctx); at.token.Application == nil || len(owned) == 0 {
			return "user"
		}
	}
	return ""
}

func (s *site) hasFlavor(ctx context.Context, ref reference) (bool, error) {
	fitting, err := s.flavors(ctx, ref)
	return len(fitting) > 0, err
}

func (s *site) hasImage(ctx context.Context, ref reference) (bool, error) {
	return ask(s, glance, "image "+ref.id+"/"+ref.name, func(client *gophercloud.ServiceClient) (bool, error) {
		if ref.id != "" {
			// Only a request by id finds hidden and community images.
			if err := images.Get(ctx, client, url.PathEscape(ref.id)).Err; !notFound(err) {
				return err == nil, err
			}
		}
		if ref.name == "" {
			return false, nil
		}
		found, err := list(ctx, images.List(client, images.ListOpts{Name: ref.name}), images.ExtractImages)
		return len(found) > 0, err
	})
}

func (s *site) hasNetwork(ctx context.Context, ref reference) (bool, error) {
	return ask(s, neutron, "network "+ref.id+"/"+ref.name, func(client *gophercloud.ServiceClient) (bool, error) {
		found, err := list(ctx, neutronnets.List(client, neutronnets.ListOpts{ID: ref.id, Name: ref.name}), neutronnets.ExtractNetworks)
		return len(found) > 0, err
	})
}

func (s *site) keypairs(ctx context.Context) ([]keypairs.KeyPair, error) {
	return ask(s, nova, "keypairs", func(client *gophercloud.ServiceClient) ([]keypairs.KeyPair, error) {
		return list(ctx, keypairs.List(client, nil), keypairs.ExtractKeyPairs)
	})
}

// Nova's database may compare names without regard to case.
func (s *site) hasKeypair(ctx context.Context, ref reference) (bool, error) {
	owned, err := s.keypairs(ctx)
	return slices.ContainsFunc(owned, func(pair keypairs.KeyPair) bool { return strings.EqualFold(pair.Name, ref.name) }), err
}
