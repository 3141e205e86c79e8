package openstack

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// A scenario is played in a project of its own. The lab applies each stage for real and records what
// the checks asked. The other tests replay that, and expect the same.
type scenario struct {
	name   string
	limits map[string]int // by the name in the service's API
	admin  bool           // plan and apply as an administrator, through the admin interface
	stages []stage
}

type stage struct {
	name     string // a stage without a name only sets the scene
	code     string
	want     []string // findings, but for the note that only an administrator sees the nodes
	row      string   // one of the quota rows
	fails    string   // a part of the apply's error
	planOnly bool     // the apply may go either way
}

const network = `
resource "openstack_networking_network_v2" "n" { name = "check-net" }
resource "openstack_networking_subnet_v2" "n" {
  network_id = openstack_networking_network_v2.n.id
  cidr       = "10.1.0.0/24"
}
`

func block(kind, name string, lines ...string) string {
	return fmt.Sprintf("resource \"openstack_%s\" %q {\n%s\n}\n", kind, name, strings.Join(lines, "\n"))
}

// server boots m1.small from lab-image with no network, unless the lines say otherwise.
func server(name string, lines ...string) string {
	given := strings.Join(lines, "\n")
	for word, line := range map[string]string{"flavor_": `flavor_name = "m1.small"`, "image": `image_name = "lab-image"`, "network": `network_mode = "none"`} {
		if !strings.Contains(given, word) {
			lines = append(lines, line)
		}
	}
	return block("compute_instance_v2", name, append(lines, `name = "check"`)...)
}

// The lab's volume driver cannot write an image, so only a server with a blank boot volume starts.
const (
	blank     = `source_type = "blank"`
	fromImage = "source_type = \"image\"\nuuid = data.openstack_images_image_v2.i.id"
)

func bootVolume(source string, size int) string {
	return `data "openstack_images_image_v2" "i" { name = "lab-image" }` + "\n" + server("a", fmt.Sprintf(`block_device {
  %s
  destination_type      = "volume"
  volume_size           = %d
  delete_on_termination = true
}`, source, size))
}

func over(quota string, needs, limit int) []string {
	return []string{fmt.Sprintf("blocking over-quota limit=%d needs=%d resource=%s", limit, needs, quota)}
}

// edge fills a quota exactly with one copy of the code, and then asks for two.
func edge(quota, key string, limit, next int, fails string, code func(count string) string) scenario {
	return scenario{name: key, limits: map[string]int{key: limit}, stages: []stage{
		{name: "at-limit", code: code("count = 1")},
		{name: "one-over", code: code("count = 2"), want: over(quota, next, limit), fails: fails, row: fmt.Sprintf("%s %d+1 peak %d of %d", quota, limit, next, limit)},
	}}
}

func copies(before, kind string, lines ...string) func(string) string {
	return func(count string) string { return before + block(kind, "a", append([]string{count}, lines...)...) }
}

func smallServers(count string) string { return server("a", count) }

func volume(size int) string {
	return block("blockstorage_volume_v3", "v", fmt.Sprintf("size = %d", size))
}

const (
	neutronQuota = "OverQuota"
	onNetwork    = "network { uuid = openstack_networking_subnet_v2.n.network_id }"
	publicKey    = `public_key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"`
	createFirst  = "lifecycle { create_before_destroy = true }"
)

