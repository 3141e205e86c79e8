package openstack

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// The quotas, by the names shown to readers.
const (
	instances    = "instances"
	cores        = "cores"
	ram          = "RAM (MiB)"
	serverGroups = "server groups"
	keyPairs     = "keypairs"
	volumes      = "volumes"
	gigabytes    = "gigabytes"
	floatingIPs  = "floating IPs"
	ports        = "ports"
	networks     = "networks"
	subnets      = "subnets"
	routers      = "routers"
	groups       = "security groups"
	rules        = "security group rules"
)

var allQuotas = []string{instances, cores, ram, serverGroups, keyPairs, volumes, gigabytes, floatingIPs, ports, networks, subnets, routers, groups, rules}

// countedOnce are the types of which each object takes one of a quota.
var countedOnce = map[string]string{
	serverType:                           instances,
	"openstack_compute_servergroup_v2":   serverGroups,
	keyType:                              keyPairs,
	"openstack_blockstorage_volume_v2":   volumes,
	"openstack_blockstorage_volume_v3":   volumes,
	"openstack_compute_floatingip_v2":    floatingIPs,
	"openstack_networking_floatingip_v2": floatingIPs,
	"openstack_networking_port_v2":       ports,
	"openstack_networking_network_v2":    networks,
	"openstack_networking_subnet_v2":     subnets,
	"openstack_networking_router_v2":     routers,
	groupType:                            groups,
	ruleType:                             rules,
}

// opaque are the types that make other objects, in numbers that the plan does not give.
var opaque = map[string][]string{
	"openstack_orchestration_stack_v1":      allQuotas,
	"openstack_containerinfra_cluster_v1":   allQuotas,
	"openstack_containerinfra_nodegroup_v1": allQuotas,
	"openstack_db_instance_v1":              {instances, cores, ram, volumes, gigabytes, ports, groups, rules},
	"openstack_lb_loadbalancer_v2":          {ports, groups, rules},
	"openstack_compute_secgroup_v2":         {groups, rules},
}

const (
	routerInterfaceType = "openstack_networking_router_interface_v2"
	serverInterfaceType = "openstack_compute_interface_attach_v2"
)

// counts reports whether what the plan does to the resource may move a quota.
func (r *resource) counts() bool {
	if r.updates() {
		return r.resizes() || r.isVolume() && r.changes("size") || opaque[r.kind] != nil
	}
	return r.acts() && (countedOnce[r.kind] != "" || opaque[r.kind] != nil || r.kind == routerInterfaceType || r.kind == serverInterfaceType)
}

// footprint is how much of each quota one object holds.
type footprint struct {
	sure    map[string]int
	likely  map[string]int // not certain to be taken, or taken without a check of the quota
	passing map[string]int // held only while the object is made
	unknown []string
	flavor  string // the id of a server's, if the cloud has it already
	err     error  // why some are unknown, where the cloud is the reason
}

func newFootprint(r *resource) *footprint {
	f := &footprint{sure: map[string]int{}, likely: map[string]int{}, passing: map[string]int{}, unknown: slices.Clone(opaque[r.kind])}
	if quota := countedOnce[r.kind]; quota != "" {
		f.sure[quota] = 1
	}
	return f
}

func (f *footprint) addSize(size int) {
	if f.sure[gigabytes] += size; size == 0 {
		f.unknown = append(f.unknown, gigabytes)
	}
}

func (f *footprint) addFlavor(vcpus, memory int, err error) {
	if f.sure[cores], f.sure[ram] = vcpus, memory; vcpus == 0 || memory == 0 {
		f.unknown = append(f.unknown, cores, ram)
	}
	if !errors.Is(err, errUnknownFlavor) {
		f.err = err
	}
}

// after is what the object will hold.
func (s *survey) after(ctx context.Context, at *site, r *resource) *footprint {
	f := newFootprint(r)
	switch {
	case r.isVolume():
		f.addSize(r.after.number("size"))
	case r.kind == serverType:
		flavor, err := s.newFlavor(ctx, at, r)
		f.addFlavor(flavor.VCPUs, flavor.RAM, err)
		f.flavor = flavor.ID
		if r.creates() {
			f.addNewDevices(r)
			f.addNewPorts(r)
		}
	case r.kind == groupType:
		defaults, err := at.defaultRules(ctx, false)
		switch {
		case err != nil:
			f.unknown, f.err = []string{rules}, err
		case r.after.flag("delete_default_rules") || r.unknown.flag("delete_default_rules"):
			f.passing[rules] = len(defaults)
		default:
			f.sure[rules] = len(defaults)
		}
	case r.after.text("port_id") != "" || r.pending("port_id"):
	case r.kind == routerInterfaceType:
		f.likely[ports] = 1 // Neutron counts this port, but makes it even over the quota
	case r.kind == serverInterfaceType:
		f.sure[ports] = 1
	}
	return f
}

func (f *footprint) addNewDevices(r *resource) {
	if r.unknown.flag("block_device") {
		f.unknown = append(f.unknown, volumes, gigabytes)
	}
	for _, device := range r.after.blocks("block_device") {
		if device.text("destination_type") == "volume" && slices.Contains([]string{"image", "blank", "snapshot"}, device.text("source_type")) {
			f.sure[volumes]++
			f.addSize(device.number("volume_size"))
		}
	}
}

// Nova makes a port for each network that is not given one.
func (f *footprint) addNewPorts(r *resource) {
	attached, written := r.after.blocks("network"), r.expressions.blocks("network")
	if len(attached) == 0 && !strings.EqualFold(r.after.text("network_mode"), "none") {
		f.likely[ports]++
	}
	for i, network := range attached {
		switch {
		case network.text("port") != "":
		case len(written) == len(attached):
			if written[i]["port"] == nil {
				f.sure[ports]++
			}
		// The plan leaves out the expressions of dynamic blocks, so a new port and none look alike.
		case network.text("uuid") != "" || network.text("name") != "":
			f.likely[ports]++
		default:
			f.unknown = append(f.unknown, ports)
		}
	}
}

// before is what the object gives back when it goes. In doubt it counts more, which blocks less.
func (s *survey) before(ctx context.Context, at *site, r *resource) *footprint {
	f := newFootprint(r)
	switch {
	case r.isVolume():
		f.addSize(r.before.number("size"))
	case r.kind == serverType:
		flavor, err := at.flavor(ctx, reference{id: r.before.text("flavor_id")})
		f.addFlavor(flavor.VCPUs, flavor.RAM, err)
		if r.deletes() {
			f.addOldAttachments(r.before)
		}
	case r.kind == groupType:
		all, err := at.rulesOf(ctx, r.before.text("id"))
		if err != nil {
			f.unknown, f.err = []string{rules}, err
		}
		for _, rule := range all {
			if !slices.ContainsFunc(s.byID[rule.ID], (*resource).deletes) {
				f.sure[rules]++
			}
		}
	case r.kind == routerInterfaceType, r.kind == serverInterfaceType && r.expressions["port_id"] == nil:
		f.sure[ports] = 1
	}
	return f
}

func (f *footprint) addOldAttachments(server values) {
	for _, device := range server.blocks("block_device") {
		if device.flag("delete_on_termination") && device.text("destination_type") != "local" {
			f.sure[volumes]++
			f.addSize(device.number("volume_size"))
		}
	}
	for _, network := range server.blocks("network") {
		if network.text("port") == "" {
			f.sure[ports]++
		}
	}
}
