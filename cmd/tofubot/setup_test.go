package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
	"gitlab.com/tofubot/tofubot/templates"
)

// install is a maintainer's clone of a project that runs its own CI files.
type install struct {
	*sandbox.Sandbox
	t   *testing.T
	dir string
}

func startInstall(t *testing.T, o sandbox.Options) install {
	o.Bare = true
	s := start(t, o)
	s.ConnectStore()
	return install{s, t, s.Checkout(s.Main)}
}

func (i install) init() sandbox.Result { return i.Terminal(i.dir, sandbox.Args("init")) }

func (i install) setup() sandbox.Result {
	return i.Terminal(i.dir, sandbox.Args("setup"), sandbox.LoggedIn(), sandbox.Stdin("y\n"))
}

// written are the files that differ from the clone's commit.
func (i install) written() files {
	i.Git(i.dir, "add", ".")
	all := files{}
	for name := range strings.FieldsSeq(i.Git(i.dir, "diff", "--cached", "--name-only")) {
		all[name] = string(sure(os.ReadFile(filepath.Join(i.dir, name)))(i.t))
	}
	return all
}

// run has GitLab make a pipeline from the CI files, and returns the jobs that then ran, each with its end.
func (i install) run(pipelines ...gitlabtest.Pipeline) (jobs []string) {
	for _, p := range pipelines {
		sure(i.GitLab.CreatePipeline(p))(i.t)
	}
	for _, result := range i.RunPending() {
		jobs = append(jobs, strings.TrimPrefix(result.Name, "tofubot:")+map[bool]string{false: " failed"}[result.Passed()])
	}
	return jobs
}

func (i install) plan(mr sandbox.MergeRequest) []string {
	return i.run(i.GitLab.PipelineFor(i.Developer, mr.IID))
}

func (i install) merge(mr sandbox.MergeRequest) []string {
	push := mr.Merge().Pipeline
	push.Predefined = map[string]string{"CI_COMMIT_BEFORE_SHA": mr.Info().Before}
	return i.run(push)
}

func (i install) comment(mr sandbox.MergeRequest, body string) []string {
	_, _, err := i.GitLab.Comment(i.Maintainer, mr.Thread.Thread, body)
	must(i.t, err)
	return i.run()
}

func (i install) schedule() []string {
	s := only(i.t, i.GitLab.Schedules())
	return i.run(gitlabtest.Pipeline{
		Source: "schedule", Ref: strings.TrimPrefix(s.Ref, "refs/heads/"), User: s.Owner, Predefined: map[string]string{"CI_PIPELINE_SCHEDULE_DESCRIPTION": s.Description},
	})
}

const teamsJobs = `# The team's own.
stages: [check, ship]

tests:
  stage: check
  script: [test ! -e broken]

website:
  stage: ship
  needs: []
  script: [echo deployed]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
`

func TestThreeStepsLeadToTheFirstCommentAndASecondSetupToCommands(t *testing.T) {
	i := startInstall(t, sandbox.Options{GitLab: gitlabtest.Options{TLS: true}, Files: files{".gitlab-ci.yml": teamsJobs}})
	i.dir = i.Checkout(i.Main, files{"envs/dev/main.tf": i.CloudFile("dev", "1"), "envs/prod/main.tf": i.CloudFile("prod", "1")})
	i.init().Want(0, "The environment dev has envs/dev", "dev/plan", "prod/plan")
	wantEqual(t, "requests by init", len(i.GitLab.Requests()), 0)
	i.setup().Want(0, "Upload", "they wait until main includes .gitlab/tofubot.yml", "run tofubot setup again")
	i.init().Want(0, "Nothing to change.")
	wantEqual(t, "webhooks before the merge", len(i.GitLab.Hooks()), 0)

	mr := i.Open(i.written())
	wantList(t, "the merge request's jobs", i.plan(mr), "dev:plan", "prod:plan")
	wantText(t, strings.Join(mr.Plans(), ""), "local_file.dev", "local_file.prod")
	wantList(t, "the merge's jobs", i.merge(mr), "tests", "website", "dev:apply", "prod:apply")
	wantEqual(t, "dev and prod", i.ReadCloud("dev")+","+i.ReadCloud("prod"), "1,")

	i.setup().Want(0, "Add the trigger", "Add the schedule")
	i.setup().Want(0, "Nothing to change.")
	wantList(t, "a comment's jobs", i.comment(mr, "Thanks"))
	wantList(t, "a command's jobs", i.comment(mr, "/apply -e prod"), "dev:command", "prod:command")
	wantEqual(t, "prod", i.ReadCloud("prod"), "1")
	i.RemoveCloud("dev")
	wantList(t, "the schedule's jobs", i.schedule(), "dev:drift", "prod:drift")
	wantText(t, only(t, i.GitLab.Issues()).Description, "local_file.dev")

	wantList(t, "after failed tests", i.merge(i.Open(files{"broken": "x"})), "tests failed", "website")
	for file := range i.GitLab.Packages() {
		i.GitLab.Publish(file, []byte("#!/bin/sh\necho replaced\n"))
	}
	wantList(t, "with a replaced binary", i.comment(mr, "/help"), "dev:command failed", "prod:command failed")
	jobs := i.Jobs()
	wantText(t, jobs[len(jobs)-1].Log(), "is not the one that setup uploaded")
}

