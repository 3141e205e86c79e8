package planner

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/stack/hcl"
	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

var (
	store *s3test.Server
	tool  string
)

// TestMain gives the process the tool's clean environment, so that tests can run side by side. They
// share one store, and each has a bucket prefix of its own: its environment's name.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "planner-test-")
	must(err)
	tool, err = testenv.Tool()
	must(err)
	environ, err := testenv.Environ(home)
	must(err)
	store = s3test.Start()
	os.Clearenv()
	for _, variable := range slices.Concat(environ, store.Environ(false), []string{"TOFUBOT_TOKEN=glpat-the-bots-own-token"}) {
		name, value, _ := strings.Cut(variable, "=")
		must(os.Setenv(name, value))
	}
	code := m.Run()
	store.Close()
	must(os.RemoveAll(home))
	os.Exit(code)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// project is a repository, and the job that works on it.
type project struct {
	testing.TB
	root    string
	env     config.Env
	drift   bool
	log     syncBuffer
	planner *Planner
}

type files = map[string]string

func newProject(t testing.TB, content files) *project {
	t.Helper()
	p := &project{TB: t, root: filepath.Join(t.TempDir(), "it's é repo")}
	p.env = config.Env{GitLabCI: "true", Binary: tool, StateBucket: store.Bucket, Environment: "e" + report.ID(p.root)}
	p.write(content)
	t.Cleanup(p.close)
	return p
}

func (p *project) write(content files) {
	for name, text := range content {
		must(os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
		must(os.WriteFile(p.path(name), []byte(text), 0o644))
	}
}

func (p *project) path(name string) string { return filepath.Join(p.root, name) }

// key is where the state of the stack "app" goes.
func (p *project) key() string { return p.env.Environment + "/app/terraform.tfstate" }

// wrap makes the tool a script, in which $TOOL is the real one.
func (p *project) wrap(script string) {
	p.env.Binary = filepath.Join(p.TempDir(), "tofu")
	writeProgram(p.env.Binary, fmt.Sprintf("#!/bin/sh\nTOOL='%s'\n%s\n", tool, script))
}

func (p *project) close() {
	if p.planner != nil {
		if err := p.planner.Close(); err != nil {
			p.Error(err)
		}
	}
	p.planner = nil
}

// open starts a new job.
func (p *project) open() ([]*stack.Stack, error) {
	p.close()
	file, err := config.Load(p.root)
	must(err)
	settings, err := file.For(p.env.Environment)
	must(err)
	var names []string
	for name := range p.snapshot() {
		names = append(names, name)
	}
	slices.Sort(names)
	set, err := hcl.Discover(p.root, stack.Options{
		Environment: p.env.Environment, Config: file, Settings: settings, Bucket: p.env.StateBucket, Files: names, Getenv: os.Getenv,
	})
	must(err)
	rules := secret.Rules(settings.Masking)
	secrets := secret.New(rules, secret.Credentials(os.Environ(), rules)...)
	p.planner, err = New(context.Background(), Options{Root: p.root, Env: p.env, Settings: settings, Secrets: secrets, Log: &p.log, Drift: p.drift})
	return set.Stacks, err
}

func (p *project) stacks() []*stack.Stack {
	p.Helper()
	stacks, err := p.open()
	if err != nil {
		p.Fatal(err)
	}
	return stacks
}

func (p *project) planAll() []*Plan {
	stacks := p.stacks()
	return p.planner.Plan(p.Context(), stacks)
}

// plan plans the only stack, which must succeed.
func (p *project) plan() *Plan {
	p.Helper()
	plans := p.planAll()
	if len(plans) != 1 || !plans[0].Report.Planned() {
		p.Fatalf("want one good plan, got %d:\n%s", len(plans), p.log.String())
	}
	return plans[0]
}

var locking = ApplyOptions{Lock: true, LockTimeout: time.Second}

func execute(ctx context.Context, plan *Plan, o ApplyOptions) Result {
	return plan.planner.Apply(ctx, plan, o)
}

func (p *project) apply(plan *Plan) Result {
	p.Helper()
	result := execute(p.Context(), plan, locking)
	if !result.OK {
		p.Fatalf("the apply failed:\n%s", p.log.String())
	}
	return result
}

// snapshot gives every file's mode and content, but for the bot's own folder.
func (p *project) snapshot() files {
	all := files{}
	must(fs.WalkDir(os.DirFS(p.root), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".tofubot" {
			return fs.SkipDir
		}
		if err == nil && !entry.IsDir() {
			info, _ := entry.Info()
			data, _ := os.ReadFile(p.path(name))
			all[name] = info.Mode().String() + string(data)
		}
		return err
	}))
	return all
}

// leaksNone fails if a secret is in the log or in what would be published.
func (p *project) leaksNone(published any, secrets ...string) {
	p.Helper()
	all := p.log.String() + asJSON(published)
	for _, secret := range secrets {
		if secret == "" || strings.Contains(all, secret) {
			p.Errorf("%q shows in:\n%s", secret, all)
		}
	}
}

func (p *project) holds(text string, parts ...string) {
	p.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			p.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func (p *project) await(what string, ready func() bool) {
	p.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !ready(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("gave up waiting for %s:\n%s", what, p.log.String())
		}
	}
}

func asJSON(value any) string {
	data, err := json.Marshal(value)
	must(err)
	return string(data)
}

func finding(findings []report.Finding, kind report.Kind) report.Finding {
	if at := slices.IndexFunc(findings, func(f report.Finding) bool { return f.Kind == kind }); at >= 0 {
		return findings[at]
	}
	return report.Finding{}
}

type syncBuffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (s *syncBuffer) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.Write(data)
}

func (s *syncBuffer) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.String()
}

// writeProgram keeps other tests from forking while the file is open, which would leave it busy.
func writeProgram(path, script string) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	must(os.WriteFile(path, []byte(script), 0o755))
}
