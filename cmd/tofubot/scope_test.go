package main

import (
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// planWith comments a /plan on an open merge request, and runs the pipeline that it starts.
func planWith(mr sandbox.MergeRequest, words string) {
	mr.Command("/plan " + words).Want(0)
	mr.Started().Run().Want(0)
}

func TestAReplacementHappensOnce(t *testing.T) {
	for name, finish := range map[string]func(sandbox.MergeRequest) *sandbox.Pipeline{
		"by the merge": sandbox.MergeRequest.Merge,
		"before the merge": func(mr sandbox.MergeRequest) *sandbox.Pipeline {
			mr.Command("/apply").Want(0)
			return mr.Merge()
		},
		"in a merge train": func(mr sandbox.MergeRequest) *sandbox.Pipeline {
			mr.TrainPipeline().Run().Want(0)
			return mr.Merge()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.Deploy(files{"app/main.tf": s.Journaled("server"), "dns/main.tf": resource("zone", "1")})
			mr := reviewed(s, files{"dns/main.tf": resource("zone", "2")})
			planWith(mr, "-d app --replace terraform_data.server")
			wantText(t, mr.LastPlan(), "1 to replace", "terraform_data.server")
			pipeline := finish(mr)
			pipeline.Run().Want(0)
			pipeline.Run().Want(0)
			s.Deploy(files{"app/more.tf": resource("more", "1")})
			wantList(t, "created", s.Journal(), "server", "server")
			wantEqual(t, "the zone", s.State("dns").Input("zone"), any("2"))
		})
	}
}

func TestAReplacementNeedsNoOpenMergeRequest(t *testing.T) {
	s := start(t)
	mr := s.Deploy(files{"sites/a/main.tf": s.Journaled("server"), "sites/b/main.tf": s.Journaled("server"), "dns/main.tf": s.Journaled("server")})
	mr.Command("/plan -d sites/* --replace terraform_data.server").Want(0)
	wantText(t, mr.LastAnswer(), "2 to replace")
	followResults(t, mr.Thread)
	mr.Command("/apply")
	wantEqual(t, "creations", len(s.Journal()), 5)
	mr.Command("/plan -d dns --replace terraform_data.sever").Want(0)
	wantText(t, mr.LastAnswer(), "replaces nothing", "terraform_data.sever")
}

func TestAPushEndsAReplacement(t *testing.T) {
	s := start(t)
	s.Deploy(app(s.Journaled("server")))
	mr := reviewed(s, files{"app/more.tf": resource("more", "1")})
	planWith(mr, "-d app --replace terraform_data.server")
	mr.Push(files{"app/more.tf": resource("more", "2")}).Plan().Want(0)
	mr.Merge().Run().Want(0)
	wantList(t, "created", s.Journal(), "server")
}

func TestATargetedStackStaysDue(t *testing.T) {
	s := start(t)
	s.Deploy(app(resource("base", "1")))
	mr := reviewed(s, files{"app/more.tf": s.Journaled("urgent") + s.Journaled("later")})
	planWith(mr, "-d app --target terraform_data.urgent")
	wantNoText(t, mr.LastPlan(), "terraform_data.later")
	pipeline := mr.Merge()
	pipeline.Run().Want(3)
	pipeline.Run().Want(3)
	wantList(t, "created", s.Journal(), "urgent")
	wantEqual(t, "answers, with the one to /plan", len(mr.Answers()), 2)
	wantText(t, mr.LastAnswer(), "Only the targets were applied", "terraform_data.later")
	followResults(t, mr.Thread)
	wantList(t, "created", s.Journal(), "urgent", "later")
	s.Drift().Want(0)
}

func TestAScopeNeedsApprovalsOfItsOwn(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "apply: {approvals: 1, role: developer}\n"}})
	old := reviewed(s, files{"db/main.tf": s.Journaled("db")})
	old.Approve(s.Colleague)
	old.Merge().Run().Want(0)
	old.Comment(s.Developer, "/plan -d db --replace terraform_data.db").Run().Want(0)
	old.Comment(s.Developer, "/apply").Run().Want(3)

	mr := reviewed(s, files{"dns/main.tf": resource("zone", "1")})
	mr.Approve(s.Colleague)
	planWith(mr, "-d db --replace terraform_data.db")
	mr.Comment(s.Developer, "/apply -d db").Run().Want(3)
	mr.Merge().Run().Want(3)
	wantList(t, "created", s.Journal(), "db")
	mr.Comment(s.Colleague, "/apply").Run().Want(0)
	wantList(t, "created", s.Journal(), "db", "db")
}

func TestATargetThatMatchesNothingHidesNothing(t *testing.T) {
	s := start(t)
	s.Deploy(app(resource("base", "1")))
	mr := reviewed(s, files{"app/more.tf": s.Journaled("urgent")})
	planWith(mr, "-d app --target terraform_data.urgnet")
	wantText(t, mr.LastPlan(), "check their spelling")
	wantEqual(t, "the merge's exit code", followPlan(t, s, mr), 3)
	wantList(t, "created", s.Journal(), "urgent")
}

func TestATargetThatLeavesNothingPausesNoLaterMerge(t *testing.T) {
	s := start(t)
	s.Deploy(app(resource("base", "1")))
	other, mr := reviewed(s, files{"app/other.tf": resource("other", "1")}), reviewed(s, files{"app/more.tf": resource("urgent", "1")})
	planWith(mr, "-d app --target terraform_data.urgent")
	mr.Merge().Run().Want(0)
	other.Merge().Run().Want(0)
}

func TestAMergedReplacementOutlastsWhatHoldsItUp(t *testing.T) {
	s := start(t)
	server := func(after ...string) string {
		return edited(t, s.Journaled("server", after...), "  depends_on", "  lifecycle { create_before_destroy = true }\n  depends_on")
	}
	s.Deploy(app(server()))
	s.Push(s.Main, files{"app/hot.tf": resource("hot", "1")}).Run().Want(3)
	mr := reviewed(s, files{"app/main.tf": server("bad"), "app/bad.tf": sandbox.Provisioned("bad", "false")})
	planWith(mr, "-d app --replace terraform_data.server")
	mr.Plan().Want(0)
	mr.Merge().Run().Want(3)
	mr.Command("/apply").Want(1)
	wantList(t, "created", s.Journal(), "server")

	fix := reviewed(s, files{"app/bad.tf": sandbox.Provisioned("bad", "true")})
	wantText(t, fix.LastPlan(), "replace terraform_data.server")
	followPlan(t, s, fix)
	mr.Command("/apply")
	wantList(t, "created", s.Journal(), "server", "server")
}

func TestTwoReplacementsInOneJobEachHappenOnce(t *testing.T) {
	s := start(t)
	s.Deploy(app(s.Journaled("a") + s.Journaled("b")))
	one, two := reviewed(s, files{"app/1.tf": "# 1\n"}), reviewed(s, files{"app/2.tf": "# 2\n"})
	planWith(one, "-d app --replace terraform_data.a")
	planWith(two, "-d app --replace terraform_data.b")
	one.Merge()
	two.Merge().Run().Want(0)
	one.Command("/apply")
	followResults(t, one.Thread)
	wantEqual(t, "creations", len(s.Journal()), 4)
}
