package main

import (
	"os"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func TestPlanCommandGivesUnmergedCodeOnlyItsOwnCredentials(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{"build.sh": "true"}})
	code := tracer(s)
	code["build.sh"] = "env >" + s.CloudPath("ran")
	draft := s.OpenAs(s.Developer, gitlabtest.NewMergeRequest{Draft: true}, code)
	draft.Command("/plan", sandbox.BeforeScript("sh build.sh")).Want(0)
	wantNothingRan(t, s)

	draft.Started().Run().Want(0)
	wantText(t, only(t, draft.Plans()), "terraform_data.router")
	wantText(t, s.ReadCloud("ran"), s.S3.ReadOnly.Secret)
	wantNoText(t, s.ReadCloud("ran"), s.S3.ReadWrite.Secret)
}

func TestARefusedApplyRunsNoneOfTheMergeRequestsSteps(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{"build.sh": "true"}})
	holder := reviewed(s, files{"net/main.tf": resource("router", "1")})
	holder.Command("/apply").Want(0)
	mr, build := s.Open(files{"net/main.tf": resource("switch", "1"), "build.sh": "env >" + s.CloudPath("ran")}), sandbox.BeforeScript("sh build.sh")

	mr.Comment(s.Developer, "/apply").Run(build).Want(1, "needs the role")
	mr.Command("/apply -d elsewhere", build).Want(1, "cannot be given for")
	mr.Command("/apply", build).Want(1, "holds this stack")
	holder.Close()
	mr.Command("/apply", build, sandbox.Var("CI_DEPLOY_FREEZE", "true")).Want(1, "deploy freeze")
	wantNothingRan(t, s)

	mr.Plan().Want(0)
	mr.Command("/apply", build).Want(0)
	wantText(t, s.ReadCloud("ran"), s.S3.ReadWrite.Secret)
}

func TestPlanCommandIsRefusedWhereItsPipelineCouldWriteAStateOrWouldNotPlan(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "environments:\n  staging: {include: [net]}\n  production: {}\n"}})
	mr := s.Open(files{"net/main.tf": resource("router", "1")})
	mr.Command("/plan -e production", sandbox.Env("production")).Want(1, "no plan job")

	// The job's token could write the states of any environment.
	address := s.GitLab.APIURL + "/projects/42/terraform/state/dns"
	s.Push(s.Main, files{"dns/main.tf": "terraform {\n  backend \"http\" { address = \"" + address + "\" }\n}\n"})
	before := len(s.GitLab.Pipelines())
	mr.Command("/plan").Want(1, "- dns", "Run pipeline")
	wantEqual(t, "pipelines beside the comment's own", len(s.GitLab.Pipelines())-before, 1)
}

func TestPlanningSomeStacksNeverLeavesTheOthersWithoutAPlan(t *testing.T) {
	s := start(t)
	mr := s.Open(files{"net/main.tf": resource("router", "1"), "dns/main.tf": sandbox.Resource("zone", "${var.missing}")})
	mr.Plan().Want(1)
	mr.Command("/plan -d net").Want(0)
	mr.Started().Run().Want(1, "dns")

	mr.Push(files{"dns/main.tf": resource("zone", "1")}).Command("/plan -d nte").Want(0)
	mr.Started().Run().Want(0)
	wantText(t, only(t, mr.Plans()), "`nte`", "terraform_data.router", "terraform_data.zone")

	mr.Command("/plan -d dns").Want(0)
	published, _ := mr.Started().RunShards(2)
	published.Want(0)
	wantNoText(t, mr.LastPlan(), "terraform_data.router")
	mr.Merge().Run().Want(0)
}

func TestAJobOnTheJobsBranchHasTheDefaultBranchsFilesEvenWithNoToken(t *testing.T) {
	s := start(t)
	s.Deploy(files{"net/main.tf": resource("router", "1")})
	s.Push(s.Main, files{"login.sh": "export TOFUBOT_TOKEN=$FROM_VAULT"})
	login := []sandbox.Option{sandbox.Without("TOFUBOT_TOKEN"), sandbox.Var("FROM_VAULT", s.Bot.Token), sandbox.BeforeScript(". ./login.sh")}
	s.Drift(login...).Want(0)
	reviewed(s, files{"net/main.tf": resource("router", "2")}).Command("/apply", login...).Want(0, "Applied to")
}

func TestAStackWhosePathNamesAnotherEnvironmentIsRefusedUntilTheSettingsSay(t *testing.T) {
	s := start(t)
	mr := s.Open(files{"envs/dev/main.tf": s.Journaled("dev"), "envs/prod/main.tf": s.Journaled("prod"), "dev-tools/main.tf": s.Journaled("tools")})
	mr.Plan().Want(1, "envs/dev:", "envs/prod:", "tofubot init")
	mr.Merge().Run().Want(1)
	wantList(t, "created", s.Journal(), "tools")

	s.Deploy(files{".tofubot.yml": "include: [envs/dev, dev-tools]\n", "envs/dev/more.tf": resource("more", "1")})
	wantList(t, "created", s.Journal(), "tools", "dev")
}

func TestPlanCommandIsRefusedWhereJobTokensMayPush(t *testing.T) {
	s := start(t, sandbox.Options{GitLab: gitlabtest.Options{JobTokenPushes: true}})
	s.Open(files{"net/main.tf": resource("router", "1")}).Command("/plan").Want(1, "Job tokens may push")
}

func TestApplyRunsNothingOfACommitWhosePlanIsStillToCome(t *testing.T) {
	s := start(t)
	mr := reviewed(s, files{"net/main.tf": resource("router", "1")}).Push(files{"build.sh": "touch " + s.CloudPath("ran")})
	build := sandbox.BeforeScript("[ ! -e build.sh ] || sh build.sh")
	mr.Command("/apply", build).Want(1, "of an earlier commit")
	_, err := os.Stat(s.CloudPath("ran"))
	wantEqual(t, "the script has run", err == nil, false)
	mr.Command("/plan").Want(0)
	mr.Started().Run().Want(0)
	mr.Command("/apply", build).Want(0)
}
