package main

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/testing/contract"
	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

const (
	inGitLab  = "state: gitlab\n"
	netName   = "staging--net"
	emptyHTTP = "terraform {\n  backend \"http\" {}\n}\n"
)

func startInGitLab(t *testing.T, o gitlabtest.Options, settings string) *sandbox.Sandbox {
	return start(t, sandbox.Options{GitLab: o, NoBucket: true, Files: files{".tofubot.yml": inGitLab + settings}})
}

func stateURL(s *sandbox.Sandbox, project, name string) string {
	return s.GitLab.APIURL + "/projects/" + project + "/terraform/state/" + name
}

func httpBackendAt(address string) string {
	return fmt.Sprintf("terraform {\n  backend \"http\" {\n    address = %q\n  }\n}\n", address)
}

func wantInGitLab(t *testing.T, s *sandbox.Sandbox, name string, addresses ...string) {
	t.Helper()
	state := s.GitLab.States()[name]
	wantList(t, "the state "+name, sure(backend.ContentsOf(name, state.Latest()))(t).Addresses, addresses...)
	wantEqual(t, "its lock", state.LockID, "")
}

// asOperator has the variables that the manual asks for at a terminal.
func asOperator(s *sandbox.Sandbox, more ...sandbox.Option) []sandbox.Option {
	return append([]sandbox.Option{
		sandbox.Var("CI_SERVER_URL", s.GitLab.URL), sandbox.Var("CI_PROJECT_PATH", s.GitLab.Project), sandbox.Var("TF_HTTP_PASSWORD", s.Maintainer.Token),
	}, more...)
}

func TestExampleGitLabState(t *testing.T) {
	s := startInGitLab(t, gitlabtest.Options{TLS: true}, "")
	project := example(s, "gitlab-state")
	servers := edited(t, project["servers/main.tf"], "https://gitlab.example.com", s.GitLab.URL)
	delete(project, "servers/main.tf")
	project["network/key.tf"] = "resource \"random_password\" \"key\" {\n  length  = 24\n  special = false\n}\n" +
		"output \"shared\" {\n  value = random_password.key.result\n  sensitive = true\n}\n"
	wantText(t, s.Deploy(project).LastPlan(), "gitlab:staging--network")
	s.Deploy(files{"servers/main.tf": servers + holds("join", "data.terraform_remote_state.network.outputs.shared")})
	wantInGitLab(t, s, "staging--servers", "terraform_data.join", "terraform_data.server")

	mr := reviewed(s, files{"network/main.tf": edited(t, project["network/main.tf"], "10.0.0.0", "10.1.0.0")})
	mr.Merge().Run().Want(3, "`servers`: `network` was applied", "10.1.0.10", "/terraform/state/staging--network/versions/")

	removal := s.Open(files{"servers": sandbox.Deleted})
	removal.Plan()
	wantText(t, removal.LastPlan(), "No stack uses the state of `servers`", "terraform_data.server")

	secrets := []string{sure(backend.SensitiveOutputs(s.GitLab.States()["staging--network"].Latest()))(t)["shared"].(string)}
	for _, job := range s.Jobs() {
		secrets = append(secrets, job.Token)
	}
	wantHidden(t, s, secrets...)
	wantEqual(t, "requests to S3", len(s.S3.Requests()), 0)
	wantEqual(t, "the branch's files", s.Git(s.GitLab.Repo, "ls-tree", "--name-only", sandbox.LedgerBranch), "staging.json")
}

func TestAPlanOfAStateInGitLabTakesNoLockAndSavesNoToken(t *testing.T) {
	s := startInGitLab(t, gitlabtest.Options{}, "")
	tool := filepath.Join(t.TempDir(), "tofu")
	must(t, os.WriteFile(tool, fmt.Appendf(nil, "#!/bin/sh\ntofu \"$@\" || exit\nfor a; do case $a in -out=*) cp \"${a#-out=}\" %s;; esac; done\n", s.CloudPath("plan")), 0o755))
	job := s.Open(files{"net/main.tf": emptyHTTP + resource("a", "1")}).Plan(sandbox.Var("TOFUBOT_BINARY", tool)).Want(0)
	saved := unzipped(t, s.CloudPath("plan"))
	wantText(t, saved, stateURL(s, "42", netName))
	wantNoText(t, saved, job.Token)
	wantEqual(t, "records of states", len(s.GitLab.States()), 0)
}

