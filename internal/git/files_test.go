package git_test

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/git"
)

func TestChangedAndFiles(t *testing.T) {
	origin := newOrigin(t)
	ctx, repo := t.Context(), origin.open()
	from := origin.commit("start", ".gitignore", "*.key\n", "a b.tf", "moves elsewhere", "gone.tf", "gone", "kept.tf", "1")
	origin.git("mv", "a b.tf", "né.tf")
	origin.git("rm", "-q", "gone.tf")
	to := origin.commit("change")
	committed := []git.Change{{Path: "gone.tf", Deleted: true}, {Path: "né.tf", From: "a b.tf"}}
	gives(t, committed)(repo.Changed(ctx, from, to))
	gives(t, []string{"gone.tf", "né.tf", "a b.tf"})(git.Paths(committed), nil)

	origin.write("id.key", "", "app/.terraform/x", "", "app/.terraform.lock.hcl", "", ".tofubot/plan.md", "")
	gives(t, false)(repo.Dirty(ctx))
	origin.write("kept.tf", "2", "app/new ü.tf", "")
	gives(t, true)(repo.Dirty(ctx))
	gives(t, []git.Change{{Path: "kept.tf"}, {Path: "app/new ü.tf"}})(repo.Changed(ctx, "main", ""))
	gives(t, git.Listing{
		Files: []string{".gitignore", "app/new ü.tf", "kept.tf", "né.tf"}, Uncommitted: []string{"app/new ü.tf", "kept.tf"}, Missing: map[string]string{},
	})(repo.List(ctx))

	origin.commit("with the lock file")
	listing, err := repo.List(ctx)
	gives(t, true)(strings.Contains(strings.Join(listing.Files, " "), "app/.terraform.lock.hcl"), err)
	gives(t, repo.Root)(folder{t, filepath.Join(origin.dir, "app")}.open().Root, nil)
}

func TestTreeShowAndExport(t *testing.T) {
	origin := newOrigin(t)
	check(t, os.Symlink("policy/règle 1.rego", filepath.Join(origin.dir, "link")))
	check(t, os.Symlink("../outside", filepath.Join(origin.dir, "out")))
	old := origin.commit("start", "policy/règle 1.rego", "deny\n\n", ".gitattributes", "policy export-ignore\n", "run.sh", "")
	check(t, os.Chmod(filepath.Join(origin.dir, "run.sh"), 0o700))
	tip := origin.commit("change", "policy/règle 1.rego", "allow", "later", "")
	clone, repo := origin.clone("main")
	ctx := t.Context()

	gives(t, []byte("deny\n\n"))(repo.Show(ctx, old, "policy/règle 1.rego"))
	gives(t, []byte("allow"))(repo.Show(ctx, tip, "link"))
	gives(t, []byte{})(repo.Show(ctx, tip, "later"))
	for _, c := range []struct {
		sha, path string
		missing   bool
	}{{old, "later", true}, {old, "no/such", true}, {old, "policy", false}, {old, "out", false}, {strings.Repeat("1", 40), "later", false}} {
		if _, err := repo.Show(ctx, c.sha, c.path); err == nil || errors.Is(err, fs.ErrNotExist) != c.missing {
			t.Errorf("%+v gave %v", c, err)
		}
	}

	before, err := repo.Tree(ctx, old)
	gives(t, 5)(len(before), err)
	after, err := repo.Tree(ctx, tip)
	for file, same := range map[string]bool{"link": true, "run.sh": false, "policy/règle 1.rego": false} {
		gives(t, same)(before[file] == after[file], err)
	}

	export := folder{t, filepath.Join(t.TempDir(), "new")}
	check(t, repo.Export(ctx, old, export.dir))
	gives(t, "deny\n\n")(export.read("link"), nil)
	gives(t, "allow")(clone.read("link"), nil)
	gives(t, false)(repo.Dirty(ctx))
}

