package planner

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// fileVariable sets a file-type CI variable with a name that no other test uses.
func fileVariable(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "VARIABLE")
	must(os.WriteFile(path, []byte(content), 0o600))
	name := "FILE_" + strings.ToUpper(report.ID(path))
	must(os.Setenv(name, path)) // t.Setenv forbids parallel tests
	return name
}

func TestVarFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	windows := func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") }
	variable := fileVariable(t, "\ufeff"+"b = \"from CI\"\r\nc = \"lost\"\r\napi_token = \"t0ken-from-a-variable\"")
	p := newProject(t, files{
		".tofubot.yml":         "var_files: [first.tfvars, $" + variable + "]\nvariables: {c: '${not.code}', undeclared: 1}",
		"first.tfvars":         windows("a = <<E\ndéjà\nvu\nE\nb = \"lost\"\n"),
		"app/terraform.tfvars": windows("d = \"automatic\"\na = \"lost\"\n"),
		"app/main.tf": `variable "a" {}
variable "b" {}
variable "c" {}
variable "d" {}
variable "api_token" {}
output "all" { value = join("|", [replace(var.a, "\r\n", "/"), var.b, var.c, var.d, var.api_token]) }`,
	})
	before := p.snapshot()
	plan := p.plan()
	p.holds(asJSON(plan.Report), "déjà/vu/|from CI|${not.code}|automatic|(secret)")
	p.leaksNone(plan.Report, "t0ken-from-a-variable")
	if p.close(); !maps.Equal(before, p.snapshot()) {
		t.Errorf("files: %v", p.snapshot())
	}
}

func TestSecretFilesAreWrittenMaskedAndPutBack(t *testing.T) {
	t.Parallel()
	const key, pull = "content-of-a-deploy-file", "content-of-a-registry-file"
	p := newProject(t, files{
		".tofubot.yml": fmt.Sprintf("files: {app/data/new: %s, app/old: %s}", fileVariable(t, key), fileVariable(t, pull)),
		"app/old":      "placeholder",
		"app/main.tf":  `output "both" { value = "${file("data/new")} and ${file("old")}" }`,
	})
	before := p.snapshot()
	for _, p.env.GitLabCI = range []string{"true", ""} {
		plan := p.plan()
		p.holds(asJSON(plan.Report), "(secret) and (secret)")
		p.leaksNone(plan.Report, key, pull)
		if during := p.snapshot(); p.env.InCI() && during["app/old"] != "-rw-------"+pull || !p.env.InCI() && !maps.Equal(before, during) {
			t.Errorf("GITLAB_CI=%s: %v", p.env.GitLabCI, during)
		}
		if p.close(); !maps.Equal(before, p.snapshot()) {
			t.Errorf("after: %v", p.snapshot())
		}
	}
}

func TestSecretFileMistakesAreReportedTogether(t *testing.T) {
	t.Setenv("PLAIN", "the-secret-itself")
	p := newProject(t, files{
		".tofubot.yml": fmt.Sprintf("files: {a: UNSET, b: PLAIN, out/c: %[1]s, good: %[1]s}", fileVariable(t, "content")),
	})
	outside := t.TempDir()
	must(os.Symlink(outside, p.path("out")))
	before := p.snapshot()
	_, err := p.open()
	p.holds(fmt.Sprint(err), "UNSET is not set", "set the variable's type to File", "files: out/c: ")
	p.leaksNone(fmt.Sprint(err), "the-secret-itself")
	if escaped, _ := os.ReadDir(outside); len(escaped) > 0 || !maps.Equal(before, p.snapshot()) {
		t.Errorf("outside %v, inside %v", escaped, p.snapshot())
	}
}

func TestOutsideCIPlansAlikeAndTouchesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{
		"app/main.tf": `module "m" { source = "../modules/m" }`,
		"modules/m/main.tf": `data "external" "writes" { program = ["sh", "-c", "touch ${path.module}/made; echo {}"] }
resource "terraform_data" "a" { input = [path.module, abspath(path.root), file("${path.module}/link")] }`,
		"shared.txt": "shared",
	})
	must(os.Symlink("../../shared.txt", p.path("modules/m/link")))
	before := p.snapshot()
	p.env.GitLabCI = ""
	local := p.plan().Report
	if exists(p.path(".tofubot"))() || !maps.Equal(before, p.snapshot()) || strings.Contains(p.log.String(), "\x1b") {
		t.Errorf("files %v, log %q", slices.Collect(maps.Keys(p.snapshot())), p.log.String())
	}
	p.env.GitLabCI = "true"
	if inCI := p.plan().Report; inCI.Digest() != local.Digest() {
		t.Errorf("outside CI %s\nin CI %s", asJSON(local), asJSON(inCI))
	}
}

func TestExec(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{
		".tofubot.yml":      fmt.Sprintf("variables: {name: chosen}\nfiles: {app/key: %s}", fileVariable(t, "content")),
		"app/z.auto.tfvars": `name = "lost"`,
		"app/main.tf":       `variable "name" {}` + "\n" + `resource "random_pet" "a" { prefix = var.name }`,
	})
	p.env.GitLabCI = ""
	p.wrap(`case "$*" in *-json*) exec "$TOOL" "$@";; version) exec "$TOOL" "$@";; esac; exec "$TOOL" "$@" >/dev/null 2>&1`)
	for _, step := range []struct {
		args string
		want int
	}{{"init -upgrade", 0}, {"plan -detailed-exitcode -out=saved", 2}, {"apply saved", 0}, {"state rm no.such", 1}} {
		stacks := p.stacks()
		if code, err := p.planner.Exec(t.Context(), stacks[0], strings.Fields(step.args)); code != step.want || err != nil {
			t.Fatalf("%s: exit code %d, %v", step.args, code, err)
		}
	}
	p.close()
	p.holds(string(store.Get(p.key())), `"chosen-`)
	want := []string{".tofubot.yml", "app/.terraform.lock.hcl", "app/main.tf", "app/saved", "app/z.auto.tfvars"}
	if got := slices.Sorted(maps.Keys(p.snapshot())); !slices.Equal(got, want) {
		t.Errorf("files: %v", got)
	}
}
