package main

import (
	"embed"
	"io/fs"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

//go:embed example
var example embed.FS

const site = "site.conf"

func (d *demo) planAndMerge() {
	files, err := fs.Sub(example, "example")
	d.check(err)
	d.SetVariable("TF_VAR_server", d.CloudPath(""))
	mr := d.OpenAs(d.Developer, gitlabtest.NewMergeRequest{Title: "Add the network and the web server"}, d.ReadFiles(files))

	d.step("A developer opens a merge request with two stacks", mr.Pipeline(), 0)
	d.expect("one comment shows both plans", len(mr.Plans()) == 1 && holds(mr.LastPlan(), "terraform_data.subnet", "local_file.site"))
	d.expect("the job had a read-only key, and wrote nothing to S3", len(d.S3.Keys("")) == 0)

	merged := mr.Merge()
	d.step("A maintainer merges it", merged, 0)
	d.expect("the states in S3 hold all five resources", len(d.State("network").Resources) == 2 && len(d.State("web").Resources) == 3)
	d.expect("the server has its configuration", holds(d.ReadCloud(site), "workers 2"))
	d.expect("the merge request is told", holds(mr.LastAnswer(), "Applied"))

	serial, answers := d.State("web").Serial, len(mr.Answers())
	d.step("Someone retries that job", merged, 0)
	d.expect("nothing is applied or posted twice", d.State("web").Serial == serial && len(mr.Answers()) == answers)
}

func (d *demo) applyBeforeMerge() {
	mr := d.OpenAs(d.Developer, gitlabtest.NewMergeRequest{Title: "Run more workers"}, sandbox.Files{"web/terraform.tfvars": "workers = 8\n"})

	d.step("A second merge request changes one variable", mr.Pipeline(), 0)
	d.expect("only the stack that reads it is planned", holds(mr.LastPlan(), "workers 8") && !holds(mr.LastPlan(), "network"))
	d.expectPasswordHidden()

	d.step("The developer comments /apply", mr.Comment(d.Developer, "/apply"), 1)
	d.expect("it is refused, with the reason", holds(d.ReadCloud(site), "workers 2") && holds(strings.ToLower(mr.LastAnswer()), "maintainer"))

	d.step("A maintainer comments /apply", mr.Comment(d.Maintainer, "/apply"), 0)
	d.expect("the change is live before the merge", holds(d.ReadCloud(site), "workers 8") && mr.Info().State == "opened")

	serial := d.State("web").Serial
	d.step("The maintainer merges it", mr.Merge(), 0)
	d.expect("nothing is left to apply", d.State("web").Serial == serial)
}

func (d *demo) drift() {
	deployed := d.ReadCloud(site)
	d.WriteCloud(site, strings.Replace(deployed, "listen 443", "listen 80", 1))

	d.step("Someone edits the server by hand, and the nightly drift check runs", d.Schedule(), 2)
	issues := d.GitLab.Issues()
	d.expect("an issue names what has changed", len(issues) == 1 && holds(issues[0].Description, "local_file.site"))
	issue := d.Issue(issues[0].IID)

	d.step("The next night's check finds the same", d.Schedule(), 2)
	d.expect("there is no second issue, and no reminder", len(d.GitLab.Issues()) == 1 && len(issue.Answers()) == 0)

	d.step("A maintainer comments /apply on the issue", issue.Comment(d.Maintainer, "/apply"), 0)
	d.expect("the server matches the code again", d.ReadCloud(site) == deployed)
	d.expect("the issue is closed", d.GitLab.Issues()[0].State == "closed")

	d.step("The check after that is clean", d.Schedule(), 0)
	d.expect("the issue stays closed, and no other is opened", len(d.GitLab.Issues()) == 1 && d.GitLab.Issues()[0].State == "closed")
	d.expectPasswordHidden()
}

func (d *demo) expectPasswordHidden() {
	password, _ := d.State("web").Resources["random_password.database"]["result"].(string)
	hidden := password != ""
	for _, text := range d.Published() {
		hidden = hidden && !holds(text, password)
	}
	d.expect("the database password is in no comment, issue, log or artifact", hidden)
}

func holds(text string, parts ...string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}
