package openstack

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// Harm finds what a plan does beyond what its actions show. It needs no cloud. The map holds the
// addresses whose data is destroyed.
func Harm(planJSON []byte) ([]report.Finding, map[string]report.Kind, error) {
	if !Uses(planJSON) {
		return nil, nil, nil
	}
	p, err := parsePlan(planJSON)
	if err != nil {
		return nil, nil, err
	}
	items := map[report.Kind][]string{}
	destructive := map[string]report.Kind{}
	destroys := func(r *resource, kind report.Kind) {
		destructive[r.address] = kind
		items[kind] = append(items[kind], r.address)
	}
	for _, r := range p.resources {
		switch {
		case r.kind == serverType:
			if r.changes("image_id", "image_name", "personality") {
				destroys(r, Rebuild)
			}
			if r.lostFlavor() {
				items[FlavorGone] = append(items[FlavorGone], r.address)
			}
			if r.resizes() {
				items[Resize] = append(items[Resize], r.address)
			}
		case r.isVolume() && r.creates() && r.deletes():
			destroys(r, VolumeReplaced)
		case r.kind == ruleType && r.creates():
			if ports := exposedPorts(r); ports != "" {
				items[OpenPort] = append(items[OpenPort], r.address+": "+ports)
			}
		}
	}
	var findings []report.Finding
	for _, kind := range Kinds() {
		if kind == FlavorGone && len(items[kind]) > 0 {
			findings = append(findings, report.Refuse(kind).Listing(items[kind]).Showing("lifecycle {\n  ignore_changes = [flavor_id, flavor_name]\n}"))
		} else if len(items[kind]) > 0 {
			findings = append(findings, report.Find(report.Warning, kind).Listing(items[kind]))
		}
	}
	return findings, destructive, nil
}

// lostFlavor reports whether a server is replaced because the provider cannot read its flavor, and nobody has asked for that.
func (r *resource) lostFlavor() bool {
	return r.creates() && r.deletes() && r.before.text("flavor_name") == "" && r.reason == "replace_because_cannot_update" &&
		slices.ContainsFunc(r.forcedBy, func(path []any) bool {
			return slices.Contains(path, any("flavor_name")) || slices.Contains(path, any("flavor_id"))
		})
}

func (r *resource) resizes() bool {
	return r.kind == serverType && r.changes("flavor_id", "flavor_name")
}

var guardedPorts = []struct {
	number int
	name   string
	udp    bool // as well as TCP
}{
	{22, "SSH", false}, {23, "Telnet", false}, {445, "SMB", false}, {1433, "SQL Server", false},
	{1521, "Oracle", false}, {2375, "Docker", false}, {2376, "Docker", false}, {2379, "etcd", false},
	{3306, "MySQL", false}, {3389, "RDP", true}, {5432, "PostgreSQL", false}, {5900, "VNC", false},
	{5984, "CouchDB", false}, {5985, "WinRM", false}, {5986, "WinRM", false}, {6379, "Redis", false},
	{6443, "Kubernetes API", false}, {9042, "Cassandra", false}, {9200, "Elasticsearch", false},
	{10250, "kubelet", false}, {11211, "Memcached", true}, {27017, "MongoDB", false},
}

// exposedPorts names the admin and database ports that a new rule opens to every address.
func exposedPorts(r *resource) string {
	deciding := ruleFields
	if r.after.text("direction") != "ingress" || !fromAnywhere(r.after) {
		return ""
	}
	if r.after.text("remote_ip_prefix") != "" {
		deciding = deciding[:3]
	}
	if slices.ContainsFunc(deciding, r.pending) {
		return ""
	}
	protocol := strings.ToLower(r.after.text("protocol"))
	tcp := slices.Contains([]string{"", "any", "0", "tcp", "6"}, protocol)
	udp := protocol == "udp" || protocol == "17"
	low, high := r.after.number("port_range_min"), r.after.number("port_range_max")
	if high == 0 {
		high = 65535
	}
	if (tcp || udp) && low <= 1 && high == 65535 {
		return "all ports"
	}
	var exposed []string
	for _, port := range guardedPorts {
		if (tcp || udp && port.udp) && low <= port.number && port.number <= high {
			exposed = append(exposed, fmt.Sprintf("%d (%s)", port.number, port.name))
		}
	}
	return strings.Join(exposed, ", ")
}

// A rule that names no remote end admits everyone. A /1 is the usual way to write half of everyone.
func fromAnywhere(rule values) bool {
	if text := rule.text("remote_ip_prefix"); text != "" {
		prefix, err := netip.ParsePrefix(text)
		return err == nil && prefix.Bits() <= 1
	}
	return rule.text("remote_group_id") == "" && rule.text("remote_address_group_id") == ""
}
