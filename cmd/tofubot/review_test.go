package main

import (
	"fmt"
	"net/http"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func TestCase02AnUnreviewedDeleteIsRefused(t *testing.T) {
	s := start(t)
	s.WriteCloud("workers", "2")
	s.Deploy(files{"app/main.tf": fmt.Sprintf("resource \"terraform_data\" \"worker\" {\n  count = tonumber(%s)\n}\n", s.CloudData("workers"))})
	mr := s.Open(files{"app/cache.tf": resource("cache", "1")})
	mr.Plan().Want(0)
	s.WriteCloud("workers", "1")

	pipeline := mr.Merge()
	pipeline.Run().Want(1)
	pipeline.Run().Want(1)
	wantText(t, only(t, mr.Answers()), "Not applied", "also **destroys**", "terraform_data.worker[1]", "`/apply`")
	wantResources(t, s, "app", "terraform_data.worker[0]", "terraform_data.worker[1]")
	wantEqual(t, "the ledger's status", s.Ledger().Stacks["app"].Attempt.Status, report.Waiting)

	// The fresh plan counts for no later merge, and the waiting stack turns no other pipeline red.
	s.Deploy(files{"dns/main.tf": resource("zone", "1")})
	wantEqual(t, "answers", len(mr.Answers()), 1)
	wantResources(t, s, "app", "terraform_data.worker[0]", "terraform_data.worker[1]")

	mr.Command("/apply").Want(0)
	wantResources(t, s, "app", "terraform_data.cache", "terraform_data.worker[0]")
	mr.Command("/apply").Want(0, "Nothing here waits")
}

func TestCase04AnAPIErrorIsANo(t *testing.T) {
	s := start(t)
	mr := s.Open(files{"net/main.tf": s.Journaled("router")})
	mr.Plan().Want(0)
	pipeline := mr.Merge()
	s.GitLab.Inject(gitlabtest.Fault{Path: `/commits/.*/merge_requests$`, Status: http.StatusInternalServerError, Times: gitlabtest.Always})
	pipeline.Run().Want(1, "500")
	wantList(t, "created", s.Journal())

	s.GitLab.ClearFaults()
	s.GitLab.Lag(mr.IID, 2)
	pipeline.Run().Want(0)
	wantList(t, "created", s.Journal(), "router")
}

func TestCase05OnlyTheRemainderIsPlannedAndItWaits(t *testing.T) {
	s := start(t)
	mr := s.Open(files{"app/main.tf": s.Journaled("first") + sandbox.Provisioned("second", "test -f "+s.CloudPath("ready"), "first")})
	mr.Plan().Want(0)
	pipeline := mr.Merge()
	pipeline.Run().Want(1)
	wantText(t, only(t, mr.Answers()), "failed", "Left to do", "1 to replace", "terraform_data.second", "`/apply`")

	s.WriteCloud("ready", "yes")
	pipeline.Run().Want(1, "stopped halfway")
	wantEqual(t, "answers after the retry", len(mr.Answers()), 1)
	mr.Command("/apply").Want(0)
	wantText(t, mr.LastAnswer(), "Applied", "1 replaced")
	wantList(t, "created", s.Journal(), "first")
}

func TestCase08ALostResultIsPostedByTheRetry(t *testing.T) {
	s := start(t)
	mr := s.Open(files{"net/main.tf": s.Journaled("router") + output("name", `"edge"`)})
	mr.Plan().Want(0)
	pipeline := mr.Merge()
	s.GitLab.Inject(gitlabtest.Fault{Method: http.MethodPost, Path: `/notes$`, Status: http.StatusForbidden, Times: gitlabtest.Always})
	applied := pipeline.Run().Want(1, "Applied to `staging`", "retry this job")
	wantList(t, "answers", mr.Answers())

	s.GitLab.ClearFaults()
	pipeline.Run().Want(0)
	pipeline.Run().Want(0)
	wantText(t, only(t, mr.Answers()), "Applied to `staging`", "1 created", "edge", applied.URL)
	wantList(t, "created", s.Journal(), "router")
	wantEqual(t, "untold results", len(s.Ledger().Outbox), 0)
}

func TestCase18AnOutputAloneIsAChange(t *testing.T) {
	s := start(t)
	s.Deploy(files{"net/main.tf": output("cidr", `"10.0.0.0/24"`)})
	mr := s.Deploy(files{"net/main.tf": output("cidr", `"10.0.0.0/16"`)})
	wantText(t, only(t, mr.Plans()), "1 output to change", "10.0.0.0/16")
	wantText(t, only(t, mr.Answers()), "1 output changed")
	wantEqual(t, "the output", s.State("net").Outputs["cidr"].Value, any("10.0.0.0/16"))
}

func TestCase28TwoMergesOnOneStackAddUp(t *testing.T) {
	t.Parallel()
	for name, applyBetween := range map[string]bool{"the first is applied first": true, "both are merged first": false} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			a, b := s.Open(files{"net/a.tf": s.Journaled("a")}), s.Open(files{"net/b.tf": resource("b", "1")})
			a.Plan().Want(0)
			b.Plan().Want(0)
			first := a.Merge()
			if applyBetween {
				first.Run().Want(0)
				b.Merge().Run().Want(0)
			} else {
				second := b.Merge()
				first.Run().Want(0)
				second.Run().Want(0)
			}
			wantResources(t, s, "net", "terraform_data.a", "terraform_data.b")
			wantText(t, only(t, a.Answers()), "Applied")
			wantText(t, only(t, b.Answers()), "Applied")
			wantList(t, "created", s.Journal(), "a")
		})
	}
}

