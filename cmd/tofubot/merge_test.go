package main

import (
	"testing"

	"gitlab.com/tofubot/tofubot/internal/gitlab/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/sandbox"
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
