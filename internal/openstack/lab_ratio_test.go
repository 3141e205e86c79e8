//go:build lab

package openstack

import (
	"fmt"
	"testing"
	"time"
)

// The baseline is the bare plan. It has no quota sets and no members, which would only make it slower.
func BenchmarkRatioOfChecksAt200Projects(b *testing.B) {
	r := newProject(b, nil, true).newRoot(b)
	code := func(port int) string {
		return block("identity_project_v3", "p", "count = 200", `name = "${var.project}-${count.index}"`) + `
data "openstack_networking_secgroup_v2" "default" {
  count     = 200
  name      = "default"
  tenant_id = openstack_identity_project_v3.p[count.index].id
}
` + block("networking_secgroup_rule_v2", "r", "count = 200", "tenant_id = openstack_identity_project_v3.p[count.index].id",
			"security_group_id = data.openstack_networking_secgroup_v2.default[count.index].id", `direction = "ingress"`, `ethertype = "IPv4"`, `protocol = "tcp"`,
			fmt.Sprint("port_range_min = ", port), fmt.Sprint("port_range_max = ", port), `remote_ip_prefix = "10.0.0.0/8"`)
	}
	r.build(b, code(22))
	began := time.Now()
	stack := r.plan(b, code(2222))
	planned := time.Now()
	result := patient(r.reader).Check(b.Context(), []Stack{stack})[0]
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(time.Since(began).Seconds()/planned.Sub(began).Seconds(), "time-ratio")
	b.ReportMetric(planned.Sub(began).Seconds(), "baseline-s")
	if len(result.Findings)+len(result.Quotas) > 0 || len(result.Names) < 200 {
		b.Errorf("%d names, and %v %v", len(result.Names), result.Findings, result.Quotas)
	}
}
