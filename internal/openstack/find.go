package openstack

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	secgroups "github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	neutronnets "github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
)

func idsOf[T any](objects []T, id func(T) string) (ids []string) {
	for _, object := range objects {
		ids = append(ids, id(object))
	}
	return ids
}

func (s *site) findFlavors(ctx context.Context, ref reference) ([]string, error) {
	fitting, err := s.flavors(ctx, ref)
	return idsOf(fitting, func(f flavors.Flavor) string { return f.ID }), err
}

func (s *site) findImages(ctx context.Context, ref reference) ([]string, error) {
	return ask(s, glance, "image "+ref.id+"/"+ref.name, func(client *gophercloud.ServiceClient) ([]string, error) {
		if ref.id != "" {
			// Only a request by id finds hidden and community images.
			if err := images.Get(ctx, client, url.PathEscape(ref.id)).Err; !notFound(err) {
				return []string{ref.id}, err
			}
		}
		if ref.name == "" {
			return nil, nil
		}
		found, err := list(ctx, images.List(client, images.ListOpts{Name: ref.name}), images.ExtractImages)
		return idsOf(found, func(image images.Image) string { return image.ID }), err
	})
}

func (s *site) findNetworks(ctx context.Context, ref reference) ([]string, error) {
	return ask(s, neutron, "network "+ref.id+"/"+ref.name, func(client *gophercloud.ServiceClient) ([]string, error) {
		found, err := list(ctx, neutronnets.List(client, neutronnets.ListOpts{ID: ref.id, Name: ref.name}), neutronnets.ExtractNetworks)
		if len(found) > 1 { // the provider chooses among the active ones
			found = slices.DeleteFunc(found, func(network neutronnets.Network) bool { return network.Status != "ACTIVE" })
		}
		return idsOf(found, func(network neutronnets.Network) string { return network.ID }), err
	})
}

// Nova looks only among the project's own groups, also for an administrator.
func (s *site) findGroups(ctx context.Context, ref reference) ([]string, error) {
	return ask(s, neutron, "groups "+ref.name, func(client *gophercloud.ServiceClient) ([]string, error) {
		found, err := list(ctx, secgroups.List(client, secgroups.ListOpts{Name: ref.name, TenantID: s.token.Project.ID}), secgroups.ExtractGroups)
		return idsOf(found, func(group secgroups.SecGroup) string { return group.ID }), err
	})
}

// keypairs returns the names of the user's own.
func (s *site) keypairs(ctx context.Context) ([]string, error) {
	return ask(s, nova, "keypairs", func(client *gophercloud.ServiceClient) ([]string, error) {
		owned, err := list(ctx, keypairs.List(client, nil), keypairs.ExtractKeyPairs)
		return idsOf(owned, func(pair keypairs.KeyPair) string { return pair.Name }), err
	})
}

// Nova's database may compare names without regard to case.
func (s *site) findKeypairs(ctx context.Context, ref reference) ([]string, error) {
	owned, err := s.keypairs(ctx)
	return slices.DeleteFunc(slices.Clone(owned), func(name string) bool { return !strings.EqualFold(name, ref.name) }), err
}

// mayBeAnotherUser reports whether the user who applies may have other keypairs. A reader stands for that
// user only through their application credential, and one who owns no keypair at all is likely someone else.
func (s *site) mayBeAnotherUser(ctx context.Context) bool {
	if !s.onlyReads() {
		return false
	}
	owned, _ := s.keypairs(ctx)
	return s.token.Application == nil || len(owned) == 0
}
