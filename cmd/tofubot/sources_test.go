package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

var folded = regexp.MustCompile(`(?s)<details>.*?</details>`)

func TestAMergeThatWouldUndoAnOutsideChangeWaits(t *testing.T) {
	s := start(t)
	s.Deploy(app(s.CloudFile("project", "enabled") + resource("other", "old words")))
	s.WriteCloud("project", "disabled")
	s.Drift().Want(2)
	issue := s.Issue(only(t, s.GitLab.Issues()).IID)

	mr := reviewed(s, app(s.CloudFile("project", "enabled")+resource("other", "new words")))
	wantText(t, folded.ReplaceAllString(mr.LastPlan(), ""), "Undoes changes made outside** "+issue.String(), "local_file.project", "a merge alone does not apply it")
	_, own, _ := strings.Cut(mr.LastPlan(), "This merge request's changes")
	wantText(t, own, "new words")
	wantNoText(t, own, "local_file.project")
	pipeline := mr.Merge()
	pipeline.Run().Want(3)
	pipeline.Run().Want(3)
	wantEqual(t, "the project", s.ReadCloud("project"), "disabled")
	wantText(t, folded.ReplaceAllString(only(t, mr.Answers()), ""), "Waiting to be applied", "local_file.project")
	mr.Command("/apply").Want(0)
	wantEqual(t, "the project", s.ReadCloud("project"), "enabled")
	wantText(t, only(t, issue.Answers()), "Closed: "+mr.String()+" has applied")
}

func TestWhatIsNoDriftPausesNoMerge(t *testing.T) {
	s := start(t)
	inventory := "resource \"local_file\" \"inventory\" {\n  filename = \"${path.module}/hosts.ini\"\n  content = \"web\"\n}\n"
	s.Deploy(files{"app/main.tf": inventory + s.CloudFile("scratch", "1"), "app/gone.tf": s.CloudFile("gone", "1"), ".tofubot.yml": "drift:\n  ignore: [local_file.scratch]\n"})
	s.RemoveCloud("scratch")
	s.RemoveCloud("gone")
	mr := s.Deploy(files{"app/more.tf": resource("more", "1"), "app/gone.tf": "# deleted by hand, and now here too\n"})
	wantNoText(t, mr.LastPlan(), "outside")
}

func TestEachMergeRequestHearsOfItsOwnChangesOnce(t *testing.T) {
	s := start(t)
	s.Deploy(app(resource("base", "1")))
	failing := reviewed(s, files{"app/bad.tf": sandbox.Provisioned("bad", "test -e "+s.CloudPath("mended"))})
	failing.Merge().Run().Want(1)
	var later []sandbox.MergeRequest
	for i := range 3 {
		mr := reviewed(s, files{fmt.Sprintf("app/%d.tf", i): s.Journaled(fmt.Sprint("good", i))})
		wantText(t, mr.LastPlan(), "Left by "+failing.String(), "This merge request's changes:** 1 to create")
		mr.Merge().Run().Want(1)
		later = append(later, mr)
	}
	wantList(t, "created", s.Journal(), "good0", "good1", "good2")
	wantText(t, only(t, failing.Answers()), "Apply to `staging` failed")
	s.Drift().Want(2)
	wantNoText(t, only(t, s.GitLab.Issues()).Description, "Changed outside")

	s.WriteCloud("mended", "yes")
	failing.Command("/apply").Want(0)
	for _, mr := range later {
		wantText(t, only(t, mr.Answers()), "Yours is applied to `staging`; 1 change from "+failing.String()+" still fails")
	}
}

