//go:build lab

package main

import (
	"os"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// A project with its quota, groups and rules exists, and each rule is replaced.
func BenchmarkRatioPlanOf200OpenStackResources(b *testing.B) {
	s, etc := newSandbox(b), os.Getenv("TOFUBOT_LAB")+"/etc/"
	variables := []string{"TF_CLI_CONFIG_FILE=" + etc + "tofurc", "OS_CLIENT_CONFIG_FILE=" + etc + "clouds.yaml", "OS_CLOUD=admin"}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		s.Always(sandbox.Var(name, value))
	}
	project := uniqueName()
	code := func(port int) files {
		return files{"net/main.tf": s3Backend(s.S3.Bucket, "net.tfstate") + openStackCode(`
resource "openstack_identity_project_v3" "p" { name = %q }
resource "openstack_networking_quota_v2" "q" {
  project_id          = openstack_identity_project_v3.p.id
  security_group      = 200
  security_group_rule = 1000
}
resource "openstack_networking_secgroup_v2" "g" {
  count     = 49
  name      = "group-${count.index}"
  tenant_id = openstack_networking_quota_v2.q.project_id
}
resource "openstack_networking_secgroup_rule_v2" "r" {
  count             = 149
  security_group_id = openstack_networking_secgroup_v2.g[count.index %% 49].id
  tenant_id         = openstack_identity_project_v3.p.id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  port_range_min    = %d + count.index
  port_range_max    = %[2]d + count.index
}`, project, port)}
	}
	s.Deploy(code(1000))
	mr := proposed(s, code(2000))
	reportTime(b, 1.3, compare(3, planJob(b, mr, timed, "149 to replace"), bare(b, s, mr.Info().Source, "tofu", "net", variables, bareInit, barePlan)))
}
