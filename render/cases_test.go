package render_test

import (
	"encoding/base64"
	"os"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/render"
)

func TestCase19EveryActionIsCountedAndShown(t *testing.T) {
	body := render.PlanComment(planOf(reportOf("", must(os.ReadFile("testdata/actions.json")))))
	contains(t, body, "2 to destroy, 2 to replace, 1 with an unknown action, 2 to create, 2 to update, 2 to import, 1 to move, 2 to forget, 1 to read, 2 outputs to change\n")
	golden(t, "actions", body)
}

func TestCase20NeitherValueOfAChangedSecretAppears(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, map[string]string{"main.tf": `
		variable "marked" { sensitive = true }
		variable "db_password" {}
		resource "terraform_data" "marked" { input = var.marked }
		resource "terraform_data" "named" {
		  input = {
		    plain   = var.db_password
		    script  = "#!/bin/sh\nlogin ops ${var.db_password} --quiet\n"
		    encoded = base64encode("login ${var.db_password}")
		    zipped  = base64gzip("login ${var.db_password}")
		    url     = "https://db/?p=${urlencode(var.db_password)}"
		    json    = jsonencode({ p = var.db_password })
		    size    = "visible"
		  }
		}
		output "copy" { value = terraform_data.named.input.plain }`})
	w.run("apply", "-auto-approve", "-var=marked=OLDHUSH-1", "-var=db_password=OLDHUSH<&> 2")
	whole := render.PlanFile(planOf(reportOf("", w.plan("-var=marked=NEWHUSH-1", "-var=db_password=NEWHUSH<&> 2"))))
	contains(t, whole, "2 to update, 1 output to change", "output = (secret) → (known after apply)", `"visible"`)
	for _, leak := range []string{"HUSH", base64.StdEncoding.EncodeToString([]byte("login ")), "H4sI"} {
		if strings.Contains(whole, leak) {
			t.Errorf("%q is in\n%s", leak, whole)
		}
	}
}

func TestCascadeNamesItsRoot(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, map[string]string{
		"main.tf": `
			variable "url" {}
			resource "terraform_data" "image" { triggers_replace = var.url }
			resource "terraform_data" "unrelated" { triggers_replace = length(var.url) }
			locals { prefix = "vm/${terraform_data.image.id}" }
			resource "terraform_data" "template" { triggers_replace = local.prefix }
			module "vms" {
			  source   = "./vms"
			  template = sha1(terraform_data.template.id)
			}`,
		"vms/main.tf": `
			variable "template" {}
			resource "terraform_data" "vm" {
			  count            = 12
			  triggers_replace = var.template
			}`,
	})
	w.run("apply", "-auto-approve", "-var=url=9.img")
	contains(t, render.PlanComment(planOf(reportOf("", w.plan("-var=url=10.img")))),
		"\n- 🟠 **replace** `terraform_data.image`: `triggers_replace` changes from `\"9.img\"` to `\"10.img\"`, which also replaces 13 other resources\n"+
			"  - 🟠 **replace** `terraform_data.template`: `triggers_replace` changes\n"+
			"  - 🟠 **replace** 12 × `module.vms.terraform_data.vm[*]` (`0–11`): `triggers_replace` changes\n"+
			"- 🟠 **replace** `terraform_data.unrelated`")
}
