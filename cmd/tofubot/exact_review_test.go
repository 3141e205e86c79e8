package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

// holds is the code of terraform_data.NAME with any expression as its input.
func holds(name, expression string) string {
	return fmt.Sprintf("resource \"terraform_data\" %q {\n  input = %s\n}\n", name, expression)
}

// overtaken reviews a change, has another merged and applied first, and then merges the reviewed one.
func overtaken(s *sandbox.Sandbox, change, other files) (sandbox.MergeRequest, sandbox.Result) {
	mr := reviewed(s, change)
	s.Deploy(other)
	return mr, mr.Merge().Run()
}

func TestAReviewOfOneItemDoesNotCoverAnother(t *testing.T) {
	s := start(t)
	rules := func(second string) string {
		return "variable \"ports\" {}\n" + holds("rules", `[for i, p in var.ports : { port = p, cidr = i == 1 ? "`+second+`" : "10.0.0.0/8" }]`)
	}
	s.Deploy(files{"fw/main.tf": rules("10.0.0.0/8"), "fw/terraform.tfvars": "ports = [22, 443]\n"})
	mr, result := overtaken(s, files{"fw/main.tf": rules("0.0.0.0/0")}, files{"fw/terraform.tfvars": "ports = [443, 22]\n"})
	result.Want(1)
	wantText(t, only(t, mr.Plans()), "port = 443")
	wantText(t, only(t, mr.Answers()), "`terraform_data.rules: input`", "port = 22")
	wantNoText(t, fmt.Sprint(s.State("fw").Input("rules")), "0.0.0.0/0")

	mr.Command("/apply").Want(0)
	wantText(t, fmt.Sprint(s.State("fw").Input("rules")), "cidr:0.0.0.0/0 port:22")
}

func TestAReviewCoversWhereAnItemIsInserted(t *testing.T) {
	s := start(t)
	rules := func(expression string) string {
		return "variable \"at\" {}\nlocals { old = [\"allow\", \"deny\"] }\n" + holds("acl", expression)
	}
	s.Deploy(files{"fw/main.tf": rules("local.old"), "fw/terraform.tfvars": "at = 2\n"})
	mr, result := overtaken(s,
		files{"fw/main.tf": rules(`concat(slice(local.old, 0, var.at), ["open"], slice(local.old, var.at, 2))`)},
		files{"fw/terraform.tfvars": "at = 0\n"})
	result.Want(1)
	wantText(t, only(t, mr.Answers()), "`terraform_data.acl: input`")
	wantEqual(t, "the list", fmt.Sprint(s.State("fw").Input("acl")), "[allow deny]")
}

func TestTwoEditsOfOneListMergeInEitherOrder(t *testing.T) {
	t.Parallel()
	rule := func(port int, cidr string) string { return fmt.Sprintf("{\"port\": %d, \"cidr\": %q}", port, cidr) }
	edits := []files{
		{"fw/rules/b.json": rule(443, "0.0.0.0/0"), "fw/rules/d.json": rule(53, "10.0.0.0/8")},
		{"fw/rules/a.json": sandbox.Deleted, "fw/rules/c.json": rule(80, "10.1.0.0/16"), "fw/rules/e.json": rule(25, "10.0.0.0/8")},
	}
	for first := range edits {
		t.Run(fmt.Sprint("edit ", first+1, " first"), func(t *testing.T) {
			s := start(t)
			s.Deploy(files{
				"fw/main.tf": "locals { rules = [for f in fileset(\".\", \"rules/*\") : jsondecode(file(f))] }\n" +
					holds("rules", "local.rules") + holds("policy", "jsonencode({ Statement = local.rules })"),
				"fw/rules/a.json": rule(22, "10.0.0.0/8"), "fw/rules/b.json": rule(443, "10.0.0.0/8"), "fw/rules/c.json": rule(80, "10.0.0.0/8"),
			})
			_, result := overtaken(s, edits[1-first], edits[first])
			result.Want(0)
			wantEqual(t, "the rules", fmt.Sprint(s.State("fw").Input("rules")),
				"[map[cidr:0.0.0.0/0 port:443] map[cidr:10.1.0.0/16 port:80] map[cidr:10.0.0.0/8 port:53] map[cidr:10.0.0.0/8 port:25]]")
		})
	}
}

