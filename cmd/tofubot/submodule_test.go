package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// startAsComponent runs jobs with `tofubot checkout` first.
func startAsComponent(t *testing.T, options ...sandbox.Options) *sandbox.Sandbox {
	s := start(t, options...)
	s.Always(sandbox.BeforeScript(":"), sandbox.Var("GIT_ALLOW_PROTOCOL", "file"))
	return s
}

func repoWith(t *testing.T, s *sandbox.Sandbox, versions ...files) (dir string, commits []string) {
	dir = t.TempDir()
	s.Git(dir, "init", "--quiet")
	for _, v := range versions {
		for name, content := range v {
			must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
			must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
		s.Git(dir, "add", ".")
		s.Git(dir, "commit", "--quiet", "--message", "x"+dir)
		commits = append(commits, s.Git(dir, "rev-parse", "HEAD"))
	}
	return dir, commits
}

func gitmodules(path, dir string) string {
	return fmt.Sprintf("[submodule %q]\npath = %s\nurl = file://%s\n", path, path, dir)
}

// reuseClones is a runner that starts from the last job's folder, and gives origin an address that ends with the job, as a token does.
func reuseClones(t *testing.T, s *sandbox.Sandbox) {
	s.Always(sandbox.Runner(fmt.Sprintf(`rm -f %[1]s.token*; ln -s %[2]s %[1]s.token$CI_JOB_ID
if [ -f %[1]s ]; then find . -mindepth 1 -delete; cp -a "$(cat %[1]s)/." .; fi
pwd >%[1]s
git remote set-url origin file://%[1]s.token$CI_JOB_ID/project.git
git fetch -q --no-recurse-submodules --depth 20 origin +$CI_COMMIT_SHA:refs/pipelines/$CI_PIPELINE_ID
git checkout -q -f --detach $CI_COMMIT_SHA; git clean -q -ffdx`, filepath.Join(t.TempDir(), "last"), filepath.Dir(s.GitLab.Repo))))
}

func TestAReusedCloneFollowsASubmodule(t *testing.T) {
	s := startAsComponent(t)
	reuseClones(t, s)
	s.Always(sandbox.BeforeScript("[ ! -f vendor/main.tf ] || sed -i s/SIZE/large/ vendor/main.tf"))
	dir, commits := library(t, s, "SIZE-1")
	must(t, os.Symlink(dir, filepath.Join(filepath.Dir(s.GitLab.Repo), "lib.git")))
	s.Deploy(files{".gitmodules": "[submodule \"vendor\"]\npath = vendor\nurl = ../lib.git\n", "vendor": sandbox.Submodule + commits[0], "app/main.tf": `module "m" { source = "../vendor" }`})
	must(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(resource("server", "SIZE-2")), 0o600))
	s.Git(dir, "commit", "-qam", "Second")
	wantText(t, s.Deploy(files{"vendor": sandbox.Submodule + s.Git(dir, "rev-parse", "HEAD")}).LastAnswer(), "large-2")
}

func TestAStackThatLinksIntoASubmoduleFollowsIt(t *testing.T) {
	s := startAsComponent(t)
	dir, commits := repoWith(t, s, files{"common.tf": resource("server", "small")}, files{"common.tf": resource("server", "large")})
	s.Deploy(files{".gitmodules": gitmodules("shared", dir), "shared": sandbox.Submodule + commits[0], "app/common.tf": sandbox.LinkTo + "../shared/common.tf", "app/main.tf": resource("own", "1")})
	s.Deploy(files{"shared": sandbox.Submodule + commits[1]})
	wantEqual(t, "server", s.State("app").Input("server"), any("large"))
}

