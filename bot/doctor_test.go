package bot_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
)

// startDoctorProject is a project after setup, with the variables that setup asks for.
func startDoctorProject(t *testing.T) *setupProject {
	t.Helper()
	p := startSetupProject(t, gitlabtest.Options{Hosted: true})
	p.setup(setupPasses, setupYes)
	p.merge()
	p.SetVariable(gitlabtest.Variable{Key: "TOFUBOT_STATE_BUCKET", Value: p.s3.Bucket})
	p.setKey("staging/plan", false, p.s3.ReadOnly)
	p.setKey("staging", true, p.s3.ReadWrite)
	return p
}

func (p *setupProject) setKey(scope string, protected bool, key s3test.Key) {
	p.SetVariable(gitlabtest.Variable{Key: "AWS_ACCESS_KEY_ID", Value: key.ID, Scope: scope, Protected: protected})
	p.SetVariable(gitlabtest.Variable{Key: "AWS_SECRET_ACCESS_KEY", Value: key.Secret, Scope: scope, Protected: protected})
}

func TestDoctorPassesASoundProjectAndLeavesNothing(t *testing.T) {
	p := startDoctorProject(t)
	// Any Maintainer can run it: the tokens that are judged are the stored ones.
	p.export("TOFUBOT_TOKEN="+p.AddUser("maintainer", gitlabtest.Maintainer).Token, "TOFUBOT_PLAN_TOKEN=")
	p.wantNoWrites(func() {
		out := p.doctor(setupPasses, false)
		p.wantIn(out, "TOFUBOT_TOKEN: apply-bot, Maintainer", "TOFUBOT_PLAN_TOKEN: plan-bot, Reporter", "Stacks: network", "honours", "cannot write")
		if strings.Count("\n"+out, "\nok ") != strings.Count(out, "\n") {
			t.Errorf("not every line is ok:\n%s", out)
		}
	})
	if left := p.s3.Keys(""); len(left) > 0 {
		t.Errorf("left %v in the bucket", left)
	}
}

func TestDoctorGivesAFixForEveryFailureInOneRun(t *testing.T) {
	p := startSetupProject(t)
	p.Unprotect("main")
	p.AddTrigger(p.bot, "deploys")
	p.export("TOFUBOT_BINARY=missing-tofu")
	p.write("app/main.tf", "resource \"terraform_data\" \"b\" {\n")
	out := p.doctor(setupFails, true)
	p.wantIn(out, "FAIL  Tool", "FAIL  Token variables", "FAIL  Forks", "FAIL  Branches: main is not protected", "FAIL  Webhook", "FAIL  Jobs branch", "FAIL  Binary",
		"FAIL  Pipeline variables", "warn  Drift schedule", "FAIL  Live comment", "FAIL  Stack app: app/main.tf:1", "FAIL  Stack network", "FAIL  S3")
	if problems := strings.Count(out, "FAIL  ") + strings.Count(out, "warn  "); strings.Count(out, "Fix: ") != problems {
		t.Errorf("want %d fixes:\n%s", problems, out)
	}

	p.write(".tofubot.yml", "aply: {}\n")
	p.wantIn(p.doctor(setupFails, false), "FAIL  Config", "aply", "FAIL  Forks")
}

