package openstack

import (
	"maps"
	"os"
	"testing"
)

func TestCase24ImageChangeIsDestructive(t *testing.T) {
	verifyImageChange(t, play(t, "image-change").Plans[0])
}

func TestOrdinaryPlansDoNoHarm(t *testing.T) {
	for _, name := range []string{"create", "drift"} {
		plan, err := os.ReadFile(tapePath("plans/" + name))
		if err != nil {
			t.Fatal(err)
		}
		if findings, destructive, err := Harm(plan); len(findings)+len(destructive) > 0 || err != nil {
			t.Errorf("%s: %v, %v, %v", name, findings, destructive, err)
		}
	}
	if _, _, err := Harm([]byte(`{"resource_changes":[{"type":"openstack_`)); err == nil {
		t.Error("a plan that is cut off passed as harmless")
	}
}

// harmOf returns the findings about one change, whose code sets the attributes in written.
func harmOf(t *testing.T, change values, written ...string) (findings []string, destructive bool) {
	t.Helper()
	expressions := values{}
	for _, name := range written {
		expressions[name] = values{}
	}
	found, destroyed, err := Harm(editJSON(t, []byte("{}"), func(plan values) {
		plan["resource_changes"] = []values{change}
		plan["configuration"] = values{"root_module": values{"resources": []values{{"address": change["address"], "expressions": expressions}}}}
	}))
	if err != nil {
		t.Fatal(err)
	}
	return summarise(found), len(destroyed) > 0
}

func TestHarm(t *testing.T) {
	const volumeType = "openstack_blockstorage_volume_v3"
	for name, c := range map[string]struct {
		change      values
		want        string
		destructive bool
	}{
		"image by name":  {planned(serverType, values{"image_name": "a"}, values{"image_name": "b"}, nil, "update"), "rebuild", true},
		"image unknown":  {planned(serverType, values{"image_id": "a"}, values{}, values{"image_id": true}, "update"), "rebuild", true},
		"personality":    {planned(serverType, values{}, values{"personality": []values{{"file": "f"}}}, nil, "update"), "rebuild", true},
		"null to empty":  {planned(serverType, values{}, values{"personality": []values{}, "image_name": ""}, nil, "update"), "", false},
		"resize":         {planned(serverType, values{"flavor_name": "a"}, values{"flavor_name": "b"}, nil, "update"), "resize", false},
		"server replace": {planned(serverType, values{"image_id": "a"}, values{"image_id": "b"}, nil, "delete", "create"), "", false},
		"volume":         {planned(volumeType, values{}, values{}, nil, "delete", "create"), "volume-replaced", true},
		"volume first":   {planned(volumeType, values{}, values{}, nil, "create", "delete"), "volume-replaced", true},
		"volume kept":    {planned(volumeType, values{}, values{}, nil, "forget", "create"), "", false},
		"volume grows":   {planned(volumeType, values{"size": 1}, values{"size": 2}, nil, "update"), "", false},
	} {
		t.Run(name, func(t *testing.T) {
			got, destructive := harmOf(t, c.change)
			var want []string
			if c.want != "" {
				want = []string{"warning " + c.want + " [" + c.change.text("address") + "]"}
			}
			if expect(t, got, want...); destructive != c.destructive {
				t.Errorf("destructive: %v", destructive)
			}
		})
	}
}

func TestAnInstanceFindsItsCodeWhateverItsKeysHold(t *testing.T) {
	p, err := parsePlan(editJSON(t, []byte("{}"), func(plan values) {
		change := planned(serverType, nil, values{}, nil, "create")
		change["address"] = `module.réseau["a\"].b[0] $${x}"].` + serverType + ".x[10]"
		inner := values{"resources": []values{{"address": serverType + ".x", "provider_config_key": "openstack.east"}}}
		plan["resource_changes"] = []values{change}
		plan["configuration"] = values{"root_module": values{"module_calls": values{"réseau": values{"module": inner}}}}
	}))
	if err != nil || p.resources[0].provider != "openstack.east" {
		t.Errorf("got %+v, %v", p.resources[0], err)
	}
}

func TestOpenPorts(t *testing.T) {
	for name, c := range map[string]struct {
		rule    values
		written string
		want    string
	}{
		"ssh":             {values{"remote_ip_prefix": "0.0.0.0/0"}, "", "22 (SSH)"},
		"IPv6":            {values{"remote_ip_prefix": "::/0"}, "", "22 (SSH)"},
		"half":            {values{"remote_ip_prefix": "128.0.0.0/1"}, "", "22 (SSH)"},
		"no remote end":   {nil, "", "22 (SSH)"},
		"range":           {values{"protocol": "6", "port_range_min": 3000, "port_range_max": 4000}, "", "3306 (MySQL), 3389 (RDP)"},
		"everything":      {values{"protocol": nil, "port_range_min": nil, "port_range_max": nil}, "", "all ports"},
		"memcached":       {values{"protocol": "udp", "port_range_min": 11211, "port_range_max": 11211}, "", "11211 (Memcached)"},
		"udp":             {values{"protocol": "udp"}, "", ""},
		"ping":            {values{"protocol": "icmp", "port_range_min": nil, "port_range_max": nil}, "", ""},
		"https":           {values{"port_range_min": 443, "port_range_max": 443}, "", ""},
		"private":         {values{"remote_ip_prefix": "10.0.0.0/8"}, "", ""},
		"egress":          {values{"direction": "egress"}, "", ""},
		"a group":         {values{"remote_group_id": "g"}, "", ""},
		"a group to come": {nil, "remote_group_id", ""},
		"range to come":   {nil, "remote_ip_prefix", ""},
	} {
		t.Run(name, func(t *testing.T) {
			after := values{"direction": "ingress", "protocol": "tcp", "port_range_min": 22, "port_range_max": 22}
			maps.Copy(after, c.rule)
			unknown := values{"remote_group_id": after["remote_group_id"] == nil, "remote_ip_prefix": after["remote_ip_prefix"] == nil}
			got, _ := harmOf(t, planned(ruleType, nil, after, unknown, "create"), c.written)
			var want []string
			if c.want != "" {
				want = []string{"warning open-port [" + ruleType + ".x: " + c.want + "]"}
			}
			expect(t, got, want...)
		})
	}
}