func TestApprovalsGovernTheApplyAfterAMerge(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "apply: {approvals: 2, role: developer}\n"}})
	mr := s.Open(app(s.Journaled("early")))
	mr.Approve(s.Colleague)
	mr.Push(app(s.Journaled("server"))).Plan().Want(0)
	mr.Merge().Run().Want(3, "0 of the 2 approvals")
	mr.Comment(s.Developer, "/apply").Run().Want(3, "0 of the 2 approvals")
	mr.Comment(s.Colleague, "/apply").Run().Want(3, "1 of the 2 approvals")
	again := mr.Comment(s.Colleague, "/apply")
	again.Run().Want(3, "1 of the 2 approvals")
	again.Run().Want(3)
	wantList(t, "created", s.Journal())
	mr.Command("/apply").Want(0)

	approved := reviewed(s, files{"app/more.tf": s.Journaled("more")})
	approved.Approve(s.Colleague)
	approved.Approve(s.Maintainer)
	approved.Merge().Run().Want(0)
	wantList(t, "created", s.Journal(), "server", "more")
}

func TestProductionDoesNotWaitForWhatChangesNothingInStaging(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": `
environments:
  staging:
    variables: {name: staging}
  production:
    after: staging
    variables: {name: production}
    apply: {when: merge}
`}})
	production := sandbox.Env("production")
	ship := func(change files, staging int) (sandbox.MergeRequest, sandbox.Result) {
		mr := reviewed(s, change)
		mr.Plan(production).Want(0)
		pipeline := mr.Merge()
		if staging >= 0 {
			pipeline.Run().Want(staging)
		}
		return mr, pipeline.Run(production)
	}
	_, result := ship(files{"app/main.tf": "variable \"name\" {}\n" + holds("size", `file("${var.name}.txt")`), "app/staging.txt": "1", "app/production.txt": "1"}, 0)
	result.Want(0)
	_, result = ship(files{"app/production.txt": "2"}, -1)
	result.Want(0)
	wantEqual(t, "production's size", s.StateAt(sandbox.Key("production", "app")).Input("size"), any("2"))

	quiet, result := ship(files{"app/staging.txt": "3"}, 0)
	result.Want(0)
	wantText(t, only(t, quiet.Answers()), "Applied to `staging`")

	both, result := ship(files{"app/staging.txt": "4", "app/production.txt": "4"}, -1)
	result.Want(3)
	wantText(t, only(t, both.Answers()), "### ⏸️ Waiting to be applied to `production`")
}

func TestAMergeCannotWaiveItsOwnApprovals(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "apply: {approvals: 1}\n"}})
	mr := reviewed(s, files{"app/main.tf": s.Journaled("server"), ".tofubot.yml": "apply: {approvals: 0}\n"})
	mr.Merge().Run().Want(3)
	mr.Command("/apply").Want(0)
	s.Deploy(files{"app/more.tf": s.Journaled("more")})
}

func TestProductionWaitsForAChangeThatAlsoUndoesDrift(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "environments:\n  staging:\n    variables: {name: staging}\n  production:\n    after: staging\n    variables: {name: production}\n    apply: {when: merge}\n"}})
	production := sandbox.Env("production")
	for _, c := range []struct {
		version string
		code    int
	}{{"v1", 0}, {"v2", 3}} {
		mr := reviewed(s, app("variable \"name\" {}\n"+edited(t, s.CloudFile("f", c.version), "cloud/f", "cloud/${var.name}")))
		wantNoText(t, mr.LastPlan(), "changes:** none")
		mr.Plan(production).Want(0)
		pipeline := mr.Merge()
		pipeline.Run().Want(c.code)
		pipeline.Run(production).Want(c.code)
		s.WriteCloud("staging", "by hand")
	}
	wantEqual(t, "production", s.ReadCloud("production"), "v1")
}

func TestAFailedApplyHidesNoOutsideChangeToWhatItNeverBegan(t *testing.T) {
	s := start(t)
	project := func(more string) string {
		return edited(t, s.CloudFile("project", "enabled"), "\n}", "\n  lifecycle { create_before_destroy = true }\n"+more+"\n}")
	}
	s.Deploy(app(project("")))
	reviewed(s, app(project("file_permission = \"0600\"\ndepends_on = [terraform_data.bad]")+sandbox.Provisioned("bad", "false"))).Merge().Run().Want(1)
	s.WriteCloud("project", "disabled")
	s.Drift().Want(2)
	wantText(t, only(t, s.GitLab.Issues()).Description, "Changed outside")
}