func quotaScenarios() []scenario {
	group := block("networking_secgroup_v2", "g", `name = "check"`)
	return []scenario{
		edge(instances, "instances", 1, 2, "Quota exceeded for instances", smallServers),
		edge(cores, "cores", 1, 2, "Quota exceeded for cores", smallServers),
		edge(serverGroups, "server_groups", 1, 2, "too many server groups", copies("", "compute_servergroup_v2", `name = "check"`, `policies = ["affinity"]`)),
		edge(keyPairs, "key_pairs", 1, 2, "too many key pairs", copies("", "compute_keypair_v2", `name = "check-${count.index}"`, publicKey)),
		edge(volumes, "volumes", 1, 2, "VolumeLimitExceeded", copies("", "blockstorage_volume_v3", "size = 1")),
		edge(gigabytes, "gigabytes", 1, 2, "exceeds allowed gigabytes", copies("", "blockstorage_volume_v3", "size = 1")),
		edge(floatingIPs, "floatingip", 1, 2, neutronQuota, copies("", "networking_floatingip_v2", `pool = "public"`)),
		edge(ports, "port", 1, 2, neutronQuota, copies(network, "networking_port_v2", "network_id = openstack_networking_subnet_v2.n.network_id")),
		edge(networks, "network", 1, 2, neutronQuota, copies("", "networking_network_v2")),
		edge(subnets, "subnet", 2, 3, neutronQuota, copies(network, "networking_subnet_v2",
			"network_id = openstack_networking_network_v2.n.id", `cidr = "10.2.${count.index}.0/24"`)),
		edge(routers, "router", 1, 2, neutronQuota, copies("", "networking_router_v2")),
		// The project's default group takes one group and four rules, and each other group two rules.
		edge(groups, "security_group", 2, 3, neutronQuota, copies("", "networking_secgroup_v2", `name = "check"`)),
		edge(rules, "security_group_rule", 7, 8, neutronQuota, copies(group, "networking_secgroup_rule_v2",
			"security_group_id = openstack_networking_secgroup_v2.g.id", `direction = "ingress"`, `ethertype = "IPv4"`, `remote_ip_prefix = "10.${count.index}.0.0/16"`)),
		{name: "ram", limits: map[string]int{"ram": 512}, stages: []stage{
			{name: "at-limit", code: server("a"), row: "RAM (MiB) 0+512 peak 512 of 512"},
		}},
		{name: "ram-short", limits: map[string]int{"ram": 511}, stages: []stage{
			{name: "one-over", code: server("a"), want: over(ram, 512, 511), fails: "Quota exceeded for ram"},
		}},
		{name: "default-rules", limits: map[string]int{"security_group_rule": 7}, stages: []stage{
			{code: group},
			{
				name: "one-over", code: group + block("networking_secgroup_v2", "h", `name = "other"`, "delete_default_rules = true"),
				want: over(rules, 8, 7), fails: neutronQuota, row: "security group rules 6+0 peak 8 of 7",
			},
			{name: "delete", row: "security group rules 6-2 peak 6 of 7"},
		}},
		{name: "resize", limits: map[string]int{"cores": 4}, stages: []stage{
			{code: server("a")},
			{name: "at-limit", code: server("a", `flavor_name = "m1.large"`), row: "cores 1+3 peak 4 of 4"},
		}},
		{name: "resize-short", limits: map[string]int{"cores": 3}, stages: []stage{
			{code: server("a")},
			{name: "one-over", code: server("a", `flavor_name = "m1.large"`), want: over(cores, 4, 3), fails: "Quota exceeded for cores"},
		}},
		{name: "extend", limits: map[string]int{"gigabytes": 3}, stages: []stage{
			{code: volume(1)},
			{name: "at-limit", code: volume(3), row: "gigabytes 1+2 peak 3 of 3"},
			{name: "one-over", code: volume(4), want: over(gigabytes, 4, 3), fails: "exceeds allowed gigabytes"},
		}},
		{name: "boot-volume", limits: map[string]int{"gigabytes": 2}, stages: []stage{
			{name: "at-limit", code: bootVolume(blank, 2), row: "gigabytes 0+2 peak 2 of 2"},
			{name: "delete", row: "gigabytes 2-2 peak 2 of 2"},
		}},
		{name: "server-ports", limits: map[string]int{"port": 1}, stages: []stage{
			{name: "at-limit", code: network + server("a", onNetwork), row: "ports 0+1 peak 1 of 1"},
			{name: "replace", code: network + server("a", onNetwork, `user_data = "2"`)},
			{
				name: "one-over", code: network + server("a", onNetwork, `user_data = "2"`) + server("b", onNetwork),
				want: over(ports, 2, 1), fails: "number of ports exceeded",
			},
		}},
		{name: "given-port", limits: map[string]int{"port": 1}, stages: []stage{{
			name: "at-limit", row: "ports 0+1 peak 1 of 1",
			code: network + block("networking_port_v2", "p", "network_id = openstack_networking_subnet_v2.n.network_id") +
				server("a", "network { port = openstack_networking_port_v2.p.id }"),
		}}},
		{name: "router-port", limits: map[string]int{"port": 0}, stages: []stage{{
			name: "unenforced", want: []string{"warning may-exceed-quota limit=0 needs=1 resource=ports"},
			code: network + block("networking_router_v2", "r") + block("networking_router_interface_v2", "i",
				"router_id = openstack_networking_router_v2.r.id", "subnet_id = openstack_networking_subnet_v2.n.id"),
		}}},
		{name: "peak", limits: map[string]int{"instances": 2}, stages: []stage{
			{code: server("a", createFirst)},
			{name: "at-limit", code: server("a", createFirst, `user_data = "2"`), row: "instances 1+0 peak 2 of 2"},
		}},
		{name: "peak-short", limits: map[string]int{"instances": 1}, stages: []stage{
			{code: server("a")},
			{name: "one-over", code: server("a", createFirst, `user_data = "2"`), want: over(instances, 2, 1), fails: "Quota exceeded for instances"},
			{name: "destroy-first", code: server("a", `user_data = "2"`)},
		}},
		{name: "admin-interface", admin: true, limits: map[string]int{"network": 1}, stages: []stage{
			{name: "at-limit", code: network + server("a", onNetwork), row: "networks 0+1 peak 1 of 1"},
			{
				name: "one-over", code: network + server("a", onNetwork) + block("networking_network_v2", "m"),
				want: over(networks, 2, 1), fails: neutronQuota,
			},
		}},
	}
}

