package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

var resource = sandbox.Resource

func output(name, expression string) string {
	return fmt.Sprintf("output %q {\n  value = %s\n}\n", name, expression)
}

func TestPlanKeepsOneCommentAndMarksWhatIsNew(t *testing.T) {
	s := start(t)
	mr := s.Open(files{"net/main.tf": resource("router", "1")})
	first := mr.Pipeline()
	planned := first.Run().Want(0)
	wantText(t, only(t, mr.Plans()), "no state yet", sandbox.Key("staging", "net"), planned.URL)
	wantEqual(t, "the widget", planned.Artifacts[".tofubot/report.json"], `{"create":1,"delete":0,"update":0}`)
	for _, request := range s.S3.Requests() {
		if request.Method != http.MethodGet && request.Method != http.MethodHead {
			t.Errorf("a plan wrote to the store: %+v", request)
		}
	}

	mr.Push(files{"net/dns.tf": resource("zone", "1")}).Plan().Want(0)
	newer := only(t, mr.Plans())
	wantText(t, newer, "terraform_data.zone", "since the previous plan")
	first.Run().Want(0, "newer commit")
	wantEqual(t, "the comment after a late pipeline", only(t, mr.Plans()), newer)

	mr.Push(files{"net": sandbox.Deleted, "notes.txt": "nothing left"}).Plan().Want(0)
	wantNoText(t, only(t, mr.Plans()), "terraform_data")
}

func TestPlanLeavesAMergedOrClosedRequestAlone(t *testing.T) {
	s := start(t)
	mr := s.Open(files{"net/main.tf": resource("router", "1")})
	pipeline := mr.Pipeline()
	pipeline.Run().Want(0)
	reviewed := only(t, mr.Plans())

	// The merge comes between the job's last look and its edit.
	s.GitLab.Inject(gitlabtest.Fault{Method: http.MethodPut, Path: `/notes/\d+$`, Before: func() {
		if _, err := s.GitLab.Merge(s.Maintainer, mr.IID, gitlabtest.MergeCommit, ""); err != nil {
			t.Error(err)
		}
	}})
	pipeline.Run().Want(0, "is merged")
	wantEqual(t, "the comment after a race with the merge", only(t, mr.Plans()), reviewed)
	pipeline.Run().Want(0, "is merged")
	wantEqual(t, "the comment after the merge", only(t, mr.Plans()), reviewed)

	closed := s.Open(files{"app/main.tf": resource("server", "1")})
	pipeline = closed.Pipeline()
	closed.Close()
	pipeline.Run().Want(0, "is closed")
	wantList(t, "plans of a closed merge request", closed.Plans())
}

func TestCase03AnOldBranchKeepsNewerWork(t *testing.T) {
	s := start(t)
	s.Deploy(files{"net/versions.tf": "terraform {}\n"})
	old := s.Open(files{"net/b.tf": resource("b", "1")})
	clashing := s.Open(files{"net/a.tf": resource("a", "other")})
	docs := s.Open(files{"net/README.md": "# Network\n"})
	s.Deploy(files{"net/a.tf": resource("a", "1")})
	for i := range 3 {
		s.Push(s.Main, files{"log.txt": fmt.Sprint(i)})
	}

	old.Plan(sandbox.Depth(1)).Want(0)
	wantText(t, only(t, old.Plans()), "1 to create", "terraform_data.b")
	wantNoText(t, only(t, old.Plans()), "to destroy", "terraform_data.a")

	clashing.Plan(sandbox.Depth(1)).Want(1)
	wantText(t, only(t, clashing.Plans()), "conflicts with `main`", "net/a.tf")
	wantText(t, clashing.Command("/apply").Want(1).Log(), "conflicts with")

	docs.Plan().Want(0, "affects no stack")
	wantList(t, "plans of a change to docs", docs.Plans())
}