func TestSkippedAndLatePipelinesLoseAndUndoNothing(t *testing.T) {
	s := start(t)
	merge := func(changes files) (sandbox.MergeRequest, *sandbox.Pipeline) {
		mr := s.Open(changes)
		mr.Plan().Want(0)
		return mr, mr.Merge()
	}
	_, first := merge(files{"dns/main.tf": resource("zone", "1")})
	_, second := merge(files{"net/main.tf": resource("router", "1")})
	second.Run().Want(0)
	first.Run().Want(0) // older than the ledger itself
	wantResources(t, s, "dns", "terraform_data.zone")

	skipped, _ := merge(files{"dns/main.tf": resource("zone", "2")})
	_, last := merge(files{"net/main.tf": resource("router", "2")})
	last.Run().Want(0)
	second.Run().Want(0, "Nothing is due")
	wantEqual(t, "the zone", s.State("dns").Input("zone"), any("2"))
	wantEqual(t, "the router", s.State("net").Input("router"), any("2"))
	wantText(t, only(t, skipped.Answers()), "Applied")
}

func TestAMergeBeforeItsPlanIsNotApplied(t *testing.T) {
	s := start(t)
	mr := s.Open(files{"net/main.tf": resource("router", "1")})
	mr.Plan().Want(0)
	// The same plan, but not of the final head.
	mr.Push(files{"net/notes.tf": "# nothing\n"}).Merge().Run().Want(1)
	wantText(t, only(t, mr.Answers()), "No plan of this stack was posted for the final commit", "terraform_data.router")
	wantResources(t, s, "net")
}

func TestIgnoredAttributesMayDifferFromTheReview(t *testing.T) {
	s := start(t)
	mr := s.Open(files{
		"app/main.tf":  "resource \"terraform_data\" \"stamp\" {\n  input = " + s.CloudData("build") + "\n}\n",
		".tofubot.yml": "ignore_attributes: [terraform_data.stamp.input]\n",
	})
	s.WriteCloud("build", "one")
	mr.Plan().Want(0)
	s.WriteCloud("build", "two")
	mr.Merge().Run().Want(0)
	wantEqual(t, "the stamp", s.State("app").Input("stamp"), any("two"))
}
