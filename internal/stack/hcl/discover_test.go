package hcl_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/stack/hcl"
)

func TestRootsAreToldFromModules(t *testing.T) {
	root := write(t, `
-- app/main.tf --
module "a" { source = "../lib/a/" }
module "registry" { source = "lib/b/openstack" }
module "chosen" { source = "../lib/${var.flavour}" }
variable "flavour" { default = "c" }
-- app/.terraform/modules/registry/main.tf --
-- .hidden/main.tf --
-- .tofubot/main.tf --
-- editor/.#main.tf --
-- lib/a/main.tf.json --
{"module": [{"b": {"source": "../b"}}]}
-- lib/b/main.tf --
-- lib/c/main.tf --
-- réseau privé/main.tofu --
-- modules/unused/main.tf --
-- modules/listed/main.tf --
-- examples/bare/main.tf --
-- examples/whole/main.tf --
provider "null" {}
-- old/one/main.tf --
-- common/providers.tf --
provider "null" {}
-- app/providers.tf -> ../common/providers.tf --
-- .tofubot.yml --
exclude: [old]
stacks:
  ./modules/listed/:
`)
	set := discoverAt(t, root)
	equal(t, paths(set), "app,examples/whole,modules/listed,réseau privé")
	equal(t, set.Others["lib/b"], "it is a module of lib/a")
	contains(t, set.Others["old/one"], "exclude")
	equal(t, set.Get("./app/").NeedsVariables, true)
	equal(t, set.Get("lib/a"), nil)
	equal(t, paths(discoverAt(t, root, "TOFUBOT_BINARY=terraform")), "app,examples/whole,modules/listed")
}

func TestOnlyListedFilesMakeStacksButIgnoredCodeIsRead(t *testing.T) {
	root := write(t, `
-- app/main.tf --
-- app/override.tf --
terraform {
  backend "http" {}
}
-- ignored/main.tf --
`)
	o := options(t, root)
	o.Files = []string{"app/main.tf", "deleted/main.tf"}
	set, err := hcl.Discover(root, o)
	check(t, err)
	equal(t, paths(set), "app")
	equal(t, set.Get("app").Backend.Type, "http")
}

func TestOverridesAndShadows(t *testing.T) {
	root := write(t, `
-- a_override.tf.json --
{"provider": {"p": {"overridden": "new"}}, "variable": {"v": {"default": "new"}}, "module": {"m": {"source": "./new"}}}
-- main.tf --
variable "v" { default = "old" }
provider "p" {
  kept       = var.v
  overridden = "old"
  file       = local.file
}
provider "p" {
  alias      = "other"
  overridden = "old"
}
module "m" { source = "./modules/old" }
-- x.tf --
locals { file = "tf" }
-- x.tofu --
locals { file = "tofu" }
-- modules/old/main.tf --
-- new/main.tf --
`)
	for binary, file := range map[string]string{"tofu": "tofu", "terraform": "tf"} {
		set := discoverAt(t, root, "TOFUBOT_BINARY="+binary)
		equal(t, set.Get(".").Providers("p"), map[string]stack.Provider{
			"p":       {Args: map[string]string{"kept": "new", "overridden": "new", "file": file}},
			"p.other": {Args: map[string]string{"overridden": "old"}},
		})
		affects(t, set, map[string]string{"new/main.tf": ".", "modules/old/main.tf": ""})
		equal(t, set.Affected([]string{"x.tofu"})["."] != nil, binary == "tofu")
	}
}

func TestAMistakeBreaksOnlyTheStacksThatUseIt(t *testing.T) {
	set := discover(t, `
-- good/main.tf --
-- typo/main.tf --
resource "a" "b" {
  name = "unclosed
}
module "m" {
  source = "../lib/fine"
}
-- lib/fine/main.tf --
-- user/main.tf --
module "m" { source = "../lib/bad" }
module "again" { source = "../lib/bad" }
-- lib/bad/main.tf.json --
{"resource":
-- examples/root/main.tf --
provider "p" {}
oops
-- circle/main.tf --
module "m" { source = "../lib/loop" }
-- lib/loop/main.tf --
module "m" { source = "./" }
-- escapes/main.tf --
module "m" { source = "../../ci" }
-- linked/main.tf -> ../../ci/main.tf --
-- ../ci/main.tf --
-- .tofubot.yml --
stacks:
  misspelt:
  after: {depends_on: [god]}
-- after/main.tf --
`)
	want := map[string]string{
		"typo": "typo/main.tf:2: Invalid multi-line string", "user": "lib/bad/main.tf.json:2:", "examples/root": "examples/root/main.tf:2:",
		"circle": "lib/loop/main.tf:1: The module lib/loop calls itself", "escapes": "leaves the repository", "linked": "leaves the repository",
		"misspelt": "holds no .tf or .tofu file", "after": `depends_on names "god"`,
	}
	equal(t, len(set.Stacks), len(want)+1)
	equal(t, broken(set.Get("good")), "")
	for path, message := range want {
		contains(t, broken(set.Get(path)), message)
		equal(t, len(set.Get(path).Broken), 1)
	}
	affects(t, set, map[string]string{"typo/main.tf": "typo", "lib/bad/main.tf.json": "user"})
}

