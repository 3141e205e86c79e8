package openstack

import (
	"context"
	"fmt"
	"net/url"

	"github.com/gophercloud/gophercloud/v2"
)

type usage struct{ used, limit int }

// source says where a quota is read, and which resource type sets it.
type source struct {
	api         service
	setBy       string
	used, limit string // the keys in the answer
}

func sourceOf(quota string) source {
	compute := func(used, limit string) source { return source{nova, "openstack_compute_quotaset_v2", used, limit} }
	storage := func(used, limit string) source {
		return source{cinder, "openstack_blockstorage_quotaset_v3", used, limit}
	}
	network := func(key string) source {
		return source{neutron, "openstack_networking_quota_v2", key + ".used", key + ".limit"}
	}
	return map[string]source{
		instances:   compute("totalInstancesUsed", "maxTotalInstances"),
		cores:       compute("totalCoresUsed", "maxTotalCores"),
		ram:         compute("totalRAMUsed", "maxTotalRAMSize"),
		volumes:     storage("totalVolumesUsed", "maxTotalVolumes"),
		gigabytes:   storage("totalGigabytesUsed", "maxTotalVolumeGigabytes"),
		floatingIPs: network("floatingip"),
		ports:       network("port"),
		networks:    network("network"),
		subnets:     network("subnet"),
		routers:     network("router"),
		groups:      network("security_group"),
		rules:       network("security_group_rule"),
	}[quota]
}

// usage reads a quota. gophercloud's result types would give 0 for a limit that the cloud leaves out,
// and 0 would block.
func (s *site) usage(ctx context.Context, project, quota string) (usage, error) {
	from := sourceOf(quota)
	numbers, err := ask(s, from.api, "usage "+project, func(client *gophercloud.ServiceClient) (values, error) {
		var answer struct {
			Limits struct{ Absolute values }
			Quota  values
		}
		if from.api.name != neutron.name {
			_, err := client.Get(ctx, client.ServiceURL("limits"), &answer, nil) //nolint:bodyclose // closed by gophercloud
			return answer.Limits.Absolute, err
		}
		_, err := client.Get(ctx, client.ServiceURL("quotas", url.PathEscape(project), "details.json"), &answer, nil) //nolint:bodyclose // as above
		flat := values{}
		for key := range answer.Quota {
			flat[key+".used"], flat[key+".limit"] = answer.Quota.object(key)["used"], answer.Quota.object(key)["limit"]
		}
		return flat, err
	})
	if err != nil {
		return usage{}, err
	}
	used, hasUse := numbers[from.used].(float64)
	limit, hasLimit := numbers[from.limit].(float64)
	if !hasUse || !hasLimit {
		return usage{}, fmt.Errorf("%s reports no quota of %s", from.api.name, quota)
	}
	return usage{int(used), int(limit)}, nil
}