func TestTheMergeRequestThatInstallsGetsACommentWithNoOtherChange(t *testing.T) {
	i := startInstall(t, sandbox.Options{Files: files{"net/main.tf": resource("router", "1")}})
	i.init().Want(0)
	i.setup().Want(0)
	mr := i.Open(i.written())
	wantList(t, "jobs", i.plan(mr), "staging:plan")
	wantText(t, mr.LastPlan(), "terraform_data.router", "There is no state yet", "A merge does not apply this plan")
}

func TestAJobWithNoBinarySaysToRunSetup(t *testing.T) {
	i := startInstall(t, sandbox.Options{})
	i.init().Want(0)
	wantList(t, "jobs", i.plan(i.Open(i.written())), "staging:plan failed")
	wantText(t, i.Jobs()[1].Log(), "Run tofubot setup")
}

func TestAnEarlierInstallIsUpgradedAndNeverRunsTheTeamsJobsOnTheWay(t *testing.T) {
	const earlier = teamsJobs + `
include:
  - component: $CI_SERVER_FQDN/tools/tofubot/tofubot@v2.0.0
    inputs:
      image: $CI_REGISTRY/tools/tofubot:v2.0.0
      stage: ship
      before_script: [export TF_VAR_size="$SIZE$UNIT"]

variables:
  SIZE: 1

.big: {variables: {UNIT: GB}}
.tofubot:staging:
  extends: .big
`
	i := startInstall(t, sandbox.Options{Files: files{".gitlab-ci.yml": earlier}})
	component := gitlabtest.OtherProject{Private: true, Readers: []gitlabtest.User{i.Maintainer, i.Developer}, Files: map[string]string{"templates/tofubot.yml": templates.Component}}
	i.GitLab.AddProject("tools/tofubot", component)
	i.GitLab.ConnectComments(i.Bot, i.Main)
	i.GitLab.AddSchedule(gitlabtest.Schedule{Description: "tofubot drift", Ref: i.Main, Cron: "0 1 * * *", Timezone: "UTC", Active: true, Owner: i.Bot})
	lastError := func() string { return i.GitLab.Pipelines()[len(i.GitLab.Pipelines())-1].Error }
	mr := i.Open(files{"net/main.tf": `variable "size" {}` + "\n" + i.CloudFile("a", "${var.size}")})
	wantList(t, "with a private component", i.comment(mr, "/help"))
	wantText(t, lastError(), "access denied")

	// The include is new, and the webhook and the schedule are still on the default branch.
	component.Private = false
	i.GitLab.AddProject("tools/tofubot", component)
	wantList(t, "a comment before setup", i.comment(mr, "Thanks"))
	wantText(t, lastError(), "run-tofubot-setup")
	wantList(t, "the schedule before setup", i.schedule())

	i.init().Want(0, "The include for staging moves")
	i.setup().Want(0)
	wantList(t, "the upgrade's merge", i.merge(i.Open(i.written())), "tests", "staging:apply", "website")
	i.setup().Want(0, "Remove webhook")
	i.plan(mr.Rebase())
	wantList(t, "a command after setup", i.comment(mr, "/apply"), "staging:command")
	wantEqual(t, "the file", i.ReadCloud("a"), "1GB")
	wantList(t, "the schedule after setup", i.schedule(), "staging:drift")
}

func TestEnvironmentsFoldersAreRefusedUntilInitHasRun(t *testing.T) {
	s := start(t)
	stacks := files{"envs/dev/main.tf": s.CloudFile("dev", "1"), "envs/prod/main.tf": s.CloudFile("prod", "1")}
	mr := s.Open(stacks)
	mr.Plan().Want(1)
	wantText(t, mr.LastPlan(), "`envs/prod` looks like the environment `prod`", "`tofubot init`")
	mr.Merge().Run().Want(1)
	wantEqual(t, "the cloud", s.ReadCloud("dev")+s.ReadCloud("prod"), "")

	i := install{s, t, s.Checkout(s.Main)}
	i.init().Want(0)
	s.Always(sandbox.Env("dev"))
	mr = reviewed(s, files{".tofubot.yml": i.written()[".tofubot.yml"]})
	wantText(t, mr.LastPlan(), "A merge does not apply this plan")
	mr.Merge().Run().Want(1)
	mr.Command("/apply").Want(0)
	wantEqual(t, "dev and prod", s.ReadCloud("dev")+","+s.ReadCloud("prod"), "1,")
}
