package main

import (
	"encoding/base64"
	"net/url"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

const secretsCode = `
variable "db_password" {}
variable "licence" { sensitive = true }
resource "random_password" "made" {
  length  = 24
  special = false
}
resource "terraform_data" "copies" {
  input = {
    init = base64encode("#cloud-config\nlogin: ${var.db_password}\n")
    url  = "https://db.example.org/?p=${urlencode(var.db_password)}"
    json = jsonencode({ note = "licensed as ${nonsensitive(var.licence)}" })
  }
}
resource "terraform_data" "talks" {
  provisioner "local-exec" { command = "echo ${nonsensitive(random_password.made.result)}; exit 1" }
}
output "greeting" { value = "log in with ${nonsensitive(random_password.made.result)}" }
`

// The secrets pass through a plan, a failed apply, a rotation and a drift issue.
func TestNoSecretLeavesAnyJob(t *testing.T) {
	const first, second, licence = "first pa$$/word+1", "second pa$$/word+2", "LIC-7f3a-91c2"
	s := start(t)
	s.Always(sandbox.Var("TF_VAR_db_password", first), sandbox.Var("TF_VAR_licence", licence))
	mr := s.Open(files{"app/main.tf": secretsCode})
	mr.Plan().Want(0)
	wantText(t, only(t, mr.Plans()), "https://db.example.org/?p=(secret)", "licensed as (secret)")
	mr.Merge().Run().Want(1, "echo (secret)")

	s.Always(sandbox.Var("TF_VAR_db_password", second))
	s.Drift().Want(2)
	wantText(t, only(t, s.GitLab.Issues()).Description, "terraform_data.copies", "(secret)")

	made, _ := s.State("app").Resources["random_password.made"]["result"].(string)
	wantEqual(t, "the length of the password that the apply made", len(made), 24)
	wantHidden(t, s, made, licence)
	for _, password := range []string{first, second} {
		wantHidden(t, s, password, url.QueryEscape(password), base64.StdEncoding.EncodeToString([]byte("#cloud-config\nlogin: "+password+"\n")))
	}
}

// Each job's password is an ordinary word in the plan, which only that job masks.
func TestJobsWithDifferentCredentialsAgreeOnAPlan(t *testing.T) {
	clouds := func(password string) sandbox.Option {
		return sandbox.FileVar("OS_CLIENT_CONFIG_FILE", "clouds:\n  site:\n    auth:\n      password: "+password+"\n")
	}
	s := start(t)
	mr := s.Open(files{"app/main.tf": sandbox.Resource("names", "northwind southwind eastwind westwind")})
	mr.Plan(sandbox.Var("OS_PASSWORD", "northwind"), clouds("eastwind")).Want(0)
	wantText(t, only(t, mr.Plans()), "(secret) southwind (secret) westwind")
	mr.Merge().Run(sandbox.Var("OS_PASSWORD", "southwind"), clouds("westwind")).Want(0)
	wantResources(t, s, "app", "terraform_data.names")
}
