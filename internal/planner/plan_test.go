package planner

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
)

const oneResource = `resource "terraform_data" "a" { input = "one" }` + "\n"

func readOnly() string {
	return "export " + strings.Join(store.Environ(true), " ") + "\nexec \"$TOOL\" \"$@\""
}

func (p *project) writes() (keys []string) {
	for _, r := range store.Requests() {
		if r.Method != "GET" && r.Method != "HEAD" && strings.Contains(r.Key, p.env.Environment) {
			keys = append(keys, r.Key)
		}
	}
	return keys
}

func TestPlanReadsOnlyAndStartsThreeProcesses(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"app/main.tf": `resource "random_pet" "a" {}`})
	calls := filepath.Join(t.TempDir(), "calls")
	p.wrap(`echo "$1 gc=$GOGC token=$TOFUBOT_TOKEN" >>` + calls + "\necho 'Loading credentials {...}'\n" + readOnly())
	before := p.snapshot()
	plan := p.plan()

	note := finding(plan.Report.Findings, report.NoState)
	if !plan.StartsEmpty || report.Count(plan.Report).Create != 1 || strings.Join(note.Items, " ") != "s3://"+store.Bucket+"/"+p.key() {
		t.Errorf("report: %s", asJSON(plan.Report))
	}
	if got, _ := os.ReadFile(calls); string(got) != "version gc=400 token=\ninit gc=400 token=\nplan gc=400 token=\nshow gc=400 token=\n" {
		t.Errorf("calls:\n%s", got)
	}
	if writes := p.writes(); len(writes) > 0 {
		t.Errorf("a plan wrote %v", writes)
	}
	private := p.planner.runner.Private
	p.close()
	if _, err := os.Stat(private); err == nil || !maps.Equal(before, p.snapshot()) {
		t.Errorf("files were left behind: %v, private folder: %v", slices.Collect(maps.Keys(p.snapshot())), err)
	}
}

func TestFailuresStayInTheirStacks(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{
		"a-good/main.tf":     oneResource,
		"b-syntax/main.tf":   "resource \"terraform_data\" \"a\" {\n",
		"c-module/main.tf":   `module "m" { source = "../modules/m" }`,
		"modules/m/main.tf":  "\nresource \"terraform_data\" \"a\" { input = var.nope }",
		"d-provider/main.tf": `resource "nowhere_thing" "a" {}`,
		"e-errored/main.tf": oneResource + `resource "terraform_data" "b" {
  lifecycle {
    precondition {
      condition     = terraform_data.a.input == "two"
      error_message = "Not two."
    }
  }
}`,
		"f-state/main.tf":           oneResource,
		"f-state/terraform.tfstate": `{"version":4,"serial":1,"lineage":"x","outputs":{"a":{"value":"b","type":"string"}}}`,
	})
	want := map[string]string{
		"a-good": "", "b-syntax": "b-syntax/main.tf:1", "c-module": "modules/m/main.tf:2", "d-provider": "hashicorp/nowhere",
		"e-errored": "e-errored/main.tf:5", "f-state": "never migrates state",
	}
	plans := p.planAll()
	for _, plan := range plans {
		r := plan.Report
		if r.Failed != (want[r.Path] != "") || r.Path != plan.Stack.Name || r.Failed && r.Has(report.NoState) {
			t.Errorf("report: %s", asJSON(r))
		}
		p.holds(describe(r.Diagnostics), want[r.Path])
		if r.Failed && execute(t.Context(), plan, locking).Touched {
			t.Errorf("%s was applied", r.Path)
		}
	}
	if len(plans) != len(want) || len(p.writes()) > 0 || strings.Contains(p.log.String(), "b-syntax: initialising") {
		t.Errorf("%d plans, writes %v, log:\n%s", len(plans), p.writes(), p.log.String())
	}
	sections := regexp.MustCompile(`section_start:\d+:([\w.-]+)\[collapsed=\w+\]\r\x1b\[0K.*\n(?:  .*\n)+\x1b\[0Ksection_end:\d+:([\w.-]+)\r\x1b\[0K\n`).
		FindAllStringSubmatch(p.log.String(), -1)
	if len(sections) != strings.Count(p.log.String(), "section_start") || len(sections) < len(want) ||
		slices.ContainsFunc(sections, func(s []string) bool { return s[1] != s[2] }) {
		t.Errorf("sections are not whole:\n%q", p.log.String())
	}
}

