package main

import (
	"testing"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func TestCase01EveryMergeMethodAppliesOnce(t *testing.T) {
	t.Parallel()
	for name, method := range map[string]gitlabtest.Method{
		"merge commit": gitlabtest.MergeCommit, "squash": gitlabtest.Squash,
		"fast-forward": gitlabtest.FastForward, "squash and fast-forward": gitlabtest.SquashFastForward,
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			// Two commits, so that a fast-forward lands more than its head and a squash differs from it.
			mr := s.Open(files{"net/main.tf": s.Journaled("router")}).Push(files{"net/dns.tf": sandbox.Resource("zone", "example.org")})
			planned := mr.Plan().Want(0)
			wantText(t, only(t, mr.Plans()), "Plan for `staging`", "terraform_data.router", "terraform_data.zone")
			wantText(t, planned.Artifacts[".tofubot/plan.md"], "example.org")
			wantList(t, "objects after the plan", s.S3.Keys(""))

			pipeline := mr.MergeBy(method, "")
			applied := pipeline.Run().Want(0)
			wantResources(t, s, "net", "terraform_data.router", "terraform_data.zone")
			wantText(t, only(t, mr.Answers()), "Applied to `staging`", applied.URL)
			wantEqual(t, "the ledger's status", s.Ledger().Stacks["net"].Attempt.Status, report.Applied)

			serial := s.State("net").Serial
			pipeline.Run().Want(0)
			wantList(t, "created", s.Journal(), "router")
			wantEqual(t, "the serial after a retry", s.State("net").Serial, serial)
			wantEqual(t, "results after a retry", len(mr.Answers()), 1)
		})
	}
}

func TestAMergeFromBeforeTheLedgerIsNotForgotten(t *testing.T) {
	for name, startLedger := range map[string]func(*sandbox.Sandbox, sandbox.MergeRequest){
		"the next merge": func(s *sandbox.Sandbox, _ sandbox.MergeRequest) { s.Deploy(files{"app/main.tf": resource("web", "1")}) },
		"a command":      func(_ *sandbox.Sandbox, first sandbox.MergeRequest) { first.Command("/apply").Want(0) },
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.Push(s.Main, files{"old/main.tf": resource("past", "1")})
			first := s.Open(files{"net/main.tf": resource("router", "1")})
			first.Plan().Want(0)
			first.Merge().Run(sandbox.Without("TOFUBOT_TOKEN")).Want(1, "TOFUBOT_TOKEN")
			s.Push(s.Main, files{"NOTES.md": "The variables are set now."})

			startLedger(s, first)
			wantResources(t, s, "net", "terraform_data.router")
			wantResources(t, s, "old")
			wantText(t, only(t, first.Answers()), "Applied to")
		})
	}
}
