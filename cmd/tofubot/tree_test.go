package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

func TestAnApplyJobAppliesItsOwnCommit(t *testing.T) {
	s := start(t)
	s.Deploy(files{"net/main.tf": resource("router", "1")})
	a := reviewed(s, files{"net/a.tf": s.Journaled("a")})
	first := a.Merge()
	// This one is planned while the first is still to be applied, and its own tests then fail.
	b := reviewed(s, files{"net/b.tf": s.Journaled("b")})
	wantText(t, b.LastPlan(), "2 to create")
	second := b.Merge()
	first.Run().Want(0)
	wantList(t, "created", s.Journal(), "a")
	wantList(t, "answers to the later one", b.Answers())

	second.Run().Want(0)
	wantList(t, "created", s.Journal(), "a", "b")
	first.Run().Want(0, "has had a newer commit")
	wantResources(t, s, "net", "terraform_data.router", "terraform_data.a", "terraform_data.b")
}

func TestEachOfTwoMergesIsAppliedWithItsOwnDecryptedFile(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".gitignore": "*.plain\n"}})
	s.Always(sandbox.BeforeScript(`for f in */size.rot13; do [ ! -e $f ] || tr a-z n-za-m <$f >${f%.*}.plain; done`))
	code := holds("server", `file("size.plain")`)
	s.Deploy(files{"app/main.tf": code, "app/size.rot13": "fznyy", "db/main.tf": code, "db/size.rot13": "fznyy"})
	a, b := reviewed(s, files{"app/size.rot13": "ynetr"}), reviewed(s, files{"db/size.rot13": "uhtr"})
	first, second := a.Merge(), b.Merge()
	first.Run().Want(0)
	second.Run().Want(0)
	wantEqual(t, "the app's size", s.State("app").Input("server"), any("large"))
	wantEqual(t, "the database's size", s.State("db").Input("server"), any("huge"))
}

func TestAnEditOfATrackedFileIsUsedOrRefusedByName(t *testing.T) {
	s := start(t)
	code := files{"app/main.tf": "variable \"size\" {}\n" + holds("server", "var.size"), "app/terraform.tfvars": `size = "SIZE"`}
	fills := sandbox.BeforeScript(`[ ! -d app ] || sed -i.bak s/SIZE/large/ app/terraform.tfvars; rm -f app/*.bak`)
	mr := s.Open(code)
	s.Push(s.Main, files{"NOTES.md": "The branch has moved on."})
	mr.Plan(fills).Want(0)
	mr.Merge().Run(fills).Want(0)
	wantEqual(t, "the size", s.State("app").Input("server"), any("large"))
	s.Drift(fills).Want(0)

	// A pipeline with no `tofubot checkout` edits the file before the merge is made.
	old := s.Open(files{"app/more.tf": resource("more", "1")})
	s.Push(s.Main, files{"NOTES.md": "And again."})
	filled := sandbox.Untracked(files{"app/terraform.tfvars": `size = "large"`})
	old.Plan(filled).Want(0)
	wantNoText(t, old.LastPlan(), "SIZE")
	s.Push(s.Main, files{"app/terraform.tfvars": `size = "SIZE" # filled in by the job`})
	old.Plan(filled).Want(1, "has edited app/terraform.tfvars", "tofubot checkout")
}

func TestACommandBuildsFromTheTreeThatItApplies(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".gitignore": "*.zip\n"}})
	s.Always(sandbox.BeforeScript(fmt.Sprintf(`[ ! -d app ] || tee -a '%s' <app/src/code >app/build.zip`, s.CloudPath("built"))))
	s.Deploy(files{"app/main.tf": holds("function", `file("build.zip")`), "app/src/code": "old\n"})
	mr := reviewed(s, files{"app/src/code": "new\n"})

	// The job's own steps see its tokens, so they get unmerged code only for an apply that may run.
	s.WriteCloud("built", "")
	mr.Comment(s.Developer, "/apply").Run().Want(1, "needs the role")
	mr.Command("/apply", sandbox.Var("CI_DEPLOY_FREEZE", "true")).Want(1, "deploy freeze")
	mr.Command("/help").Want(0)
	wantEqual(t, "built from", s.ReadCloud("built"), "old\nold\nold\n")

	mr.Command("/apply").Want(0)
	wantEqual(t, "the function", s.State("app").Input("function"), any("new\n"))
	mr.Merge().Run().Want(0)
}

