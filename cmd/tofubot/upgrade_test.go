package main

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// formatOne makes the history of testdata/format-1, with what the released binary stored along the way.
// edits are pairs of texts to replace in that.
func formatOne(t *testing.T, edits ...string) (s *sandbox.Sandbox, open sandbox.MergeRequest, issue sandbox.Thread) {
	s = start(t)
	s.Always(sandbox.Var("TF_VAR_zone", "example.net"))
	commits := map[string]string{"start": s.GitLab.Tip(s.Main)}
	first := s.Open(files{
		"net/main.tf": resource("router", "1"),
		"dns/main.tf": "variable \"zone\" {}\n" + holds("zone", "var.zone"),
		"db/main.tf":  passwordVariable + holds("dsn", `"connect app ${var.db_password} db"`),
	})
	first.Merge()
	commits["first-head"], commits["first-merge"] = first.Info().Head, s.GitLab.Tip(s.Main)
	open = s.Open(files{"net/main.tf": resource("router", "2")})
	commits["open-head"] = open.Info().Head

	read := func(name string) string {
		data, err := os.ReadFile("testdata/format-1/" + name)
		must(t, err)
		return string(data)
	}
	var recorded map[string]string
	must(t, json.Unmarshal([]byte(read("commits.json")), &recorded))
	edits = append(edits, "2026-12-29T", "2020-01-01T")
	for name, commit := range recorded {
		edits = append(edits, commit, commits[name])
	}
	ours := strings.NewReplacer(edits...).Replace
	post := func(name string) string {
		body, marker, _ := strings.Cut(strings.TrimSpace(read(name)), "<!-- tofubot:1 ")
		data, err := base64.StdEncoding.DecodeString(strings.TrimSuffix(marker, " -->"))
		must(t, err)
		return body + "<!-- tofubot:1 " + base64.StdEncoding.EncodeToString([]byte(ours(string(data)))) + " -->"
	}
	s.S3.Put(sandbox.LedgerKey("staging"), []byte(ours(read("ledger.json"))))
	for _, stack := range []string{"net", "dns", "db"} {
		s.S3.Put(sandbox.Key("staging", stack), []byte(read(stack+".state.json")))
	}
	_, _, err := s.GitLab.Comment(s.Bot, first.Thread.Thread, post("result.md"))
	must(t, err)
	_, _, err = s.GitLab.Comment(s.PlanBot, open.Thread.Thread, post("plan.md"))
	must(t, err)
	opened, err := s.GitLab.OpenIssue(s.Bot, gitlabtest.Issue{Title: "Drift in staging: dns", Description: post("drift.md"), Labels: []string{"tofubot-drift"}})
	must(t, err)
	return s, open, s.Issue(opened.IID)
}

func TestAReviewOfFormat1AsksForOneApply(t *testing.T) {
	s, mr, _ := formatOne(t)
	mr.Merge().Run(password("first-Pa55word")).Want(1)
	wantText(t, only(t, mr.Answers()), "before tofubot was upgraded", `"1" → "2"`, "<!-- tofubot:2 ")
	wantEqual(t, "the router", s.State("net").Input("router"), any("1"))

	mr.Command("/apply", password("first-Pa55word")).Want(0)
	wantEqual(t, "the router", s.State("net").Input("router"), any("2"))
	ledger := s.Ledger()
	wantEqual(t, "the format", ledger.Format, 2)
	wantEqual(t, "an old attempt", ledger.Stacks["db"].Attempt.ID, "6ffb5b84a516329982c18b94")
}

func TestAPlanCommentOfFormat1IsReplacedAndMerges(t *testing.T) {
	s, mr, _ := formatOne(t)
	mr.Plan().Want(0)
	wantText(t, only(t, mr.Plans()), "<!-- tofubot:2 ")
	wantNoText(t, only(t, mr.Plans()), "new since")
	mr.Merge().Run().Want(0)
	wantEqual(t, "the router", s.State("net").Input("router"), any("2"))
}

func TestAnUpgradeMakesNoStackDue(t *testing.T) {
	s, _, _ := formatOne(t, "6b7235435fd9f3ae98576dc0", "made-from-other-files")
	s.Push(s.Main, files{"README.md": "Words.\n"}).Run().Want(0, "Nothing is due")
	s.Push(s.Main, files{"README.md": "More words.\n"}).Run().Want(0, "Nothing is due")
}

func TestAnUpgradeNotifiesAndUnmutesNobody(t *testing.T) {
	s, _, issue := formatOne(t)
	s.Always(password("first-Pa55word"))
	must(t, s.GitLab.Label(s.Maintainer, issue.IID, "tofubot-muted"))
	s.Drift().Want(0)
	wantList(t, "notes", issue.Answers())
	stored := only(t, s.GitLab.Issues())
	wantText(t, stored.Description, "<!-- tofubot:2 ", "2020-01-01")
	wantText(t, strings.Join(stored.Labels, " "), "tofubot-muted")

	issue.Command("/apply").Want(0)
	wantEqual(t, "the zone", s.State("dns").Input("zone"), any("example.net"))
}

func TestASecretAppliedByTheLastReleaseStaysHidden(t *testing.T) {
	s, _, _ := formatOne(t)
	mr := s.Deploy(files{"db/main.tf": holds("dsn", `"connect app by socket"`)})
	wantText(t, only(t, mr.Plans()), `"connect app (secret) db"`, "may have been secret")
	wantHidden(t, s, "Pa55word")
}

func TestAnotherEnvironmentMayRunANewerRelease(t *testing.T) {
	s := start(t)
	mr := s.Open(files{"net/main.tf": resource("router", "1")})
	newer := func(environment string) {
		marker := base64.StdEncoding.EncodeToString([]byte(`{"environment":"` + environment + `","record":"of another shape"}`))
		_, _, err := s.GitLab.Comment(s.PlanBot, mr.Thread.Thread, "A plan\n\n<!-- tofubot:3 "+marker+" -->")
		must(t, err)
	}
	newer("production")
	s.S3.Put(sandbox.LedgerKey("production"), []byte(`{"format":3,"stacks":[]}`))
	mr.Plan().Want(0)
	mr.Merge().Run().Want(0)
	wantResources(t, s, "net", "terraform_data.router")

	mr = s.Open(files{"net/main.tf": resource("router", "2")})
	newer("staging")
	mr.Plan().Want(1, "upgrade tofubot")
}

func TestARotationTellsNobodyOfARefusalAgain(t *testing.T) {
	s := start(t)
	mr := s.Open(files{"net/main.tf": resource("router", "1")})
	mr.Merge().Run().Want(1)
	s.SetVariable("TOFUBOT_PLAN_TOKEN", s.GitLab.RotateToken(s.PlanBot))
	s.Push(s.Main, files{"README.md": "Words.\n"}).Run().Want(0)
	wantEqual(t, "notes", len(mr.Answers()), 1)
}