func TestAFailingStackLeavesTheOthersInView(t *testing.T) {
	s := start(t)
	mr := s.Open(files{
		"good/main.tf":     resource("fine", "1"),
		"unknown/main.tf":  "\n\n" + output("x", "var.missing"),
		"unparsed/main.tf": "resource {{{",
	})
	mr.Plan().Want(1)
	wantText(t, only(t, mr.Plans()), "terraform_data.fine", "unknown/main.tf:4", "undeclared input variable", "unparsed/main.tf:1")

	mr.Push(files{".tofubot.yml": "paralelism: 2\n"}).Plan().Want(1)
	wantText(t, only(t, mr.Plans()), "line 1", "parallelism")
	wantNoText(t, only(t, mr.Plans()), "terraform_data.fine")
}

func TestPlanOutsideCIPrintsTheCommentAndTouchesNothing(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{"net/main.tf": resource("router", "1"), "app/main.tf": resource("server", "1")}})
	dir := s.Checkout(s.Main, files{"net/new.tf": resource("zone", "1")})
	printed := s.Terminal(dir, sandbox.Args("plan")).Want(0).Stdout()
	wantText(t, printed, "terraform_data.zone")
	wantNoText(t, printed, "terraform_data.server", "tofubot:1")
	wantText(t, s.Terminal(dir, sandbox.Args("plan", "-d", "./app/")).Want(0).Stdout(), "terraform_data.server")
	s.Terminal(dir, sandbox.Args("plan", "-d", "nett")).Want(1, "not a stack", "app, net")
	wantText(t, s.Terminal(dir, sandbox.Args("stacks")).Want(0).Stdout(), "net/new.tf", "not affected", "s3://"+s.S3.Bucket+"/staging/app/terraform.tfstate")
	wantText(t, s.Terminal(dir, sandbox.Args("stacks", "--json")).Want(0).Stdout(), `"affected": true`, `"depends_on": []`)
	wantEqual(t, "the working tree", strings.TrimSpace(s.Git(dir, "status", "--short", "--ignored")), "?? net/new.tf")
	wantList(t, "requests to GitLab", s.GitLab.Requests())
}

func TestVariablesAndSecretFilesComeFromCI(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{
		".gitignore":    "keys/\n",
		".tofubot.yml":  "var_files: [common.tfvars, $SITE_VARS]\nfiles:\n  keys/id_rsa: DEPLOY_KEY\n",
		"common.tfvars": "size = \"small\"\nzone = \"north\"\npassword = \"placeholder\"\n",
	}})
	s.Always(sandbox.FileVar("SITE_VARS", "size = \"large\"\npassword = \"hunter2-hunter2\"\n"), sandbox.FileVar("DEPLOY_KEY", "not-a-pem-but-a-key\n"))
	mr := s.Deploy(files{"app/main.tf": `
variable "size" {}
variable "zone" {}
variable "password" {}
resource "terraform_data" "server" { input = "${var.size} ${var.zone}" }
resource "terraform_data" "login" { input = "use ${var.password} and ${file("../keys/id_rsa")}" }
`})
	wantEqual(t, "the server", s.State("app").Input("server"), any("large north"))
	wantEqual(t, "the login", s.State("app").Input("login"), any("use hunter2-hunter2 and not-a-pem-but-a-key\n"))
	wantText(t, only(t, mr.Plans()), "large north", "(secret)")
	wantHidden(t, s, "hunter2-hunter2", "not-a-pem-but-a-key")
}

func TestPlanFlagsWhatAMergeRequestCommits(t *testing.T) {
	s := start(t)
	s.Deploy(files{"app/main.tf": sandbox.Provisioned("setup", "true") + `variable "api_token" { default = "" }`})
	mr := s.Open(files{
		"app/main.tf":           sandbox.Provisioned("setup", "false") + `variable "api_token" { default = "" }`,
		"app/x.auto.tfvars":     `api_token = "tok-8c1f0e77aa"`,
		"old/terraform.tfstate": `{"version":4,"lineage":"l","serial":1}`,
	})
	mr.Plan(sandbox.Var("TOFUBOT_TOKEN", s.Bot.Token)).Want(0)
	wantText(t, only(t, mr.Plans()), "its plan is empty", "app/x.auto.tfvars", "old/terraform.tfstate", "`TOFUBOT_TOKEN` reaches")
	wantHidden(t, s, "tok-8c1f0e77aa")
}