func TestWhatIsHiddenOnAGuessIsStillCompared(t *testing.T) {
	s := start(t)
	code := holds("script", `base64encode("#!/bin/sh\nTOKEN=$(cat /run/token)\n${var.step}\n")`) +
		holds("method", `{ authorization = var.mode, http_tokens = "required", note = "a login is required" }`) +
		holds("user", `{ admin_pass = var.word }`)
	values := func(step, mode, word string) files {
		return files{"app/terraform.tfvars": fmt.Sprintf("step = %q\nmode = %q\nword = %q\n", step, mode, word)}
	}
	s.Deploy(files{"app/main.tf": "variable \"step\" {}\nvariable \"mode\" {}\nvariable \"word\" {}\n" + resource("base", "1"), "app/terraform.tfvars": values("install", "AWS_IAM", "one-Hu5h")["app/terraform.tfvars"]})
	mr, result := overtaken(s, files{"app/new.tf": code}, values("wipe", "NONE", "two-Hu5h"))
	result.Want(1)
	wantText(t, only(t, mr.Plans()), "TOKEN=$(cat /run/token)", "  install\n", `"AWS_IAM"`, `http_tokens = "required"`, "a login is required",
		"only because of their names", "- `admin_pass`")
	wantText(t, only(t, mr.Answers()),
		"`terraform_data.script: input`", "`terraform_data.method: input.authorization`", "`terraform_data.user: input.admin_pass`")
	wantResources(t, s, "app", "terraform_data.base")
	wantHidden(t, s, "Hu5h")
}

func TestAProvisionerRunsOnTheReviewedTarget(t *testing.T) {
	s := start(t)
	hosts := func(a, b string) string {
		return fmt.Sprintf("hosts = {\n  a = %q\n\n  # spare\n\n  b = %q\n}\n", a, b)
	}
	call := func(name, key string) string {
		return fmt.Sprintf("module %q {\n  source = \"../modules/run\"\n  for_each = { for k, v in var.hosts : k => v if k == %q }\n  target = each.value\n}\n", name, key)
	}
	s.Deploy(files{
		"app/main.tf": "variable \"hosts\" {}\n" + resource("base", "1"), "app/terraform.tfvars": hosts("test", "spare"),
		"modules/run/main.tf": "variable \"target\" {}\nresource \"terraform_data\" \"id\" {}\nlocals { line = \"${var.target}${substr(terraform_data.id.id, 0, 0)}\" }\n" +
			"resource \"terraform_data\" \"run\" {\n  provisioner \"local-exec\" {\n    command = \"echo ${local.line} >> " + s.CloudPath("journal") + "\"\n  }\n}\n",
	})
	_, result := overtaken(s, files{"app/first.tf": call("first", "a")}, files{"app/terraform.tfvars": hosts("test", "other")})
	result.Want(0) // it uses only its own entry of the variable
	mr, result := overtaken(s, files{"app/second.tf": call("second", "b")}, files{"app/terraform.tfvars": hosts("test", "production")})
	result.Want(1)
	wantText(t, only(t, mr.Answers()), "`module.second[\"b\"].terraform_data.run: (provisioners)`")
	wantList(t, "targets", s.Journal(), "test")
}

