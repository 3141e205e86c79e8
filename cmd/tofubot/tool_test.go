package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func TestOptionsThatWouldGetRoundTheReviewAreRefusedByName(t *testing.T) {
	s := start(t)
	mr := s.Open(files{"app/main.tf": s.Journaled("a") + s.Journaled("b")})
	mr.Plan(sandbox.Var("TF_CLI_ARGS_apply", "-parallelism=many"), sandbox.Var("TF_CLI_ARGS_plan", "-out=plan.bin")).Want(1)
	wantText(t, mr.LastPlan(), "TF_CLI_ARGS_apply holds -parallelism", "TF_CLI_ARGS_plan holds -out")

	// An empty plan needs no review, and with -help the tool succeeds at nothing.
	mr.Plan().Want(0)
	merged := mr.Merge()
	merged.Run(sandbox.Var("TF_CLI_ARGS_plan", "-target=terraform_data.absent")).Want(1, "holds -target")
	merged.Run(sandbox.Var("TF_CLI_ARGS_apply", "-help")).Want(1, "holds -help")
	wantList(t, "created", s.Journal())
	merged.Run().Want(0)
	wantResources(t, s, "app", "terraform_data.a", "terraform_data.b")

	// The operator's own command line is another matter.
	s.Terminal(s.Checkout(s.Main), sandbox.Var("TF_CLI_ARGS_plan", "-destroy -target=terraform_data.a"),
		sandbox.Args("exec", "--", "plan")).Want(0, "1 to destroy")
}

func TestDriftIsFoundThoughPlansDoNotRefresh(t *testing.T) {
	s := start(t)
	s.Always(sandbox.Var("TF_CLI_ARGS_plan", "-refresh=false"))
	s.Deploy(files{"app/main.tf": s.CloudFile("disk", "data")})
	s.RemoveCloud("disk")
	s.Drift().Want(2)
	wantText(t, only(t, s.GitLab.Issues()).Description, "local_file.disk")
}

func TestTheLogGoesWhereItsPathSays(t *testing.T) {
	s := start(t)
	s.Always(sandbox.Var("TF_LOG", "info"), sandbox.Var("TF_LOG_PATH", "tool.log"))
	mr := s.Open(files{"app/main.tf": resource("a", "1")})
	planned, applied := mr.Plan().Want(0), mr.Merge().Run().Want(0)
	local := s.Terminal(s.Checkout(s.Main), sandbox.Args("plan", "-d", "app")).Want(0)
	for _, job := range []sandbox.Result{planned, applied, local} {
		log, _ := os.ReadFile(filepath.Join(job.Dir, "app", "tool.log"))
		wantText(t, string(log), "[INFO]", `"init"`, `"plan"`)
		wantNoText(t, job.Log(), "[INFO]")
	}
}

func TestAWorkspaceSelectedBeforeTheJobIsNotPassedOver(t *testing.T) {
	s := start(t)
	selected := sandbox.Untracked(files{"app/.terraform/environment": "blue"})
	mr := s.Open(files{"app/main.tf": resource("a", "1")})
	mr.Plan(selected).Want(1)
	wantText(t, mr.LastPlan(), "workspace blue", "Set TF_WORKSPACE")
	mr.Plan(selected, sandbox.Var("TF_WORKSPACE", "blue")).Want(0)
}

// There is no such server to test with, so this follows the tool only as far as its first request.
func TestACloudBlockGetsToItsServer(t *testing.T) {
	s := start(t)
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	host := strings.TrimPrefix(server.URL, "https://")
	mr := s.Open(files{"app/main.tf": fmt.Sprintf(`terraform {
  cloud {
    hostname     = %q
    organization = "team"
    workspaces { name = "app" }
  }
}`, host)})
	mr.Plan().Want(1, host+"/.well-known/terraform.json")
	wantNoText(t, mr.LastPlan(), "TF_WORKSPACE")
}

func TestFilesThatTheToolCannotReadFailThePlan(t *testing.T) {
	s := start(t)
	utf16 := func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
	const code = `variable "pin" { sensitive = true }`
	mr := s.Open(files{
		"code/main.tf": utf16(code), "mark/main.tf.json": asNotepadSaves("{}"),
		"wide/main.tf": code, "wide/terraform.tfvars": utf16(`pin = "opensesame"`),
		"json/main.tf": code, "json/terraform.tfvars.json": asNotepadSaves(`{"pin": "opensesame"}`),
	})
	mr.Plan().Want(1)
	wantText(t, mr.LastPlan(), "code/main.tf", "wide/terraform.tfvars", "json/terraform.tfvars.json", "as UTF-8", "without a byte-order mark")
	wantText(t, mr.LastPlan(), "mark/main.tf.json", "does not read JSON that starts with a byte-order mark")

	// A variable that should have been of type File.
	mr.Plan(sandbox.Var("TF_CLI_ARGS_plan", `-var-file='pin = "opensesame"'`)).Want(1, "Cannot read a -var-file")
	wantHidden(t, s, "opensesame")
}

