//go:build lab

package main

import (
	"context"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/quotasets"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
)

const webServers = `
resource "openstack_networking_secgroup_v2" "web" {
  name = "web"
}

resource "openstack_compute_instance_v2" "web" {
  count           = %d
  name            = "web-${count.index}"
  flavor_name     = %q
  image_name      = "lab-image"
  security_groups = [openstack_networking_secgroup_v2.web.name]
  network {
    name = "cluster"
  }
}
`

func (p *labProject) webGroups(t *testing.T) []groups.SecGroup {
	return sure(groups.ExtractGroups(sure(groups.List(p.member.network, groups.ListOpts{Name: "web"}).AllPages(t.Context()))(t)))(t)
}

var importBlock = regexp.MustCompile("(?s)\n(import \\{.*?)\n```")

func TestLabQuotaAndChangesByHand(t *testing.T) {
	s := startOnLab(t)
	p := newLabProject(t)
	p.connect(t, s)
	sure(quotasets.Update(t.Context(), p.admin.compute, p.ID, quotasets.UpdateOpts{Instances: new(1)}).Extract())(t)

	tooMany := s.Open(files{"web/main.tf": openStackCode(webServers, 2, "m1.small")})
	tooMany.Plan().Want(1)
	wantText(t, tooMany.LastPlan(), "Over quota", "would need 2 of `instances`", "a limit of 1")
	tooMany.Merge().Run().Want(1)
	wantText(t, tooMany.LastAnswer(), "Over quota")
	tooMany.Command("/apply").Want(1, "Over quota")
	wantEqual(t, "servers built", len(p.member.servers(t)), 0)
	wantEqual(t, "security groups built", len(p.webGroups(t)), 0)

	fits := s.Open(files{"web/main.tf": openStackCode(webServers, 1, "m1.small")})
	fits.Plan().Want(0)
	fits.Merge().Run().Want(0)
	server := only(t, p.member.servers(t))
	s.Drift().Want(0)

	rule := sure(rules.Create(t.Context(), p.member.network, rules.CreateOpts{
		SecGroupID: only(t, p.webGroups(t)).ID, Direction: rules.DirIngress, EtherType: rules.EtherType4,
		Protocol: rules.ProtocolTCP, PortRangeMin: 3306, PortRangeMax: 3306, RemoteIPPrefix: "0.0.0.0/0",
	}).Extract())(t)
	s.Drift().Want(2)
	issue := only(t, s.GitLab.Issues())
	wantText(t, issue.Description, "has a rule that no stack holds", "3306", rule.ID)

	// The issue's code, pasted as it is, adopts the rule and changes nothing.
	block := importBlock.FindStringSubmatch(issue.Description)
	if block == nil {
		t.Fatal("the issue has no import block")
	}
	adopt := s.Open(files{"web/adopted.tf": block[1] + "\n"})
	wantEqual(t, "the import's counts", adopt.Plan().Want(0).Artifacts[".tofubot/report.json"], `{"create":0,"delete":0,"update":0}`)
	adopt.Merge().Run().Want(0)
	s.Drift().Want(0)
	wantEqual(t, "the issue's state", only(t, s.GitLab.Issues()).State, "closed")

	must(t, servers.Stop(t.Context(), p.member.compute, server.ID).ExtractErr())
	must(t, servers.WaitForStatus(t.Context(), p.member.compute, server.ID, "SHUTOFF"))
	s.Drift().Want(2)
	issue = only(t, s.GitLab.Issues())
	wantEqual(t, "the issue's state", issue.State, "opened")
	wantText(t, issue.Description, "power_state", "Nova recorded `stop` for `openstack_compute_instance_v2.web[0]`", p.member.auth.Username)
}

