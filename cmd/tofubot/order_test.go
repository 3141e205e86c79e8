package main

import (
	"fmt"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func reads(s *sandbox.Sandbox, upstream string) string {
	return fmt.Sprintf("data \"terraform_remote_state\" \"up\" {\n  backend = \"s3\"\n  config = {\n    bucket = %q\n    key = %q%s  }\n}\n",
		s.S3.Bucket, sandbox.Key("staging", upstream), nonAWS)
}

func TestCase11DependentsArePlannedAgainAndWait(t *testing.T) {
	s := start(t)
	mr := s.Open(files{
		"net/main.tf": output("cidr", `"10.0.0.0/24"`),
		"app/main.tf": reads(s, "net") + "resource \"terraform_data\" \"server\" {\n  input = data.terraform_remote_state.up.outputs.cidr\n}\n",
	})
	mr.Plan().Want(0)
	wantText(t, only(t, mr.Plans()), "cannot be planned yet", "`net`")
	mr.Merge().Run().Want(3)
	wantResources(t, s, "app")
	mr.Command("/apply").Want(0)
	wantEqual(t, "the server", s.State("app").Input("server"), any("10.0.0.0/24"))

	wider := s.Open(files{"net/main.tf": output("cidr", `"10.0.0.0/16"`)})
	wider.Plan().Want(0)
	wantText(t, only(t, wider.Plans()), "planned again after the apply", "`app`")
	pipeline := wider.Merge()
	pipeline.Run().Want(3)
	pipeline.Run().Want(3)
	wantText(t, only(t, wider.Answers()), "`net` was applied, which changes this stack", "10.0.0.0/16")
	wantEqual(t, "the server", s.State("app").Input("server"), any("10.0.0.0/24"))
	wider.Command("/apply -d app").Want(0)
	wantEqual(t, "the server", s.State("app").Input("server"), any("10.0.0.0/16"))
}

func TestAFailureStopsOnlyItsDependents(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "stacks:\n  app:\n    depends_on: [net]\n"}})
	mr := s.Open(files{"net/main.tf": sandbox.Provisioned("router", "false"), "app/main.tf": s.Journaled("server"), "dns/main.tf": s.Journaled("zone")})
	mr.Plan().Want(0)
	mr.Merge().Run().Want(1)
	wantText(t, only(t, mr.Answers()), "Skipped, because it depends on `net`")
	wantList(t, "created", s.Journal(), "zone")
}

func TestACircleStopsOnlyItsStacksAndAnEdgeCanBeDropped(t *testing.T) {
	s := start(t)
	roles := strings.Replace(reads(s, "ecs"), "  backend", "  count = length(fileset(\".\", \"none\"))\n  backend", 1)
	mr := s.Open(files{
		"iam/main.tf": roles + output("role", `"deploy"`), "ecs/main.tf": reads(s, "iam") + s.Journaled("service"), "dns/main.tf": s.Journaled("zone"),
	})
	mr.Plan().Want(1)
	wantText(t, mr.LastPlan(), "failed in 2 of 3 stacks", "iam needs ecs needs iam", "independent_of: [ecs]", "terraform_data.zone")
	mr.Merge().Run().Want(1)
	wantList(t, "created", s.Journal(), "zone")

	mend := s.Open(files{".tofubot.yml": "stacks:\n  iam:\n    independent_of: [ecs]\n"})
	mend.Merge().Run()
	mr.Command("/apply").Want(3)
	mr.Command("/apply").Want(0)
	wantList(t, "created", s.Journal(), "zone", "service")
}

func TestShardsEndInOneCommentAndOneSetOfIssues(t *testing.T) {
	s := start(t)
	mr := s.Open(files{"a/main.tf": s.CloudFile("a", "1"), "b/main.tf": s.CloudFile("b", "1"), "c/main.tf": resource("c", "1")})
	pipeline := mr.Pipeline()
	published, shards := pipeline.RunShards(2)
	published.Want(0)
	wantText(t, only(t, mr.Plans()), "3 to create", "local_file.a", "local_file.b", "terraform_data.c")
	wantEqual(t, "the widget", published.Artifacts[".tofubot/report.json"], `{"create":3,"delete":0,"update":0}`)

	pipeline.Publish(shards[:1]).Want(1)
	wantText(t, only(t, mr.Plans()), "Only 1 of 2 parallel jobs", "No parallel job reported this stack")
	pipeline.Publish(nil).Want(1, "None of the parallel jobs")
	pipeline.Publish(shards).Want(0)
	mr.Merge().Run().Want(0)

	s.RemoveCloud("a")
	s.RemoveCloud("b")
	schedule := s.Schedule()
	published, shards = schedule.RunShards(2)
	published.Want(2)
	wantEqual(t, "issues", len(s.GitLab.Issues()), 2)
	schedule.Publish(shards[1:]).Want(1)
	for _, issue := range s.GitLab.Issues() {
		wantEqual(t, issue.Title, issue.State, "opened")
	}
	wantEqual(t, "issues, with the one about the missing shard", len(s.GitLab.Issues()), 3)
}

func TestAnApplyBetweenTwoShardsRefusesNothing(t *testing.T) {
	s := startAsComponent(t)
	s.Deploy(files{"net/main.tf": resource("router", "1")})
	first := reviewed(s, files{"net/a.tf": s.Journaled("a")}).Merge()
	b := s.Open(files{"net/b.tf": s.Journaled("b")})
	p := b.Pipeline()
	one := p.Run(sandbox.Shard(1, 2)).Want(0)
	first.Run().Want(0)
	two := p.Run(sandbox.Shard(2, 2)).Want(0)
	p.Publish([]sandbox.Result{one, two}).Want(0)
	b.Merge().Run().Want(0)
}

func TestAStackIsInOneShardWithAllItsUpstreams(t *testing.T) {
	s := startAsComponent(t)
	s.Deploy(files{"a/main.tf": resource("x", "1") + output("v", `"a"`)})
	mr := s.Open(files{"a/main.tf": resource("x", "2") + output("v", `"a"`), "b/main.tf": resource("y", "1") + output("v", `"b"`),
		"c/main.tf": reads(s, "a") + strings.Replace(reads(s, "b"), `"up"`, `"b"`, 1) + holds("s", "data.terraform_remote_state.b.outputs.v")})
	mr.Plan().Want(0)
	published, _ := mr.Pipeline().RunShards(2)
	published.Want(0)
}
