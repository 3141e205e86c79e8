//go:build lab

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// generated is a project after `tofubot init`, with more inputs. GitLab's schema wants a tag.
func generated(t *testing.T, s *sandbox.Sandbox, project files, inputs ...string) files {
	const own = ".gitlab/tofubot.yml"
	project = withComponent(t, s, project)
	project[own] = edited(t, project[own], "inputs:", strings.Join(append([]string{"inputs:", "tags: [shell]"}, inputs...), "\n      "))
	return project
}

func TestLabComponentSharded(t *testing.T) {
	s := start(t)
	runner := localRunner{t: t, s: s, secrets: []string{s.S3.ReadOnly.Secret, s.S3.ReadWrite.Secret}}
	s.Push(s.Main, generated(t, s, nil, "parallel: 2"))
	const plan, drift = " tofubot:staging:plan ", " tofubot:staging:drift "

	mr := s.Open(files{"a/main.tf": s.CloudFile("a", "1"), "b/main.tf": sandbox.Resource("b", "${var.missing}")})
	runner.run(mr.Pipeline()).want("PASS"+plan+"[1/2]", "FAIL"+plan+"[2/2]", "FAIL tofubot:staging:publish-plan")
	wantText(t, only(t, mr.Plans()), "local_file.a", "undeclared input variable")

	mr.Push(files{"b/main.tf": s.Journaled("b")})
	planned := runner.run(mr.Pipeline()).want("PASS"+plan+"[1/2]", "PASS"+plan+"[2/2]", "PASS tofubot:staging:publish-plan")
	wantText(t, only(t, mr.Plans()), "local_file.a", "terraform_data.b")
	wantList(t, "artifacts", planned.artifacts, ".tofubot/plan.md", ".tofubot/plan.txt", ".tofubot/shards/staging+plan-1.json", ".tofubot/shards/staging+plan-2.json")

	// The webhook's call was lost, so a Maintainer runs the command job by hand.
	mr.Comment(s.Maintainer, "/apply -d b")
	runner.run(s.Manual(s.Main), "--manual=tofubot:staging:command", "--concurrency=1").want("PASS tofubot:staging:apply", "PASS tofubot:staging:command")
	wantList(t, "created", s.Journal(), "b")
	runner.run(mr.Merge()).want("PASS tofubot:staging:apply")
	wantEqual(t, "the file", s.ReadCloud("a"), "1")

	s.RemoveCloud("a")
	runner.run(s.Schedule()).want("PASS"+drift+"[1/2]", "PASS"+drift+"[2/2]", "WARN tofubot:staging:publish-drift")
	wantText(t, only(t, s.GitLab.Issues()).Description, "local_file.a")
}

func TestLabComponentSignalReachesTofubot(t *testing.T) {
	s := start(t)
	runner, gate := localRunner{t: t, s: s}, s.Gate("slow")
	recordShell := fmt.Sprintf(`before_script: ["echo $$ >%s"]`, s.CloudPath("shell"))
	s.Push(s.Main, generated(t, s, files{".tofubot.yml": "environments:\n  staging:\n  production:\n    after: staging\n"}, recordShell))
	mr := s.Open(files{"net/main.tf": s.Journaled("quick") + sandbox.Provisioned("slow", gate.Command, "quick")})
	mr.Plan().Want(0)

	var log bytes.Buffer
	cmd := runner.command(mr.Merge(), nil)
	cmd.Stdout, cmd.Stderr = &log, &log
	must(t, cmd.Start())
	defer gate.Open()
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for !gate.Reached() {
		select {
		case err := <-ended:
			t.Fatalf("the pipeline ended early (%v):\n%s", err, &log)
		case <-time.After(50 * time.Millisecond):
		}
	}
	must(t, syscall.Kill(sure(strconv.Atoi(strings.TrimSpace(s.ReadCloud("shell"))))(t), syscall.SIGTERM))
	<-ended

	// GitLab would skip production's job. gitlab-ci-local goes on after any job with exit_codes, so it waits for promotion.
	runner.ended(cmd, log.String()).want("FAIL tofubot:staging:apply", "WARN tofubot:production:apply")
	wantResources(t, s, "net", "terraform_data.quick", "terraform_data.slow")
	wantEqual(t, "locked", s.Locked(sandbox.Key(sandbox.Staging, "net")), false)
	wantText(t, strings.Join(mr.Answers(), "\n"), "The apply was interrupted")
}

// jobsOf lists the jobs that a pipeline would have, each with its `when`.
func (r localRunner) jobsOf(p *sandbox.Pipeline, variables map[string]string) (jobs []string) {
	var listed []struct {
		Name, When string
		Optional   any `json:"allow_failure"`
	}
	must(r.t, json.Unmarshal(r.output(p, variables, "--list-json"), &listed))
	for _, job := range listed {
		if job.When == "manual" && job.Optional != true {
			job.When = "blocking"
		}
		if job.When != "never" {
			jobs = append(jobs, strings.TrimPrefix(job.Name, "tofubot:")+" "+job.When)
		}
	}
	return slices.Sorted(slices.Values(jobs))
}

func (r localRunner) output(p *sandbox.Pipeline, variables map[string]string, args ...string) []byte {
	var log bytes.Buffer
	cmd := r.command(p, variables, args...)
	cmd.Stderr = &log
	out, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("%v:\n%s%s", err, out, &log)
	}
	return out
}