func referenceScenarios() []scenario {
	const absent = "00000000-0000-4000-8000-000000000000"
	missing := func(what, name, line, fails string) stage {
		var want []string
		if what == "flavor" {
			want = []string{"note not-counted [" + serverA + ": cores, RAM (MiB)]"}
		}
		want = append(want, "blocking missing name="+name+" what="+what+" ["+serverA+"]")
		return stage{name: what + "-" + name[:4], code: server("a", line), fails: fails, want: want}
	}
	keypair := block("compute_keypair_v2", "k", `name = "deploy"`, publicKey)
	flavor := func(size string) string {
		return block("compute_flavor_v2", "f", `name = "${var.project}-huge"`, "vcpus = 1", "disk = 1", "is_public = true", size)
	}
	return []scenario{
		{name: "missing", stages: []stage{
			missing("flavor", "m1.typo", `flavor_name = "m1.typo"`, "Unable to find flavor"),
			missing("flavor", absent, `flavor_id = "`+absent+`"`, "could not be found"),
			missing("image", "typo", `image_name = "typo"`, "Unable to find image"),
			missing("image", absent, `image_id = "`+absent+`"`, "Can not find requested image"),
			missing("network", "typo", `network { name = "typo" }`, "Could not find any matching network"),
			missing("network", absent, `network { uuid = "`+absent+`" }`, "Could not find any matching network"),
		}},
		{name: "keypair", stages: []stage{
			{
				name: "user-owns-none", code: server("a", `key_pair = "deploy"`), fails: "Invalid key_name",
				want: []string{"warning missing doubt=user name=deploy what=keypair [openstack_compute_instance_v2.a]"},
			},
			{name: "made-by-plan", code: keypair + server("a", "key_pair = openstack_compute_keypair_v2.k.name")},
			{
				name: "typo", code: keypair + server("a", `key_pair = "deploy"`) + server("b", `key_pair = "deplyo"`), fails: "Invalid key_name",
				want: []string{"blocking missing name=deplyo what=keypair [openstack_compute_instance_v2.b]"},
			},
		}},
		// The lab's node has 800,000 MiB, and Nova overcommits memory by half.
		{name: "room", admin: true, limits: map[string]int{"ram": -1}, stages: []stage{
			{code: flavor("ram = 2000000")},
			{
				name: "too-large", code: flavor("ram = 2000000") + server("a", "flavor_id = openstack_compute_flavor_v2.f.id"), fails: "unexpected state 'ERROR'",
				want: []string{"blocking no-room nodes=1 room=0 wanted=1 [openstack_compute_instance_v2.a]"},
			},
		}},
	}
}

