package openstack

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/hypervisors"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// batch is the servers of one flavor that the plans put on the compute nodes of one region.
type batch struct {
	site    *site
	flavor  flavors.Flavor
	disk    int
	servers []*resource
}

func checkRoom(ctx context.Context, s *survey, n notes) {
	var batches []*batch
	byKey := map[string]*batch{}
	for _, r := range s.byKind[serverType] {
		if !r.creates() && !r.resizes() {
			continue
		}
		at, err := s.locate(ctx, r)
		if err == nil {
			_, err = at.runningNodes(ctx)
		}
		if err != nil {
			n.skip(r.stack, "compute nodes", err)
			continue
		}
		flavor, err := s.newFlavor(ctx, at, r)
		if err != nil || flavor.ID == "" || flavor.VCPUs <= 0 || flavor.RAM <= 0 {
			continue // the other checks speak of a flavor that is missing or not yet known
		}
		disk := flavor.Ephemeral + flavor.Swap/1024
		if bootsFromImage(r.after) && !r.unknown.flag("block_device") {
			disk += flavor.Disk
		}
		key := fmt.Sprint(at.place(), " ", flavor.ID, " ", disk)
		if byKey[key] == nil {
			byKey[key] = &batch{site: at, flavor: flavor, disk: disk}
			batches = append(batches, byKey[key])
		}
		byKey[key].servers = append(byKey[key].servers, r)
	}
	for _, b := range batches {
		room, err := b.room(ctx)
		nodes, _ := b.site.runningNodes(ctx)
		for _, r := range b.servers {
			if err != nil {
				n.skip(r.stack, "compute nodes", err)
			} else if room < len(b.servers) {
				doubt := ""
				if len(nodes) > 0 && s.mayMakeRoom(r, room) {
					doubt = "frees"
				}
				n.about(r, report.Find(levelFor(doubt), NoRoom,
					"flavor", b.flavor.Name, "wanted", len(b.servers), "room", room, "nodes", len(nodes), "doubt", doubt))
			}
		}
	}
}

// mayMakeRoom reports whether another step may empty a node first. A server that is resized, or
// replaced create-first, holds its old place until it has the new one.
func (s *survey) mayMakeRoom(server *resource, room int) bool {
	return len(s.unread) > 0 || s.anyOf(func(r *resource) bool {
		if r == server && room == 0 {
			return r.actions.DestroyBeforeCreate()
		}
		return r.deletes() || r.resizes() || r.changes("power_state")
	}, serverType)
}

// runningNodes returns the ids of the compute nodes that are enabled and up.
func (s *site) runningNodes(ctx context.Context) (map[string]bool, error) {
	// From 2.53 a node's id is that of its provider in Placement.
	return ask(s, nova.at("2.53"), "nodes", func(client *gophercloud.ServiceClient) (map[string]bool, error) {
		all, err := list(ctx, hypervisors.List(client, nil), hypervisors.ExtractHypervisors)
		if err == nil && len(all) == 0 {
			return nil, errors.New("it shows no compute node to these credentials")
		}
		running := map[string]bool{}
		for _, node := range all {
			if node.Status == "enabled" && node.State == "up" {
				running[node.ID] = true
			}
		}
		return running, err
	})
}

// room returns how many servers of the batch the running nodes could take at most. The scheduler's
// filters can only lower it.
func (b *batch) room(ctx context.Context) (int, error) {
	nodes, err := b.site.runningNodes(ctx)
	if err != nil || len(nodes) == 0 {
		return 0, err
	}
	specs, err := b.site.extraSpecs(ctx, b.flavor.ID)
	if err != nil {
		return 0, err
	}
	for key := range specs {
		if strings.HasPrefix(key, "resources") || specs["hw:cpu_policy"] == "mixed" {
			return 0, errors.New("a flavor asks for resources of its own choosing")
		}
	}
	room := 0
	// The flavor or the image may ask for dedicated processors, which Placement counts apart.
	for _, processor := range []string{"VCPU", "PCPU"} {
		candidates, err := b.candidates(ctx, processor)
		if err != nil {
			return 0, err
		}
		for id, node := range candidates {
			if nodes[id] {
				room += max(1, min(node.free(processor)/b.flavor.VCPUs, node.free("MEMORY_MB")/b.flavor.RAM))
			}
		}
		if room >= len(b.servers) {
			break
		}
	}
	return room, nil
}

type candidate struct {
	Resources map[string]struct{ Capacity, Used int }
}

func (c candidate) free(class string) int {
	amount, has := c.Resources[class]
	if !has {
		return math.MaxInt32 // held by a provider nested in the node
	}
	return amount.Capacity - amount.Used
}

func (b *batch) candidates(ctx context.Context, processor string) (map[string]candidate, error) {
	wanted := fmt.Sprintf("%s:%d,MEMORY_MB:%d", processor, b.flavor.VCPUs, b.flavor.RAM)
	if b.disk > 0 {
		wanted += fmt.Sprintf(",DISK_GB:%d", b.disk)
	}
	return ask(b.site, placement, wanted, func(client *gophercloud.ServiceClient) (map[string]candidate, error) {
		var answer struct {
			Summaries map[string]candidate `json:"provider_summaries"`
		}
		_, err := client.Get(ctx, client.ServiceURL("allocation_candidates")+"?resources="+wanted, &answer, nil) //nolint:bodyclose // closed by gophercloud
		return answer.Summaries, err
	})
}