func TestLabComponentRules(t *testing.T) {
	s := start(t)
	runner := localRunner{t: t, s: s}
	s.Push(s.Main, generated(t, s, files{".tofubot.yml": "environments: {dev: {branch: dev}}"}, "rules: [{if: $PAUSED, when: never}]"))
	s.AddBranch("dev")
	mr, change := s.Open(files{"notes.md": "x"}), files{"more.md": "x"}
	// GitLab's rules are expected to see the payload's text, where gitlab-ci-local would see its path.
	commented := func(body string) []string {
		p := mr.Comment(s.Maintainer, body)
		return runner.jobsOf(p, map[string]string{"TRIGGER_PAYLOAD": string(p.Payload)})
	}

	wantList(t, "a merge request for another branch", runner.jobsOf(mr.Pipeline(), nil))
	wantList(t, "a push to the branch", runner.jobsOf(s.Push("dev", change), nil), "dev:apply on_success")
	wantList(t, "a push to the default branch", runner.jobsOf(s.Push(s.Main, change), nil), "dev:command manual")
	wantList(t, "the rules input", runner.jobsOf(s.Manual("dev"), map[string]string{"PAUSED": "yes"}))
	wantList(t, "a comment", commented("Looks good; see a/b, then /apply"), "dev:command manual")
	wantList(t, "a command", commented("\ufeff\r\n\u00a0 /Apply"), "dev:command on_success")
	wantList(t, "a payload that rules cannot see", runner.jobsOf(mr.Comment(s.Maintainer, "Thanks"), nil), "dev:command on_success")
	wantList(t, "the project's own trigger", runner.jobsOf(s.Trigger(nil), map[string]string{"TRIGGER_PAYLOAD": `{"id":"1","ref":"main"}`}), "dev:command on_success")
	const description = "CI_PIPELINE_SCHEDULE_DESCRIPTION"
	wantList(t, "the command schedule", runner.jobsOf(s.Schedule(), map[string]string{description: "tofubot commands"}), "dev:command on_success")
	wantList(t, "the project's own schedule", runner.jobsOf(s.Schedule(), map[string]string{description: "Nightly drift"}))

	misplaced := s.Triggered(gitlabtest.Pipeline{Source: "trigger", Ref: s.Main, User: s.Bot})
	wantList(t, "the project's trigger on its own branch", runner.jobsOf(misplaced, map[string]string{"TRIGGER_PAYLOAD": `{"id":"1","ref":"main"}`}))
	refused, err := runner.command(misplaced, map[string]string{"TRIGGER_PAYLOAD": `{"object_kind":"note","ref":"main"}`}).CombinedOutput()
	wantText(t, fmt.Sprint(err, string(refused)), "exit status", "run-tofubot-setup")
}

// gitlab-ci-local does not act on these settings, so only what each job ends up with is checked.
func TestLabComponentSettings(t *testing.T) {
	s := start(t)
	pipeline := ".vault:\n  id_tokens: {VAULT_TOKEN: {aud: vault}}\ndefault:\n  interruptible: true\n  retry: 2\n"
	preview := localRunner{t: t, s: s}.output(s.Push(s.Main, generated(t, s, files{".gitlab-ci.yml": pipeline}, "id_tokens: .vault", "timeout: 3h")), nil, "--preview")
	var file map[string]yaml.Node
	must(t, yaml.Unmarshal(preview, &file))
	wantText(t, string(preview), "on_new_commit: interruptible")
	for name, want := range map[string]string{
		"plan":          "{staging/plan verify} group: interruptible:true report:.tofubot/report.json",
		"publish-plan":  "{staging/plan verify} group: interruptible:true report:.tofubot/report.json",
		"apply":         "{staging } group:tofubot-staging interruptible:false report:",
		"command":       "{staging access} group:tofubot-staging interruptible:false report:",
		"drift":         "{staging verify} group: interruptible:false report:",
		"publish-drift": "{staging verify} group: interruptible:false report:",
	} {
		var job struct {
			Environment   struct{ Name, Action string }
			Group         string `yaml:"resource_group"`
			Interruptible bool
			Timeout       string
			Retry         any
			Tokens        map[string]any `yaml:"id_tokens"`
			Artifacts     struct {
				Access  string
				Reports struct{ Terraform string }
			}
		}
		node := file["tofubot:staging:"+name]
		must(t, node.Decode(&job))
		wantEqual(t, name, fmt.Sprintf("%v group:%s interruptible:%v report:%s", job.Environment, job.Group, job.Interruptible, job.Artifacts.Reports.Terraform), want)
		wantEqual(t, name, fmt.Sprintln(job.Artifacts.Access, job.Timeout, job.Retry, job.Tokens), "developer 3h <nil> map[VAULT_TOKEN:map[aud:vault]]\n")
	}
}

func TestLabOtherPipelinesAreValid(t *testing.T) {
	s := start(t)
	runner := localRunner{t: t, s: s}
	jobs := func(path, branch string, variables map[string]string) []string {
		project := files{".gitlab-ci.yml": string(sure(os.ReadFile("../../.gitlab-ci.yml"))(t))}
		if path != "." {
			project = withComponent(t, s, example(s, path))
		}
		return runner.jobsOf(s.Push(branch, project), variables)
	}
	s.AddBranch("dev")
	wantList(t, "proxmox", jobs("proxmox", "dev", nil), "staging:apply on_success")
	wantList(t, "openshift", jobs("openshift", s.Main, nil), "staging:apply on_success", "staging:command manual")
	wantList(t, "tofubot's own", jobs(".", s.Main, map[string]string{"CI_COMMIT_TAG": "v1.0.0"}),
		"archives on_success", "container on_success", "lint on_success", "release on_success", "test on_success", "upload on_success")
}