// mirrorWith gives a job the provider null under these version numbers.
func mirrorWith(t *testing.T, versions ...string) sandbox.Option {
	t.Helper()
	mirror, err := testenv.Mirror()
	must(t, err)
	programs, err := filepath.Glob(mirror + "/registry.opentofu.org/hashicorp/null/*/*/terraform-provider-*")
	must(t, err)
	own := t.TempDir()
	for _, host := range []string{"registry.opentofu.org", "registry.terraform.io"} {
		for _, version := range versions {
			platform := filepath.Dir(only(t, programs))
			must(t, os.CopyFS(filepath.Join(own, host, "hashicorp/null", version, filepath.Base(platform)), os.DirFS(platform)))
		}
	}
	return sandbox.FileVar("TF_CLI_CONFIG_FILE", fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", own))
}

func TestAProviderThatWasNotReviewedIsNamed(t *testing.T) {
	s := start(t)
	mr := s.Open(files{"app/main.tf": "resource \"null_resource\" \"a\" {}\n"})
	mr.Plan(mirrorWith(t, "3.3.0")).Want(0)
	wantText(t, only(t, mr.Plans()), "hashicorp/null 3.3.0")
	s.Always(mirrorWith(t, "3.3.0", "4.0.0"))
	mr.Merge().Run().Want(1)
	wantText(t, only(t, mr.Answers()), "`hashicorp/null`", "`3.3.0`", "`4.0.0`", ".terraform.lock.hcl")
	wantResources(t, s, "app")
	mr.Command("/apply").Want(0)
	wantResources(t, s, "app", "null_resource.a")
}

func TestARotatedPlanTokenAsksForOneApply(t *testing.T) {
	s := start(t)
	s.Deploy(files{"dns/main.tf": s.CloudFile("zone", "1")})
	s.RemoveCloud("zone")
	s.Drift().Want(2)
	issue := s.Issue(only(t, s.GitLab.Issues()).IID)
	must(t, s.GitLab.Label(s.Maintainer, issue.IID, "tofubot-muted"))
	mr := reviewed(s, files{"net/main.tf": resource("router", "1")})

	s.SetVariable("TOFUBOT_PLAN_TOKEN", s.GitLab.RotateToken(s.PlanBot))
	mr.Merge().Run().Want(1)
	wantText(t, only(t, mr.Answers()), "`TOFUBOT_PLAN_TOKEN`", "terraform_data.router")
	mr.Command("/apply").Want(0)
	wantResources(t, s, "net", "terraform_data.router")

	s.Drift().Want(0)
	wantList(t, "notes on the issue", issue.Answers())
	wantText(t, strings.Join(only(t, s.GitLab.Issues()).Labels, " "), "tofubot-muted")
	issue.Command("/apply").Want(0)
	wantEqual(t, "the zone", s.ReadCloud("zone"), "1")
}

func TestATimerWithNoPlanTokenWritesNoRecord(t *testing.T) {
	s := start(t)
	s.Deploy(files{"dns/main.tf": s.CloudFile("zone", "1")})
	s.RemoveCloud("zone")
	timer := func() {
		s.Terminal(s.Checkout(s.Main), sandbox.Args("drift"), sandbox.LoggedIn(), sandbox.Without("TOFUBOT_PLAN_TOKEN")).Want(2)
	}
	timer()
	issue := s.Issue(only(t, s.GitLab.Issues()).IID)
	issue.Command("/apply").Want(1)
	wantText(t, only(t, issue.Answers()), "local_file.zone", "`/apply`")

	// The timer and the schedule see the same drift, so neither adds a note.
	s.Drift().Want(2)
	timer()
	wantEqual(t, "notes", len(issue.Answers()), 1)
	issue.Command("/apply").Want(0)
	wantEqual(t, "the zone", s.ReadCloud("zone"), "1")
}

func TestAReviewCoversWhereAProviderPoints(t *testing.T) {
	s := start(t)
	// None of the mirror's providers takes an argument, so the block's own for_each stands in for a region.
	s.Deploy(files{
		"app/main.tf": "variable \"region\" {}\nvariable \"user\" { default = \"nobody\" }\n" + resource("base", "1") +
			"provider \"null\" {\n  alias = \"by\"\n  for_each = { main = { region = var.region, user = var.user } }\n}\n",
		"app/terraform.tfvars": "region = \"test\"\n",
	})
	server := func(name string) files {
		return files{"app/" + name + ".tf": "resource \"null_resource\" \"" + name + "\" {\n  provider = null.by[\"main\"]\n}\n"}
	}
	mr := s.Open(server("a"))
	mr.Plan(sandbox.Var("TF_VAR_user", "reader"), sandbox.Untracked(files{"app/login.auto.tfvars": "user = \"reader\"\n"})).Want(0)
	mr.Merge().Run(sandbox.Var("TF_VAR_user", "writer")).Want(0)

	mr, result := overtaken(s, server("b"), files{"app/terraform.tfvars": "region = \"production\"\n"})
	result.Want(1)
	wantText(t, only(t, mr.Answers()), "`null_resource.b: (provider block)`")
	wantResources(t, s, "app", "null_resource.a", "terraform_data.base")
}
