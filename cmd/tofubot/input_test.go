package main

import (
	"maps"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/sandbox"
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