func TestFailedPlanIsMaskedAgainstTheState(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"app/main.tf": printsPassword("true")})
	p.apply(p.plan())
	secret := p.passwordIn(store.Get(p.key()))
	p.write(files{"app/main.tf": printsPassword("true") + `output "n" { value = tonumber(terraform_data.p.output.password) }`})
	// Without the errored plan's JSON, only the state can tell.
	p.wrap(`case "$*" in show*/plan) exit 1;; esac; exec "$TOOL" "$@"`)
	r := p.planAll()[0].Report
	p.holds(describe(r.Diagnostics), "Error: ", "(secret)")
	p.leaksNone(r, secret)
}

func TestBadVarFileShowsItsPlaceAndNoLine(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{
		".tofubot.yml":    "var_files: [app/vars.tfvars]",
		"app/main.tf":     `variable "size" {}` + "\n" + oneResource,
		"app/vars.tfvars": "size = 1",
	})
	// It is spoilt after discovery, so that the error is the tool's own.
	stacks := p.stacks()
	p.write(files{"app/vars.tfvars": "\nsize = \"unnamed-value-in-a-var-file\" oops\n"})
	r := p.planner.Plan(t.Context(), stacks)[0].Report
	p.holds(describe(r.Diagnostics), "app/vars.tfvars:2")
	p.leaksNone(r, "unnamed-value-in-a-var-file", p.planner.runner.Private)
}

func TestLocalState(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.tf": oneResource})
	p.env.StateBucket = ""
	for ci, level := range map[string]report.Level{"true": report.Blocking, "": report.Note} {
		p.env.GitLabCI = ci
		if r := p.plan().Report; finding(r.Findings, report.LocalState).Level != level || r.Has(report.NoState) {
			t.Errorf("GITLAB_CI=%s: %s", ci, asJSON(r.Findings))
		}
	}
}

func TestBackendSettingsStayText(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"app/main.tf": "terraform {\n  backend \"s3\" {}\n}\n" + oneResource})
	stacks := p.stacks()
	key := p.env.Environment + `/${upper("x")} %{if}"é$HOME.tfstate`
	stacks[0].Backend.Pass["key"] = key
	p.apply(p.planner.Plan(t.Context(), stacks)[0])
	if store.Get(key) == nil {
		t.Errorf("keys: %v", store.Keys(p.env.Environment))
	}
}

func TestDownloadedModulePlansAlikeInEveryJob(t *testing.T) {
	t.Parallel()
	source := newProject(t, files{
		"main.tf":       `module "inner" { source = "./inner" }` + "\n" + `output "paths" { value = "${path.module} ${module.inner.path}" }`,
		"inner/main.tf": `output "path" { value = "${path.module} ${file("${path.module}/note")}" }`,
		"inner/note":    "hello",
	})
	archive := filepath.Join(t.TempDir(), "module")
	must(os.Rename(source.root, archive))
	git := exec.CommandContext(t.Context(), "sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@example.test commit -qm module")
	git.Dir = archive
	must(git.Run())
	p := newProject(t, files{
		"app/main.tf":         fmt.Sprintf("module \"m\" { source = \"git::file://%s\" }\n", archive) + `output "paths" { value = module.m.paths }`,
		"app/.terraform/mine": "kept",
	})
	before := p.snapshot()
	if got := p.apply(p.plan()).Outputs["paths"]; got != `".terraform/modules/m .terraform/modules/m/inner hello"` {
		t.Errorf("paths = %s", got)
	}
	if changes := p.plan().Report.Changes; len(changes) > 0 || !maps.Equal(before, p.snapshot()) {
		t.Errorf("changes %s, files %v", asJSON(changes), p.snapshot())
	}
}

func TestDriftIgnoreMarksNoiseAndKeepsTheDigest(t *testing.T) {
	t.Parallel()
	outside := t.TempDir()
	p := newProject(t, files{
		".tofubot.yml": "drift: {ignore: [local_file.quiet]}\nchecks: [{name: policy, run: 'true'}]",
		"app/main.tf": fmt.Sprintf(`resource "local_file" "quiet" {
  filename = "%[1]s/quiet"
  content  = "x"
}
resource "local_file" "loud" {
  filename = "%[1]s/loud"
  content  = "x"
}`, outside),
	})
	p.apply(p.plan())
	must(os.RemoveAll(outside))
	plain := p.plan().Report
	p.drift = true
	drift := p.plan().Report
	if drift.Digest() != plain.Digest() || len(plain.Outside) != 1 || len(drift.Outside) != 1 || drift.Outside[0].Address != "local_file.loud" ||
		drift.Changes[0].Noise || !drift.Changes[1].Noise || !plain.Changes[1].Noise || drift.Has(report.CheckPassed) || drift.Has(report.NoState) {
		t.Errorf("plain %s\ndrift %s", asJSON(plain), asJSON(drift))
	}
}

