//go:build lab

package main

import (
	"os"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// 20 projects with 180 rules exist, and each rule is replaced.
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
resource "openstack_identity_project_v3" "p" {
  count = 20
  name  = "%s-${count.index}"
}
data "openstack_networking_secgroup_v2" "default" {
  count     = 20
  name      = "default"
  tenant_id = openstack_identity_project_v3.p[count.index].id
}
resource "openstack_networking_secgroup_rule_v2" "r" {
  count             = 180
  security_group_id = data.openstack_networking_secgroup_v2.default[count.index %% 20].id
  tenant_id         = openstack_identity_project_v3.p[count.index %% 20].id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  port_range_min    = %d + count.index
  port_range_max    = %[2]d + count.index
}`, project, port)}
	}
	s.Deploy(code(1000))
	mr := proposed(s, code(2000))
	reportTime(b, 1.3, compare(5, planJob(b, mr, timed, "180 to replace"), bare(b, s, mr.Info().Source, "tofu", "net", variables, bareInit, barePlan)))
}