func TestDoctorFindsWhatHasGoneWrong(t *testing.T) {
	access := func(p *setupProject, u gitlabtest.User, days int) {
		p.SetAccess(u, func(a *gitlabtest.Access) { a.Expires = p.Now().AddDate(0, 0, days) })
	}
	for want, spoil := range map[string]func(p *setupProject){
		"FAIL  TOFUBOT_PLAN_TOKEN: look up the user of TOFUBOT_PLAN_TOKEN: TOFUBOT_PLAN_TOKEN has expired\n      Fix: Rotate": func(p *setupProject) { access(p, p.planBot, -1) },

		"warn  TOFUBOT_TOKEN: apply-bot, Maintainer, expires":          func(p *setupProject) { access(p, p.bot, 7) },
		"FAIL  GitLab: TOFUBOT_TOKEN is not set":                       func(p *setupProject) { p.export("TOFUBOT_TOKEN=") },
		"FAIL  Jobs branch: tofubot-jobs does not let apply-bot merge": func(p *setupProject) { p.Protect(gitlabtest.Protection{Name: "tofubot-jobs"}) },
		"FAIL  Jobs branch: tofubot-jobs has no protection":            func(p *setupProject) { p.Unprotect("tofubot-jobs") },
		"FAIL  Jobs branch: tofubot-jobs can be pushed to": func(p *setupProject) {
			p.Protect(gitlabtest.Protection{Name: "tofubot-jobs", Push: gitlabtest.Maintainer})
		},
		"FAIL  Jobs branch: the rule tofu* lets Developers":          func(p *setupProject) { p.Protect(gitlabtest.Protection{Name: "tofu*", Merge: gitlabtest.Developer}) },
		"FAIL  Jobs branch: its .gitlab-ci.yml is not":               func(p *setupProject) { p.git("push", "--force", p.CloneURL, "HEAD:refs/heads/tofubot-jobs") },
		"FAIL  Drift schedule: issues are turned off":                func(p *setupProject) { p.Configure(func(o *gitlabtest.Options) { o.IssuesOff = true }) },
		"warn  Branches: Developers may push or merge to the protec": func(p *setupProject) { p.Protect(gitlabtest.Protection{Name: "v*", Push: gitlabtest.Developer}) },
		"FAIL  Branches: dev is not protected":                       func(p *setupProject) { p.write(".tofubot.yml", "branch: dev\n") },
		"FAIL  Write credentials: applies use AWS_SECRET_ACCESS_KEY": func(p *setupProject) { p.setKey("staging", false, p.s3.ReadWrite) },
		"FAIL  S3 key of plans: AWS_SECRET_ACCESS_KEY":               func(p *setupProject) { p.setKey("staging/plan", false, p.s3.ReadWrite) },
		"warn  S3 locking: not checked":                              func(p *setupProject) { p.export(p.s3.Environ(true)...) },
		"warn  S3 locking: the store ignores":                        func(p *setupProject) { p.s3.SetConditions(s3test.Ignore) },
		"warn  S3 locking: the store rejects":                        func(p *setupProject) { p.s3.SetConditions(s3test.Reject) },
		"FAIL  S3: read the ledger":                                  func(p *setupProject) { p.export("TOFUBOT_STATE_BUCKET=mistyped") },
		"warn  State of network: locked by someone": func(p *setupProject) {
			p.s3.Put("staging/network/terraform.tfstate.tflock", []byte(`{"ID": "1", "Who": "someone"}`))
		},
	} {
		t.Run(want[:min(len(want), 40)], func(t *testing.T) {
			p := startDoctorProject(t)
			spoil(p)
			p.wantIn(p.doctor(strings.HasPrefix(want, "FAIL"), false), want)
		})
	}
}

func TestDoctorLiveSeesWhetherAPipelineStarts(t *testing.T) {
	p := startDoctorProject(t)
	p.wantIn(p.doctor(setupPasses, true), "ok    Live comment: a comment started "+p.WebURL+"/-/pipelines/")

	sound := p.read(ownFile)
	p.write(ownFile, sound+"tofubot:staging:command: {stage: missing}\n")
	p.merge()
	p.wantIn(p.doctor(setupFails, true), "FAIL  Live comment", "is failed, with no job", "chosen stage missing does not exist")
	p.write(ownFile, sound+"workflow: {rules: [{if: $CI_MERGE_REQUEST_IID}]}\n")
	p.merge()
	for range 3 {
		p.wantIn(p.doctor(setupFails, true), "ok    Webhook", "started no pipeline", "no job for a triggered pipeline")
	}
	p.wantIn(p.doctor(setupFails, false), "FAIL  Webhook: it is paused by GitLab")
	if issues := p.Issues(); len(issues) != 1 || issues[0].State != "closed" {
		t.Errorf("issues = %+v, want one, closed", issues)
	}

	p.write(ownFile, sound)
	p.merge()
	p.setup(setupPasses, setupYes)
	p.doctor(setupPasses, true)
}

func TestDoctorLogsInToOpenStackAsTheProviderBlockSays(t *testing.T) {
	keystone := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), "right-password") {
			http.Error(w, string(body), http.StatusUnauthorized)
			return
		}
		w.Header().Set("X-Subject-Token", "token")
		w.WriteHeader(http.StatusCreated)
		_, _ = io.WriteString(w, `{"token": {"expires_at": "2099-01-01T00:00:00Z", "user": {"name": "tofuadmin"}, "project": {"id": "1", "name": "admin"}, "catalog": []}}`)
	}))
	defer keystone.Close()
	p := startDoctorProject(t)
	p.write("network/provider.tf", `
variable "password" {}
provider "openstack" {
  auth_url    = "`+keystone.URL+`/v3"
  user_name   = "tofuadmin"
  password    = var.password
  tenant_name = "admin"
  domain_name = "Default"
}`)

	p.export("TF_VAR_password=wrong-password")
	out := p.doctor(setupFails, false)
	if p.wantIn(out, "FAIL  OpenStack login"); strings.Contains(out, "wrong-password") {
		t.Errorf("the password was printed:\n%s", out)
	}
	// A catalog with no services: Nova is needed, Cinder is not.
	p.export("TF_VAR_password=right-password")
	p.wantIn(p.doctor(setupFails, false), "ok    OpenStack login: tofuadmin in project admin", "FAIL  OpenStack Nova", "warn  OpenStack Cinder")
}
