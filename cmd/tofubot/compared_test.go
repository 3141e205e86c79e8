package main

import (
	"fmt"
	"regexp"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func wantMerges(t *testing.T, mr sandbox.MergeRequest, r sandbox.Result) {
	t.Helper()
	if r.Code != 0 {
		t.Errorf("the merge was refused:\n%s", mr.LastAnswer())
	}
}

func runs(s *sandbox.Sandbox, extra, expression string) string {
	return "resource \"terraform_data\" \"run\" {\n" + extra + "\n  provisioner \"local-exec\" {\n    command = \"echo ${" + expression + "} >> " + s.CloudPath("journal") + "\"\n  }\n}\n"
}

func TestTextAroundASensitiveVariableIsCompared(t *testing.T) {
	s := start(t)
	s.Always(password("first-Pa55word"))
	s.Deploy(files{"app/main.tf": "variable \"db_password\" { sensitive = true }\nvariable \"host\" {}\n" + resource("base", "1"), "app/terraform.tfvars": "host = \"test\"\n"})
	_, result := overtaken(s, files{"app/new.tf": holds("dsn", `"postgres://app:${var.db_password}@${var.host}/db"`)}, files{"app/terraform.tfvars": "host = \"production\"\n"})
	result.Want(1, "terraform_data.dsn: input")
	wantResources(t, s, "app", "terraform_data.base")
}

func TestAReviewOfOneCountedRuleDoesNotCoverAnother(t *testing.T) {
	s := start(t)
	rules := func(second string) string {
		return "variable \"ports\" {}\nresource \"terraform_data\" \"rule\" {\n  count = length(var.ports)\n  input = { port = var.ports[count.index], cidr = count.index == 1 ? \"" + second + "\" : \"10.0.0.0/8\" }\n}\n"
	}
	s.Deploy(files{"fw/main.tf": rules("10.0.0.0/8"), "fw/terraform.tfvars": "ports = [22, 443]\n"})
	mr, result := overtaken(s, files{"fw/main.tf": rules("0.0.0.0/0")}, files{"fw/terraform.tfvars": "ports = [443, 22]\n"})
	result.Want(1, "terraform_data.rule[1]: input")
	wantText(t, only(t, mr.Plans()), "port = 443")
	wantNoText(t, fmt.Sprint(s.State("fw").Input("rule[1]")), "cidr:0.0.0.0/0 port:22")
}

func TestAProvisionerRunsOnTheCommittedTargetThatWasReviewed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ code, extra, expression, file, content string }{
		"a module's output": {"module \"globals\" { source = \"../modules/globals\" }\n", "", "module.globals.host", "modules/globals/main.tf", "output \"host\" { value = \"%s\" }\n"},
		"fileset":           {"", `for_each = { for f in fileset(path.module, "hosts/*.yaml") : f => yamldecode(file(f)) }`, "each.value.host", "app/hosts/a.yaml", "host: %s\n"},
		"optional":          {"", "", "var.db.host", "app/variables.tf", "variable \"db\" {\n  type = object({ host = optional(string, \"%s\") })\n  default = {}\n}\n"},
		"templatefile":      {"", "", `templatefile("host.tpl", {})`, "app/host.tpl", "%s"},
		"-var-file":         {"variable \"host\" {}\n", "", `var.host`, "app/staging.tfvars", "host = \"%s\"\n"},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			if name == "-var-file" {
				s.Always(sandbox.Var("TF_CLI_ARGS_plan", "-var-file=staging.tfvars"))
			}
			s.Deploy(files{"app/main.tf": c.code + resource("base", "1"), c.file: fmt.Sprintf(c.content, "test")})
			_, result := overtaken(s, files{"app/run.tf": runs(s, c.extra, c.expression)}, files{c.file: fmt.Sprintf(c.content, "production")})
			result.Want(1, "(provisioners)")
			wantList(t, "targets", s.Journal())
		})
	}
}

func TestAnEditOfTheOnlyItemMergesAfterAnotherIsAdded(t *testing.T) {
	s := start(t)
	s.Deploy(files{"fw/main.tf": holds("rules", `[for f in fileset(".", "rules/*") : jsondecode(file(f))]`), "fw/rules/a.json": `{"port":22,"cidr":"10.0.0.0/8"}`})
	mr, r := overtaken(s, files{"fw/rules/a.json": `{"port":22,"cidr":"10.1.0.0/16"}`}, files{"fw/rules/b.json": `{"port":443,"cidr":"0.0.0.0/0"}`})
	wantMerges(t, mr, r)
}

