package bot_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/bot"
	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

// setupProject is a maintainer's terminal, in a clone of a project that nobody has set up.
type setupProject struct {
	*gitlabtest.Server
	t            *testing.T
	s3           *s3test.Server
	dir, program string
	bot, planBot gitlabtest.User
}

func startSetupProject(t *testing.T, options ...gitlabtest.Options) *setupProject {
	t.Helper()
	p := &setupProject{t: t, dir: t.TempDir(), s3: s3test.Start()}
	t.Cleanup(p.s3.Close)
	server, err := gitlabtest.Start(t.TempDir(), append(options, gitlabtest.Options{})[0])
	p.check(err)
	t.Cleanup(server.Close)
	p.Server, p.bot, p.planBot = server, server.AddUser("apply-bot", gitlabtest.Maintainer), server.AddUser("plan-bot", gitlabtest.Reporter)

	tool, err := testenv.Tool()
	p.check(err)
	clean, err := testenv.Environ(t.TempDir())
	p.check(err)
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		t.Setenv(name, "") // to have it put back
		p.check(os.Unsetenv(name))
	}
	p.export(clean...)
	p.export(p.s3.Environ(false)...)
	p.export("TOFUBOT_TOKEN="+p.bot.Token, "TOFUBOT_PLAN_TOKEN="+p.planBot.Token, "TOFUBOT_BINARY="+tool, "AWS_EC2_METADATA_DISABLED=true")

	p.write("network/main.tf", `resource "terraform_data" "a" {}`)
	p.write(".gitlab-ci.yml", "deploy: {script: [./deploy]}\n")
	p.git("init", "--quiet")
	p.git("remote", "add", "origin", p.WebURL+".git")
	p.program = filepath.Join(t.TempDir(), "tofubot")
	p.check(os.WriteFile(p.program, []byte("the first release"), 0o600))
	p.check(bot.Init(t.Context(), bot.InitOptions{Dir: p.dir}))
	p.merge()
	return p
}

// merge puts the working tree on the default branch.
func (p *setupProject) merge() {
	p.git("add", ".")
	p.git("-c", "user.name=author", "-c", "user.email=author@example.com", "commit", "--quiet", "--allow-empty", "--message=Change")
	p.git("push", "--quiet", p.CloneURL, "HEAD:refs/heads/"+p.Options().DefaultBranch)
}

func (p *setupProject) read(name string) string {
	content, err := os.ReadFile(filepath.Join(p.dir, name))
	p.check(err)
	return string(content)
}

func (p *setupProject) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *setupProject) export(variables ...string) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		p.t.Setenv(name, value)
	}
}

func (p *setupProject) write(name, content string) {
	path := filepath.Join(p.dir, name)
	p.check(os.MkdirAll(filepath.Dir(path), 0o755))
	p.check(os.WriteFile(path, []byte(content), 0o600))
}

func (p *setupProject) git(args ...string) {
	p.t.Helper()
	if out, err := exec.Command("git", append([]string{"-C", p.dir}, args...)...).CombinedOutput(); err != nil {
		p.t.Fatalf("git %v: %v\n%s", args, err, out)
	}
}

// printed is all that a command printed, with its error as the last line. No run may show a token.
func (p *setupProject) printed(out *strings.Builder, err error, fails bool) string {
	p.t.Helper()
	if err != nil {
		out.WriteString("error: " + err.Error())
	}
	if (err != nil) != fails {
		p.t.Fatalf("failed: %t, want %t:\n%s", err != nil, fails, out)
	}
	for _, prefix := range []string{"glpat-", "glptt-", p.s3.ReadWrite.Secret, p.s3.ReadOnly.Secret} {
		if strings.Contains(out.String(), prefix) {
			p.t.Errorf("a secret (%s) was printed:\n%s", prefix, out)
		}
	}
	return out.String()
}

const setupPasses, setupFails = false, true

func (p *setupProject) setup(fails bool, o bot.SetupOptions) string {
	p.t.Helper()
	var out strings.Builder
	o.Dir, o.Program, o.Stdout, o.Stderr = p.dir, p.program, &out, &out
	return p.printed(&out, bot.Setup(p.t.Context(), o), fails)
}

func (p *setupProject) doctor(fails, live bool) string {
	p.t.Helper()
	var out strings.Builder
	o := bot.DoctorOptions{Dir: p.dir, Stdout: &out, Stderr: &out, Live: live, Wait: 50 * time.Millisecond}
	return p.printed(&out, bot.Doctor(p.t.Context(), o), fails)
}

func (p *setupProject) wantIn(out string, parts ...string) {
	p.t.Helper()
	for _, part := range parts {
		if !strings.Contains(out, part) {
			p.t.Errorf("missing %q in:\n%s", part, out)
		}
	}
}

func (p *setupProject) wantNoWrites(during func()) {
	p.t.Helper()
	before := len(p.Requests())
	during()
	for _, r := range p.Requests()[before:] {
		if r.Method != http.MethodGet && !strings.HasSuffix(r.Path, "/ci/lint") {
			p.t.Errorf("unexpected %s %s", r.Method, r.Path)
		}
	}
}

// wantSettled checks that another run changes nothing, and that a comment starts exactly one pipeline.
func (p *setupProject) wantSettled() {
	p.t.Helper()
	p.wantNoWrites(func() { p.wantIn(p.setup(setupPasses, bot.SetupOptions{Yes: true}), "Nothing to change.") })
	before := len(p.Pipelines())
	issue, err := p.OpenIssue(p.bot, gitlabtest.Issue{Title: "Drift", Confidential: true})
	p.check(err)
	_, _, err = p.Comment(p.bot, gitlabtest.OnIssue(issue.IID), "/help")
	p.check(err)
	if started := p.Pipelines()[before:]; len(started) != 1 || started[0].User != p.bot || started[0].Ref != "tofubot-jobs" || len(started[0].Jobs) == 0 {
		p.t.Errorf("a comment started %+v, want one pipeline of the bot on its own branch", started)
	}
}
