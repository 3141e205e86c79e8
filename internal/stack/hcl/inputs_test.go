package hcl_test

import (
	"maps"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

func TestCase09TemplateOfANestedModuleAffectsOnlyItsRoot(t *testing.T) {
	set := discover(t, `
-- web/main.tf --
module "m1" { source = "../modules/m1" }
-- db/main.tf --
module "m3" { source = "../modules/m3" }
-- modules/m1/main.tf --
module "m2" { source = "../m2" }
-- modules/m2/main.tf --
output "text" { value = templatefile("${path.module}/templates/init.tftpl", {}) }
-- modules/m2/templates/init.tftpl --
-- modules/m3/main.tf --
`)
	equal(t, set.Affected([]string{"modules/m2/templates/init.tftpl"}),
		map[string][]string{"web": {"modules/m2/templates/init.tftpl is in its module modules/m2"}})
}

func TestFilesBelowAFolder(t *testing.T) {
	affects(t, discover(t, `
-- main.tf --
module "gone" { source = "./modules/gone" }
module "vendored" { source = "./vendor/library/vm" }
-- app/main.tf --
-- app/inner/main.tf --
-- docs/main.tf --
-- modules/unused/main.tf --
`, "CI_CONFIG_PATH=ci/pipeline.yml"), map[string]string{
		"main.tf": ".", "deleted.tf": ".", "scripts/run.sh": ".", ".terraform.lock.hcl": ".", "modules/gone/main.tf": ".",
		"vendor/library": ".", // a submodule moved
		"app/deleted.tf": "app", "app/x.auto.tfvars": "app", "app/.terraform.lock.hcl": "app", "app/files/a b/é.json": "app",
		"app/.config/x": "app", "app/license.lic": "app", "app/inner/data.json": "app/inner", "docs/main.tf": "docs",
		"README.md": "", "LICENSE": "", "app/LICENSE-MIT.txt": "", "app/Notes.MD": "", "app/docs/diagram.png": "", "app/.gitignore": "",
		".gitlab-ci.yml": "", "ci/pipeline.yml": "", ".tofubot.yml": "", ".gitlab/issue_templates/x.txt": "",
		"app/.terraform/x": "", "modules/unused/data.json": "", "deleted-stack/main.tf": "",
	})
}

func TestFilesThatTheCodeReads(t *testing.T) {
	affects(t, discover(t, `
-- app/main.tf --
variable "region" { default = "north" }
variable "unset" {}
locals {
  shared  = "${path.root}/../shared"
  partial = "${local.shared}/zones/${data.x.y.zone}.yaml"
  a = file("NOTES.md")
  b = filesha256(abspath("${local.shared}/${var.region}.json"))
  c = fileset("${local.shared}/policies", "**/*.{json,rego}")
  d = file(local.partial)
  e = file(data.x.y.on ? "../shared/on" : "../shared/off")
  f = [for name in ["one", "two"] : file("../shared/${name}.pem")]
  g = file(format("%s/certs/%s.crt", local.shared, var.unset))
  h = file(join("/", [path.cwd, "..", "joined", var.unset]))
  i = file(var.unset)
  j = file("${var.unset}/anywhere.cfg")
  k = file("../../outside")
  l = try(file("../shared/${uuidv5("dns", "a")}.id"), "")
}
data "archive_file" "code" { source_dir = "${path.module}/../lambda" }
resource "local_file" "written" { filename = "../inventory.ini" }
resource "a" "b" {
  for_each = { first = { file = "../each/1.txt" } }
  content  = file(each.value.file)
}
module "m" {
  for_each = toset(["a", "b"])
  source   = "../modules/m"
  template = "../passed/${each.key}.tpl"
}
-- modules/m/main.tf.json --
{"variable": {"template": {}},
 "output": {"a": {"value": ["${templatefile(var.template, {})}", {"k": "${file(\"${path.module}/../near.txt\")}"}]}}}
-- other/main.tf --
-- .tofubot.yml --
stacks:
  other: {paths: ["ansible/**/*.yml", images, "*.md"]}
`), map[string]string{
		"app/NOTES.md": "app", "app/README.md": "", "shared/north.json": "app", "shared/south.json": "",
		"shared/policies/a/b.rego": "app", "shared/policies/c.txt": "", "shared/zones/z1.yaml": "app", "shared/zones/z1.txt": "",
		"shared/on": "app", "shared/off": "app", "shared/two.pem": "app", "shared/three.pem": "", "shared/certs/x.crt": "app",
		"joined/x": "app", "far/away/anywhere.cfg": "app", "outside": "", "shared/x.id": "app", "lambda/src/main.py": "app",
		"inventory.ini": "", "each/1.txt": "app", "each/2.txt": "",
		"passed/b.tpl": "app", "passed/c.tpl": "", "modules/near.txt": "app",
		"ansible/roles/x.yml": "other", "ansible/x.cfg": "", "images/a/b": "other", "README.md": "other",
	})
}

func TestAnExternalProgramMayReadWhatNoStackClaims(t *testing.T) {
	affects(t, discover(t, `
-- app/main.tf --
data "external" "x" { program = ["bash", "../other/look up.sh"] }
-- other/main.tf --
-- modules/unused/main.tf --
`), map[string]string{
		"other/look up.sh": "app,other", "config/admins": "app", "other/data.json": "other",
		"README.md": "", ".gitlab-ci.yml": "", "modules/unused/main.tf": "",
	})
}

func TestSymlinks(t *testing.T) {
	set := discover(t, `
-- app/main.tf --
module "m" { source = "../current" }
-- app/versions.tf -> ../shared/hop --
-- shared/hop -> versions.hcl --
-- shared/versions.hcl --
-- app/files -> ../assets --
-- assets/a.txt --
-- app/dangling.json -> ../deleted.json --
-- app/up -> .. --
-- app/round -> about --
-- app/about -> round --
-- current -> lib/v2 --
-- lib/v2/main.tf --
module "n" { source = "../next" }
-- lib/next/main.tf --
-- other/main.tf --
`)
	equal(t, paths(set), "app,other")
	affects(t, set, map[string]string{
		"shared/versions.hcl": "app", "shared/hop": "app", "shared/else": "", "assets/new.txt": "app", "assets/README.md": "",
		"deleted.json": "app", "current": "app", "lib/v2/main.tf": "app", "lib/next/main.tf": "app", "other/main.tf": "other", "app/round": "app",
	})
	equal(t, set.Affected([]string{"assets/a.txt"})["app"], []string{"assets/a.txt is one of its files, through the link app/files/a.txt"})
}

func TestInputsHash(t *testing.T) {
	const code = "-- a/main.tf --\n-- b/main.tf --\n"
	set := discover(t, code)
	tree := map[string]string{"a/main.tf": "1", "b/main.tf": "2"}
	before := set.InputsHashes(tree)
	for file, changesA := range map[string]bool{"a/main.tf": true, "a/new.tf": true, "a/README.md": false, "x": false} {
		edited := maps.Clone(tree)
		edited[file] = "3"
		after := set.InputsHashes(edited)
		equal(t, [2]bool{after["a"] != before["a"], after["b"] != before["b"]}, [2]bool{changesA, false})
	}
	for settings, changesA := range map[string]bool{
		"variables: {n: {1: .nan}}": true, "workspace: w": true, "backend: {region: r}": true, "files: {k: K}": true,
		"var_files: [$V]": true, "stacks: {a: {destroy: true}}": true, "stacks: {a: {state_key: k}}": true,
		"stacks: {b: {destroy: true}, a: {depends_on: [b]}}": false, "parallelism: 2": false,
	} {
		if after := discover(t, code+"-- .tofubot.yml --\n"+settings).InputsHashes(tree); (after["a"] != before["a"]) != changesA {
			t.Errorf("%s: changed is not %v", settings, changesA)
		}
	}
}

// Ledgers hold these hashes: if they change, every stack of every project becomes due.
func TestHashesAreStable(t *testing.T) {
	equal(t, stack.Fingerprint(config.Settings{}, "a"), "8d6c7e61648c1ec3d6df2b3e")
	equal(t, discover(t, "-- a/main.tf --\n").InputsHashes(map[string]string{"a/main.tf": "1"})["a"], "ab9d3e010e9538e6df08d573")
}