func TestALargeFileInASubmoduleIsFetched(t *testing.T) {
	s := startAsComponent(t)
	oid := fmt.Sprintf("%x", sha256.Sum256([]byte("real")))
	dir, commits := repoWith(t, s, files{".gitattributes": "*.zip filter=lfs diff=lfs merge=lfs -text\n", "main.tf": holds("function", `file("${path.module}/code.zip")`),
		"code.zip": fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 4\n", oid)})
	object := filepath.Join(dir, ".git", "lfs", "objects", oid[:2], oid[2:4], oid)
	must(t, os.MkdirAll(filepath.Dir(object), 0o700))
	must(t, os.WriteFile(object, []byte("real"), 0o600))
	mr := s.Open(files{".gitmodules": gitmodules("vendor", dir), "vendor": sandbox.Submodule + commits[0], "app/main.tf": `module "m" { source = "../vendor" }`})
	mr.Plan().Want(0)
	mr.Merge().Run().Want(0)
	wantText(t, fmt.Sprint(s.State("app").Resources), "real")
}

func TestAPointerThatAProgramMayReadFailsItsStack(t *testing.T) {
	s := startAsComponent(t)
	s.Always(pathWith(t, "head"))
	f := withLargeFile(t, s, "real")
	mr := s.Open(files{".gitattributes": f[".gitattributes"], "data/code.zip": f["app/code.zip"],
		"app/main.tf": `data "external" "x" { program = ["sh", "list.sh"] }` + "\n" + holds("x", "data.external.x.result.v"),
		"app/list.sh": `printf '{"v": "%s"}' "$(head -1 ../data/code.zip)"`})
	mr.Plan().Want(1)
	wantText(t, mr.LastPlan(), "data/code.zip", "git-lfs")
}

func TestASubmoduleThatIsNotDeclaredFailsItsStack(t *testing.T) {
	s := startAsComponent(t)
	dir, commits := library(t, s, "small")
	s.Deploy(files{".gitmodules": gitmodules("vendor", dir), "vendor": sandbox.Submodule + commits[0], "app/main.tf": `module "m" { source = "../vendor" }`})
	mr := s.Open(files{".gitmodules": sandbox.Deleted, "app/more.tf": resource("more", "1")})
	mr.Plan().Want(1)
	mr.Merge().Run().Want(1)
	wantText(t, fmt.Sprint(s.State("app").Addresses()), "module.m.terraform_data.server")
}

func TestASubmoduleThatIsNotDeclaredFailsNoOtherStack(t *testing.T) {
	s := startAsComponent(t)
	dir, commits := library(t, s, "small")
	s.Push(s.Main, files{".gitmodules": gitmodules("vendor", dir), "vendor": sandbox.Submodule + commits[0], "docs/theme": sandbox.Submodule + commits[0]})
	s.Open(files{"dns/main.tf": resource("zone", "1")}).Plan().Want(0)
}

func TestASubmoduleMayMoveToAnotherAddress(t *testing.T) {
	s := startAsComponent(t)
	s.Always(sandbox.Runner("git submodule sync --recursive; git submodule update --init --recursive"))
	dir, commits := library(t, s, "small")
	fork, forked := library(t, s, "large")
	s.Deploy(files{".gitmodules": gitmodules("vendor", dir), "vendor": sandbox.Submodule + commits[0], "app/main.tf": `module "m" { source = "../vendor" }`})
	reviewed(s, files{".gitmodules": gitmodules("vendor", fork), "vendor": sandbox.Submodule + forked[0]}).Command("/apply").Want(0)
}

func TestAFormerSubmodulesFilesAreNotPlanned(t *testing.T) {
	s := startAsComponent(t)
	s.Always(sandbox.Runner("git submodule update --init --recursive"))
	dir, commits := repoWith(t, s, files{"main.tf": resource("server", "1"), "extra.tf": s.Journaled("extra")})
	s.Deploy(files{".gitmodules": gitmodules("vendor", dir), "vendor": sandbox.Submodule + commits[0], "app/main.tf": `module "m" { source = "../vendor" }`})
	older := s.Open(files{"app/more.tf": resource("more", "1")})
	s.Deploy(files{".gitmodules": sandbox.Deleted, "vendor": sandbox.Deleted, "vendor/main.tf": resource("server", "1")})
	older.Plan().Want(0)
	wantEqual(t, "the plan has extra", strings.Contains(older.LastPlan(), "extra"), false)
	older.Merge().Run().Want(0)
}

func TestAFilterThatBeforeScriptSetsUpStopsNoMerge(t *testing.T) {
	s := startAsComponent(t, sandbox.Options{Files: files{".gitattributes": "*.txt filter=crypt\n"}})
	// As git-crypt does, it looks for its key in the git folder of the working tree.
	s.Always(sandbox.BeforeScript(`touch .git/key; git config filter.crypt.required true
for way in clean smudge; do git config filter.crypt.$way 'test -e "$(git rev-parse --git-dir)/key" && cat'; done`))
	s.Deploy(files{"app/main.tf": holds("a", `file("a.txt")`), "app/a.txt": "one"})
	mr := s.Open(files{"app/a.txt": "two"})
	s.Push(s.Main, files{"NOTES.md": "The branch has moved on."})
	mr.Plan().Want(0)
	mr.Command("/apply").Want(0)
	wantEqual(t, "a", s.State("app").Input("a"), any("two"))
}