func TestLabHarmAndAStrayCloudAreFoundWithTheChecksOff(t *testing.T) {
	s := startOnLab(t)
	p := newLabProject(t)
	p.connect(t, s)
	s.SetVariable("OS_CLOUD", "stray")
	code := openStackCode(webServers, 1, "m1.small") + `provider "openstack" { tenant_name = "other" }`
	first := s.Deploy(files{"web/main.tf": code, ".tofubot.yml": "openstack: {checks: off}\nguardrails: {protect: ['openstack_compute_instance_v2.*']}"})
	wantText(t, first.LastPlan(), "`OS_CLOUD` decides where this goes", "`stray`", "tenant_name")
	before := only(t, p.member.servers(t))

	rebuild := s.Open(files{"web/main.tf": strings.Replace(code, "lab-image", "newer", 1)})
	rebuild.Plan()
	wantText(t, rebuild.LastPlan(), "Wipes the root disk")
	rebuild.Merge().Run().Want(1, "--allow-destroy")
	wantEqual(t, "the server's last change", only(t, p.member.servers(t)).Updated, before.Updated)
}

func TestLabFailedServerShowsNovasReason(t *testing.T) {
	s := startOnLab(t)
	p := newLabProject(t)
	p.connect(t, s)
	// Only the scheduler knows that no node has this trait.
	flavor := sure(flavors.Create(t.Context(), p.admin.compute, flavors.CreateOpts{Name: uniqueName(), VCPUs: 1, RAM: 512, Disk: new(1)}).Extract())(t)
	t.Cleanup(func() { must(t, flavors.Delete(context.Background(), p.admin.compute, flavor.ID).ExtractErr()) })
	sure(flavors.CreateExtraSpecs(t.Context(), p.admin.compute, flavor.ID, flavors.ExtraSpecsOpts{"trait:HW_CPU_X86_AVX512F": "required"}).Extract())(t)

	mr := s.Open(files{"web/main.tf": openStackCode(webServers, 1, flavor.Name)})
	mr.Plan().Want(0)
	mr.Merge().Run().Want(1)
	wantEqual(t, "the server's status", only(t, p.member.servers(t)).Status, "ERROR")
	wantText(t, mr.LastAnswer(), "The cloud gives this reason for the failure of `openstack_compute_instance_v2.web[0]`", "No valid host")
}

func TestLabTerraform(t *testing.T) {
	s := startOnLab(t)
	p := newLabProject(t)
	p.connect(t, s)
	s.SetVariable("TOFUBOT_BINARY", sure(exec.LookPath("terraform"))(t))

	mr := s.Open(files{"net/main.tf": openStackCode(`
resource "openstack_networking_secgroup_v2" "web" {
  name        = "web"
  description = "as reviewed"
}
resource "random_password" "made" {
  length  = 20
  special = false
  provisioner "local-exec" {
    command     = "echo $VALUE | tee '%s'; cat /proc/$PPID/comm >'%s'"
    environment = { VALUE = nonsensitive(self.result) }
  }
}
`, s.CloudPath("password"), s.CloudPath("tool"))})
	mr.Plan().Want(0)
	wantText(t, mr.LastPlan(), "openstack_networking_secgroup_v2.web", "as reviewed")
	mr.Command("/apply").Want(0)
	group := only(t, p.webGroups(t))
	password := strings.TrimSpace(s.ReadCloud("password"))
	wantEqual(t, "the tool that applied", s.ReadCloud("tool"), "terraform\n")
	mr.Merge().Run().Want(0)
	wantText(t, s.ReadCloud("password"), password)
	s.Drift().Want(0)

	sure(groups.Update(t.Context(), p.member.network, group.ID, groups.UpdateOpts{Description: new("by hand")}).Extract())(t)
	s.Drift().Want(2)
	issue := only(t, s.GitLab.Issues())
	wantText(t, issue.Description, "by hand", "as reviewed")
	s.Issue(issue.IID).Command("/apply").Want(0)
	wantEqual(t, "the description", only(t, p.webGroups(t)).Description, "as reviewed")
	wantEqual(t, "the issue's state", only(t, s.GitLab.Issues()).State, "closed")
	wantHidden(t, s, password)
}
