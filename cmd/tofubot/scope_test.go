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
