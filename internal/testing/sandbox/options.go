package sandbox

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"

	"gitlab.com/tofubot/tofubot/internal/testing/cifile"
	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

// Option changes one run of tofubot.
type Option func(*run)

// run is what a job is started from.
type run struct {
	s            *Sandbox
	folder       string // holds the home, the file variables and, in CI, the clone
	dir          string
	args         []string
	environment  string
	depth        int
	input        string
	beforeScript string
	runner       string
	untracked    Files
	job          *cifile.Job // whose script runs, in place of args
	changes      []func(variables map[string]string)
}

func (s *Sandbox) newRun(args []string, options []Option) *run {
	r := &run{s: s, folder: s.newFolder("job"), args: args, environment: Staging, depth: 20, untracked: Files{}}
	s.mu.Lock()
	options = slices.Concat(s.defaults, options)
	s.mu.Unlock()
	for _, option := range options {
		option(r)
	}
	return r
}

// file saves a file variable outside the clone, and returns its path.
func (r *run) file(name, content string) string {
	path := filepath.Join(r.folder, "variables", name)
	r.s.writeFile(path, content)
	return path
}

// Args replaces the command line.
func Args(args ...string) Option { return func(r *run) { r.args = args } }

// Env runs the job of another environment than Staging.
func Env(name string) Option {
	return func(r *run) {
		r.environment = name
		Var("TOFUBOT_ENVIRONMENT", name)(r)
	}
}

// Var sets a variable, over any other of that name.
func Var(name, value string) Option {
	return func(r *run) { r.changes = append(r.changes, func(v map[string]string) { v[name] = value }) }
}

// FileVar sets a variable to the path of a file with this content.
func FileVar(name, content string) Option {
	return func(r *run) {
		r.changes = append(r.changes, func(v map[string]string) { v[name] = r.file(name, content) })
	}
}

// Without unsets a variable.
func Without(name string) Option {
	return func(r *run) { r.changes = append(r.changes, func(v map[string]string) { delete(v, name) }) }
}

// Shard makes the job one of several, counted from 1.
func Shard(index, total int) Option {
	return func(r *run) {
		Var("CI_NODE_INDEX", strconv.Itoa(index))(r)
		Var("CI_NODE_TOTAL", strconv.Itoa(total))(r)
	}
}

// Depth is GIT_DEPTH, which is 20 otherwise.
func Depth(commits int) Option { return func(r *run) { r.depth = commits } }

// Untracked writes files into the clone first, as before_script and artifacts do.
func Untracked(files Files) Option { return func(r *run) { maps.Copy(r.untracked, files) } }

// BeforeScript runs the job as the component does: `tofubot checkout`, these shell commands, and then tofubot.
func BeforeScript(script string) Option { return func(r *run) { r.beforeScript = script } }

// Runner is what the runner does in the clone first. It goes with BeforeScript.
func Runner(script string) Option { return func(r *run) { r.runner = script + "\n" } }

// Shell runs these lines in place of tofubot, which is on their path.
func Shell(lines ...string) Option {
	return func(r *run) {
		jq, err := testenv.Program("jq")
		r.s.check(err)
		r.job = &cifile.Job{Script: lines}
		r.changes = append(r.changes, func(v map[string]string) {
			v["PATH"] = filepath.Dir(r.s.binary) + ":" + v["PATH"] + ":" + filepath.Dir(jq)
		})
	}
}

// Stdin is what tofubot reads on standard input.
func Stdin(text string) Option { return func(r *run) { r.input = text } }

// LoggedIn gives a run outside CI the project's address and both tokens.
func LoggedIn() Option {
	return func(r *run) {
		Var("CI_SERVER_URL", r.s.GitLab.URL)(r)
		if r.s.GitLab.Options().TLS {
			FileVar("CI_SERVER_TLS_CA_FILE", string(r.s.GitLab.CA()))(r)
		}
		Var("CI_PROJECT_PATH", r.s.GitLab.Project)(r)
		Var("TOFUBOT_PLAN_TOKEN", r.s.PlanBot.Token)(r)
		Var("TOFUBOT_TOKEN", r.s.Bot.Token)(r)
	}
}

// Terminal runs tofubot outside CI, in a Checkout, with the read-write S3 key and no token.
func (s *Sandbox) Terminal(dir string, options ...Option) Result {
	r := s.newRun(nil, options)
	r.dir = dir
	variables := parseEnviron(s.S3.Environ(false))
	variables["TOFUBOT_STATE_BUCKET"] = s.S3.Bucket
	return s.start(r, gitlabtest.Job{Name: "terminal"}, variables).Wait()
}