func TestLimits(t *testing.T) {
	root := write(t, "-- big/main.tf --\n-- small/main.tf --\n")
	check(t, os.Truncate(filepath.Join(root, "big/main.tf"), 17<<20))
	set := discoverAt(t, root)
	contains(t, broken(set.Get("big")), "limit of 16 MiB")
	equal(t, broken(set.Get("small")), "")

	var archive strings.Builder
	for level := range 20 {
		fmt.Fprintf(&archive, "-- m%d/main.tf --\nmodule \"a\" { source = \"../m%d\" }\nmodule \"b\" { source = \"../m%[2]d\" }\n", level, level+1)
	}
	contains(t, broken(discover(t, archive.String()).Get("m0")), "more than 10000 module calls")

	for i := range hcl.MaxStacks {
		fmt.Fprintf(&archive, "-- s%d/main.tf --\n", i)
	}
	root = write(t, archive.String())
	_, err := hcl.Discover(root, options(t, root))
	contains(t, fmt.Sprint(err), "there are 2001 stacks, and the limit is 2000")
}

func TestNeedsVariables(t *testing.T) {
	for code, want := range map[string]bool{
		`variable "v" {}`:                                               false,
		"terraform {\n encryption {}\n}":                                true,
		"terraform {\n backend \"local\" { path = var.v }\n}":           true,
		"terraform {\n backend \"local\" { path = \"plain.state\" }\n}": false,
	} {
		equal(t, discover(t, "-- main.tf --\n"+code).Get(".").NeedsVariables, want)
	}
}

// Any text in any kind of file gives stacks or diagnostics, never a panic.
func FuzzDiscover(f *testing.F) {
	f.Add(`locals { a = local.b
b = file("${local.a}/x") }`)
	f.Add(`{"terraform": {"backend": {"s3": {"key": null, "bucket": ["${var.x}"]}}}, "locals": {"token": "${lookup()}"}}`)
	f.Add("provider \"p\" {\n a = format(\"%s\", null)\n password = [for k, v in {a = 1} : fileset(k, join(\"\", [v]))]\n}\nmodule {}\ndata \"x\" {}")
	f.Fuzz(func(t *testing.T, code string) {
		root := write(t, "-- a/main.tf --\n-- b/main.tf.json --\n-- c/main.tf --\n-- c/terraform.tfvars --\n")
		for _, file := range []string{"a/main.tf", "b/main.tf.json", "c/terraform.tfvars"} {
			check(t, os.WriteFile(filepath.Join(root, file), []byte(code), 0o600))
		}
		if set, err := hcl.Discover(root, options(t, root)); err == nil {
			equal(t, set.Get("c") != nil || set.Others["c"] != "", true)
			for _, s := range set.Stacks {
				s.Providers("p")
				secretsOf(s)
			}
		}
	})
}

func BenchmarkDiscover(b *testing.B) {
	for _, n := range []int{50, 500} {
		var archive strings.Builder
		archive.WriteString("-- modules/vm/main.tf --\nvariable \"name\" {}\nresource \"terraform_data\" \"a\" { input = file(\"${path.module}/a.txt\") }\n")
		for i := range n {
			fmt.Fprintf(&archive, `-- stacks/s%d/main.tf --
terraform {
  required_version = ">= 1.6"
  backend "s3" {}
}

variable "size" {
  description = "How many servers to run."
  type        = number
  default     = 2
}

module "vm" {
  source = "../../modules/vm"
  name   = "server-%[1]d"
}

resource "terraform_data" "main" {
  count = var.size
  input = { name = "item-%[1]d-${count.index}", tags = ["a", "b"] }
}

output "ids" {
  value = terraform_data.main[*].id
}
`, i)
		}
		root := write(b, archive.String())
		o := options(b, root, "TOFUBOT_STATE_BUCKET=state")
		o.Files = []string{"modules/vm/main.tf"}
		for i := range n {
			o.Files = append(o.Files, fmt.Sprintf("stacks/s%d/main.tf", i))
		}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				set, err := hcl.Discover(root, o)
				check(b, err)
				equal(b, len(set.Affected([]string{"stacks/s7/main.tf"})), 1)
			}
		})
	}
}

func TestOnlyTheStatesOwnFallbackMakesAMigration(t *testing.T) {
	native := func(blocks string) string { return "-- main.tf --\nterraform {\n encryption {\n" + blocks + "\n}\n}" }
	inJSON := func(method string) string {
		return "-- main.tf.json --\n" + `{"terraform": {"encryption": {"state": {"method": "` + method + `", "fallback": {}}}}}`
	}
	for code, want := range map[string]string{
		native("state {\n method = method.a.b\n fallback {}\n}"):         "method.a.b",
		native("state { method = method.a.b }\nplan {\n fallback {}\n}"): "",
		inJSON("method.a.b"):    "method.a.b",
		inJSON("${method.a.b}"): "method.a.b",
	} {
		equal(t, discover(t, code).Get(".").MigratesTo, want)
	}
}
