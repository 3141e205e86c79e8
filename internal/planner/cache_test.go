package planner

import (
	"archive/zip"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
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
	if cached, _ := filepath.Glob(p.path(".tofubot/*/fresh/*/hashicorp/null/*/*/terraform-provider-null*")); len(plans) != 10 || len(cached) != 1 {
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

// countingMirror serves packedMirror as a network mirror, and counts the archives that are fetched.
func countingMirror(t *testing.T, fetched *atomic.Int64) (exports string) {
	folder := filepath.Dir(packedMirror(t, "null"))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		archives, _ := filepath.Glob(filepath.Join(folder, path.Dir(r.URL.Path), "*.zip"))
		name := strings.SplitN(strings.TrimSuffix(filepath.Base(archives[0]), ".zip"), "_", 3) // provider, version, platform
		w.Header().Set("Content-Type", "application/json")
		switch path.Base(r.URL.Path) {
		case "index.json":
			fmt.Fprintf(w, `{"versions": {%q: {}}}`, name[1])
		case name[1] + ".json":
			fmt.Fprintf(w, `{"archives": {%q: {"url": %q}}}`, name[2], filepath.Base(archives[0]))
		default:
			fetched.Add(1)
			http.ServeFile(w, r, archives[0])
		}
	}))
	t.Cleanup(server.Close)
	must(os.WriteFile(folder+"/ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	must(os.WriteFile(folder+"/config.tfrc", fmt.Appendf(nil, "provider_installation {\n  network_mirror { url = %q }\n}\n", server.URL+"/"), 0o600))
	return fmt.Sprintf("export TF_CLI_CONFIG_FILE=%s/config.tfrc SSL_CERT_FILE=%[1]s/ca.pem\n", folder)
}

func TestAJobFetchesEachProviderOnce(t *testing.T) {
	t.Parallel()
	const null = `resource "null_resource" "a" {}`
	constrained := null + "\nterraform {\n required_providers {\n null = { version = \">= 3\" }\n }\n}"
	p := newProject(t, files{"a/main.tf": null, "b/main.tf": null, "c/main.tf": constrained})
	var fetched atomic.Int64
	p.wrap(countingMirror(t, &fetched) + `exec "$TOOL" "$@"`)
	job := func(what string, want int64) {
		for _, plan := range p.planAll() {
			if !plan.Report.Planned() {
				t.Fatalf("%s: %s", what, asJSON(plan.Report))
			}
		}
		if got := fetched.Swap(0); got != want {
			t.Errorf("%s: %d downloads, want %d", what, got, want)
		}
	}
	job("with no lock files", 1)

	lock, err := os.ReadFile(p.path("a/.terraform.lock.hcl"))
	must(err)
	commit := func(lock string) {
		p.close()
		p.write(files{"a/.terraform.lock.hcl": lock, "b/.terraform.lock.hcl": lock, "c/.terraform.lock.hcl": lock + "\n"})
	}
	commit(string(lock))
	job("with lock files and a cache", 0)

	commit(string(lock))
	cached, _ := filepath.Glob(p.path(".tofubot/providers/*/hashicorp/null/*/*/terraform-provider-null*"))
	must(os.Truncate(cached[0], 100))
	job("with a damaged cache", 1)
	commit(string(lock))
	job("after that", 0)
}