func TestPrivateModulesAreFetchedWithTheJobsToken(t *testing.T) {
	s := start(t, sandbox.Options{GitLab: gitlabtest.Options{TLS: true}, Files: files{"modules/m/main.tf": resource("a", "1")}})
	host := strings.TrimPrefix(s.GitLab.URL, "https://")
	s.Always(sandbox.Var("GIT_SSH_COMMAND", "false")) // the job has no key
	stacks := files{}
	for name, source := range map[string]string{
		"https":    "git::" + s.GitLab.URL + "/" + gitlabtest.ModuleProject + ".git",
		"ssh":      "git::ssh://git@127.0.0.1/" + gitlabtest.ModuleProject + ".git",
		"scp":      "git@127.0.0.1:" + gitlabtest.ModuleProject + ".git",
		"registry": host + "/" + gitlabtest.RegistryModule,
	} {
		stacks[name+"/main.tf"] = fmt.Sprintf(`module "m" { source = "%s//modules/m" }`, source)
	}
	s.Deploy(stacks)
	for name := range stacks {
		wantResources(t, s, filepath.Dir(name), "module.m.terraform_data.a")
	}

	s.GitLab.Configure(func(o *gitlabtest.Options) { o.NotOnAllowlist = true })
	mr := s.Open(files{"registry/more.tf": resource("b", "1")})
	mr.Plan().Want(1)
	wantText(t, mr.LastPlan(), "job token allowlist")

	// The user's own credentials come first.
	credentials := fmt.Sprintf("credentials %q {\n  token = %q\n}\n", host, s.Colleague.Token)
	mr.Plan(sandbox.FileVar("TF_CLI_CONFIG_FILE", credentials), sandbox.FileVar("SSL_CERT_FILE", string(s.GitLab.CA()))).Want(0)
}

func TestANewEncryptionMethodIsReviewedAndApplied(t *testing.T) {
	if !toolIsOneOf(t, "tofu>=1.9") {
		t.Skip("the tool does not write an unchanged state again")
	}
	s := start(t)
	const migration = `key_provider "pbkdf2" "k" {
  passphrase = "sixteen or more letters"
  iterations = 200000
}
method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
method "unencrypted" "plain" {}
state {
  method = method.aes_gcm.m
  fallback { method = method.unencrypted.plain }
}
`
	stored := func(stack string) string { return string(s.S3.Get(sandbox.Key(sandbox.Staging, stack))) }
	s.Deploy(files{"app/main.tf": resource("a", "1"), "db/main.tf": resource("a", "1")})
	mr := s.Open(files{"app/encryption.tf": "terraform {\nencryption {\n" + migration + "}\n}\n"})
	mr.Plan().Want(0)
	wantText(t, mr.LastPlan(), "terraform.encryption.state")
	wantText(t, stored("app"), "terraform_data")
	mr.Merge().Run().Want(0)
	wantText(t, stored("app"), "encrypted_data")

	// A variable comes with no merge, so a drift check finds it. The state that is done is left alone.
	s.Always(sandbox.Var("TF_ENCRYPTION", migration))
	s.Drift().Want(2)
	issue := only(t, s.GitLab.Issues())
	wantText(t, issue.Title, "db")
	s.Issue(issue.IID).Command("/apply").Want(0)
	wantText(t, stored("db"), "encrypted_data")
	s.Drift().Want(0, "No drift")
	wantHidden(t, s, "sixteen or more letters")
}

func TestAnotherCheckoutFolderIsNoDriftAndHidesNone(t *testing.T) {
	s := start(t)
	s.Deploy(files{"app/main.tf": s.CloudFile("disk", "data") + `
resource "terraform_data" "script" { triggers_replace = "${path.cwd}/run.sh" }
resource "terraform_data" "user" { input = terraform_data.script.id }
`})
	s.Drift().Want(0, "No drift")
	s.Terminal(s.Checkout(s.Main), sandbox.Args("drift")).Want(0, "No drift")
	s.RemoveCloud("disk")
	s.Drift().Want(2)
	wantText(t, only(t, s.GitLab.Issues()).Description, "local_file.disk")
}

func TestTheLogReachesTheJobMaskedOrNotAtAll(t *testing.T) {
	s := start(t)
	s.Always(sandbox.Var("TF_LOG", "debug"))
	// The provisioner stands for a provider that logs the secret it has just made.
	made := func(then string) files {
		return files{"app/main.tf": fmt.Sprintf(`resource "random_password" "p" {
  length  = 20
  special = false
  keepers = { then = %[2]q }
}
resource "terraform_data" "a" {
  triggers_replace = %[2]q
  provisioner "local-exec" { command = "printf ${nonsensitive(random_password.p.result)} | tee -a $TF_LOG_PATH > %[1]s; %[2]s" }
}`, s.CloudPath("password"), then)}
	}
	mr := s.Open(made("true"))
	mr.Plan().Want(0, "[DEBUG]")
	mr.Merge().Run().Want(0, `"apply"`, "[DEBUG]")
	wantNoText(t, mr.LastPlan()+mr.LastAnswer(), "[DEBUG]")
	wantHidden(t, s, s.ReadCloud("password"))

	mr = s.Open(made("kill -9 $PPID"))
	mr.Plan().Want(0)
	wantNoText(t, mr.Merge().Run().Want(1, "log is withheld").Log(), `"apply"`)
	wantHidden(t, s, s.ReadCloud("password"))
}