func TestCheckoutRunsNoHookAndMovesSubmodules(t *testing.T) {
	origin := newOrigin(t)
	library := folder{t, t.TempDir()}
	library.git("init", "-q")
	first := library.commit("one", "main.tf", "one")
	library.commit("two", "main.tf", "two")
	origin.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.dir, "vendor")
	newer := origin.commit("add the library")
	origin.git("-C", "vendor", "checkout", "-q", first)
	origin.commit("go back")
	origin.write(".git/hooks/post-checkout", "#!/bin/sh\necho ran >hook\n")
	check(t, os.Chmod(filepath.Join(origin.dir, ".git/hooks/post-checkout"), 0o700))

	check(t, origin.open().Checkout(t.Context(), newer))
	gives(t, "two")(origin.read("vendor/main.tf")+origin.read("hook"), nil)
}

func TestRefsAreNeverOptions(t *testing.T) {
	origin := newOrigin(t)
	origin.commit("start")
	clone, repo := origin.clone("main")
	ctx := t.Context()
	for _, ref := range []string{"--all", "--output=written", "-h", "main:other", "HEAD\nHEAD", "no such"} {
		_, resolve := repo.Resolve(ctx, ref)
		_, fetch := repo.FetchBranch(ctx, ref)
		_, changed := repo.Changed(ctx, ref, "")
		_, history := repo.History(ctx, "HEAD", ref)
		for _, err := range []error{resolve, fetch, changed, history, repo.Checkout(ctx, ref)} {
			if !errors.Is(err, git.ErrUnknown) {
				t.Errorf("%q gave %v", ref, err)
			}
		}
	}
	gives(t, "")(clone.git("status", "--porcelain"), nil)
}

func TestCredentialsStayOutOfErrors(t *testing.T) {
	origin := newOrigin(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	// Git quotes a token that stands alone when it would ask for a password.
	for _, user := range []string{"gitlab-ci-token:job-token-value@", "job-token-value@"} {
		origin.git("config", "remote.origin.url", strings.Replace(server.URL, "//", "//"+user, 1)+"/p.git")
		gives(t, server.URL+"/p.git")(origin.open().RemoteURL(t.Context()))
		_, err := origin.open().FetchBranch(t.Context(), "main")
		if err == nil || strings.Contains(err.Error(), "job-token-value") || !strings.Contains(err.Error(), server.URL) {
			t.Errorf("got %v", err)
		}
	}
}

func TestDefaultBranch(t *testing.T) {
	origin := newOrigin(t)
	origin.commit("start")
	gives(t, "main")(origin.open().DefaultBranch(t.Context()))
	origin.git("branch", "-m", "release/dev")
	if _, err := origin.open().DefaultBranch(t.Context()); err == nil {
		t.Error("found a default branch where none is known")
	}
	_, repo := origin.clone("release/dev")
	gives(t, "release/dev")(repo.DefaultBranch(t.Context()))
}

func TestOpen(t *testing.T) {
	dir := folder{t, t.TempDir()}
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(dir.dir))
	if _, err := git.Open(t.Context(), dir.dir); err == nil || !strings.Contains(err.Error(), "run tofubot in a git clone") {
		t.Errorf("outside a clone: %v", err)
	}
	dir.git("init", "-q")
	head := dir.commit("start")
	t.Setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
	gives(t, head)(dir.open().Head(t.Context()))
}

func TestAnOldGitIsRefused(t *testing.T) {
	f := folder{t, t.TempDir()}
	f.git("init", "-q")
	installed, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	// Before 2.31, git does with this option what it still does with any that it does not know.
	bin := t.TempDir()
	script := "#!/bin/sh\nfor word; do shift; case $word in --path-format=*) word=--unknown; esac; set -- \"$@\" \"$word\"; done\nexec " + installed + " \"$@\"\n"
	if err := os.WriteFile(filepath.Join(bin, "git"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin)
	if _, err := git.Open(t.Context(), f.dir); err == nil || !strings.Contains(err.Error(), "too old; install git 2.31") {
		t.Errorf("got %v", err)
	}
}
