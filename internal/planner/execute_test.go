package planner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
	"gitlab.com/tofubot/tofubot/internal/tofu"
)

// printsPassword makes a secret that no plan holds, and runs a command with it in $P.
func printsPassword(command string) string {
	return fmt.Sprintf(`resource "terraform_data" "p" {
  input = { password = substr(sha256(uuid()), 0, 24) }
  lifecycle { ignore_changes = [input] }
}
resource "terraform_data" "user" {
  provisioner "local-exec" {
    command     = "echo \"got $P\"; %s"
    environment = { P = terraform_data.p.output.password }
  }
}
output "dsn" { value = "db ${terraform_data.p.output.password}" }
`, command)
}

// randomPassword is secret only by its provider's mark.
const randomPassword = `resource "random_password" "p" {
  length  = 24
  special = false
}
`

func (p *project) passwordIn(state []byte) string {
	p.Helper()
	match := regexp.MustCompile(`"(?:result|password)":\s*"(\w{24})"`).FindSubmatch(state)
	if match == nil {
		p.Fatalf("no password in the state:\n%s\n%s", state, p.log.String())
	}
	return string(match[1])
}

func TestApplyMasksNewSecretsThenDestroys(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"app/main.tf": printsPassword("true")})
	p.wrap(`echo Loading credentials; exec "$TOOL" "$@"`)
	r := p.apply(p.plan())
	if !r.Touched || !slices.Equal(r.Done, []string{"terraform_data.p", "terraform_data.user"}) || r.Outputs["dsn"] != `"db (secret)"` || len(r.Findings) > 0 {
		t.Errorf("result: %s", asJSON(r))
	}
	p.holds(p.log.String(), "app: terraform_data.user: create done", "got (secret)")
	p.leaksNone(r, p.passwordIn(store.Get(p.key())))

	p.write(files{".tofubot.yml": "stacks: {app: {destroy: true}}"})
	plan := p.plan()
	if !plan.Report.Has(report.Destroying) || report.Count(plan.Report).Delete != 2 || len(p.apply(plan).Done) != 2 {
		t.Errorf("report: %s", asJSON(plan.Report))
	}
}

func TestApplyMasksWhatAProviderMarks(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"app/main.tf": randomPassword + `output "dsn" { value = "db ${nonsensitive(random_password.p.result)}" }`})
	r := p.apply(p.plan())
	p.holds(r.Outputs["dsn"], "db (secret)")
	p.leaksNone(r, p.passwordIn(store.Get(p.key())))
}

func TestPartialApply(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"app/main.tf": printsPassword("exit 1")})
	plan := p.plan()
	r := execute(t.Context(), plan, locking)
	if r.OK || !r.Touched || r.Interrupted || r.Locked || len(r.Unfinished) > 0 || !slices.Equal(r.Done, []string{"terraform_data.p"}) {
		t.Errorf("result: %s", asJSON(r))
	}
	p.holds(describe(r.Diagnostics), "app/main.tf:6 terraform_data.user", "got (secret)")
	p.leaksNone(r, p.passwordIn(store.Get(p.key())))

	rest := p.planner.Plan(t.Context(), []*stack.Stack{plan.Stack})[0]
	if n := report.Count(rest.Report); n.Replace != 1 || n.Create != 0 {
		t.Errorf("remainder: %s", asJSON(rest.Report))
	}
	// Half a replacement is not done.
	if r := execute(t.Context(), rest, locking); len(r.Done) > 0 {
		t.Errorf("done: %v", r.Done)
	}
}

func TestStateThatCannotBeUploaded(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]string{"saved in a file": "true", "printed": "mkdir errored.tfstate", "store gone": "touch gone"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, files{"app/main.tf": printsPassword(command)})
			plan := p.plan()
			gone := exists(p.path("app/gone"))
			defer store.Fail(s3test.Fault{Status: 403, Match: func(r s3test.Request) bool {
				return r.Key == p.key() && r.Method == "PUT" || strings.HasPrefix(r.Key, p.key()) && gone()
			}})()
			r := execute(t.Context(), plan, locking)
			password := p.passwordIn(r.ErroredState)
			r.ErroredState = nil
			if r.OK || !r.Touched || len(r.Findings) > 0 {
				t.Errorf("result: %s", asJSON(r))
			}
			p.holds(p.log.String(), "got (secret)", "Failed to persist state")
			p.leaksNone(r, password, "lineage")
		})
	}
}

func TestOutputIsWithheldWithoutTheNewState(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"app/main.tf": printsPassword("exit 1"), "app/errored.tfstate": "left by an earlier run"})
	p.wrap(`[ "$1" = show ] && [ -e applied ] && exit 1` + "\n" + `[ "$1" = apply ] && touch applied` + "\n" + `exec "$TOOL" "$@"`)
	r := execute(t.Context(), p.plan(), locking)
	if finding(r.Findings, report.OutputWithheld).Kind == "" || r.ErroredState != nil || r.Diagnostics[0].Address != "terraform_data.user" {
		t.Errorf("result: %s", asJSON(r))
	}
	p.leaksNone(r, p.passwordIn(store.Get(p.key())), "got ")
}

