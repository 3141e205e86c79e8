package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// With TOFUBOT_TEST_WEEK=FILE, it writes all that the team gets to read.
func TestAWeekOfWorkHasNoSurprise(t *testing.T) {
	s := start(t)
	const usesLabel = "module \"label\" {\n  source = \"../modules/label\"\n}\n"
	net := func(cidr string) string { return s.CloudFile("router", "up") + output("cidr", fmt.Sprintf("%q", cidr)) }
	ship := func(change files) int { return followPlan(t, s, reviewed(s, change)) }
	ship(files{
		"modules/label/main.tf": resource("label", "v1"),
		"net/main.tf":           net("10.0.0.0/24"),
		"app/main.tf":           reads(s, "net") + holds("server", "data.terraform_remote_state.up.outputs.cidr"),
		"dns/main.tf":           usesLabel + resource("zone", "example.org"),
		"web/main.tf":           usesLabel + resource("site", "small"),
	})

	t.Log("two merges in the reverse order of their reviews, and a shared module")
	mail, shop := reviewed(s, files{"dns/mail.tf": resource("mail", "mx")}), reviewed(s, files{"dns/shop.tf": resource("shop", "a")})
	shop.Merge().Run().Want(0)
	mail.Merge().Run().Want(0)
	wantEqual(t, "a shared module", ship(files{"modules/label/main.tf": resource("label", "v2")}), 0)

	t.Log("a dependent")
	wantEqual(t, "the first of two steps", ship(files{"net/main.tf": net("10.0.0.0/16")}), 3)
	wantEqual(t, "the server", s.State("app").Input("server"), any("10.0.0.0/16"))

	t.Log("a hotfix, and a merge after it")
	s.Push(s.Main, files{"web/main.tf": usesLabel + resource("site", "large")}).Run().Want(3)
	hotfix := only(t, s.GitLab.Issues())
	wantEqual(t, "the title", hotfix.Title, "A commit waits to be applied in staging: web")
	reviewed(s, files{"web/cache.tf": resource("cache", "1")}).Merge().Run().Want(3)
	s.Issue(hotfix.IID).Command(found(advisedCommand, only(t, s.GitLab.Issues()).Description)).Want(0)
	wantResources(t, s, "web", "module.label.terraform_data.label", "terraform_data.site", "terraform_data.cache")

	t.Log("a failure, a merge beside it, and its fix")
	failing := reviewed(s, files{"dns/cert.tf": sandbox.Provisioned("cert", "false")})
	failing.Merge().Run().Want(1)
	beside := reviewed(s, files{"dns/blog.tf": resource("blog", "a")})
	beside.Merge().Run().Want(1)
	wantText(t, only(t, beside.Answers()), "Yours is applied", "1 change from "+failing.String()+" still fails")
	wantEqual(t, "the fix", ship(files{"dns/cert.tf": sandbox.Provisioned("cert", "true")}), 0)
	wantEqual(t, "results on the merge beside it", len(beside.Answers()), 1)

	t.Log("a move, an import and a revert")
	wantEqual(t, "a move", ship(files{"web/cache.tf": resource("store", "1") + "moved {\n  from = terraform_data.cache\n  to = terraform_data.store\n}\n"}), 0)
	wantEqual(t, "an import", ship(files{"web/old.tf": "resource \"terraform_data\" \"old\" {}\nimport {\n  to = terraform_data.old\n  id = \"made-by-hand\"\n}\n"}), 0)
	wantEqual(t, "a revert", ship(files{"modules/label/main.tf": resource("label", "v1")}), 0)

	t.Log("drift")
	s.WriteCloud("router", "down")
	s.Drift().Want(2)
	wantEqual(t, "a merge that undoes it", ship(files{"net/port.tf": resource("port", "443")}), 3)
	s.Drift().Want(0)

	var story strings.Builder
	for _, issue := range s.GitLab.Issues() {
		wantEqual(t, issue.Title, issue.State, "closed")
		fmt.Fprintf(&story, "\n--- #%d: %s\n%s\n", issue.IID, issue.Title, issue.Description)
	}
	for _, thread := range s.Threads() {
		for _, note := range s.GitLab.Comments(thread.Thread) {
			wantNoText(t, note.Body, "⛔", "Not applied")
			fmt.Fprintf(&story, "\n--- %s on %s\n%s\n", note.Author.Username, thread, note.Body)
		}
	}
	if file := os.Getenv("TOFUBOT_TEST_WEEK"); file != "" {
		must(t, os.WriteFile(file, []byte(story.String()), 0o600))
	}
}
