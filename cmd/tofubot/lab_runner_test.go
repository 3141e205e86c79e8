//go:build lab

package main

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	installed "gitlab.com/tofubot/tofubot/internal/install"

	"go.yaml.in/yaml/v3"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

// withComponent runs `tofubot init` on a project's files. Its jobs take tofubot from the path.
func withComponent(t *testing.T, s *sandbox.Sandbox, project files) files {
	i := install{s, t, s.Checkout(s.Main, project)}
	i.init().Want(0)
	return i.written()
}

// localRunner runs a project's own .gitlab-ci.yml with gitlab-ci-local and the shell executor.
type localRunner struct {
	t       *testing.T
	s       *sandbox.Sandbox
	path    []string // folders that come first on the jobs' PATH
	secrets []string // that no log or artifact may hold
}

// localPipeline is a pipeline that has ended.
type localPipeline struct {
	t         *testing.T
	log       string
	jobs      []string // "PASS name", "WARN name" or "FAIL name", sorted
	artifacts []string // the paths within the jobs' artifacts, sorted
}

// command prepares gitlab-ci-local in a new clone, with the pipeline's and the project's variables.
func (r localRunner) command(p *sandbox.Pipeline, more map[string]string, args ...string) *exec.Cmd {
	t, s, home := r.t, r.s, r.t.TempDir()
	dir := s.Checkout(s.Main)
	s.Git(dir, "checkout", "--quiet", "--detach", p.SHA)
	if p.Ref == sandbox.JobsBranch {
		// gitlab-ci-local would fetch the default branch's files over SSH, so they are put beside the branch's own.
		s.Git(dir, "restore", "--source=origin/"+s.Main, ".gitlab")
		own := string(sure(os.ReadFile(filepath.Join(dir, installed.OwnFile)))(t))
		must(t, os.WriteFile(filepath.Join(dir, ".gitlab-ci.yml"), []byte(edited(t, installed.JobsBranchFile(own), "project: $CI_PROJECT_PATH\n    file:", "local:")), 0o600))
		s.Git(dir, "add", ".")
		s.Git(dir, "commit", "--quiet", "--message=Include")
	}
	s.Git(dir, "remote", "add", "gcl-origin", s.GitLab.WebURL+".git") // or it assumes GitLab.com

	predefined := r.predefined(p, home)
	maps.Copy(predefined, more)
	variables := filepath.Join(home, "variables.yml")
	must(t, os.WriteFile(variables, sure(yaml.Marshal(r.scoped(predefined, home)))(t), 0o600))
	// For a job with an image it names a container's folder, even with the shell executor.
	args = append(args, "--unset-variable=CI_PROJECT_DIR")
	if p.Source == "merge_request_event" {
		args = append(args, "--unset-variable=CI_COMMIT_BRANCH")
	}
	cmd := exec.Command("gitlab-ci-local", append(args, "--force-shell-executor", "--shell-isolation", "--no-artifacts-to-source", "--no-color",
		"--variables-file="+variables, "--ignore-predefined-vars="+strings.Join(slices.Collect(maps.Keys(predefined)), ","))...)
	path := append(slices.Clone(r.path), filepath.Dir(sure(binary())(t)), os.Getenv("PATH"))
	cmd.Dir, cmd.Env = dir, append(sure(testenv.Environ(home))(t), "PATH="+strings.Join(path, ":"))
	return cmd
}

