package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func issueAbout(t *testing.T, s *sandbox.Sandbox, text string) gitlabtest.Issue {
	t.Helper()
	var found []gitlabtest.Issue
	for _, issue := range s.GitLab.Issues() {
		if strings.Contains(issue.Description, text) {
			found = append(found, issue)
		}
	}
	return only(t, found)
}

func TestCase21OneIssueThroughDriftErrorAndRepair(t *testing.T) {
	s := start(t)
	s.Deploy(files{"app/main.tf": s.CloudFile("motd", "welcome"), "dns/main.tf": resource("zone", "1")})
	s.WriteCloud("motd", "defaced")
	writes := len(s.S3.Requests())
	s.Drift().Want(2)
	first := only(t, s.GitLab.Issues())
	wantText(t, first.Description, "Changed outside", "local_file.motd", "First seen", "`/apply`")
	wantEqual(t, "confidential", first.Confidential, false)
	for _, request := range s.S3.Requests()[writes:] {
		if request.Method != http.MethodGet && request.Method != http.MethodHead {
			t.Errorf("a drift check wrote to the store: %+v", request)
		}
	}
	issue := s.Issue(first.IID)
	must(t, s.GitLab.Retitle(s.Maintainer, issue.Thread, "Who touched the banner?"))
	s.Drift().Want(2)
	wantEqual(t, "the description", only(t, s.GitLab.Issues()).Description, first.Description)

	broken := sandbox.Var("AWS_ACCESS_KEY_ID", "REVOKED")
	s.Drift(broken).Want(1)
	s.Drift(broken).Want(1)
	wantEqual(t, "issues", len(s.GitLab.Issues()), 2)
	wantEqual(t, "the drift issue", issueAbout(t, s, "local_file.motd").State, "opened")
	wantList(t, "notes", issue.Answers())
	wantList(t, "notes on the failures", s.Issue(issueAbout(t, s, "could not be checked").IID).Answers())

	s.WriteCloud("motd", "welcome")
	s.Drift().Want(0)
	wantText(t, only(t, issue.Answers()), "matches its code again")
	for _, issue := range s.GitLab.Issues() {
		wantEqual(t, issue.Title, issue.State, "closed")
	}
}

func TestCase22CausesAreToldApart(t *testing.T) {
	s := start(t)
	s.Deploy(files{
		"noise/main.tf":  resource("quiet", "1") + "resource \"local_file\" \"inventory\" {\n  filename = \"${path.module}/hosts.ini\"\n  content = \"web\"\n}\n",
		"merged/main.tf": resource("server", "small"),
		"edited/main.tf": s.CloudFile("motd", "welcome"),
	})
	mr := s.Open(files{"merged/main.tf": resource("server", "large")})
	mr.Merge()
	s.WriteCloud("motd", "defaced")
	s.Drift().Want(2)
	wantEqual(t, "issues", len(s.GitLab.Issues()), 2)
	merged, edited := issueAbout(t, s, "terraform_data.server"), issueAbout(t, s, "local_file.motd")
	wantText(t, merged.Description, "Merged but not applied", mr.String())
	wantNoText(t, merged.Description, "Changed outside")
	wantText(t, edited.Description, "Changed outside")
	wantNoText(t, edited.Description, "Merged but not applied")
}

func TestAnIssueFollowsItsDrift(t *testing.T) {
	s := start(t, sandbox.Options{GitLab: gitlabtest.Options{Public: true}})
	s.Deploy(files{
		"app/main.tf":  s.CloudFile("a", "1") + s.CloudFile("b", "1") + s.CloudFile("scratch", "1"),
		".tofubot.yml": "drift:\n  labels: [ops]\n  assignees: [" + s.Maintainer.Username + "]\n  ignore: [local_file.scratch]\n",
	})
	s.RemoveCloud("scratch")
	s.Drift().Want(0)
	s.RemoveCloud("a")
	s.GitLab.Inject(gitlabtest.Fault{Method: http.MethodPost, Path: `/issues$`, RetryAfter: time.Second})
	s.Drift().Want(2)
	created := only(t, s.GitLab.Issues())
	wantList(t, "labels", created.Labels, "ops", "tofubot-drift")
	wantList(t, "assignees", created.Assignees, s.Maintainer)
	wantEqual(t, "confidential", created.Confidential, true)

	issue := s.Issue(created.IID)
	issue.Close()
	s.Drift().Want(2)
	wantText(t, only(t, issue.Answers()), "Reopened")
	must(t, s.GitLab.Label(s.Maintainer, created.IID, "tofubot-muted"))
	issue.Close()
	s.Drift().Want(0)
	wantEqual(t, "a muted issue", only(t, s.GitLab.Issues()).State, "closed")

	early := issue.Comment(s.Maintainer, "/apply")
	s.RemoveCloud("b")
	s.Drift().Want(2)
	wantList(t, "labels once the drift has changed", only(t, s.GitLab.Issues()).Labels, "ops", "tofubot-drift")
	wantEqual(t, "notes", len(issue.Answers()), 2)
	early.Run().Want(1)
	wantText(t, issue.LastAnswer(), "changed after your comment")
	issue.Comment(s.Developer, "/apply").Run().Want(1, "needs the role")
	issue.Command("/apply").Want(0)
	wantEqual(t, "what the apply restored", s.ReadCloud("a")+s.ReadCloud("b"), "11")
	wantEqual(t, "the issue", only(t, s.GitLab.Issues()).State, "closed")
}

func TestADirectPushIsAppliedFromItsIssue(t *testing.T) {
	s := start(t)
	push := s.Push(s.Main, files{"net/main.tf": s.Journaled("router")})
	push.Run().Want(3, "without a merge request")
	push.Run().Want(3)
	wantList(t, "created", s.Journal())
	issue := only(t, s.GitLab.Issues())
	wantText(t, issue.Description, "Merged but not applied", push.SHA[:8], "terraform_data.router")
	s.Drift().Want(2)
	wantList(t, "notes", s.Issue(issue.IID).Answers())
	s.Issue(issue.IID).Command("/apply").Want(0)
	wantList(t, "created", s.Journal(), "router")

	copied, err := s.GitLab.OpenIssue(s.Developer, gitlabtest.Issue{Title: "Drift", Description: issue.Description, Labels: issue.Labels})
	must(t, err)
	s.Issue(copied.IID).Command("/apply").Want(1, "works on merge requests")
}

func TestDriftOutsideCI(t *testing.T) {
	s := start(t)
	s.Deploy(files{"app/main.tf": s.CloudFile("motd", "welcome")})
	s.RemoveCloud("motd")
	dir := s.Checkout(s.Main)
	printed := s.Terminal(dir, sandbox.Args("drift")).Want(2).Stdout()
	wantText(t, printed, "Changed outside", "local_file.motd", "tofubot exec")
	wantNoText(t, printed, "/apply", "label", "This issue")
	wantEqual(t, "issues with no token", len(s.GitLab.Issues()), 0)
	s.Terminal(dir, sandbox.Args("drift"), sandbox.LoggedIn()).Want(2)
	wantEqual(t, "issues", len(s.GitLab.Issues()), 1)

	s.Push(s.Main, files{".tofubot.yml": "drift:\n  timeout: 1ms\n"})
	s.Terminal(dir, sandbox.Args("drift"), sandbox.LoggedIn()).Want(1, "update the clone")
	s.Drift().Want(1, "ran out of time")
	wantEqual(t, "the drift issue", issueAbout(t, s, "local_file.motd").State, "opened")
}