func TestTokensMayComeFromBeforeScript(t *testing.T) {
	s := start(t)
	script := fmt.Sprintf("export TOFUBOT_PLAN_TOKEN=%s\n[ $CI_COMMIT_REF_PROTECTED = false ] || export TOFUBOT_TOKEN=%s", s.PlanBot.Token, s.Bot.Token)
	s.Always(sandbox.Without("TOFUBOT_TOKEN"), sandbox.Without("TOFUBOT_PLAN_TOKEN"), sandbox.BeforeScript(script))
	s.Deploy(files{"net/main.tf": s.Journaled("router")})
	reviewed(s, files{"net/more.tf": s.Journaled("port")}).Command("/apply").Want(0)
	s.Drift().Want(0)
	wantList(t, "created", s.Journal(), "router", "port")
}

func TestPollingGivesEachTreeAJobOfItsOwn(t *testing.T) {
	s := start(t)
	s.GitLab.AddSchedule(gitlabtest.Schedule{Description: "tofubot commands", Ref: s.Main, Owner: s.Bot, Active: true})
	polls := []sandbox.Option{sandbox.Args("command"), sandbox.Var("CI_PIPELINE_SCHEDULE_DESCRIPTION", "tofubot commands"), sandbox.BeforeScript(":")}
	for _, name := range []string{"one", "two"} {
		reviewed(s, files{name + "/main.tf": s.Journaled(name)}).Comment(s.Maintainer, "/apply")
	}
	first := s.Schedule()
	first.Run(polls...).Want(0, "the schedule is run again")
	wantList(t, "created", s.Journal(), "one")
	pipelines := s.GitLab.Pipelines()
	next := pipelines[len(pipelines)-1]
	wantEqual(t, "a new pipeline of the schedule", next.ID > first.ID && next.Source == "schedule", true)
	s.Runnable(next, "command", nil).Run(polls...).Want(0)
	wantList(t, "created", s.Journal(), "one", "two")
}

func TestNewAttributesDoNotStopAnOlderMergeRequest(t *testing.T) {
	s := start(t)
	s.Deploy(files{"app/main.tf": holds("server", `file("init.tpl")`), "app/init.tpl": "one\r\ntwo\r\n"})
	mr := s.Open(files{"app/init.tpl": "one\r\nthree\r\n"})
	s.Push(s.Main, files{".gitattributes": "*.tpl text eol=lf\n"}).Run().Want(0)
	mr.Plan().Want(0)
	wantText(t, mr.LastPlan(), "three")
	mr.Merge().Run().Want(0)
	wantText(t, fmt.Sprint(s.State("app").Input("server")), "three")
}

// library is another repository, with a module of one resource in each of its commits.
func library(t *testing.T, s *sandbox.Sandbox, inputs ...string) (dir string, commits []string) {
	dir = t.TempDir()
	s.Git(dir, "init", "--quiet")
	for _, input := range inputs {
		must(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(resource("server", input)), 0o600))
		s.Git(dir, "add", ".")
		s.Git(dir, "commit", "--quiet", "--message", input)
		commits = append(commits, s.Git(dir, "rev-parse", "HEAD"))
	}
	return dir, commits
}

func TestASubmoduleIsFetchedOrFailsItsStack(t *testing.T) {
	s := start(t)
	dir, commits := library(t, s, "small", "large")
	s.Always(sandbox.Var("GIT_ALLOW_PROTOCOL", "file"))
	s.Deploy(files{
		".gitmodules": fmt.Sprintf("[submodule \"vendor\"]\npath = vendor\nurl = file://%s\n", dir), "vendor": sandbox.Submodule + commits[0],
		"app/main.tf": `module "m" { source = "../vendor" }`, "dns/main.tf": resource("zone", "1"),
	})
	upgrade := s.Deploy(files{"vendor": sandbox.Submodule + commits[1]}, sandbox.BeforeScript("test -e vendor/main.tf"))
	wantText(t, upgrade.LastAnswer(), "1 updated", "large")

	must(t, os.RemoveAll(dir))
	mr := s.Open(files{"app/more.tf": resource("more", "1"), "dns/more.tf": resource("more", "1")})
	mr.Plan().Want(1, "no plan that could be applied: app\n")
	wantText(t, mr.LastPlan(), "`vendor`", "submodule that could not be fetched")
	wantNoText(t, mr.LastPlan(), "to destroy")
	mr.Merge().Run().Want(1, "not applied: app;")
	wantResources(t, s, "app", "module.m.terraform_data.server")
}

