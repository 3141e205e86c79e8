package terragrunt_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/stack/hcl"
	"gitlab.com/tofubot/tofubot/internal/stack/terragrunt"
	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

const include = "include {\n path = find_in_parent_folders()\n}\n"

const repository = `
-- terragrunt.hcl --
locals { env = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals }
remote_state {
  backend = "s3"
  config = { bucket = local.env.bucket, key = "${get_env("SITE", "a")}/${path_relative_to_include()}", region = "north" }
}
-- live/env.hcl --
locals { bucket = "states" }
-- live/net/terragrunt.hcl --
` + include + `terraform { source = "../../modules//net" }
-- live/net/rules/terragrunt.hcl --
include { path = "../../../terragrunt.hcl" }
terraform { source = "git::http://127.0.0.1:1/rules.git//x?ref=v1" }
dependency "net" { config_path = ".." }
inputs = { id = dependency.net.outputs.id, rules = file("../../../data/rules.txt") }
-- live/in place/terragrunt.hcl --
` + include + `dependencies { paths = ["../net/rules"] }
-- live/in place/main.tf --
-- live/sites/terragrunt.hcl --
` + include + `terraform { source = "../../modules/site" }
locals { site = read_terragrunt_config("../../shared/${get_env("SITE", "b")}.hcl") }
-- live/generated/terragrunt.hcl --
generate "backend" {
  path      = "b.tf"
  if_exists = "overwrite"
  contents  = "terraform {\n backend \"s3\" {\n bucket = \"own\"\n key = \"${basename(get_terragrunt_dir())}\"\n }\n}"
}
-- live/generated/main.tf --
-- live/reads/terragrunt.hcl --
` + include + `terraform {
  source = "../../modules/site"
  before_hook "h" {
    commands = ["plan"]
    execute  = ["echo", dependency.net.outputs.id]
  }
}
dependency "net" { config_path = "../net" }
generate "p" {
  path      = "p.tf"
  if_exists = "overwrite"
  contents  = file("${get_parent_terragrunt_dir()}/modules/common/p.tf")
}
inputs = merge(read_terragrunt_config("../../shared/deps.hcl").inputs, { id = dependency.net.outputs.id })
-- shared/deps.hcl --
dependency "far" {
  config_path  = "../live/generated"
  skip_outputs = true
  mock_outputs = { zone = "mock", unused = 1 }
}
inputs = { zone = dependency.far.outputs.zone }
-- shared/b.hcl --
-- shared/c.hcl --
-- modules/common/p.tf --
-- live/leaks/terragrunt.hcl --
locals {
  secret = run_cmd("--terragrunt-quiet", "sh", "-c", "echo hunter$((1+1))")
  number = tonumber(local.secret)
}
-- live/off/terragrunt.hcl --
exclude {
  if      = true
  actions = ["all"]
}
-- live/typo/terragrunt.hcl --
inputs = {
-- live/many/terragrunt.stack.hcl --
-- modules/net/main.tf --
terraform {
  backend "s3" {}
}
module "inner" { source = "../inner" }
-- modules/inner/main.tf --
-- modules/site/main.tf --
-- modules/unused/main.tf --
provider "null" {}
-- plain/main.tf --
-- data/rules.txt --
-- .tofubot.yml --
stacks:
  site-b: {dir: live/sites, env: {SITE: b}}
  site-c: {dir: live/sites, env: {SITE: c}}
`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestUnitsTheirOrderAndTheirFilesComeFromTerragrunt(t *testing.T) {
	program, err := testenv.Program("terragrunt")
	check(t, err)
	t.Setenv("PATH", filepath.Dir(program)+":"+os.Getenv("PATH"))
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	root, archive := t.TempDir(), txtar.Parse([]byte(repository))
	check(t, txtar.Write(archive, root))
	o := stack.Options{Environment: "staging", Bucket: "default", Getenv: func(string) string { return "" }}
	for _, file := range archive.Files {
		o.Files = append(o.Files, file.Name)
	}
	slices.Sort(o.Files)
	o.Config, err = config.Load(root)
	check(t, err)
	o.Settings, _ = o.Config.For("staging")
	o.Units, err = terragrunt.Find(t.Context(), root, root, o.Files)
	check(t, err)
	set, err := hcl.Discover(root, o)
	check(t, err)

	var got strings.Builder
	for _, s := range set.Stacks {
		fmt.Fprintf(&got, "\n%s: %s %v", s.Name, s.Backend, s.DependsOn)
		for _, d := range s.Broken {
			if got.WriteString(" " + d.Summary); strings.Contains(d.Detail, "hunter2") {
				t.Errorf("a value is quoted: %s", d.Detail)
			}
		}
		if s.Unit != nil && len(s.Unit.Mocks) > 0 {
			fmt.Fprint(&got, " mocks ", s.Unit.Mocks[0].Outputs, s.Mocked(nil))
		}
	}
	if want := `
live/generated: s3://own/generated []
live/net: s3://states/a/live/net []
live/net/rules: s3://states/a/live/net/rules [live/net]
live/in place: s3://states/a/live/in place [live/net/rules]
live/leaks: local [] Terragrunt cannot read the unit
live/many: local [] tofubot does not generate the units of a terragrunt.stack.hcl
live/reads: s3://states/a/live/reads [live/generated live/net] mocks map[zone:true] [live/generated]
live/typo: local [] Terragrunt cannot read the unit
plain: s3://default/staging/plain/terraform.tfstate []
site-b: s3://states/b/live/sites []
site-c: s3://states/c/live/sites []`; got.String() != want {
		t.Errorf("got%s\nwant%s", &got, want)
	}
	for file, want := range map[string]string{
		"modules/inner/main.tf":         "live/net",
		"modules/site/new.tf":           "live/reads,site-b,site-c",
		"shared/deps.hcl":               "live/reads",
		"shared/c.hcl":                  "site-c",
		"modules/common/p.tf":           "live/reads",
		"data/other.txt":                "live/leaks,live/net/rules,live/reads,live/typo",
		"modules/unused/main.tf":        "",
		"live/env.hcl":                  "live/in place,live/leaks,live/net,live/net/rules,live/reads,live/typo,site-b,site-c",
		"live/net/rules/terragrunt.hcl": "live/net/rules",
		"live/net/env.hcl":              "live/net,live/net/rules",
		"live/off/terragrunt.hcl":       "",
		"data/rules.txt":                "live/net/rules",
		"README.md":                     "",
	} {
		if got := strings.Join(slices.Sorted(maps.Keys(set.Affected([]string{file}))), ","); got != want {
			t.Errorf("%s affects %q, want %q", file, got, want)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(root, "live/*/.t*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
