package openstack

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
)

var errUnknownFlavor = errors.New("the flavor is not known")

// flavors returns those that fit the reference, from the list that the provider searches too.
func (s *site) flavors(ctx context.Context, ref reference) ([]flavors.Flavor, error) {
	all, err := ask(s, nova, "flavors", func(client *gophercloud.ServiceClient) ([]flavors.Flavor, error) {
		return list(ctx, flavors.ListDetail(client, nil), flavors.ExtractFlavors)
	})
	var fitting []flavors.Flavor
	for _, flavor := range all {
		if ref.id != "" && flavor.ID == ref.id || ref.id == "" && flavor.Name == ref.name {
			fitting = append(fitting, flavor)
		}
	}
	if err != nil || len(fitting) > 0 || ref.id == "" {
		return fitting, err
	}
	// An administrator can use private flavors that the list leaves out.
	flavor, err := ask(s, nova, "flavor "+ref.id, func(client *gophercloud.ServiceClient) (*flavors.Flavor, error) {
		return flavors.Get(ctx, client, url.PathEscape(ref.id)).Extract()
	})
	if notFound(err) {
		return nil, nil
	}
	if err != nil || flavor == nil {
		return nil, cmp.Or(err, errUnknownFlavor)
	}
	return []flavors.Flavor{*flavor}, nil
}

func (s *site) flavor(ctx context.Context, ref reference) (flavors.Flavor, error) {
	if ref.String() == "" {
		return flavors.Flavor{}, errUnknownFlavor
	}
	fitting, err := s.flavors(ctx, ref)
	if len(fitting) != 1 {
		return flavors.Flavor{}, cmp.Or(err, errUnknownFlavor)
	}
	return fitting[0], nil
}

func (s *site) extraSpecs(ctx context.Context, flavorID string) (map[string]string, error) {
	return ask(s, nova, "specs "+flavorID, func(client *gophercloud.ServiceClient) (map[string]string, error) {
		return flavors.ListExtraSpecs(ctx, client, url.PathEscape(flavorID)).Extract()
	})
}

// mayTakeNone reports whether unified limits would count less of cores or RAM than the flavor has. They count
// what Placement is asked for, and pinned and bare-metal flavors ask for other classes.
func (s *site) mayTakeNone(ctx context.Context, flavorID, quota string) bool {
	if flavorID == "" {
		return false
	}
	specs, _ := s.extraSpecs(ctx, flavorID) // without them it counts as the ordinary flavor that most are
	if quota == ram {
		return specs["resources:MEMORY_MB"] != ""
	}
	return specs["resources:VCPU"]+specs["resources:PCPU"] != "" || cmp.Or(specs["hw:cpu_policy"], "shared") != "shared"
}

// wanted returns the flavor or the image that a server is to get. OS_FLAVOR_ID and OS_IMAGE_ID beat a
// new server's name for it.
func (s *survey) wanted(r *resource, what string) reference {
	ref := r.wantsOf(what)
	if id := s.envOf(s.stacks[r.stack])("OS_" + strings.ToUpper(what) + "_ID"); id != "" && ref.name != "" && r.creates() {
		return reference{id: id}
	}
	return ref
}

// newFlavor returns the flavor that a server is to get. One that the plans make has no id.
func (s *survey) newFlavor(ctx context.Context, at *site, r *resource) (flavors.Flavor, error) {
	ref := s.wanted(r, "flavor")
	for _, made := range s.byKind[flavorType] {
		named := ref.name != "" && ref.name == made.after.text("name") || ref.id != "" && ref.id == made.after.text("flavor_id")
		if made.creates() && named {
			return flavors.Flavor{Name: made.after.text("name"), VCPUs: made.after.number("vcpus"), RAM: made.after.number("ram")}, nil
		}
	}
	return at.flavor(ctx, ref)
}
