package bot_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/bot"
	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/templates"
)

const ownFile, componentFile = ".gitlab/tofubot.yml", ".gitlab/tofubot/component.yml"

func (p *setupProject) wantNothingStartsPipelines() {
	p.t.Helper()
	if len(p.Hooks())+len(p.Schedules()) > 0 {
		p.t.Errorf("made %+v and %+v", p.Hooks(), p.Schedules())
	}
}

func (p *setupProject) wantJobsBranchClosed() {
	p.t.Helper()
	branches, tags := p.Protections()
	if !slices.Contains(branches, gitlabtest.Protection{Name: "tofubot-jobs", Merge: gitlabtest.Maintainer}) || !slices.Contains(tags, "tofubot-jobs") {
		p.t.Errorf("the protected branches are %+v, and the tags %v", branches, tags)
	}
}

func TestSetupUploadsEachBinaryOnceAndMendsAReplacedOne(t *testing.T) {
	p := startDoctorProject(t)
	first := p.read(componentFile)
	p.check(os.WriteFile(p.program, []byte("the second release"), 0o600))
	p.wantIn(p.setup(setupPasses, setupYes), "Upload", "Write "+componentFile)
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte("the second release")))
	if second := p.read(componentFile); !strings.Contains(second, sum) || strings.Contains(first, sum) || len(p.Packages()) != 2 {
		t.Errorf("want the new checksum, and both binaries for the branches that name them; got %d", len(p.Packages()))
	}
	p.merge()
	p.wantSettled()

	for file := range p.Packages() {
		p.Publish(file, []byte("a Developer's"))
	}
	p.wantIn(p.doctor(setupFails, false), "FAIL  Binary", "was replaced")
	p.setup(setupPasses, setupYes)
	p.doctor(setupPasses, false)
}

func TestSetupSaysThatThePackageRegistryIsOff(t *testing.T) {
	p := startSetupProject(t, gitlabtest.Options{PackagesOff: true})
	p.wantIn(p.setup(setupFails, setupYes), "the package registry is turned off")
}

func TestSetupTakesOverAJobsBranchThatADeveloperMade(t *testing.T) {
	p := startSetupProject(t)
	p.git("push", "--quiet", p.CloneURL, "HEAD:refs/heads/tofubot-jobs")
	theirs := p.Tip("tofubot-jobs")
	p.wantIn(p.setup(setupPasses, setupYes), "Replace the files of the branch tofubot-jobs")
	p.wantJobsBranchClosed()
	p.wantSettled()
	p.git("fetch", "--quiet", p.CloneURL, "tofubot-jobs")
	p.git("merge-base", "--is-ancestor", theirs, "FETCH_HEAD")
}

func TestAFailedPushLeavesTheJobsBranchClosed(t *testing.T) {
	p := startSetupProject(t)
	p.Inject(gitlabtest.Fault{Method: http.MethodPost, Path: "git-receive-pack", Status: http.StatusForbidden})
	p.wantIn(p.setup(setupFails, setupYes), "no push rule refuses")
	p.wantNothingStartsPipelines()
	p.setup(setupPasses, setupYes)
	p.wantJobsBranchClosed()
	p.wantSettled()
}

func TestOnlyOurSchedulesMove(t *testing.T) {
	p := startSetupProject(t)
	owner := p.AddUser("owner", gitlabtest.Owner)
	p.ConnectComments(p.bot, "main")
	for _, description := range []string{"Check the clocks for drift", "tofubot drift", "tofubot drift"} {
		p.AddSchedule(gitlabtest.Schedule{Description: description, Ref: "main", Cron: "0 1 * * *", Timezone: "UTC", Active: true, Owner: owner})
	}
	p.setup(setupPasses, bot.SetupOptions{Yes: true, NoDrift: true})
	if s := p.Schedules(); len(s) != 3 || s[2].Ref != s[1].Ref || s[0].Ref != "main" || s[0].Owner != owner || !strings.HasSuffix(s[1].Ref, "tofubot-jobs") || s[1].Cron != "0 1 * * *" {
		t.Errorf("schedules = %+v", s)
	}
	p.wantSettled()
}

func TestNoWebhookIsAddedWhileTheBotsPipelinesWouldBeWrong(t *testing.T) {
	for want, spoil := range map[string]func(p *setupProject){
		"each comment could run your jobs: notify": func(p *setupProject) { p.write(ownFile, p.read(ownFile)+"notify: {script: [./notify]}\n") },
		"unknown keys in `extends`":                func(p *setupProject) { p.write(ownFile, p.read(ownFile)+"tofubot:staging:drift: {extends: .theirs}\n") },
		"not found or access denied": func(p *setupProject) {
			p.AddProject("tools/tofubot", gitlabtest.OtherProject{Private: true, Files: map[string]string{"templates/tofubot.yml": templates.Component}})
			p.check(bot.Init(p.t.Context(), bot.InitOptions{Dir: p.dir, Component: "tools/tofubot@v2.0.0"}))
		},
	} {
		t.Run(want, func(t *testing.T) {
			p := startSetupProject(t)
			spoil(p)
			p.merge()
			p.wantIn(p.setup(setupFails, setupYes), want)
			p.wantNothingStartsPipelines()
		})
	}
}

func TestAPublishedComponentNeedsNoUpload(t *testing.T) {
	p := startSetupProject(t)
	p.AddProject("ops/Tofubot", gitlabtest.OtherProject{Files: map[string]string{"templates/tofubot.yml": templates.Component}})
	p.setup(setupPasses, bot.SetupOptions{Yes: true, Component: "ops/Tofubot@v2.1.0"})
	p.wantIn(p.read(ownFile), "component: $CI_SERVER_FQDN/ops/Tofubot/tofubot@v2.1.0", "image: $CI_REGISTRY/ops/tofubot:v2.1.0")
	p.merge()
	p.wantSettled()
	if len(p.Packages()) > 0 {
		t.Errorf("uploaded %d files", len(p.Packages()))
	}
}

func TestACIFileAtAnotherPathIsFollowed(t *testing.T) {
	p := startSetupProject(t, gitlabtest.Options{CIFile: "ci/main.yml"})
	p.write("ci/main.yml", "stages: [build]\ndeploy: {stage: build, script: [./deploy]}\n")
	p.wantIn(p.setup(setupPasses, bot.SetupOptions{Yes: true, NoDrift: true}), "Write ci/main.yml", "they wait until main includes", "run tofubot setup --no-drift again")
	p.wantNothingStartsPipelines()
	p.merge()
	p.setup(setupPasses, setupYes)
	p.wantSettled()
}

func TestACIFileKeptElsewhereMustRuleTheTeamsJobsOut(t *testing.T) {
	p := startSetupProject(t, gitlabtest.Options{CIFile: "all.yml@ops/ci"})
	const ours, theirs = "include:\n  - {project: $CI_PROJECT_PATH, file: " + ownFile + "}\n", "  - local: jobs.yml\n"
	files := map[string]string{"all.yml": ours + theirs, "jobs.yml": "deploy: {script: [./deploy]}"}
	p.AddProject("ops/ci", gitlabtest.OtherProject{Files: files})
	p.setup(setupPasses, setupYes)
	p.wantIn(p.setup(setupFails, setupYes), "each comment could run your jobs: deploy", `if: $CI_COMMIT_BRANCH != "tofubot-jobs"`)
	p.wantNothingStartsPipelines()

	files["all.yml"] += `    rules: [{if: $CI_COMMIT_BRANCH != "tofubot-jobs"}]`
	p.setup(setupPasses, setupYes)
	p.wantSettled()
}
