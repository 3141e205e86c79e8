package main

import (
	"maps"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// asNotepadSaves adds a byte-order mark and CRLF.
func asNotepadSaves(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

func TestFilesAsPeopleSaveThemGiveTheSamePlan(t *testing.T) {
	const stack = "équipe réseau/zone nord"
	settings := "# Réglages\nvar_files:\n  - \"mes valeurs/{environment}.tfvars\" # d'abord\n  - $VALEURS\n"
	committed := "# Été\nville = \"Besançon\" // une ville\ntexte = \"un\\ndeux\\n\"\n"
	variable := "{\n  \"rue\": \"l'Écluse\"\n}\n"
	environment := "# à charger\nexport TF_VAR_pays=\"Côte d'Ivoire\" # fin\n"
	code := `variable "ville" {}
variable "texte" {}
variable "rue" {}
variable "pays" {}
resource "terraform_data" "adresse" {
  input = join("|", [var.ville, var.texte, var.rue, var.pays])
}
`
	saved := func(save func(string) string) (files, []sandbox.Option) {
		return files{".tofubot.yml": save(settings), "mes valeurs/staging.tfvars": save(committed)},
			[]sandbox.Option{sandbox.FileVar("VALEURS", strings.TrimPrefix(save(variable), "\ufeff")), sandbox.FileVar("TOFUBOT_ENV_FILE", save(environment))}
	}
	clean, cleanOptions := saved(func(text string) string { return text })
	notepad, notepadOptions := saved(asNotepadSaves)

	s := start(t)
	maps.Copy(notepad, files{stack + "/main.tf": code})
	mr := s.Deploy(notepad, notepadOptions...)
	wantText(t, mr.LastPlan(), "`"+stack+"`")
	wantEqual(t, "the input", s.State(stack).Input("adresse"), "Besançon|un\ndeux\n|l'Écluse|Côte d'Ivoire")
	s.Terminal(s.Checkout(s.Main, clean), append(cleanOptions, sandbox.Args("plan", "-d", stack))...).Want(0, "no changes")
}

func TestMistakesInTheSettingsAreReportedTogether(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{"net/main.tf": sandbox.Resource("a", "1")}})
	s.Manual(s.Main).Run(sandbox.Without("TOFUBOT_TOKEN"), sandbox.Without("TOFUBOT_PLAN_TOKEN"), sandbox.Without("CI_JOB_ID")).
		Want(1, "TOFUBOT_TOKEN is not set; add a protected", "TOFUBOT_PLAN_TOKEN is not set; add an unprotected", "CI_JOB_ID is not set")

	mr := s.Open(files{".tofubot.yml": asNotepadSaves("# réglages\nguardrail: {}\napply:\n  aprovals: 1\n")})
	mr.Plan().Want(1)
	wantText(t, only(t, mr.Plans()), "line 2", "guardrails", "line 4", "approvals")

	mr.Push(files{".tofubot.yml": "var_files: [../outside.tfvars]"}).Plan().Want(1, "../outside.tfvars", "repository")
	mr.Push(files{".tofubot.yml": strings.Repeat("# filler\n", 1<<17)}).Plan().Want(1, ".tofubot.yml", "1 MiB")
}

func TestAPlanSaysThatTheLedgerHasNoPlace(t *testing.T) {
	s := start(t)
	noBucket := sandbox.Without("TOFUBOT_STATE_BUCKET")
	s.Open(files{"README.md": "no stack yet"}).Plan(noBucket).Want(0)

	mr := s.Open(files{"app/main.tf": s3Backend(s.S3.Bucket, "app") + s.Journaled("a"), "db/main.tf": s3Backend("another", "db")})
	mr.Plan(noBucket).Want(1)
	wantText(t, mr.LastPlan(), "terraform_data.a", "no place for the ledger", "TOFUBOT_STATE_BUCKET")
	mr.Push(files{"db": sandbox.Deleted}).Plan().Want(0)
	mr.Merge().Run().Want(0)
	wantList(t, "created", s.Journal(), "a")
}

func TestAPlanWarnsOfADamagedLedger(t *testing.T) {
	s := start(t)
	s.S3.Put(sandbox.LedgerKey(sandbox.Staging), []byte("{"))
	mr := s.Open(files{"app/main.tf": resource("a", "1")})
	mr.Plan().Want(0)
	wantText(t, mr.LastPlan(), "The ledger could not be read", "ledger.json")
}

func TestEveryCommandTakesTheSameDefaultEnvironment(t *testing.T) {
	s := start(t)
	const plan = `{"format_version": "1.2", "output_changes": {"o": {"actions": ["create"], "after": {"in_dev": "a-value", "in_staging": "b-value", "in_live": "c-value"}}}}`
	for _, c := range []struct{ listed, more, envFile, want, hidden string }{
		{listed: "dev live", want: "dev", hidden: "a-value"},
		{listed: "dev live", more: "default_environment: live", want: "live", hidden: "c-value"},
		{listed: "live staging", want: "staging", hidden: "b-value"},
		{listed: "live staging", envFile: "TOFUBOT_ENVIRONMENT=live", want: "live", hidden: "c-value"},
	} {
		settings := c.more + "\nenvironments:\n"
		for name := range strings.FieldsSeq(c.listed) {
			settings += "  " + name + ": {masking: {names: [in_" + name + "]}}\n"
		}
		dir := s.Checkout(s.Main, files{".tofubot.yml": settings, "app/main.tf": resource("a", "1")})
		run := func(args ...string) sandbox.Result {
			return s.Terminal(dir, sandbox.Without("TOFUBOT_ENVIRONMENT"), sandbox.FileVar("TOFUBOT_ENV_FILE", c.envFile), sandbox.Stdin(plan), sandbox.Args(args...))
		}
		run("stacks").Want(0, c.want+"/app/terraform.tfstate")
		run("plan").Want(0, c.want+"/app/terraform.tfstate")
		wantText(t, run("doctor").Log(), "checking the environment "+c.want)
		rendered := run("render", "-").Want(0).Stdout()
		wantNoText(t, rendered, c.hidden)
		wantEqual(t, "values shown", strings.Count(rendered, "-value"), 2)
	}
}

func TestAMistakeInTheEnvFileIsNamed(t *testing.T) {
	s := start(t)
	s.Open(files{"app/main.tf": resource("a", "1")}).Plan(sandbox.FileVar("TOFUBOT_ENV_FILE", "A=1\nB = opensesame\n")).Want(1, "TOFUBOT_ENV_FILE", "line 2")
	wantHidden(t, s, "opensesame")
}