func TestAWrongAddressInGitLabIsNoEmptyState(t *testing.T) {
	s := start(t, sandbox.Options{NoBucket: true})
	must(t, s.GitLab.PutState("team/net", contract.StateFile(1)))
	mr := s.Open(files{
		"project/main.tf": httpBackendAt(stateURL(s, "43", "net")) + resource("a", "1"),
		"slash/main.tf":   httpBackendAt(stateURL(s, "42", "team/db")) + resource("a", "1"),
		"net/main.tf":     httpBackendAt(stateURL(s, "platform%2Finfrastructure", "team%2Fnet")) + resource("right", "1"),
	})
	mr.Plan().Want(1)
	wantText(t, mr.LastPlan(), "no project 43", "%2F", "terraform_data.right")
	wantNoText(t, mr.LastPlan(), "terraform_data.a")
	mr.Push(files{"project": sandbox.Deleted, "slash": sandbox.Deleted}).Plan().Want(0)
	mr.Merge().Run().Want(0)
	wantInGitLab(t, s, "team/net", "terraform_data.right")
}

func TestAnApplyWaitsForGitLabsLockAndForAProtectedLedger(t *testing.T) {
	s := startInGitLab(t, gitlabtest.Options{}, "apply: {lock_timeout: 1s}")
	mr := reviewed(s, files{"net/main.tf": s.Journaled("router")})
	pipeline := mr.Merge()
	s.GitLab.Unprotect(sandbox.LedgerBranch)
	pipeline.Run().Want(1)
	wantText(t, mr.LastAnswer(), "tofubot-ledger is not protected", "tofubot setup")
	s.GitLab.Protect(gitlabtest.Protection{Name: sandbox.LedgerBranch, Push: gitlabtest.Maintainer})

	s.GitLab.LockState(s.Maintainer, netName, "by-hand")
	pipeline.Run().Want(1)
	wantText(t, mr.LastAnswer(), "locked by `maintainer`", "`by-hand`")
	mr.Command("/force-unlock -d net").Want(0)
	wantNoText(t, mr.LastAnswer(), "cannot see or free")

	s.GitLab.SetAccess(s.Maintainer, func(a *gitlabtest.Access) { a.Role = gitlabtest.Developer })
	pipeline.Run().Want(1, "have a Maintainer")
	s.GitLab.SetAccess(s.Maintainer, func(a *gitlabtest.Access) { a.Role = gitlabtest.Maintainer })
	wantList(t, "made", s.Journal())
	mr.Command("/apply").Want(0)
	wantInGitLab(t, s, netName, "terraform_data.router")
}

func TestAStateThatGitLabRefusesIsRescued(t *testing.T) {
	const passphrase = "made once by setup"
	s := startInGitLab(t, gitlabtest.Options{}, "")
	s.Always(sandbox.Var("TOFUBOT_RESCUE_PASSPHRASE", passphrase), sandbox.Var("TF_HTTP_RETRY_MAX", "0"))
	s.Deploy(files{"net/main.tf": s.Journaled("router")})

	s.GitLab.Inject(gitlabtest.Fault{Method: "POST", Path: netName + "$", Status: 502})
	reviewed(s, files{"net/port.tf": s.Journaled("port")}).Merge().Run().Want(1, "tofubot then uploaded it")
	wantInGitLab(t, s, netName, "terraform_data.port", "terraform_data.router")

	mr := reviewed(s, files{"net/server.tf": s.Journaled("server")})
	s.GitLab.Configure(func(o *gitlabtest.Options) { o.StateSizeLimit = 100 })
	pipeline := mr.Merge()
	failed := pipeline.Run().Want(1, "413")
	s.GitLab.Configure(func(o *gitlabtest.Options) { o.StateSizeLimit = 0 })
	lines, home := fencedWith(t, mr.LastAnswer(), "age --decrypt"), t.TempDir()
	person := operator{dir: s.Checkout(s.Main, failed.Artifacts), passphrase: passphrase}
	must(t, person.runAge(strings.Fields(strings.NewReplacer(`"`, "", "$HOME", home).Replace(lines[0]))[1:]))
	s.Terminal(person.dir, asOperator(s, sandbox.Var("HOME", home), sandbox.Shell(lines[1:]...))...).Want(0)
	mr.Command("/force-unlock -d net").Want(0)
	pipeline.Run().Want(0)
	wantList(t, "made", s.Journal(), "router", "port", "server")
	wantInGitLab(t, s, netName, "terraform_data.port", "terraform_data.router", "terraform_data.server")
}

