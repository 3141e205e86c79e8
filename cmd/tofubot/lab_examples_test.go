//go:build lab

package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

// operatorCloud is one of the operator's two clouds. Both are the lab, told apart by their generation.
type operatorCloud struct {
	labLogin
	generation string
}

// newOperatorCloud fills in the example's host files, as its README says. It returns the secrets too.
func newOperatorCloud(t *testing.T, s *sandbox.Sandbox, project files, environment string, endpoint string, read, write [2]string) (operatorCloud, []string) {
	c := operatorCloud{loginTo(t, "tofu"), uniqueName()}
	reader := c.credential(t, "reader", "auditor")
	fill := func(file string, key [2]string) string {
		return strings.NewReplacer(
			"https://keystone.staging.example.org:25357/v3", c.auth.IdentityEndpoint, "https://ceph.staging.example.org", endpoint,
			"PASSWORD", c.auth.Password, "CREDENTIAL-ID", reader.ID, "CREDENTIAL-SECRET", reader.Secret, `"test"`, `"`+environment+`"`, "ACCESS-KEY", key[0], "SECRET-KEY", key[1],
		).Replace(project["host/"+file])
	}
	plan, apply := fill("tofu.env", read)+fill("clouds-plan.yaml", read), fill("tofu.env", write)+fill("clouds-apply.yaml", write)
	if strings.Contains(plan+apply, "example.org") {
		t.Fatalf("an address does not point to the lab:\n%s%s", plan, apply)
	}
	example := map[string]string{"staging": "test/projects/sandbox", "production": "main/projects/shop"}[environment]
	project["resources/"+environment+"/projects/"+c.generation+".yaml"] = strings.NewReplacer("alice", "member", "bob", "reader").Replace(project["resources/"+example+".yaml"])
	setScoped(s, environment, gitlabtest.Variable{Key: "TOFU_ENV", File: true}, fill("tofu.env", read), fill("tofu.env", write))
	setScoped(s, environment, gitlabtest.Variable{Key: "OS_CLIENT_CONFIG_FILE", File: true}, fill("clouds-plan.yaml", read), fill("clouds-apply.yaml", write))
	setScoped(s, environment, gitlabtest.Variable{Key: "TF_VAR_generation"}, c.generation, c.generation)
	t.Cleanup(func() {
		for _, flavor := range c.flavors(t) {
			must(t, flavors.Delete(context.Background(), c.compute, flavor.ID).ExtractErr())
		}
		for _, network := range c.networks(t) {
			must(t, networks.Delete(context.Background(), c.network, network.ID).ExtractErr())
		}
	})
	return c, []string{c.auth.Password, reader.Secret, read[1], write[1]}
}

func (c operatorCloud) flavors(t *testing.T) []flavors.Flavor {
	all := sure(flavors.ExtractFlavors(sure(flavors.ListDetail(c.compute, nil).AllPages(context.Background()))(t)))(t)
	return slices.DeleteFunc(all, func(f flavors.Flavor) bool { return !strings.HasPrefix(f.Name, c.generation) })
}

func (c operatorCloud) networks(t *testing.T) []networks.Network {
	pages := sure(networks.List(c.network, networks.ListOpts{Name: "services-" + c.generation}).AllPages(context.Background()))(t)
	return sure(networks.ExtractNetworks(pages))(t)
}

