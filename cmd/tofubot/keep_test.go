package main

import (
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// setByHand gives resources of app other inputs, as an apply from a laptop does, and returns the drift issue.
func setByHand(t *testing.T, s *sandbox.Sandbox, inputs map[string]string) sandbox.Thread {
	t.Helper()
	s.EditState(sandbox.Key(sandbox.Staging, "app"), func(st sandbox.State) {
		for name, input := range inputs {
			for _, attribute := range []string{"input", "output"} {
				st.Resources["terraform_data."+name][attribute] = map[string]any{"type": "string", "value": input}
			}
		}
	})
	s.Drift().Want(2)
	return s.Issue(only(t, s.GitLab.Issues()).IID)
}

func fileOf(s *sandbox.Sandbox, mr sandbox.MergeRequest, name string) string {
	return s.Git(s.Checkout(mr.Info().Source), "show", "HEAD:"+name)
}

func TestKeepMakesTheCodeMatchTheCloud(t *testing.T) {
	s := start(t)
	s.Deploy(files{
		"app/main.tf":          "variable \"size\" {}\n\n# The front end.\n" + resource("web", "old") + holds("db", "var.size") + s.CloudFile("banner", "hello"),
		"app/terraform.tfvars": "size = \"small\" # agreed with finance\n",
	})
	s.RemoveCloud("banner")
	issue := setByHand(t, s, map[string]string{"web": `${file("x")}`, "db": "large"})
	issue.Comment(s.Developer, "/keep").Run().Want(1, "needs the role")
	issue.Command("/keep terraform_data.web").Want(0)
	s.Push(s.Main, files{"README.md": "Read on.\n"}).Run().Want(0)
	s.MergeRequest(2).Rebase()
	issue.Command("/keep terraform_data.db local_file.banner").Want(0)
	wantEqual(t, "merge requests", len(s.GitLab.MergeRequests()), 2)

	mr := s.MergeRequest(2)
	wantText(t, fileOf(s, mr, "app/main.tf"), "# The front end.", `"$${file(\"x\")}"`)
	wantText(t, fileOf(s, mr, "app/terraform.tfvars"), `size = "large" # agreed with finance`)
	mr.Plan().Want(0)
	wantText(t, mr.LastPlan(), "no changes")
	mr.Merge().Run().Want(0)
	wantEqual(t, "the issue", only(t, s.GitLab.Issues()).State, "closed")
	s.Drift().Want(0)
}

func TestKeepListsWhatItCannotKeep(t *testing.T) {
	s := start(t)
	s.Always(password("first-Pa55word"))
	s.Deploy(files{
		"modules/m/main.tf": resource("inner", "1"),
		"app/main.tf": holds("computed", `upper("a")`) + holds("one", "local.both") + holds("other", "local.both") + holds("login", "var.db_password") + resource("plain", "1") +
			"locals { both = \"x\" }\nvariable \"db_password\" { sensitive = true }\n",
	})
	issue := setByHand(t, s, map[string]string{"computed": "b", "one": "y", "login": "second-Pa55word", "plain": "2"})
	issue.Command("/keep terraform_data.computed").Want(1)
	wantEqual(t, "merge requests", len(s.GitLab.MergeRequests()), 1)
	issue.Command("/keep").Want(0)
	wantText(t, issue.LastAnswer(), "(`app/main.tf:2`): the code computes `input`", "would also change `terraform_data.other`", "(`app/main.tf:11`): `input` holds a secret", "terraform_data.plain")
	wantNoText(t, fileOf(s, s.MergeRequest(2), "app/main.tf"), "Pa55word", `"y"`)
	wantHidden(t, s, "first-Pa55word", "second-Pa55word")
}

func TestKeepOverwritesNobodysCommits(t *testing.T) {
	s := start(t)
	s.Deploy(files{"app/a.tf": resource("a", "1"), "app/b.tf": resource("b", "1"), "app/c.tf": resource("c", "1")})
	issue := setByHand(t, s, map[string]string{"a": "2", "b": "2", "c": "2"})
	issue.Command("/keep terraform_data.a").Want(0)
	mr := s.MergeRequest(2)
	s.Commit(s.Developer, mr.Info().Source, mr.Info().Head, "Say why", files{"app/b.tf": "# Ours.\n" + resource("b", "1")})
	issue.Command("/keep").Want(0)
	wantText(t, issue.LastAnswer(), "someone has changed that file")
	wantEqual(t, "files with the cloud's value", strings.Count(fileOf(s, mr, "app/a.tf")+fileOf(s, mr, "app/c.tf"), `"2"`), 2)
	wantText(t, fileOf(s, mr, "app/b.tf"), "# Ours.")

	mr.Close()
	issue.Command("/keep terraform_data.b").Want(0)
	wantText(t, fileOf(s, mr, "app/b.tf"), "# Ours.")
	wantText(t, fileOf(s, s.MergeRequest(3), "app/a.tf"), `"1"`)
}

func TestKeepChangesNoOtherStack(t *testing.T) {
	s := start(t)
	sized := "variable \"size\" {}\n" + holds("db", "var.size")
	s.Deploy(files{".tofubot.yml": "var_files: [common.tfvars]\n", "common.tfvars": "size = \"small\"\n", "app/main.tf": sized, "other/main.tf": sized})
	issue := setByHand(t, s, map[string]string{"db": "large"})
	issue.Command("/keep").Want(1)
	wantText(t, issue.LastAnswer(), "(`common.tfvars:1`): the edit would also change `terraform_data.db in other`")
}

func TestKeepTakesBackNoMergedChange(t *testing.T) {
	s := start(t)
	s.Deploy(files{"app/a.tf": resource("a", "1"), "app/b.tf": s.CloudFile("b", "1")})
	reviewed(s, files{"app/a.tf": resource("a", "2")}).Merge()
	s.RemoveCloud("b")
	s.Drift().Want(2)
	issue := s.Issue(only(t, s.GitLab.Issues()).IID)
	issue.Command("/keep").Want(0)
	wantText(t, issue.LastAnswer(), "local_file.b")
	wantText(t, fileOf(s, s.MergeRequest(3), "app/a.tf"), `"2"`)
}
