package git_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/git"
)

func TestMain(m *testing.M) {
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	m.Run()
}

// folder is a repository that a test drives with git itself.
type folder struct {
	t   *testing.T
	dir string
}

func newOrigin(t *testing.T) folder {
	t.Parallel()
	f := folder{t, t.TempDir()}
	f.git("init", "-q", "-b", "main")
	return f
}

func (f folder) feed(stdin string, args ...string) string {
	f.t.Helper()
	cmd := exec.CommandContext(f.t.Context(), "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.invalid"}, args...)...)
	cmd.Dir, cmd.Stdin = f.dir, strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (f folder) git(args ...string) string {
	f.t.Helper()
	return f.feed("", args...)
}

// write takes pairs of a path and its content.
func (f folder) write(pairs ...string) {
	f.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		file := filepath.Join(f.dir, pairs[i])
		check(f.t, os.MkdirAll(filepath.Dir(file), 0o700))
		check(f.t, os.WriteFile(file, []byte(pairs[i+1]), 0o600))
	}
}

func (f folder) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(f.dir, name))
	return string(data)
}

func (f folder) commit(message string, pairs ...string) string {
	f.t.Helper()
	f.write(pairs...)
	f.git("add", "-A")
	f.git("commit", "-q", "--allow-empty", "--allow-empty-message", "-m", message)
	return f.git("rev-parse", "HEAD")
}

// pad adds n empty commits to the branch that is checked out.
func (f folder) pad(n int) string {
	branch := f.git("symbolic-ref", "HEAD")
	commit := "commit " + branch + "\ncommitter test <test@example.invalid> now\ndata <<END\n" + branch + "\nEND\n"
	f.feed(commit+"from "+branch+"^0\n"+strings.Repeat(commit, n-1), "fast-import", "--quiet", "--date-format=now")
	return f.git("rev-parse", "HEAD")
}

// clone makes what a runner does: one commit, detached.
func (f folder) clone(branch string) (folder, *git.Repo) {
	f.t.Helper()
	clone := folder{f.t, f.t.TempDir()}
	clone.git("clone", "-q", "--depth=1", "--branch", branch, "file://"+f.dir, ".")
	clone.git("checkout", "-q", "--detach")
	return clone, clone.open()
}

func (f folder) open() *git.Repo {
	f.t.Helper()
	repo, err := git.Open(f.t.Context(), f.dir)
	check(f.t, err)
	return repo
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// gives returns a function that checks a call's results.
func gives[T any](t *testing.T, want T) func(T, error) {
	return func(got T, err error) {
		t.Helper()
		check(t, err)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got  %#v\nwant %#v", got, want)
		}
	}
}