func TestAKillAtEachPushOfTheLedgerLosesNothing(t *testing.T) {
	s := startInGitLab(t, gitlabtest.Options{}, "")
	var made []string
	for nth := 1; ; nth++ {
		made = append(made, fmt.Sprint("r", nth))
		mr := reviewed(s, files{fmt.Sprintf("net/%d.tf", nth): s.Journaled(made[nth-1])})
		pipeline := mr.Merge()
		_, killed := killAt(s, pipeline, func(hold func()) {
			s.GitLab.Inject(gitlabtest.Fault{Method: "POST", Path: "git-receive-pack", Nth: nth, Before: hold})
		})
		if s.GitLab.ClearFaults(); pipeline.Run().Code != 0 {
			wantText(t, mr.LastAnswer(), "never finished")
			mr.Command("/force-unlock -d net").Want(0)
			mr.Command("/plan").Want(0)
			mr.Command("/apply").Want(0)
		}
		wantList(t, "made", s.Journal(), made...)
		if !killed {
			wantEqual(t, "pushes of one apply", nth-1, 4)
			return
		}
	}
}

func TestTheLedgersBranchHoldsNothingOfAConfidentialIssue(t *testing.T) {
	s := startInGitLab(t, gitlabtest.Options{Public: true}, "")
	s.WriteCloud("size", "small")
	s.Deploy(files{"net/main.tf": holds("server", s.CloudData("size")) + output("size", "terraform_data.server.output")})
	s.WriteCloud("size", "embarrassing")
	s.Drift().Want(2)
	issue := s.Issue(only(t, s.GitLab.Issues()).IID)
	command := issue.Comment(s.Maintainer, "/apply")
	s.GitLab.Inject(gitlabtest.Fault{Method: "POST", Path: "/issues/.*/notes$", Status: 403, Times: gitlabtest.Always})
	command.Run().Want(1)
	s.GitLab.ClearFaults()
	command.Run()
	wantText(t, strings.Join(issue.Answers(), ""), "The details are not kept")
	wantNoText(t, s.Published()["the history of "+sandbox.LedgerBranch], "embarrassing")
	s.Drift().Want(0)
}

// movingSteps are the code blocks of the page's last section.
func movingSteps(t *testing.T) (pull, push, ledger []string) {
	page := manualPage(t, "gitlab-state.md")
	return fencedWith(t, page, "state pull"), fencedWith(t, page, "state push"), fencedWith(t, page, "git switch")
}

func TestMovingBetweenS3AndGitLabAsThePageSays(t *testing.T) {
	s := start(t)
	pull, push, moveLedger := movingSteps(t)
	s.Deploy(files{"net/main.tf": s.Journaled("router")})
	move := func(settings string) {
		dir, home := s.Checkout(s.Main), t.TempDir()
		for _, lines := range [][]string{pull, push} {
			s.Terminal(dir, asOperator(s, sandbox.Var("HOME", home), sandbox.Var("STACK", "net"), sandbox.Shell(lines...))...).Want(0)
			must(t, os.WriteFile(filepath.Join(dir, ".tofubot.yml"), []byte(settings), 0o644))
		}
		wantText(t, s.Deploy(files{".tofubot.yml": settings}).LastPlan(), "No stack uses the state")
		wantList(t, "made", s.Journal(), "router")
	}
	move(inGitLab)
	s.S3.Delete(netKey)
	wantInGitLab(t, s, netName, "terraform_data.router")

	dir, commit := s.Checkout(s.Main), s.Ledger().Commit
	variables := map[string]string{"TOFUBOT_STATE_BUCKET": s.S3.Bucket, "TOFUBOT_ENVIRONMENT": sandbox.Staging}
	for i, line := range moveLedger {
		if i == len(moveLedger)-1 {
			s.Manual(s.Main).Run().Want(1, "staging has two", "remove the one")
		}
		if strings.HasPrefix(line, "aws") {
			operator{variables: variables}.follow(t, s, []string{strings.Replace(line, ` "$TOFUBOT_ENVIRONMENT.json"`, " "+filepath.Join(dir, "staging.json"), 1)})
		} else {
			s.Terminal(dir, sandbox.Var("TOFUBOT_ENVIRONMENT", sandbox.Staging), sandbox.Shell("git config user.name Ana", "git config user.email ana@example.com", line)).Want(0)
		}
	}
	s.Manual(s.Main).Run(sandbox.Without("TOFUBOT_STATE_BUCKET")).Want(0, "Nothing is due")
	wantText(t, s.Git(s.GitLab.Repo, "show", sandbox.LedgerBranch+":staging.json"), commit, `"applies"`)

	move("state: s3\n")
	wantResources(t, s, "net", "terraform_data.router")
}

