package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

func withInput(name, expression string) string {
	return fmt.Sprintf("resource \"terraform_data\" %q {\n  input = %s\n}\n", name, expression)
}

func TestStacksInOneFolderHaveTheirOwnStateAndPlanAtOnce(t *testing.T) {
	s := start(t)
	// Each plan goes on only once the other has begun.
	meet := fmt.Sprintf(`data "external" "meet" {
  program = ["sh", "-c", "touch %[1]s.$CI_JOB_ID.$ZONE; until [ $(ls %[1]s.$CI_JOB_ID.* | wc -l) = 2 ]; do sleep 0.1; done; echo {}"]
}
`, s.CloudPath("met"))
	const north = "stacks:\n  north:\n    dir: app\n    workspace: north\n    variables: {size: 1}\n    env: {ZONE: n, TF_VAR_zone: $PREFIX-n}\n"
	const south = "  south:\n    dir: app\n    backend: {key: old/south.tfstate}\n    variables: {size: %d}\n    env: {ZONE: s, TF_VAR_zone: s$$}\n"
	s.SetVariable("PREFIX", "az")
	code := "variable \"size\" {}\nvariable \"zone\" {}\n" + withInput("a", `"${terraform.workspace} ${var.size} ${var.zone}"`)
	first := s.Deploy(files{".tofubot.yml": north + fmt.Sprintf(south, 2), "app/main.tf": code + meet, "app/backend.tf": s3Backend(s.S3.Bucket, "app.tfstate")},
		sandbox.BeforeScript(`[ "$CI_PIPELINE_SOURCE" != push ] || touch `+s.CloudPath("met")+`.$CI_JOB_ID.n `+s.CloudPath("met")+`.$CI_JOB_ID.s`))
	wantText(t, first.LastPlan(), "| `north` |", "| `south` |")
	wantEqual(t, "north", s.StateAt("env:/north/app.tfstate").Input("a"), any("north 1 az-n"))
	wantEqual(t, "south", s.StateAt("old/south.tfstate").Input("a"), any("default 2 s$"))

	// A stack that joins a folder is new, and the others are left alone.
	s.Push(s.Main, files{"app/main.tf": code}).Run().Want(0)
	second := s.Deploy(files{".tofubot.yml": north + fmt.Sprintf(south, 3) + "  west: {dir: app, workspace: west, variables: {size: 4, zone: w}}\n"})
	wantNoText(t, second.LastPlan(), "`north`")
	wantEqual(t, "south", s.StateAt("old/south.tfstate").Input("a"), any("default 3 s$"))
	wantEqual(t, "west", s.StateAt("env:/west/app.tfstate").Input("a"), any("west 4 w"))
}

func TestBeforePreparesOneStackAndItsSecretsStayHidden(t *testing.T) {
	const password, key, token = "decrypted-Zq8x1", "from-yaml-K2m9p", "exported-T7v4c"
	s := start(t)
	s.WriteCloud("vault", fmt.Sprintf("db_password = %q\n", password))
	s.WriteCloud("vault.yaml", "api_key: "+key)
	s.WriteCloud("token", token)
	settings := fmt.Sprintf(`stacks:
  db:
    var_files: [db/secret.tfvars]
    before:
      - cp %[1]s secret.tfvars && cp %[1]s.yaml keys.yaml
      - export TF_VAR_owner="$STACK-$(cat ../owner.txt)" SERVICE_TOKEN=$(cat %[2]s)
      - ADMIN_PASSWORD=$(rev %[2]s); echo "as $ADMIN_PASSWORD"
      - cut -d'"' -f2 secret.tfvars; cut -d' ' -f2 keys.yaml; echo "sent $SERVICE_TOKEN"; env | grep -c ^TOFUBOT_ | sed 's/^/ours:/'
  broken:
    before: ['cp %[1]s x.auto.tfvars', 'cut -d\" -f2 x.auto.tfvars && false', 'echo went on']
  moves:
    before: ["printf 'terraform {\\n backend \"local\" {}\\n}' > backend.tf"]
`, s.CloudPath("vault"), s.CloudPath("token"))
	mr := s.Open(files{
		".tofubot.yml": settings, "owner.txt": "ops", "broken/main.tf": resource("a", "1"), "moves/main.tf": resource("a", "1"),
		"db/main.tf": "variable \"db_password\" {}\nvariable \"owner\" {}\n" + withInput("login", `"${var.owner}:${var.db_password}"`),
	})
	plan := mr.Plan().Want(1, "ours:0", "sent ")
	wantText(t, mr.LastPlan(), "failed in 2 of 3 stacks", "before commands failed", "db-ops:", "The stack's state is at local")
	wantNoText(t, plan.Log(), "went on")
	wantEqual(t, "what is left in the checkout", s.Git(plan.Dir, "status", "--short", "--", "db", "broken", "moves"), "")
	mr.Merge().Run().Want(1)
	wantEqual(t, "the login", s.State("db").Input("login"), any("db-ops:"+password))

	owner := s.Open(files{"owner.txt": "dba"})
	owner.Plan()
	wantText(t, owner.LastPlan(), "db-dba:")
	wantHidden(t, s, password, key, token, "c4v7T-detropxe")
}

func TestEachStackGetsItsOwnToolAndAnotherVersionIsNamed(t *testing.T) {
	s := start(t)
	tool, bin := sure(testenv.Tool())(t), t.TempDir()
	// Like tenv's, it takes the version from the variable, and so it says that it is that one.
	proxy := fmt.Sprintf("#!/bin/sh\n[ \"$1\" = version ] && echo \"OpenTofu v${TOFUENV_TOFU_VERSION:-1.11.0}\" && exit\n"+
		"[ \"$1\" = plan ] && echo \"$(basename \"$PWD\")=$TOFUENV_TOFU_VERSION\" >>%s\nexec %s \"$@\"\n", s.CloudPath("journal"), tool)
	for _, name := range []string{"tofu", "tenv"} {
		must(t, os.WriteFile(filepath.Join(bin, name), []byte(proxy), 0o700))
	}
	mr := s.Open(files{
		".opentofu-version": "1.10.3\r\n", "a/main.tf": resource("a", "1"), "b/main.tf": resource("b", "1"), "b/.opentofu-version": "v1.10.7\n",
		"c/main.tf": resource("c", "1"), ".tofubot.yml": "parallelism: 1\nstacks:\n  b: {binary: " + filepath.Join(bin, "tofu") + "}\n  c: {binary: tools/none}\n",
	})
	mr.Plan().Want(1)
	wantText(t, mr.LastPlan(), "`.opentofu-version` asks for `OpenTofu 1.10.3`", "`b/.opentofu-version` asks for `OpenTofu 1.10.7`, and this plan is by `OpenTofu 1.11.0`", `binary is "tools/none"`)

	mr.Push(files{"c/main.tf": sandbox.Deleted, ".tofubot.yml": "parallelism: 1\n"})
	mr.Plan(sandbox.Var("PATH", bin+":"+os.Getenv("PATH"))).Want(0)
	wantNoText(t, mr.LastPlan(), "asks for")
	wantEqual(t, "the versions", strings.Join(s.Journal(), " "), "b= a=1.10.3 b=1.10.7")
}
