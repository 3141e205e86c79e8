package main

import (
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

const sized = "variable \"size\" {}\nresource \"terraform_data\" \"server\" {\n  input = \"${var.size} ${terraform.workspace}\"\n}\n"

func TestProductionComesAfterStaging(t *testing.T) {
	t.Parallel()
	for name, bucket := range map[string]string{"one bucket": "", "staging's ledger is out of reach": "elsewhere"} {
		t.Run(name, func(t *testing.T) {
			s := start(t, sandbox.Options{Files: files{".tofubot.yml": `
environments:
  staging:
    variables: {size: small}
  production:
    after: staging
    workspace: live
    variables: {size: large}
`}})
			production := []sandbox.Option{sandbox.Env("production")}
			if bucket != "" {
				s.S3.CreateBucket(bucket)
				production = append(production, sandbox.Var("TOFUBOT_STATE_BUCKET", bucket))
			}
			mr := s.Open(files{"app/main.tf": sized + output("server", "terraform_data.server.input")})
			mr.Plan().Want(0)
			pipeline := mr.Merge()
			pipeline.Run(production...).Want(3)
			wantText(t, only(t, mr.Answers()), "large live", "`/apply -e production`", "has not applied this change")

			early := mr.Comment(s.Maintainer, "/apply -e production")
			early.Run().Want(0, "is for production")
			early.Run(production...).Want(3, "comes after `staging`")
			pipeline.Run().Want(0)
			mr.Command("/apply", production...).Want(0, "is for staging")
			mr.Command("/apply -e Production", production...).Want(0)
			wantText(t, mr.LastAnswer(), "Applied to `production`", "large live")
			wantEqual(t, "staging's server", s.State("app").Input("server"), any("small default"))
		})
	}
}

func TestAnEnvironmentWithItsOwnBranch(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "environments:\n  staging:\n  production:\n    branch: live\n    after: staging\n"}})
	s.AddBranch("live")
	s.S3.CreateBucket("elsewhere")
	production := []sandbox.Option{sandbox.Env("production"), sandbox.Var("TOFUBOT_STATE_BUCKET", "elsewhere")}
	change := s.Deploy(files{"app/main.tf": s.Journaled("server")})
	change.Command("/apply -e production", production...).Want(1, "is deployed from `live`")

	promotion := s.OpenFrom(s.Main, "live")
	promotion.Plan().Want(0, "staging is deployed from main")
	promotion.Plan(production...).Want(0)
	promotion.Merge().Run(production...).Want(3)
	promotion.Command("/apply -e production", production...).Want(0)
	wantList(t, "created", s.Journal(), "server", "server")

	shortcut := s.OpenAs(s.Developer, gitlabtest.NewMergeRequest{Target: "live"}, files{"app/more.tf": s.Journaled("more")})
	shortcut.Plan(production...).Want(0)
	shortcut.Command("/apply -e production", production...).Want(3, "comes after `staging`")
}

func TestOnlyAMatchingMessageApplies(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "apply:\n  message: \"[deploy-opentofu]\"\n"}})
	merge := func(name, message string) *sandbox.Pipeline {
		mr := s.Open(files{"app/" + name + ".tf": resource(name, "1")})
		mr.Plan().Want(0)
		return mr.MergeBy(gitlabtest.MergeCommit, message)
	}
	merge("a", "Add a, and deploy opentofu later").Run().Want(0, "No merge since the last change of app")
	wantResources(t, s, "app")
	asking := merge("b", "Add b [deploy-opentofu]")
	last := merge("c", "Add c")
	last.Run().Want(0)
	asking.Run().Want(0)
	last.Run().Want(0)
	wantResources(t, s, "app", "terraform_data.a", "terraform_data.b")
}
