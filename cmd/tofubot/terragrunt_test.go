package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// live is a Terragrunt repository with these files too. Each unit's state is at its folder's name.
func live(s *sandbox.Sandbox, more files) files {
	all := files{"root.hcl": fmt.Sprintf(`remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config = {
    bucket       = %q
    key          = "staging/${path_relative_to_include()}/terraform.tfstate"
    region       = get_env("AWS_REGION")
    endpoints    = { s3 = get_env("AWS_ENDPOINT_URL_S3") }
    use_lockfile = true%s  }
}
`, s.S3.Bucket, nonAWS)}
	maps.Copy(all, more)
	return all
}

func unit(source, terraform, rest string) string {
	return fmt.Sprintf("include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\nterraform {\n  source = %q\n%s}\n%s\n", source, terraform, rest)
}

func hook(kind, command, script string) string {
	return fmt.Sprintf("%s \"h\" {\n  commands = [%q]\n  execute = [\"sh\", \"-c\", %q]\n}\n", kind, command, script)
}

func TestUnitsAreReviewedAppliedAndCheckedAndMocksAreNeverApplied(t *testing.T) {
	const password, made = "input-secret-Hh3k", "upstream-secret-Wq7z"
	s := start(t)
	s.WriteCloud("made", made)
	s.SetVariable("PLAIN_NAME", password)
	const needsNet = `dependency "net" {
  config_path = "../net"
  mock_outputs = { cidr = "mock-cidr", login = "x", zone = "mock-zone", unused = 1 }
  mock_outputs_merge_strategy_with_state = "shallow"
}
inputs = { name = %s, note = dependency.net.outputs.login }`
	net := "variable \"db_password\" {}\nvariable \"cidr\" {}\n" + output("cidr", "var.cidr") + s.CloudFile("router", "1") + withInput("p", "var.db_password") + withInput("at", "path.cwd") +
		"output \"login\" {\n  value = " + s.CloudData("made") + "\n  sensitive = true\n}\n"
	mr := s.Open(live(s, files{
		"modules/net/main.tf": net, "modules/app/main.tf": "variable \"name\" {}\nvariable \"note\" {}\n" + withInput("server", "var.name") + withInput("note", "var.note"),
		"net/terragrunt.hcl": unit("../modules//net", hook("after_hook", "apply", "echo hooked $TF_VAR_db_password; echo hook >>"+s.CloudPath("journal"))+
			"extra_arguments \"v\" {\n  commands = get_terraform_commands_that_need_vars()\n  required_var_files = [\"${get_terragrunt_dir()}/../net.tfvars\"]\n}\n",
			"locals {\n  db_password = run_cmd(\"printenv\", \"PLAIN_NAME\")\n}\ninputs = { db_password = local.db_password }"),
		"net.tfvars":         `cidr = "10.0.0.0/24"`,
		"app/terragrunt.hcl": unit("${get_repo_root()}/modules/app", "", fmt.Sprintf(needsNet, "dependency.net.outputs.cidr")),
	}))
	mr.Plan().Want(0)
	wantText(t, mr.LastPlan(), "provisional in 1 stack", "mock-cidr", "10.0.0.0/24")
	mr.Merge().Run().Want(3, "hooked")
	wantList(t, "hooks", s.Journal(), "hook")
	wantResources(t, s, "app")
	wantText(t, mr.LastAnswer(), "10.0.0.0/24")
	mr.Command("/apply").Want(0)
	wantEqual(t, "the server", s.State("app").Input("server"), any("10.0.0.0/24"))
	wantEqual(t, "the note", s.State("app").Input("note"), any(made))

	// A mock that fills a gap in real outputs is as made up as any.
	gap := s.Open(files{"app/terragrunt.hcl": unit("../modules/app", "", fmt.Sprintf(needsNet, "dependency.net.outputs.zone"))})
	gap.Plan().Want(0)
	wantText(t, gap.LastPlan(), "provisional", "mock-zone")
	wantNoText(t, gap.LastPlan(), "local_file")
	gap.Command("/apply").Want(1)
	wantText(t, gap.LastAnswer(), "rests on `mock_outputs`")
	wantEqual(t, "the server", s.State("app").Input("server"), any("10.0.0.0/24"))

	s.RemoveCloud("router")
	s.Drift().Want(2)
	wantText(t, only(t, s.GitLab.Issues()).Description, "local_file.router")
	wantHidden(t, s, password, made)
}

func TestAUnitsStateIsCopiedRescuedAndSavedOnASignal(t *testing.T) {
	s := start(t)
	gate := s.Gate("slow")
	s.Deploy(live(s, files{"net/terragrunt.hcl": unit("../modules/net", "", ""), "modules/net/main.tf": s.Journaled("first")}))
	mr := reviewed(s, files{"modules/net/more.tf": sandbox.Provisioned("slow", gate.Command) + s.Journaled("last", "slow")})
	s.S3.Fail(refusingUploads(netKey, 0))
	job := mr.Merge().Start().Await(gate.Reached)
	wantEqual(t, "locked", s.Locked(netKey), true)
	stopped := job.SignalAll(syscall.SIGTERM).Wait().Want(1)
	wantText(t, mr.LastAnswer(), "was interrupted", "could not be uploaded", only(t, rescued(stopped)))
	only(t, s.S3.Keys("tofubot/staging/copies/net/"))
	wantList(t, "created", s.Journal(), "first")

	listed := s.Terminal(s.Checkout(s.Main), sandbox.Args("exec", "-d", "net", "--", "state", "list")).Want(0)
	wantEqual(t, "the state", listed.Stdout(), "terraform_data.first\n")
}

func TestAMergeRequestsUnitsAreParsedOnlyForACommandThatMayRun(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "apply: {approvals: 1}"}})
	s.Push(s.Main, live(s, nil))
	spy := fmt.Sprintf("locals {\n  x = run_cmd(\"sh\", \"-c\", \"echo $AWS_ACCESS_KEY_ID$TOFUBOT_TOKEN >>%s\")\n}", s.CloudPath("seen"))
	mr := reviewed(s, files{"net/terragrunt.hcl": unit("../modules/net", "", spy), "modules/net/main.tf": resource("a", "1")})
	s.Always(sandbox.BeforeScript("true"))
	mr.Comment(s.Developer, "/apply").Run().Want(1)
	mr.Command("/apply").Want(1)
	mr.Command("/plan")
	mr.Approve(s.Colleague)
	mr.Command("/apply", sandbox.Var("CI_DEPLOY_FREEZE", "true")).Want(1)
	wantNoText(t, s.ReadCloud("seen"), s.S3.ReadWrite.ID)
	mr.Command("/apply").Want(0)
	wantText(t, s.ReadCloud("seen"), s.S3.ReadWrite.ID)
	wantNoText(t, s.ReadCloud("seen"), s.Bot.Token)
}

func TestWithNoTerragruntTheErrorSaysHowToGetIt(t *testing.T) {
	s := start(t)
	bin := t.TempDir()
	must(t, os.Symlink(sure(exec.LookPath("git"))(t), filepath.Join(bin, "git")))
	mr := s.Open(files{"net/terragrunt.hcl": ""})
	mr.Plan(sandbox.Var("PATH", bin)).Want(1)
	wantText(t, mr.LastPlan(), "terragrunt is not on the PATH", "the input terragrunt")
}
