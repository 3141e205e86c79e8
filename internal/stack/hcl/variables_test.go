package hcl_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/stack"
)

func TestVarFilesInOrder(t *testing.T) {
	root := write(t, `
-- a[1]/main.tf --
variable "declared" {}
-- a[1]/staging.tfvars --
-- a[1]/extra/x.tfvars --
-- b/main.tf --
-- vars/staging.tfvars --
-- vars/b.tfvars.json --
{}
-- secrets/z.tfvars --
-- ../ci/one --
{"declared": "in JSON"}
-- ../ci/two --
-- .tofubot.yml --
var_files: ["vars/{environment}.tfvars", "{stack}/{environment}.tfvars", "{stack}/extra/*.tfvars", "secrets/*.tfvars", "${ONE}"]
files: {secrets/placed.tfvars: $TWO}
variables: {declared: 1, undeclared: 2}
stacks:
  b: {var_files: [vars/b.tfvars.json]}
`)
	set := discoverAt(t, root, "ONE=$CI/one", "TWO=$CI/two")
	for path, want := range map[string]string{
		"a[1]": "vars/staging.tfvars a[1]/staging.tfvars a[1]/extra/x.tfvars secrets/placed.tfvars secrets/z.tfvars ../ci/one",
		"b":    "vars/staging.tfvars secrets/placed.tfvars secrets/z.tfvars ../ci/one vars/b.tfvars.json",
	} {
		var files []string
		for file := range strings.FieldsSeq(want) {
			files = append(files, filepath.Join(root, file))
		}
		equal(t, set.Get(path).VarFiles, files)
		equal(t, broken(set.Get(path)), "")
	}
	equal(t, set.Get("a[1]").Variables, map[string]any{"declared": 1})
	affects(t, set, map[string]string{
		"vars/staging.tfvars": "a[1],b", "vars/production.tfvars": "", "secrets/deleted.tfvars": "a[1],b", "vars/b.tfvars.json": "b",
	})
}

func TestBadVarFilesAreNamedAndNeverQuoted(t *testing.T) {
	for settings, want := range map[string]string{
		"var_files: [absent.tfvars]":                        "absent.tfvars:0: The var file does not exist",
		"var_files: [$UNSET]":                               "the variable UNSET is not set",
		"{var_files: [x.tfvars], files: {x.tfvars: UNSET}}": "x.tfvars:0: Cannot read the var file: the variable UNSET is not set",
		"var_files: [$TEXT]":                                "set its type to File",
		"var_files: [bad.tfvars]":                           "bad.tfvars:2: The var file is not valid",
		"var_files: [bad.tfvars.json]":                      "bad.tfvars.json:1: The var file is not valid",
		"var_files: [out.tfvars]":                           "leaves the repository",
	} {
		got := broken(discover(t, `
-- main.tf --
-- bad.tfvars --
a = 1
password = hunter2
-- bad.tfvars.json --
{"password": hunter2}
-- out.tfvars -> ../ci/x --
-- ../ci/x --
-- .tofubot.yml --
`+settings, `TEXT=password = "hunter2"`).Get("."))
		contains(t, got, want)
		equal(t, strings.Contains(got, "hunter2"), false)
	}
}

// layers sets the variables v1 to v7 in ever fewer places, each of which beats those before it.
func layers() (archive string, variables []string) {
	set := func(from int, format string) (lines []string) {
		for i := from; i <= 7; i++ {
			lines = append(lines, fmt.Sprintf(format, i))
		}
		return lines
	}
	return strings.Join([]string{
		"-- main.tf --", strings.Join(set(1, `variable "v%d" { default = "default" }`), "\n"),
		`locals { all = join(" ", [var.v1, var.v2, var.v3, var.v4, var.v5, var.v6, var.v7]) }`,
		"-- terraform.tfvars --", strings.Join(set(3, `v%d = "tfvars"`), "\n"),
		"-- a.auto.tfvars.json --", "{" + strings.Join(set(4, `"v%d": "a"`), ",") + "}",
		"-- b.auto.tfvars --", strings.Join(set(5, `v%d = "b"`), "\n"),
		"-- given.tfvars --", strings.Join(set(6, `v%d = "given"`), "\n"),
		"-- .tofubot.yml --\nvar_files: [given.tfvars]\nvariables: {v7: settings}\n",
	}, "\n"), set(2, "TF_VAR_v%d=environment")
}

func TestPrecedence(t *testing.T) {
	archive, variables := layers()
	set := discover(t, archive+"-- p.tf --\nprovider \"p\" { all = local.all }", variables...)
	equal(t, set.Get(".").Providers("p")["p"].Args["all"], "default environment tfvars a b given settings")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, save := range []func(string) string{
		func(s string) string { return s },
		func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
	} {
		root := write(t, "-- main.tf --")
		for name, content := range map[string]string{
			"main.tf":            "# déjà vu\nvariable \"a\" {}\nvariable \"b\" {}\nprovider \"p\" {\n  v = \"${var.a} ${var.b}\"\n}\n",
			"terraform.tfvars":   "/* côté */\na = \"été\" // chaud\n",
			"b.auto.tfvars.json": "{\n\"b\": \"où\"\n}\n",
		} {
			if content = save(content); strings.HasSuffix(name, ".json") {
				content = strings.TrimPrefix(content, "\ufeff") // which the tool takes only in its own syntax
			}
			check(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o600))
		}
		equal(t, discoverAt(t, root).Get(".").Providers("p")["p"].Args["v"], "été où")
	}
}

func TestProviders(t *testing.T) {
	set := discover(t, `
-- main.tf --
variable "cloud" { type = object({ url = string }) }
variable "insecure" { type = bool }
variable "unset" {}
variable "nothing" { default = null }
locals {
  circle = local.circle
  mixed  = { good = "yes", bad = var.cloud.absent }
}
provider "openstack" {
  auth_url  = "${var.cloud.url}/v3"
  insecure  = var.insecure == true
  password  = trimspace(file("secrets/password"))
  region    = terraform.workspace
  domain_id = local.mixed.good
  cloud     = var.nothing
  token     = data.vault.x.token
  user_name = var.unset
  user_id   = local.circle
  cert      = file("../ci/password")
  key       = try(sha1("a"), "not what the tool gets")
  endpoint_overrides = { compute = "http://nova" }
}
provider "other" {}
module "x" {
  source = "./x"
  tenant = upper(terraform.workspace)
}
-- x/main.tf --
variable "tenant" {}
provider "openstack" {
  alias       = "inner"
  tenant_name = var.tenant
}
-- ../ci/password --
from a variable
-- .tofubot.yml --
workspace: blue
files: {secrets/password: PASSWORD}
`, `TF_VAR_cloud={ url = "http://keystone" }`, "TF_VAR_insecure=true", "PASSWORD=$CI/password")
	equal(t, set.Get(".").Providers("openstack"), map[string]stack.Provider{
		"openstack": {
			Args: map[string]string{
				"auth_url": "http://keystone/v3", "insecure": "true", "password": "from a variable", "region": "blue",
				"domain_id": "yes", "endpoint_overrides.compute": "http://nova",
			},
			Unresolved: []string{"cert", "key", "token", "user_id", "user_name"},
		},
		"module.x:openstack.inner": {Args: map[string]string{"tenant_name": "BLUE"}},
	})
}
