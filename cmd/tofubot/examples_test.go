package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

// example loads a folder of examples/. Those that need OpenStack are tested in the lab.
func example(s *sandbox.Sandbox, name string) files {
	return s.ReadFiles(os.DirFS("../../examples/" + name))
}

// edited is text with a part replaced, which it must hold.
func edited(t *testing.T, text, from, to string) string {
	t.Helper()
	if !strings.Contains(text, from) {
		t.Fatalf("%q is missing from:\n%s", from, text)
	}
	return strings.ReplaceAll(text, from, to)
}

func TestExampleProxmox(t *testing.T) {
	s := start(t)
	const token, password = "root@pam!ci=5f0c1d7e-91b2-4c55-8d3a-7be0a4c2e619", "Zq~7"
	t.Cleanup(func() { wantHidden(t, s, token, password) })
	project := example(s, "proxmox")
	_, template, _ := strings.Cut(project["secrets/cluster.tfvars"], "\n")
	credentials := strings.NewReplacer("# ", "", "TOKEN", token, "PASSWORD", password).Replace(template)
	s.GitLab.SetVariable(gitlabtest.Variable{Key: "PROXMOX_TFVARS", Value: credentials, File: true})
	s.Push(s.Main, files{".tofubot.yml": project[".tofubot.yml"]})
	s.AddBranch("dev")
	toDev := gitlabtest.NewMergeRequest{Target: "dev"}

	first := s.OpenAs(s.Developer, toDev, project)
	first.Plan().Want(0)
	wantText(t, first.LastPlan(), "7 to create", "ansible_host=192.0.2.10 ansible_user=ops ansible_ssh_pass=(secret)", "[deploy-opentofu]")
	first.Merge().Run().Want(0)
	wantResources(t, s, ".")

	second := s.OpenAs(s.Developer, toDev, files{"main.tf": edited(t, project["main.tf"], "debian-12", "debian-13")})
	second.Plan().Want(0)
	second.MergeBy(gitlabtest.MergeCommit, "Use Debian 13 [deploy-opentofu]").Run().Want(0, "chpasswd ops:")
	wantText(t, second.LastAnswer(), "Applied to `staging`")
	wantResources(t, s, ".", "local_file.inventory", `null_resource.accounts["control"]`, `null_resource.accounts["worker"]`,
		"terraform_data.image", "terraform_data.template", `terraform_data.vm["control"]`, `terraform_data.vm["worker"]`)

	// A new runner lacks the inventory, which is no drift. A script with another answer is.
	s.Drift().Want(0)
	wantEqual(t, "issues", len(s.GitLab.Issues()), 0)
	s.Drift(sandbox.Var("PROXMOX_NODE", "pve2")).Want(2)
	wantText(t, only(t, s.GitLab.Issues()).Description, "terraform_data.vm[", "pve2")

	// One line replaces every machine, and the credentials are committed by mistake.
	third := s.OpenAs(s.Developer, toDev, files{"main.tf": project["main.tf"], "secrets/cluster.tfvars": credentials})
	planned := third.Plan().Want(0)
	wantEqual(t, "the widget's counts", planned.Artifacts[".tofubot/report.json"], `{"create":7,"delete":6,"update":0}`)
	wantText(t, third.LastPlan(), "secrets/cluster.tfvars", "api_token")
}

func TestExampleTerragrunt(t *testing.T) {
	i := startInstall(t, sandbox.Options{})
	i.dir = i.Checkout(i.Main, example(i.Sandbox, "terragrunt"))
	i.init().Want(0, "The environment staging has live/staging/network, live/staging/servers", "fetch Terragrunt")
	i.setup().Want(0)

	// The image lacks Terragrunt, so each job fetches it.
	program := sure(testenv.Program("terragrunt"))(t)
	release := "#!/bin/sh\nexec " + program + ` "$@"`
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := "terragrunt_linux_" + runtime.GOARCH
		fmt.Fprint(w, map[string]string{"/v1.0.6/" + name: release, "/v1.0.6/SHA256SUMS": fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(release)), name)}[r.URL.Path])
	}))
	defer mirror.Close()
	bin := t.TempDir()
	must(t, os.Symlink(sure(testenv.Tool())(t), filepath.Join(bin, "tofu")))
	i.Always(sandbox.Var("TERRAGRUNT_RELEASES", mirror.URL), sandbox.Var("PATH", bin+":/usr/bin:/bin"))

	project := i.written()
	project[".gitlab/tofubot.yml"] = edited(t, project[".gitlab/tofubot.yml"], "environment: production", "environment: production\n      rules: [{when: never}]")
	mr := i.Open(project)
	wantList(t, "the jobs", i.plan(mr), "staging:plan")
	wantText(t, mr.LastPlan(), "provisional in 1 stack", "not-made-yet", "10.1.0.0/24")
}
