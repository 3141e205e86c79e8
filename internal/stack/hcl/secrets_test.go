package hcl_test

import (
	"testing"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/stack/hcl"
)

func secretsOf(s *stack.Stack) *secret.Set {
	m := secret.New(secret.Rules{})
	s.Secrets(m)
	return m
}

func TestSecretsKnownBeforeAPlan(t *testing.T) {
	m := secretsOf(discover(t, `
-- main.tf --
variable "quiet" { sensitive = true }
variable "rhel_subscription_password" {}
variable "vms" {}
variable "name" {}
variable "key_file" { default = "~/id_rsa" }
terraform {
  backend "s3" { secret_key = "backend-value" }
  encryption {
    key_provider "pbkdf2" "k" { passphrase = "encryption-value" }
  }
}
locals {
  private_key = data.x.y.use ? file(var.key_file) : ""
  marked      = sensitive("marked-value")
  settings    = jsondecode(file("settings.json"))
  script      = file("script.sh")
}
module "install" {
  source      = "./install"
  pull_secret = "${file("data/pull.txt")}${random_id.x.hex}"
  plain       = "module-value"
}
resource "a" "b" {
  key_pair = "pair-name"
  token    = local.settings.access
  metadata = merge(data.x.y.z, { db_password = "nested-value" })
  provisioner "remote-exec" {
    connection { password = "connection-value" }
  }
}
-- install/main.tf --
variable "plain" { sensitive = true }
-- terraform.tfvars --
rhel_subscription_password = "file-value"
name                       = "server-name"
vms                        = [{ host = "host-name", extra_users = [{ password = "q7zk" }] }]
undeclared_token           = "undeclared-value"
-- settings.json --
{"access": "json-value", "image": "a-long-image-name-here"}
-- script.sh --
script-text
-- ../ci/pull --
pull-value
-- ../ci/id_rsa --
key-value
-- .tofubot.yml --
files: {data/pull.txt: PULL}
`, "TF_VAR_quiet=environment-value", "PULL=$CI/pull", "HOME=$CI", "TOFUBOT_STATE_BUCKET=bucket-name").Get("."))
	for _, value := range []string{
		"environment-value", "file-value", "q7zk", "undeclared-value", "backend-value", "encryption-value", "key-value",
		"marked-value", "pull-value", "module-value", "json-value", "nested-value", "connection-value",
	} {
		equal(t, m.Hide("saw "+value), "saw "+secret.Mask)
	}
	const readable = "server-name host-name pair-name script-text a-long-image-name-here bucket-name"
	equal(t, m.Hide(readable), readable)
}

func TestCommitted(t *testing.T) {
	root := write(t, `
-- app/main.tf --
variable "quiet" { sensitive = true }
-- app/terraform.tfstate --
-- app/terraform.tfstate.backup --
-- app/pulled.json --
{"version": 4, "serial": 3, "lineage": "x"}
-- app/data.json --
{"serial": 3}
-- app/var.tfvars --
password  = "<password>"
api_token = ""
secret    = "CHANGE_ME"
key_pair  = "deployer"
# admin_password = "commented out"
-- app/real.auto.tfvars.json --
{"quiet": "hidden", "database": "postgres://app:hunter2@db/app"}
-- secrets/vms.tfvars --
vms    = [{ name = "a", extra_users = [{ name = "b", password = "q7zk" }] }]
api_tokens = { key-is-secret-too = "alice" }
-- unchanged.tfstate --
`)
	equal(t, hcl.Committed(root, []string{
		"secrets/vms.tfvars", "app/var.tfvars", "app/real.auto.tfvars.json", "app/terraform.tfstate", "app/terraform.tfstate.backup",
		"app/pulled.json", "app/data.json", "deleted.tfstate", "deleted.tfvars",
	}, secret.New(secret.Rules{})), []report.Finding{
		report.Find(report.Warning, report.CommitsSecret, "file", "app/real.auto.tfvars.json").Listing([]string{"database", "quiet"}),
		report.Find(report.Warning, report.CommitsSecret, "file", "secrets/vms.tfvars").Listing([]string{"api_tokens", "vms[0].extra_users[0].password"}),
		report.Find(report.Warning, report.CommitsState).Listing([]string{"app/pulled.json", "app/terraform.tfstate", "app/terraform.tfstate.backup"}),
	})
}
