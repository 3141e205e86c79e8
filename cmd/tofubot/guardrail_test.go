package main

import (
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func TestGuardrailsNeedAllowDestroy(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "guardrails:\n  protect: [terraform_data.data*]\n  max_destroy: 1\n"}})
	s.Deploy(files{"db/main.tf": resource("database", "1") + resource("cache", "1") + resource("kept", "1")})
	mr := s.Open(files{"db/main.tf": resource("kept", "1")})
	mr.Plan().Want(0)
	wantText(t, only(t, mr.Plans()), "`/apply --allow-destroy`")
	mr.Merge().Run().Want(1, "destroys protected resources", "terraform_data.database", "the limit is 1")
	wantNoText(t, mr.LastAnswer(), "comment `/apply` to apply")
	mr.Command("/apply").Want(1)
	wantEqual(t, "resources", len(s.State("db").Addresses()), 3)
	mr.Command("/apply --allow-destroy").Want(0)
	wantResources(t, s, "db", "terraform_data.kept")
}

func TestChecksComeFromTheProtectedBranch(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{
		".tofubot.yml":    "checks:\n  - name: policy\n    run: ./policy/check.sh\n",
		"policy/check.sh": "#!/bin/sh\nif grep -q forbidden \"$PLAN_JSON\"; then echo \"$STACK: forbidden input\"; exit 1; fi\n",
	}})
	mr := s.Open(files{"app/main.tf": resource("server", "forbidden")})
	mr.Plan().Want(1)
	wantText(t, only(t, mr.Plans()), "`policy` failed", "app: forbidden input")
	mr.Push(files{"policy/check.sh": "#!/bin/sh\n"}).Plan().Want(0)
	mr.Command("/apply --allow-destroy").Want(1, "app: forbidden input")
	wantResources(t, s, "app")
}

func TestAFreezeDelaysAnApply(t *testing.T) {
	s := start(t)
	mr := s.Open(files{"app/main.tf": s.Journaled("server")})
	mr.Plan().Want(0)
	frozen := sandbox.Var("CI_DEPLOY_FREEZE", "true")
	mr.Command("/apply", frozen).Want(1, "deploy freeze")
	mr.Merge().Run(frozen).Want(1, "deploy freeze")
	wantList(t, "created", s.Journal())
	s.Manual(s.Main).Run().Want(0)
	wantList(t, "created", s.Journal(), "server")
}
