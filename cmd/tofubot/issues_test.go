package main

import (
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func TestWhatPeopleWriteInADriftIssueStays(t *testing.T) {
	s := start(t)
	s.Deploy(files{"main.tf": s.CloudFile("a", "1") + s.CloudFile("b", "1")})
	s.RemoveCloud("a")
	s.Drift().Want(2)
	issue := only(t, s.GitLab.Issues())
	wantEqual(t, "the title", issue.Title, "Drift in staging: the root stack")
	must(t, s.GitLab.Describe(s.Developer, issue.IID, "See the incident.\n"+strings.TrimSpace(issue.Description)+" Asked the owner.\n\n- [ ] call back\n\n"+strings.Split(issue.Description, "<!-- tofubot:")[0]))

	s.RemoveCloud("b")
	successor := s.GitLab.AddUser("project_1_bot_next", gitlabtest.Maintainer)
	s.Always(sandbox.Var("TOFUBOT_TOKEN", successor.Token))
	s.Drift().Want(2)
	wantText(t, only(t, s.GitLab.Issues()).Description, "See the incident.", "Asked the owner.", "- [ ] call back", "local_file.b")
	s.Issue(issue.IID).Command("/apply").Want(0)
	wantEqual(t, "the issue", only(t, s.GitLab.Issues()).State, "closed")
	wantText(t, only(t, s.GitLab.Issues()).Description, "See the incident.", "Asked the owner.", "- [ ] call back")
}

func TestAnOlderDriftReportOverrulesNoNewerOne(t *testing.T) {
	s := start(t)
	s.Deploy(app(s.CloudFile("a", "1")))
	older := s.Schedule()
	published, shards := older.RunShards(2)
	published.Want(0)
	s.RemoveCloud("a")
	s.Drift().Want(2)
	older.Publish(shards)
	wantEqual(t, "the issue", only(t, s.GitLab.Issues()).State, "opened")
}

func TestARevertClosesTheIssueOfADirectPush(t *testing.T) {
	s := start(t)
	s.Deploy(app(resource("server", "small")))
	s.Push(s.Main, app(resource("server", "large"))).Run().Want(3)
	revert := s.Push(s.Main, app(resource("server", "small")))
	revert.Run().Want(0)
	issue := only(t, s.GitLab.Issues())
	wantEqual(t, "the issue", issue.State, "closed")
	wantText(t, only(t, s.Issue(issue.IID).Answers()), revert.SHA[:8])
}
