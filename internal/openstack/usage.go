package openstack

import (
	"context"
	"fmt"
	"net/url"

	"github.com/gophercloud/gophercloud/v2"
)

type usage struct{ used, limit int }

// source says where a quota is read, and which resource types set it.
type source struct {
	api         service
	setBy       []string
	used, limit string // the keys in the answer
}

func sourceOf(quota string) source {
	compute := func(used, limit string) source {
		return source{nova, []string{"openstack_compute_quotaset_v2", "openstack_identity_limit_v3", "openstack_identity_registered_limit_v3"}, used, limit}
	}
	storage := func(used, limit string) source {
		return source{cinder, []string{"openstack_blockstorage_quotaset_v3"}, used, limit}
	}
	network := func(key string) source {
		return source{neutron, []string{"openstack_networking_quota_v2"}, key + ".used", key + ".limit"}
	}
	return map[string]source{
		instances:    compute("totalInstancesUsed", "maxTotalInstances"),
		cores:        compute("totalCoresUsed", "maxTotalCores"),
		ram:          compute("totalRAMUsed", "maxTotalRAMSize"),
		serverGroups: compute("totalServerGroupsUsed", "maxServerGroups"),
		keyPairs:     compute("", "maxTotalKeypairs"),
		volumes:      storage("totalVolumesUsed", "maxTotalVolumes"),
		gigabytes:    storage("totalGigabytesUsed", "maxTotalVolumeGigabytes"),
		floatingIPs:  network("floatingip"),
		ports:        network("port"),
		networks:     network("network"),
		subnets:      network("subnet"),
		routers:      network("router"),
		groups:       network("security_group"),
		rules:        network("security_group_rule"),
	}[quota]
}

// usage reads a quota. gophercloud's result types would give 0 for a limit that the cloud leaves out,
// and 0 would block.
func (s *site) usage(ctx context.Context, project, quota string) (usage, error) {
	from := sourceOf(quota)
	numbers, err := ask(s, from.api, "usage "+project, func(client *gophercloud.ServiceClient) (map[string]*int, error) {
		var answer struct {
			Limits struct{ Absolute map[string]*int }
			Quota  map[string]struct{ Used, Limit *int }
		}
		if from.api.name != neutron.name {
			_, err := client.Get(ctx, client.ServiceURL("limits"), &answer, nil) //nolint:bodyclose // closed by gophercloud
			return answer.Limits.Absolute, err
		}
		_, err := client.Get(ctx, client.ServiceURL("quotas", url.PathEscape(project), "details.json"), &answer, nil) //nolint:bodyclose // as above
		flat := map[string]*int{}
		for key, quota := range answer.Quota {
			flat[key+".used"], flat[key+".limit"] = quota.Used, quota.Limit
		}
		return flat, err
	})
	if err != nil {
		return usage{}, err
	}
	used, limit := numbers[from.used], numbers[from.limit]
	if quota == keyPairs { // Nova gives no figure for their use
		owned, err := s.keypairs(ctx)
		if err != nil {
			return usage{}, err
		}
		used = new(len(owned))
	}
	if used == nil || limit == nil {
		return usage{}, fmt.Errorf("%s reports no quota of %s", from.api.name, quota)
	}
	return usage{*used, *limit}, nil
}
