package s3

import (
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

const rootModule = `
terraform {
  backend "s3" {
    bucket                      = "tfstate"
    key                         = "réseau 1/terraform.tfstate"
    use_lockfile                = true
    skip_credentials_validation = true
    skip_region_validation      = true
    skip_requesting_account_id  = true
  }
}
resource "terraform_data" "plain" {}
resource "terraform_data" "keyed" { for_each = toset(["a b"]) }
module "m" { source = "./m" }
`

// toolIn returns a function that runs the tool in a folder, and wants an exit code.
func toolIn(t *testing.T, dir string, variables []string) func(exitCode int, args ...string) {
	tool, err := testenv.Tool()
	if err != nil {
		t.Fatal(err)
	}
	environ, err := testenv.Environ(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return func(exitCode int, args ...string) {
		t.Helper()
		cmd := exec.Command(tool, args...)
		cmd.Dir, cmd.Env = dir, slices.Concat(environ, variables)
		if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != exitCode {
			t.Fatalf("%s: %v\n%s", args, err, out)
		}
	}
}

func TestTheToolsOwnLockAndRescuedState(t *testing.T) {
	t.Parallel()
	const key = "réseau 1/terraform.tfstate"
	store, server := startStore(t)
	dir := t.TempDir()
	saveFile(t, dir+"/main.tf", rootModule)
	saveFile(t, dir+"/m/main.tf", `resource "terraform_data" "counted" { count = 1 }`)
	run := toolIn(t, dir, server.Environ(false))
	run(0, "init")

	w, err := store.Watch(t.Context(), key)
	if err != nil {
		t.Fatal(err)
	}
	mendUploads := server.Fail(s3test.Fault{Method: http.MethodPut, Suffix: key, Status: http.StatusForbidden})
	mendUnlocking := server.Fail(s3test.Fault{Method: http.MethodDelete, Status: http.StatusForbidden})
	run(1, "apply", "-auto-approve")
	w.Stop()
	mendUploads()
	mendUnlocking()

	if got, err := store.Resources(t.Context(), key); got.Exists || err != nil {
		t.Fatalf("before the rescue: got %+v, %v", got, err)
	}
	rescued, err := os.ReadFile(dir + "/errored.tfstate")
	if err != nil {
		t.Fatal(err)
	}
	if err := w.Repush(t.Context(), rescued); err != nil {
		t.Fatal(err)
	}
	want := []string{"module.m.terraform_data.counted[0]", `terraform_data.keyed["a b"]`, "terraform_data.plain"}
	if got, err := store.Resources(t.Context(), key); !slices.Equal(got.Addresses, want) {
		t.Errorf("after the rescue: got %+v, %v; want %q", got, err, want)
	}

	lock, err := store.Lock(t.Context(), key)
	if lock == nil || lock.Operation != "OperationTypeApply" || !strings.Contains(lock.Who, "@") {
		t.Fatalf("the lock that the tool left: got %+v, %v", lock, err)
	}
	if err := store.Unlock(t.Context(), key, lock.ID); err != nil {
		t.Fatal(err)
	}
	run(0, "plan", "-detailed-exitcode")
}

func TestResourcesOfOddStates(t *testing.T) {
	t.Parallel()
	store, server := startStore(t)
	const dataAndDeposed = `{"version":4,"resources":[{"mode":"data","type":"t","name":"d","instances":[{}]},
		{"mode":"managed","type":"t","name":"n","instances":[{},{"deposed":"1"}]}]}`
	server.Put("deposed", []byte(dataAndDeposed))
	if got, err := store.Resources(t.Context(), "deposed"); !slices.Equal(got.Addresses, []string{"t.n"}) {
		t.Errorf("got %+v, %v", got, err)
	}
	server.Put("encrypted", []byte(`{"serial":1,"lineage":"l","encrypted_data":"eA==","encryption_version":"v0"}`))
	if got, err := store.Resources(t.Context(), "encrypted"); !got.Exists || !got.Encrypted {
		t.Errorf("got %+v, %v", got, err)
	}
	server.Put("cut", []byte(dataAndDeposed[:50]))
	_, err := store.Resources(t.Context(), "cut")
	wantErrorWith(t, err, "s3://tfstate/cut: not a whole state file")
}