func TestChecks(t *testing.T) {
	defer func(d time.Duration) { checkTimeout = d }(checkTimeout)
	checkTimeout = 2 * time.Second
	p := newProject(t, files{
		"app/main.tf": `variable "db_password" { default = "correct-horse-battery" }` + "\n" + oneResource,
		"policy.txt":  "terraform_data.a",
		".tofubot.yml": `checks:
  - {name: passes, run: 'grep -qf policy.txt "$PLAN_JSON" && echo "$STACK [$TOFUBOT_TOKEN]" && : >"$PLAN_JSON"'}
  - {name: fails, run: 'grep -o "correct-[a-z-]*" "$PLAN_JSON"; yes noise | head -n 400000; exit 3'}
  - {name: hangs, run: 'sleep 600 | cat'}
`,
	})
	r := p.plan().Report
	blocking := r.Blocking()
	if passed := finding(r.Findings, report.CheckPassed); passed.Detail != "app []" || len(blocking) != 2 {
		t.Fatalf("findings: %s", asJSON(r.Findings))
	}
	p.holds(asJSON(blocking[0]), "exit status 3", "(secret)", "left out")
	p.holds(asJSON(blocking[1]), "no result after 2s")
	if n := len(blocking[0].Detail); n > maxCheckShown+100 {
		t.Errorf("%d bytes of output", n)
	}
	p.leaksNone(r, "correct-horse-battery")
}

func TestEndOfTimePostponesTheRest(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{
		".tofubot.yml": "parallelism: 1",
		"a/main.tf":    oneResource,
		"b/main.tf":    `data "external" "slow" { program = ["sh", "-c", "touch started; exec sleep 600"] }`,
		"c/main.tf":    oneResource,
	})
	stacks := p.stacks()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan []*Plan)
	go func() { done <- p.planner.Plan(ctx, stacks) }()
	p.await("the slow plan", exists(p.path("b/started")))
	cancel()
	for i, plan := range <-done {
		if r := plan.Report; r.Failed || r.Postponed != (i > 0) || r.Has(report.OutOfTime) != (i > 0) {
			t.Errorf("report: %s", asJSON(r))
		}
	}
}

func TestNewWorkspace(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{
		".tofubot.yml": "workspace: blue",
		"app/main.tf":  `resource "terraform_data" "a" { input = terraform.workspace }`,
	})
	p.wrap(readOnly())
	reviewed := p.plan().Report
	p.holds(asJSON(reviewed), "blue", "env:/blue/"+p.key())
	if writes := p.writes(); len(writes) > 0 {
		t.Errorf("a plan wrote %v", writes)
	}

	p.env.Binary = tool
	plan := p.plan()
	p.apply(plan)
	p.holds(string(store.Get("env:/blue/"+p.key())), `"terraform_data"`)
	if again := p.plan().Report; plan.Report.Digest() != reviewed.Digest() || len(again.Changes) > 0 {
		t.Errorf("after the apply: %s", asJSON(again))
	}
}

func TestNewWorkspaceRefusesAPlanThatChanged(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{
		".tofubot.yml": "workspace: blue", "app/value": "reviewed",
		"app/main.tf": `resource "terraform_data" "a" { input = file("value") }`,
	})
	plan := p.plan()
	p.write(files{"app/value": "not reviewed"})
	for range 2 {
		if r := execute(t.Context(), plan, locking); r.OK || r.Touched {
			t.Errorf("result: %s", asJSON(r))
		}
	}
	p.holds(p.log.String(), "The plan changed")
}

func TestStoreThatRefusesFailsThePlan(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"app/main.tf": oneResource})
	defer store.Fail(s3test.Fault{Suffix: p.key(), Status: 403})()
	r := p.planAll()[0].Report
	if !r.Failed || r.Has(report.NoState) {
		t.Errorf("report: %s", asJSON(r))
	}
	p.holds(describe(r.Diagnostics), "403")
}

func exists(path string) func() bool {
	return func() bool {
		_, err := os.Stat(path)
		return err == nil
	}
}