// This one runs the example's own .gitlab-ci.yml, which includes the component twice.
func TestLabExampleCloudOperator(t *testing.T) {
	s := startBare(t)
	project := withComponent(t, s, example(s, "cloud-operator"))
	project["providers"] = sandbox.LinkTo + labSetting(t, "LAB_MIRROR")
	s.SetVariable("TOFU_PROGRAM", sure(testenv.Tool())(t))
	// Each cloud has its own S3 service.
	bucket := newLabBucket(t)
	setScoped(s, "staging", gitlabtest.Variable{Key: "TOFUBOT_STATE_BUCKET"}, bucket, bucket)
	setScoped(s, "production", gitlabtest.Variable{Key: "TOFUBOT_STATE_BUCKET"}, s.S3.Bucket, s.S3.Bucket)
	staging, secrets := newOperatorCloud(t, s, project, "staging", labSetting(t, "AWS_ENDPOINT_URL_S3"),
		[2]string{labReadKey, labReadSecret}, [2]string{labWriteKey, labWriteSecret})
	production, more := newOperatorCloud(t, s, project, "production", s.S3.URL,
		[2]string{s.S3.ReadOnly.ID, s.S3.ReadOnly.Secret}, [2]string{s.S3.ReadWrite.ID, s.S3.ReadWrite.Secret})
	wantText(t, staging.auth.IdentityEndpoint, ":25357")
	runner := localRunner{t, s, []string{sure(filepath.Abs("../../examples/cloud-operator/host"))(t)}, append(secrets, more...)}
	t.Cleanup(func() { wantHidden(t, s, runner.secrets...) })
	installed := maps.Clone(project)
	maps.DeleteFunc(installed, func(name, _ string) bool { return !strings.HasPrefix(name, ".") })
	s.Push(s.Main, installed)

	mr := s.Open(project)
	runner.run(mr.Pipeline()).want("PASS tofubot:staging:plan [1/1]", "PASS tofubot:production:plan [1/1]")
	plans := strings.Join(mr.Plans(), "\n")
	wantText(t, plans, "Plan for `staging`", "172.20.0.0/24", "Plan for `production`", "172.21.0.0/24", "openstack_compute_quotaset_v2.this")
	wantNoText(t, plans, "Not checked in OpenStack")

	runner.run(mr.Comment(s.Maintainer, "/apply")).want("FAIL tofubot:staging:command", "PASS tofubot:production:command")
	wantText(t, mr.LastAnswer(), "before_merge")

	runner.run(mr.Merge()).want("PASS tofubot:staging:apply", "WARN tofubot:production:apply")
	wantEqual(t, "staging's flavors", len(staging.flavors(t)), 2)
	wantEqual(t, "production's flavors", len(production.flavors(t)), 0)
	wantText(t, mr.LastAnswer(), "/apply -e production")

	runner.run(mr.Comment(s.Maintainer, "/apply -e production")).want("PASS tofubot:staging:command", "PASS tofubot:production:command")
	wantEqual(t, "production's flavors", len(production.flavors(t)), 2)

	sure(networks.Update(t.Context(), staging.network, only(t, staging.networks(t)).ID, networks.UpdateOpts{Description: new("by hand")}).Extract())(t)
	runner.run(s.Schedule()).want("WARN tofubot:staging:drift [1/1]", "PASS tofubot:production:drift [1/1]")
	wantText(t, only(t, s.GitLab.Issues()).Description, "openstack_networking_network_v2.services", "by hand")
}

func TestLabExampleOpenShift(t *testing.T) {
	s := startOnLab(t)
	p := newLabProject(t)
	reader, subscription, pullToken := p.addUser(t, "reader"), rand.Text(), base64.StdEncoding.EncodeToString([]byte("cluster:"+rand.Text()))
	_, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	privateKey := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: sure(x509.MarshalPKCS8PrivateKey(key))(t)}))
	t.Cleanup(func() {
		wantHidden(t, s, reader.Password, p.member.auth.Password, subscription, pullToken, strings.Split(privateKey, "\n")[1])
	})
	login := func(as gophercloud.AuthOptions) string {
		return fmt.Sprintf("auth_url = %q\nuser_name = %q\npassword = %q\ntenant_name = %q\nrhel_subscription_password = %q\n",
			as.IdentityEndpoint, as.Username, as.Password, p.Name, subscription)
	}
	setScoped(s, sandbox.Staging, gitlabtest.Variable{Key: "CLOUD_TFVARS", File: true}, login(reader), login(p.member.auth))
	s.GitLab.SetVariable(gitlabtest.Variable{Key: "SSH_PRIVATE_KEY", Value: privateKey, File: true})
	s.GitLab.SetVariable(gitlabtest.Variable{Key: "PULL_SECRET", Value: `{"auths":{"images.example.org":{"auth":"` + pullToken + `"}}}` + "\n", File: true})
	project := example(s, "openshift")
	project["var.tfvars"] = strings.NewReplacer(`"rhel-9"`, `"lab-image"`, `"rhcos"`, `"lab-image"`).Replace(project["var.tfvars"])

	mr := s.Open(project)
	mr.Plan().Want(0)
	wantText(t, mr.LastPlan(), "module.nodes.openstack_compute_instance_v2.master[0]", "provisioner", "RAM (MiB)")
	mr.Merge().Run().Want(0, "subscription-manager register", "pullSecret")
	built := p.member.servers(t)
	wantEqual(t, "servers", len(built), 3)
	s.Drift().Want(0)

	rebuild := s.Open(files{"var.tfvars": edited(t, project["var.tfvars"], `"ocp"`, `"okd"`)})
	rebuild.Plan().Want(0)
	wantText(t, rebuild.LastPlan(), "random_id.cluster", "--allow-destroy")
	rebuild.Command("/apply").Want(1, "--allow-destroy")

	sure(servers.Update(t.Context(), p.member.compute, built[0].ID, servers.UpdateOpts{Name: "by-hand"}).Extract())(t)
	s.Drift().Want(2)
	wantText(t, only(t, s.GitLab.Issues()).Description, built[0].Name, "by-hand")
}
