package planner

import (
	"archive/zip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

// packedMirror zips a provider. The tool only links to an unpacked one, which could not corrupt a cache.
func packedMirror(t testing.TB, provider string) (cliConfig string) {
	t.Helper()
	unpacked, err := testenv.Mirror()
	must(err)
	mirror := t.TempDir()
	folders, _ := filepath.Glob(filepath.Join(unpacked, "*", "hashicorp", provider, "*", "*"))
	for _, folder := range folders {
		name, _ := filepath.Rel(unpacked, folder)
		parts := strings.Split(name, "/") // host, namespace, type, version, platform
		path := filepath.Join(mirror, parts[0], parts[1], provider, fmt.Sprintf("terraform-provider-%s_%s_%s.zip", provider, parts[3], parts[4]))
		must(os.MkdirAll(filepath.Dir(path), 0o755))
		file, err := os.Create(path)
		must(err)
		archive := zip.NewWriter(file)
		programs, _ := filepath.Glob(filepath.Join(folder, "terraform-provider-*"))
		header := &zip.FileHeader{Name: filepath.Base(programs[0]), Method: zip.Store}
		header.SetMode(0o755)
		entry, err := archive.CreateHeader(header)
		must(err)
		program, err := os.ReadFile(programs[0])
		must(err)
		_, err = entry.Write(program)
		must(errors.Join(err, archive.Close(), file.Close()))
	}
	cliConfig = filepath.Join(mirror, "config.tfrc")
	must(os.WriteFile(cliConfig, fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror { path = %q }\n}\n", mirror), 0o600))
	return cliConfig
}

func TestCase12TenStacksFillAnEmptyCache(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	for i := range 10 {
		p.write(files{fmt.Sprintf("s%d/main.tf", i): `resource "null_resource" "a" {
  provisioner "local-exec" { command = "touch started; until [ -e go ]; do sleep 0.1; done" }
}`})
	}
	p.wrap("export TF_CLI_CONFIG_FILE=" + packedMirror(t, "null") + "\n" + `exec "$TOOL" "$@"`)
	check := func(plans []*Plan) {
		for _, plan := range plans {
			if !plan.Report.Planned() || len(plan.Report.Changes) != 1 {
				t.Fatalf("report: %s", asJSON(plan.Report))
			}
		}
	}
	stacks := p.stacks()
	plans := p.planner.Plan(t.Context(), stacks)
	check(plans)
	if cached, _ := filepath.Glob(p.path(".tofubot/providers/*/hashicorp/null/*/*/terraform-provider-null*")); len(plans) != 10 || len(cached) != 1 {
		t.Fatalf("%d plans, cached: %v", len(plans), cached)
	}

	// While the cached provider runs, one stack has a lock file and another has none.
	done := make(chan Result, 1)
	go func() { done <- execute(t.Context(), plans[0], locking) }()
	p.await("the apply", exists(p.path("s0/started")))
	must(os.Remove(p.path("s1/.terraform.lock.hcl")))
	check(p.planner.Plan(t.Context(), stacks[1:3]))
	p.write(files{"s0/go": ""})
	if r := <-done; !r.OK {
		t.Errorf("result: %s", asJSON(r))
	}
}

// cacheWatcher is a wrapper that logs how each init uses the cache, and fails one that could write it
// beside another. The pause makes sure that inits which can overlap do.
func cacheWatcher(dir string) string {
	return fmt.Sprintf(`[ "$1" = init ] || exec "$TOOL" "$@"
case $* in *-plugin-dir=*) use=read ;; *) use=write ;; esac
echo "$use $(basename "$PWD")" >>'%[1]s/log'
mkdir '%[1]s'/$use.$$ && sleep 0.2
for other in '%[1]s'/write.*; do
  [ ! -e "$other" ] || [ "$other" = '%[1]s'/$use.$$ ] || { echo "overlaps a writer" >&2; exit 1; }
done
"$TOOL" "$@"; code=$?
rmdir '%[1]s'/$use.$$; exit $code`, dir)
}

func TestOnlyInitsThatCannotWriteTheCacheShareIt(t *testing.T) {
	t.Parallel()
	const null, random = `resource "null_resource" "a" {}`, "\n" + `resource "random_pet" "a" {}`
	p := newProject(t, files{"locked/main.tf": null, "unlocked/main.tf": null, "grown/main.tf": null})
	watched := t.TempDir()
	p.wrap(cacheWatcher(watched))
	planAll := func() (uses string) {
		must(os.WriteFile(filepath.Join(watched, "log"), nil, 0o600))
		for _, plan := range p.planAll() {
			if !plan.Report.Planned() {
				t.Fatalf("report: %s", asJSON(plan.Report))
			}
		}
		log, err := os.ReadFile(filepath.Join(watched, "log"))
		must(err)
		return string(log)
	}
	if uses := planAll(); strings.Count(uses, "write") != 3 || strings.Contains(uses, "read") {
		t.Errorf("with no lock file:\n%s", uses)
	}

	lock, err := os.ReadFile(p.path("locked/.terraform.lock.hcl"))
	must(err)
	p.close()
	p.write(files{"locked/.terraform.lock.hcl": string(lock), "grown/.terraform.lock.hcl": string(lock), "grown/main.tf": null + random})
	uses := planAll()
	for use, want := range map[string]bool{
		"read locked": true, "write locked": false, "read unlocked": false, "write unlocked": true, "read grown": true, "write grown": true,
	} {
		if strings.Contains(uses, use) != want {
			t.Errorf("%q should be %v in:\n%s", use, want, uses)
		}
	}
}
