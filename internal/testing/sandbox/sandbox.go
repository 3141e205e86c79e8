// Package sandbox is a whole project on loopback, for whole-flow tests and the demo: the GitLab
// stand-in with its repository, an S3 store, people, and a runner that runs the real tofubot with
// the real tool. Nothing runs by itself. An event returns its pipeline, which the caller runs at
// once, late, twice or never:
//
//	mr := s.Open(sandbox.Files{"net/main.tf": sandbox.Resource("a", "1")})
//	mr.Plan()
//	mr.Merge().Run()
//
// Sandboxes share nothing, so tests that use them can run in parallel.
package sandbox

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

// Staging is the environment wherever none is named.
const Staging = "staging"

// JobsBranch is where the pipelines of comments and schedules run.
const JobsBranch = "tofubot-jobs"

// LedgerBranch holds the ledgers where there is no bucket.
const LedgerBranch = "tofubot-ledger"

// Options describe the project.
type Options struct {
	GitLab   gitlabtest.Options
	Files    Files // in the first commit, beside a README; nothing applies them
	NoBucket bool
	Bare     bool // no CI/CD variables and no JobsBranch, as before `tofubot setup`
}

// Sandbox is a running project.
type Sandbox struct {
	GitLab *gitlabtest.Server
	S3     *s3test.Server
	Main   string // the default branch

	PlanBot, Bot         gitlabtest.User // a Reporter and a Maintainer
	Maintainer           gitlabtest.User
	Developer, Colleague gitlabtest.User // both Developers
	Guest                gitlabtest.User // sees merge requests only in a public project

	binary, dir  string
	fail         func(error)
	pipelinesRun int

	mu       sync.Mutex
	folders  int
	jobs     []*Job
	defaults []Option
}

// Build compiles tofubot into dir, with the race detector and compiler flags that the caller has.
func Build(dir string) (binary string, err error) {
	root, err := testenv.Root()
	if err != nil {
		return "", err
	}
	binary = filepath.Join(dir, "tofubot")
	args := []string{"build", "-o", binary}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "-race" || setting.Key == "-gcflags" {
				args = append(args, setting.Key+"="+setting.Value)
			}
		}
	}
	cmd := exec.Command("go", append(args, "./cmd/tofubot")...)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build tofubot: %w\n%s", err, out)
	}
	return binary, nil
}

// Start sets a project up in the empty folder dir. Whenever the sandbox cannot do what it is asked,
// it calls fail, which must not return. A job that fails is a Result like any other.
func Start(binary, dir string, fail func(error), o Options) *Sandbox {
	s := &Sandbox{binary: binary, fail: fail}
	var err error
	s.dir, err = filepath.EvalSymlinks(dir) // as git and the tool will print it
	s.check(err)
	s.GitLab, err = gitlabtest.Start(filepath.Join(s.dir, "project.git"), o.GitLab)
	s.check(err)
	s.S3, s.Main = s3test.Start(), s.GitLab.Options().DefaultBranch

	s.PlanBot = s.GitLab.AddUser("tofubot-plan", gitlabtest.Reporter)
	s.Bot = s.GitLab.AddUser("tofubot", gitlabtest.Maintainer)
	s.Maintainer = s.GitLab.AddUser("maintainer", gitlabtest.Maintainer)
	s.Developer = s.GitLab.AddUser("developer", gitlabtest.Developer)
	s.Colleague = s.GitLab.AddUser("colleague", gitlabtest.Developer)
	s.Guest = s.GitLab.AddUser("guest", gitlabtest.Guest)
	if !o.Bare {
		s.SetVariable("TOFUBOT_PLAN_TOKEN", s.PlanBot.Token)
		s.GitLab.SetVariable(gitlabtest.Variable{Key: "TOFUBOT_TOKEN", Value: s.Bot.Token, Protected: true})
		s.GitLab.Protect(gitlabtest.Protection{Name: LedgerBranch, Push: gitlabtest.Maintainer, Merge: gitlabtest.Maintainer})
		s.AddJobsBranch()
		if !o.NoBucket {
			s.ConnectStore()
		}
	}

	s.check(os.Mkdir(s.CloudPath(""), 0o755))
	files := Files{"README.md": "# Infrastructure\n"}
	maps.Copy(files, o.Files)
	s.Commit(s.Maintainer, s.Main, "", "Start the project", files)
	return s
}

// AddJobsBranch adds what only a Bare project lacks.
func (s *Sandbox) AddJobsBranch() {
	s.Commit(s.Bot, JobsBranch, "", "Run tofubot's jobs", Files{"README.md": "None of the project's files are here.\n"})
	s.GitLab.Protect(gitlabtest.Protection{Name: JobsBranch, Merge: gitlabtest.Maintainer})
}

// ConnectStore adds the CI/CD variables of the state bucket, which only a Bare project lacks.
func (s *Sandbox) ConnectStore() {
	s.SetVariable("TOFUBOT_STATE_BUCKET", s.S3.Bucket)
	for name, value := range parseEnviron(s.S3.Environ(true)) {
		s.GitLab.SetVariable(gitlabtest.Variable{Key: name, Value: value, Scope: "*/plan"})
	}
	for name, value := range parseEnviron(s.S3.Environ(false)) {
		s.GitLab.SetVariable(gitlabtest.Variable{Key: name, Value: value, Protected: true})
	}
}

// SetVariable gives every later job a CI/CD variable. GitLab.SetVariable can also scope it, protect
// it or make it a file.
func (s *Sandbox) SetVariable(name, value string) {
	s.GitLab.SetVariable(gitlabtest.Variable{Key: name, Value: value})
}

// Always applies options to every later run, in CI or not, before the run's own.
func (s *Sandbox) Always(options ...Option) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.defaults = append(s.defaults, options...)
}

// Close kills the jobs that still run and stops the servers. It leaves the folder.
func (s *Sandbox) Close() {
	for _, job := range s.Jobs() {
		job.Kill()
		<-job.done
	}
	s.GitLab.Close()
	s.S3.Close()
}

// Jobs lists every run so far, oldest first.
func (s *Sandbox) Jobs() []*Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.jobs)
}

func (s *Sandbox) check(err error) {
	if err != nil {
		s.fail(err)
	}
}

// newFolder has a path of its own, since nothing may depend on where a job is checked out.
func (s *Sandbox) newFolder(kind string) string {
	s.mu.Lock()
	s.folders++
	dir := filepath.Join(s.dir, fmt.Sprint(kind, "-", s.folders))
	s.mu.Unlock()
	s.check(os.Mkdir(dir, 0o755))
	return dir
}

func (s *Sandbox) writeFile(path, content string) {
	s.check(os.MkdirAll(filepath.Dir(path), 0o755))
	s.check(os.WriteFile(path, []byte(content), 0o644))
}

func parseEnviron(environ []string) map[string]string {
	variables := map[string]string{}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		variables[name] = value
	}
	return variables
}