func TestHeldLock(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"app/main.tf": oneResource})
	plan := p.plan()
	lock := p.key() + ".tflock"
	store.Put(lock, []byte(`{"ID":"1","Who":"operator"}`))
	if r := new(Planner).Apply(t.Context(), plan, ApplyOptions{Lock: true}); r.OK || r.Touched || !r.Locked {
		t.Errorf("held: %s", asJSON(r))
	}
	store.Delete(lock)
	defer store.Fail(s3test.Fault{Method: "PUT", Suffix: lock, Status: 403})()
	if r := new(Planner).Apply(t.Context(), plan, ApplyOptions{Lock: true}); r.OK || r.Touched || r.Locked {
		t.Errorf("forbidden: %s", asJSON(r))
	}
	if r := new(Planner).Apply(t.Context(), plan, ApplyOptions{}); !r.OK {
		t.Errorf("without a lock: %s", asJSON(r))
	}
}

// slowApply starts an apply, and returns once a provisioner hangs. The uploads take long
// enough for a second interrupt to arrive, if anything sends one.
func slowApply(t *testing.T, wrapper string) (p *project, toolPID, wrapperPID int, stop func() Result) {
	t.Helper()
	p = newProject(t, files{"app/main.tf": printsPassword("echo $PPID >tool.tmp; mv tool.tmp tool.pid; exec sleep 600")})
	p.wrap("echo $$ >\"$0.pid\"\n" + wrapper)
	plan := p.plan()
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	done := make(chan Result, 1)
	go func() { done <- execute(ctx, plan, locking) }()
	p.await("the provisioner", exists(p.path("app/tool.pid")))
	t.Cleanup(store.Fail(s3test.Fault{Method: "PUT", Suffix: p.key(), Before: func() { time.Sleep(2 * time.Second) }}))
	pid := func(path string) int {
		data, _ := os.ReadFile(path)
		n, err := strconv.Atoi(strings.TrimSpace(string(data)))
		must(err)
		return n
	}
	return p, pid(p.path("app/tool.pid")), pid(p.env.Binary + ".pid"), func() Result {
		cancel()
		return <-done
	}
}

func TestCase07InterruptedOnceSavesAndUnlocks(t *testing.T) {
	t.Parallel()
	const withoutExec = `"$TOOL" "$@"; exit $?`
	for name, c := range map[string]struct {
		wrapper  string
		everyone bool // the runner signals every process, not only the bot
	}{
		"the bot alone":                 {wrapper: `exec "$TOOL" "$@"`},
		"the bot alone, with a wrapper": {wrapper: withoutExec},
		"every process":                 {wrapper: `exec "$TOOL" "$@"`, everyone: true},
		"every process, with a wrapper": {wrapper: withoutExec, everyone: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, toolPID, wrapperPID, stop := slowApply(t, c.wrapper)
			if c.everyone {
				for _, pid := range slices.Compact([]int{wrapperPID, toolPID}) {
					must(syscall.Kill(pid, syscall.SIGTERM))
				}
			}
			r := stop()
			if r.OK || !r.Interrupted || !r.Touched || len(r.Findings) != 1 || r.Findings[0].Kind != report.Interrupted ||
				!slices.Equal(r.Done, []string{"terraform_data.p"}) || !slices.Equal(r.Unfinished, []string{"terraform_data.user"}) {
				t.Errorf("result: %s", asJSON(r))
			}
			state := store.Get(p.key())
			// After a second interrupt the object in flight would be missing.
			p.holds(string(state), `"tainted"`)
			if store.Get(p.key()+".tflock") != nil {
				t.Error("the state is still locked")
			}
			p.leaksNone(r, p.passwordIn(state))
		})
	}
}

func TestKilledToolWithholdsWhatItPrinted(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"app/main.tf": printsPassword("echo $P >password; sleep 0.5; kill -9 $PPID")})
	r := execute(t.Context(), p.plan(), locking)
	if r.OK || !r.Touched || !slices.Equal(r.Unfinished, []string{"terraform_data.user"}) || finding(r.Findings, report.OutputWithheld).Kind == "" {
		t.Errorf("result: %s", asJSON(r))
	}
	password, _ := os.ReadFile(p.path("app/password"))
	p.leaksNone(r, strings.TrimSpace(string(password)))
}

func TestCase26EncryptedWithAPassphraseFromAVarFile(t *testing.T) {
	t.Parallel()
	const passphrase = "sixteen or more letters, é"
	p := newProject(t, files{
		".tofubot.yml":     "var_files: [keys/it's.tfvars]",
		"keys/it's.tfvars": "\ufeffphrase = \"" + passphrase + "\"\r\n",
		"app/main.tf": printsPassword("true") + `variable "phrase" { sensitive = true }
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase    = var.phrase
      iterations    = 200000
      hash_function = "sha256"
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
    plan { method = method.aes_gcm.m }
  }
}`,
	})
	// Only OpenTofu encrypts, whichever tool the other tests use.
	if found, err := tofu.Find(t.Context(), tool); err != nil || !found.OpenTofu {
		p.env.Binary = "tofu"
	}
	plan := p.plan()
	restore := store.Fail(s3test.Fault{Method: "PUT", Suffix: p.key(), Status: 403})
	r := execute(t.Context(), plan, locking)
	restore()
	p.holds(string(r.ErroredState), "encrypted_data")
	p.holds(p.log.String(), "got (secret)")

	store.Put(p.key(), r.ErroredState)
	must(os.Remove(p.path(filepath.Join("app", "errored.tfstate"))))
	if again := p.plan(); report.Count(plan.Report).Create != 2 || len(again.Report.Changes) > 0 || p.apply(again).Outputs["dsn"] != `"db (secret)"` {
		t.Errorf("first %s\nthen %s", asJSON(plan.Report), asJSON(again.Report))
	}
	p.leaksNone(plan.Report, passphrase)
}