func TestTwoEditsOfOneDocumentMerge(t *testing.T) {
	t.Parallel()
	for name, expression := range map[string]string{
		"json with a secret": `jsonencode({ a = local.a, b = local.b, password = var.db_password })`,
		"json":               `jsonencode({ a = local.a, b = local.b })`,
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.Always(password("first-Pa55word"))
			s.Deploy(files{"app/main.tf": passwordVariable + holds("doc", expression), "app/a.tf": "locals { a = 1 }\n", "app/b.tf": "locals { b = 1 }\n"})
			mr, r := overtaken(s, files{"app/a.tf": "locals { a = 2 }\n"}, files{"app/b.tf": "locals { b = 2 }\n"})
			wantMerges(t, mr, r)
		})
	}
}

func TestTwoNewHostsWithProvisionersMerge(t *testing.T) {
	s := start(t)
	hosts := func(first, last string) files {
		return files{"app/terraform.tfvars": "hosts = {\n" + first + "\n\n  m = \"m\"\n\n\n" + last + "}\n"}
	}
	base := hosts("", "")
	base["app/main.tf"] = "variable \"hosts\" {}\nresource \"terraform_data\" \"server\" {\n  for_each = var.hosts\n  input = each.value\n}\n" +
		runs(s, "for_each = var.hosts", "local.ips[each.key]") + "locals { ips = { for k, v in var.hosts : k => terraform_data.server[k].id } }\n"
	s.Deploy(base)
	mr, r := overtaken(s, hosts("  a = \"a\"\n", ""), hosts("", "  z = \"z\"\n"))
	wantMerges(t, mr, r)
}

func TestAnUnusedArgumentOfAModuleHoldsUpNoProvisioner(t *testing.T) {
	s := start(t)
	call := func(label string) string {
		return "module \"vm\" {\n  source = \"../modules/vm\"\n  label = \"" + label + "\"\n}\n"
	}
	s.Deploy(files{"app/main.tf": call("one"), "modules/vm/main.tf": "variable \"label\" {}\n" + holds("label", "var.label") + resource("vm", "1") + "output \"id\" { value = terraform_data.vm.id }\n"})
	mr, r := overtaken(s, files{"app/run.tf": runs(s, "", "module.vm.id")}, files{"app/main.tf": call("two")})
	wantMerges(t, mr, r)
}

func TestThePlanJobMayLackASecret(t *testing.T) {
	t.Parallel()
	const applied = "Re4l&<pa55>word-long"
	for name, c := range map[string]struct{ variable, planned, expression string }{
		"sensitive null":       {"sensitive = true\ndefault = null", "", `{ user = "app", password = var.db_password }`},
		"sensitive, in a text": {"sensitive = true", "placeholder", `"connect ${var.db_password} db"`},
		"sensitive and weak":   {"sensitive = true\ndefault = \"changeme\"", "", `"connect ${var.db_password} db"`},
		"sensitive and empty":  {"sensitive = true\ndefault = \"\"", "", `"connect ${var.db_password} db"`},
		"sensitive, changed":   {"sensitive = true", "placeholder", `upper("connect ${var.db_password} db")`},
		"in JSON":              {"", "placeholder", `jsonencode({ password = var.db_password })`},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			mr := s.Open(files{"app/main.tf": "variable \"db_password\" {\n" + c.variable + "\n}\n" + holds("db", c.expression)})
			if c.planned == "" {
				mr.Plan().Want(0)
			} else {
				mr.Plan(password(c.planned)).Want(0)
			}
			wantMerges(t, mr, mr.Merge().Run(password(applied)))
		})
	}
}

func TestTheLogOfOneStackHidesAnotherStacksSecret(t *testing.T) {
	s := start(t)
	const word = "Zq7hushHush99"
	mr := s.Open(files{"app/main.tf": "variable \"licence\" { sensitive = true }\n" + resource("a", "1"), "net/main.tf": resource("a", "1")})
	log := mr.Plan(sandbox.Var("TF_LOG", "info"), sandbox.Var("TF_CLI_ARGS_plan", "-var licence="+word)).Log()
	wantEqual(t, "the line with the secret", regexp.MustCompile(".*"+word).FindString(log), "")
}
