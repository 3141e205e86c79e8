package gitlab_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

// fixture is a project with one open merge request, and a client with a Maintainer's token.
type fixture struct {
	*gitlabtest.Server
	t                       *testing.T
	clone                   string
	bot, author, maintainer gitlabtest.User
	client                  *gitlab.Client
	mr                      gitlabtest.MergeRequest
}

// The first merge request, as the client and as the stand-in name it.
var (
	onMR   = gitlab.Thread{IID: 1}
	thread = gitlabtest.OnMergeRequest(1)
)

func start(t *testing.T, options ...gitlabtest.Options) *fixture {
	t.Helper()
	t.Parallel()
	server := must(gitlabtest.Start(t.TempDir(), append(options, gitlabtest.Options{Project: "group/sub/infra.cloud"})[0]))
	t.Cleanup(server.Close)
	f := &fixture{
		Server: server, t: t, clone: t.TempDir(), bot: server.AddUser("bot", gitlabtest.Maintainer),
		author: server.AddUser("author", gitlabtest.Developer), maintainer: server.AddUser("maintainer", gitlabtest.Maintainer),
	}
	f.client = f.as(f.bot)
	f.git("init", "--quiet")
	f.push("main", "HEAD", "main.tf", "one")
	f.push("feature", "main", "feature.tf", "two")
	f.mr = must(server.OpenMergeRequest(f.author, gitlabtest.NewMergeRequest{Source: "feature"}))
	return f
}

func (f *fixture) options(u gitlabtest.User) gitlab.Options {
	return gitlab.Options{URL: f.URL, Project: f.Project, Token: u.Token, TokenName: "TOFUBOT_TOKEN", RetryWait: time.Millisecond}
}

func (f *fixture) as(u gitlabtest.User) *gitlab.Client { return must(gitlab.New(f.options(u))) }

func (f *fixture) git(args ...string) string {
	f.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=author", "-c", "user.email=author@example.com"}, args...)...)
	cmd.Dir, cmd.Env = f.clone, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// push commits a file on top of a local branch, and pushes that as branch.
func (f *fixture) push(branch, from, file, content string) string {
	f.t.Helper()
	if from == "HEAD" {
		f.git("checkout", "--quiet", "-B", branch)
	} else {
		f.git("checkout", "--quiet", "-B", branch, from)
	}
	check(os.WriteFile(filepath.Join(f.clone, file), []byte(content), 0o600))
	f.git("add", file)
	f.git("commit", "--quiet", "--message", content)
	f.git("push", "--quiet", f.CloneURL, branch)
	return f.git("rev-parse", "HEAD")
}

func (f *fixture) comment(by gitlabtest.User, body string) gitlabtest.Note {
	note, _, err := f.Comment(by, thread, body)
	return must(note, err)
}

func (f *fixture) count(method string) (n int) {
	for _, r := range f.Requests() {
		if r.Method == method {
			n++
		}
	}
	return n
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func errOf[T any](_ T, err error) error { return err }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("error = %v, want one with %q", err, word)
		}
	}
}