// withLargeFile commits a file as Git LFS stores it.
func withLargeFile(t *testing.T, s *sandbox.Sandbox, content string) files {
	oid := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	object := filepath.Join(s.GitLab.Repo, "lfs", "objects", oid[:2], oid[2:4], oid)
	must(t, os.MkdirAll(filepath.Dir(object), 0o700))
	must(t, os.WriteFile(object, []byte(content), 0o600))
	return files{
		".gitattributes": "*.zip filter=lfs diff=lfs merge=lfs -text\n", "app/main.tf": holds("function", `file("code.zip")`),
		"app/code.zip": fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", oid, len(content)),
	}
}

// pathWith has the tool, git, and only these other programs.
func pathWith(t *testing.T, programs ...string) sandbox.Option {
	dir := t.TempDir()
	tool, err := testenv.Tool()
	must(t, err)
	for _, program := range append(programs, tool, "git", "sh") {
		path, err := exec.LookPath(program)
		must(t, err)
		must(t, os.Symlink(path, filepath.Join(dir, filepath.Base(program))))
	}
	return sandbox.Var("PATH", dir)
}

func TestALargeFileIsFetchedOrFailsItsStack(t *testing.T) {
	t.Parallel()
	t.Run("with git-lfs", func(t *testing.T) {
		s := start(t)
		lfs, err := testenv.Program("git-lfs")
		must(t, err)
		s.Always(pathWith(t, lfs))
		s.Deploy(withLargeFile(t, s, "first"))
		mr := s.Open(withLargeFile(t, s, "second"))
		s.Push(s.Main, files{"NOTES.md": "The branch has moved on."})
		mr.Plan().Want(0)
		mr.Command("/apply").Want(0)
		wantEqual(t, "the function", s.State("app").Input("function"), any("second"))
	})
	t.Run("without", func(t *testing.T) {
		s := start(t)
		s.Always(pathWith(t))
		mr := s.Open(withLargeFile(t, s, "first"))
		s.Push(s.Main, files{"NOTES.md": "The branch has moved on."})
		mr.Plan().Want(1)
		wantText(t, mr.LastPlan(), "`app/code.zip`", "has no git-lfs")

		pulledByTheRunner := sandbox.Untracked(files{"app/code.zip": "first"})
		mr.Plan(pulledByTheRunner).Want(0)
		mr.Merge().Run(pulledByTheRunner).Want(0)
		wantEqual(t, "the function", s.State("app").Input("function"), any("first"))
	})
}

func TestAFileThatIsReadIndirectlyMakesItsStackDue(t *testing.T) {
	t.Parallel()
	for name, code := range map[string]files{
		"by a template": {"app/main.tf": holds("admins", `templatefile("admins.tpl", {})`), "app/admins.tpl": `${file("../config/admins")}`},
		"by a program": {"app/main.tf": `data "external" "admins" { program = ["sh", "list.sh"] }` + "\n" + holds("admins", "data.external.admins.result.names"),
			"app/list.sh": `printf '{"names": "%s"}' "$(cat ../config/admins)"`},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			code["config/admins"], code["dns/main.tf"] = "ann bob", resource("zone", "1")
			s.Deploy(code)
			mr := s.Deploy(files{"config/admins": "ann"})
			wantNoText(t, mr.LastPlan(), "`dns`")
			wantEqual(t, "the admins", strings.TrimSpace(fmt.Sprint(s.State("app").Input("admins"))), "ann")
			wantList(t, "plans for another stack's file", reviewed(s, files{"dns/README.md": "Zones"}).Plans())
		})
	}
}