// predefined holds the variables that gitlab-ci-local cannot know.
func (r localRunner) predefined(p *sandbox.Pipeline, home string) map[string]string {
	gitlab := r.s.GitLab
	v := map[string]string{
		"GITLAB_CI": "true", "CI_API_V4_URL": gitlab.APIURL, "CI_PROJECT_ID": gitlab.Project, "CI_PIPELINE_ID": fmt.Sprint(p.ID),
		"CI_PIPELINE_SOURCE": p.Source, "CI_COMMIT_REF_PROTECTED": fmt.Sprint(gitlab.Protected(p.Ref)), "CI_COMMIT_BRANCH": p.Ref,
	}
	switch p.Source {
	case "merge_request_event":
		var iid int64
		sure(fmt.Sscanf(p.Ref, "refs/merge-requests/%d", &iid))(r.t)
		v["CI_MERGE_REQUEST_IID"], v["CI_MERGE_REQUEST_TARGET_BRANCH_NAME"] = fmt.Sprint(iid), gitlab.MergeRequest(iid).Target
		delete(v, "CI_COMMIT_BRANCH")
	case "push":
		v["CI_COMMIT_BEFORE_SHA"] = r.s.Git(gitlab.Repo, "rev-parse", p.SHA+"^")
	case "schedule":
		v["CI_PIPELINE_SCHEDULE_DESCRIPTION"] = "tofubot drift"
	case "trigger":
		v["TRIGGER_PAYLOAD"] = r.save(home, string(p.Payload))
	}
	return v
}

type scopedVariable struct {
	Type   string
	Values map[string]string // by environment scope
}

// scoped leaves it to gitlab-ci-local to choose each value by the job's environment.
func (r localRunner) scoped(predefined map[string]string, home string) map[string]scopedVariable {
	all := map[string]scopedVariable{}
	for name, value := range predefined {
		all[name] = scopedVariable{"variable", map[string]string{"*": value}}
	}
	for _, v := range r.s.GitLab.Variables() {
		if v.Protected && predefined["CI_COMMIT_REF_PROTECTED"] != "true" {
			continue
		}
		if v.File {
			v.Value = r.save(home, v.Value)
		}
		if all[v.Key].Values == nil {
			all[v.Key] = scopedVariable{"variable", map[string]string{}}
		}
		all[v.Key].Values[v.Scope] = v.Value
	}
	return all
}

func (r localRunner) save(dir, content string) string {
	path := filepath.Join(dir, uniqueName())
	must(r.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

var jobSummary = regexp.MustCompile(`(?m)^ (PASS|WARN|FAIL)  (\S+?)(?::( \[\d+/\d+\]))?(?: |$)`)

func (r localRunner) run(p *sandbox.Pipeline, args ...string) localPipeline {
	r.t.Helper()
	cmd := r.command(p, nil, args...)
	out, _ := cmd.CombinedOutput() // the summary says what failed
	return r.ended(cmd, string(out))
}

func (r localRunner) ended(cmd *exec.Cmd, log string) localPipeline {
	r.t.Helper()
	secrets := append(slices.Clone(r.secrets), r.s.Bot.Token, r.s.PlanBot.Token)
	wantNoText(r.t, log, secrets...)
	ended := localPipeline{t: r.t, log: log}
	for _, match := range jobSummary.FindAllStringSubmatch(log, -1) {
		ended.jobs = append(ended.jobs, match[1]+" "+match[2]+match[3])
	}
	slices.Sort(ended.jobs)
	artifacts := os.DirFS(filepath.Join(cmd.Dir, ".gitlab-ci-local", "artifacts"))
	_ = fs.WalkDir(artifacts, ".", func(path string, entry fs.DirEntry, err error) error { // there may be none
		if err == nil && !entry.IsDir() {
			wantNoText(r.t, string(sure(fs.ReadFile(artifacts, path))(r.t)), secrets...)
			_, withinJob, _ := strings.Cut(path, "/")
			ended.artifacts = append(ended.artifacts, withinJob)
		}
		return nil
	})
	slices.Sort(ended.artifacts)
	ended.artifacts = slices.Compact(ended.artifacts)
	return ended
}

// want checks exactly which jobs ran, and how they ended.
func (p localPipeline) want(jobs ...string) localPipeline {
	p.t.Helper()
	if slices.Sort(jobs); !slices.Equal(p.jobs, jobs) {
		p.t.Fatalf("got the jobs %q, want %q:\n%s", p.jobs, jobs, p.log)
	}
	return p
}