func TestMovingFromGitLabsComponentAsThePageSays(t *testing.T) {
	const component = "include:\n  - component: $CI_SERVER_FQDN/components/opentofu/validate-plan-apply@2.0.0\n    inputs: {root_dir: infra}\n"
	o := sandbox.Options{Bare: true, GitLab: gitlabtest.Options{StateRules: true}, Files: files{".gitlab-ci.yml": component, "infra/main.tf": emptyHTTP + resource("a", "1")}}
	s := start(t, o)
	i := install{s, t, s.Checkout(s.Main)}
	s.Terminal(s.Checkout(s.Main), asOperator(s, sandbox.Var("TF_HTTP_ADDRESS", stateURL(s, "42", "default")), sandbox.Var("TF_HTTP_USERNAME", "ana"),
		sandbox.Shell("cd infra", "tofu init", "tofu apply -auto-approve"))...).Want(0)
	s.Always(sandbox.Without("TOFUBOT_STATE_BUCKET"))

	wantNoText(t, i.init().Want(0, "infra keeps its state in GitLab, default").Log(), "AWS_")
	ci := filepath.Join(i.dir, ".gitlab-ci.yml")
	must(t, os.WriteFile(ci, []byte(edited(t, string(sure(os.ReadFile(ci))(t)), strings.TrimPrefix(component, "include:\n"), "")), 0o644))
	i.setup().Want(0, "write the state default", sandbox.LedgerBranch)
	mr := s.Open(i.written())
	wantList(t, "jobs", i.plan(mr), "staging:plan")
	wantText(t, mr.LastPlan(), "no changes")
	wantList(t, "jobs", i.merge(mr), "staging:apply")
	i.dir = s.Checkout(s.Main)
	i.setup().Want(0)
	wantText(t, s.Terminal(i.dir, sandbox.Args("doctor"), sandbox.LoggedIn()).Log(), "staging.json on the branch tofubot-ledger", "only the jobs of protected branches")

	change := s.Open(files{"infra/more.tf": resource("b", "1")})
	change.Command("/plan").Want(0)
	wantText(t, change.LastAnswer(), "pipeline")
	change.Plan().Want(0)
	change.Command("/apply").Want(0)
	change.Merge().Run().Want(0)
	wantInGitLab(t, s, "default", "terraform_data.a", "terraform_data.b")

	s.Deploy(files{"dns/main.tf": resource("zone", "1"), ".tofubot.yml": inGitLab + "stacks: {infra: {state_key: default}}"})
	next := s.Open(files{"infra/more.tf": resource("b", "2")})
	next.Command("/plan").Want(1, "- dns", "tofubot setup")
	wantList(t, "states", slices.Sorted(maps.Keys(s.GitLab.States())), "default", "staging--dns")
}

func unzipped(t *testing.T, path string) string {
	archive := sure(zip.OpenReader(path))(t)
	defer archive.Close()
	var all strings.Builder
	for _, file := range archive.File {
		all.Write(sure(fs.ReadFile(archive, file.Name))(t))
	}
	return all.String()
}

func TestTheLastStackInABucketDoesNotLeaveTheLedgerBehind(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": inGitLab}})
	noBucket := sandbox.Without("TOFUBOT_STATE_BUCKET")
	s.Deploy(files{"old/main.tf": s3Backend(s.S3.Bucket, "old"), "net/main.tf": resource("a", "1")}, noBucket)
	removal := s.Open(files{"old/main.tf": emptyHTTP})
	removal.Plan(noBucket).Want(1, "which no stack names any more")
	removal.Merge().Run(noBucket).Want(1, "which no stack names any more")
	later := s.Push(s.Main, files{"README.md": "Later"})
	later.Run(noBucket).Want(1, "which no stack names any more")
	later.Run().Want(0)
	wantEqual(t, "branches", s.Git(s.GitLab.Repo, "branch", "--list", sandbox.LedgerBranch), "")
}