func nameScenarios() []scenario {
	twice := func(level, doubt, what, address string) []string {
		return []string{fmt.Sprintf("%s name-twice count=2 %sname=twin what=%s [%s]", level, doubt, what, address)}
	}
	image := func(name string) string {
		return block("images_image_v2", name, `name = "twin"`, `container_format = "bare"`, `disk_format = "raw"`, `local_file_path = "versions.tf"`)
	}
	twins := image("i") + image("j") + block("networking_network_v2", "n", "count = 2", `name = "twin"`)
	group := func(name string, lines ...string) string {
		return block("networking_secgroup_v2", name, append(lines, `name = "twin"`)...)
	}
	const inNewGroup = "security_groups = [openstack_networking_secgroup_v2.h.name]"
	return []scenario{
		{name: "twins", stages: []stage{
			{code: twins},
			{name: "image", code: twins + server("a", `image_name = "twin"`), want: twice("blocking", "", "image", serverA), fails: "Found 2 images matching twin"},
			{name: "network", code: twins + server("a", `network { name = "twin" }`), want: twice("blocking", "", "network", serverA), fails: "More than one network found"},
			{
				name: "volume", code: twins + block("blockstorage_volume_v3", "v", "size = 1", `image_id = "twin"`),
				want: twice("blocking", "", "image", "openstack_blockstorage_volume_v3.v"), fails: "Multiple matches found",
			},
		}},
		{name: "twin-groups", stages: []stage{
			{name: "only-one", code: group("h") + server("a", inNewGroup)},
			{name: "replaced", code: group("h", "delete_default_rules = true") + server("b", inNewGroup)},
			{code: group("g")},
			{name: "made-by-plan", code: group("g") + group("h") + server("a", inNewGroup), want: twice("blocking", "", "security group", serverA), fails: "Multiple security_group matches"},
			{
				name: "one-goes", code: group("g") + server("a", `security_groups = ["twin"]`), want: twice("warning", "doubt=order ", "security group", serverA),
				planOnly: true,
			},
		}},
	}
}

func scenarios() []scenario {
	return slices.Concat(quotaScenarios(), referenceScenarios(), nameScenarios(), []scenario{resizeScenario()})
}

func resizeScenario() scenario {
	attached := func(size int, online bool) string {
		return server("a") + block("blockstorage_volume_v3", "v", fmt.Sprint("size = ", size), fmt.Sprint("enable_online_resize = ", online)) +
			block("compute_volume_attach_v2", "v", "instance_id = "+serverA+".id", "volume_id = openstack_blockstorage_volume_v3.v.id")
	}
	blocked := func(shrinks bool) []string {
		return []string{fmt.Sprintf("blocking cannot-resize shrinks=%t [openstack_blockstorage_volume_v3.v]", shrinks)}
	}
	return scenario{name: "volume-resize", stages: []stage{
		{code: attached(2, false)},
		{name: "shrunk", code: attached(1, true), want: blocked(true), fails: "must be greater than current size"},
		{name: "attached", code: attached(3, false), want: blocked(false), fails: "enable_online_resize"},
	}}
}

// summarise gives a line for each finding, without what differs from one lab to the next.
func summarise(findings []report.Finding, leaveOut ...report.Kind) []string {
	var lines []string
	for _, f := range findings {
		if slices.Contains(leaveOut, f.Kind) {
			continue
		}
		line := string(f.Level) + " " + strings.TrimPrefix(string(f.Kind), "openstack-")
		for _, name := range slices.Sorted(maps.Keys(f.Args)) {
			if value := f.Args[name]; value != "" && !slices.Contains([]string{"project", "used", "stacks", "flavor", "id", "time", "user"}, name) && !strings.Contains(value, ".by_hand_") {
				line += " " + name + "=" + value
			}
		}
		if len(f.Items) > 0 {
			line += fmt.Sprint(" ", f.Items)
		}
		lines = append(lines, line)
	}
	return lines
}

func rowsOf(result Result) []string {
	var rows []string
	for _, q := range result.Quotas {
		rows = append(rows, fmt.Sprintf("%s %d%+d peak %d of %d", q.Resource, q.Used, q.Change, q.Peak, q.Limit))
	}
	return rows
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got:\n  %s\nwant:\n  %s", strings.Join(got, "\n  "), strings.Join(want, "\n  "))
	}
}

const nodesForbidden = "note unchecked checks=compute nodes reason=Nova answered 403 Forbidden"

func (s stage) verify(t *testing.T, admin bool, result Result) {
	t.Helper()
	got := slices.DeleteFunc(summarise(result.Findings), func(line string) bool { return !admin && line == nodesForbidden })
	expect(t, got, s.want...)
	if s.row != "" && !slices.Contains(rowsOf(result), s.row) {
		t.Errorf("no row %q among %q", s.row, rowsOf(result))
	}
}
