package install

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/stack/hcl"
)

func backend(dir, settings string) string {
	return fmt.Sprintf("-- %s/main.tf --\nterraform {\n  backend \"s3\" {\n%s\n  }\n}\n", dir, settings)
}

// proposal returns the settings for a repository, what init says of them, and each stack's state and order under them.
func proposal(t *testing.T, files string) (settings, notes, stacks string) {
	t.Helper()
	root, archive := t.TempDir(), txtar.Parse([]byte(files))
	r := Repository{CIFile: RootFile, Read: func(name string) string {
		data, _ := os.ReadFile(filepath.Join(root, name))
		return string(data)
	}}
	for _, file := range archive.Files {
		r.Paths = append(r.Paths, filepath.Clean(file.Name))
	}
	slices.Sort(r.Paths)
	err := txtar.Write(archive, root)
	discover := func(content, environment string) *stack.Set {
		file, parseErr := config.Parse([]byte(content))
		if parseErr != nil || err != nil {
			t.Fatal(err, parseErr, content)
		}
		o := stack.Options{Environment: environment, Config: file, Bucket: "new", Getenv: func(name string) string { return map[string]string{"CI_PROJECT_NAME": "infra"}[name] }}
		o.Settings, _ = file.For(environment)
		set, _ := hcl.Discover(root, o)
		return set
	}
	r.Stacks = discover("", "staging").Stacks
	settings, said := Settings(r)
	if atlantis := r.Read(AtlantisFile); atlantis != "" {
		settings, said, err = FromAtlantis(atlantis, r)
	}
	discover(settings, "")
	file, _ := config.Parse([]byte(settings))
	for _, environment := range file.EnvironmentsOr("staging") {
		for _, s := range discover(settings, environment).Stacks {
			stacks += fmt.Sprintf("\n%s %s %s %v", environment, s.Name, s.Backend, s.DependsOn)
			if len(s.Broken)+len(s.Findings) > 0 {
				stacks += fmt.Sprint(s.Broken, s.Findings)
			}
		}
	}
	return settings, strings.Join(said, "\n"), stacks
}

func wantStacks(t *testing.T, got, want, settings string) {
	t.Helper()
	if got != want {
		t.Errorf("got%s\nwant%s\n%s", got, want, settings)
	}
}

func TestAtlantisProjectsKeepTheirStates(t *testing.T) {
	settings, notes, stacks := proposal(t, backend("app", `bucket = "b"`+"\n"+`key = "app"`)+backend("net", "")+backend("dns", "")+backend("old", "")+
		backend("app/nested", "")+backend("custom", `bucket = "b"`+"\n"+`key = "custom"`)+`
-- app/env/prod.tfvars --
-- net/vars/dev.tfvars --
-- net/vars/prod.tfvars --
-- dns/prod.hcl --
bucket = "b"
key = "zones"
-- atlantis.yaml --
version: 3
x-base: &base
  terraform_version: v1.9.4
  apply_requirements: [approved]
  autoplan: {when_modified: ["*.tf", "../shared/**/*.yaml"]}
projects:
  - {<<: *base, name: app-dev, dir: ./app, workspace: dev, execution_order_group: 2}
  - {<<: *base, name: app-prod, dir: app/, workspace: prod, depends_on: [net-prod, app-dev]}
  - {name: net-dev, dir: net, workspace: dev, workflow: keyed, execution_order_group: 1}
  - {name: net-prod, dir: net, workspace: prod, workflow: keyed}
  - {dir: dns, workflow: filed}
  - {name: unselected, dir: custom, workspace: fast, workflow: scripted}
  - {name: selected, dir: custom, workspace: blue, workflow: selecting}
workflows:
  keyed:
    plan:
      steps:
        - env: {name: TEAM, command: echo ops}
        - init: {extra_args: [-backend-config, bucket=b, '-backend-config="key=$TEAM/$REPO_REL_DIR"', -reconfigure]}
        - plan: {extra_args: ["-var-file vars/$WORKSPACE.tfvars", -parallelism=2]}
  filed:
    plan:
      steps:
        - run: rm -rf .terraform && terraform init -backend-config=prod.hcl -backend-config=key=$BASE_REPO_NAME/zones
        - plan
  scripted:
    plan: {steps: [run: 'terraform$ATLANTIS_TERRAFORM_VERSION plan -no-color -out $PLANFILE | tee log']}
    apply: {steps: [run: terraform apply "$PLANFILE"]}
  selecting:
    plan:
      steps:
        - run: |
            terraform workspace select $WORKSPACE || terraform workspace new $WORKSPACE
            terraform plan -out=$PLANFILE
`)
	wantStacks(t, stacks, `
dev net-dev s3://b/env:/dev/ops/net []
dev app-dev s3://b/env:/dev/app [net-dev]
prod net-prod s3://b/env:/prod/ops/net []
prod app-prod s3://b/env:/prod/app [net-prod]
prod dns s3://b/infra/zones []
prod selected s3://b/env:/blue/custom []
prod unselected s3://b/custom []`, settings)
	wantIn(t, settings, "when: command", "after: dev", "approvals: 1", "- app/env/prod.tfvars", "- net/vars/dev.tfvars", "- shared/**/*.yaml",
		"binary: terraform", "TFENV_TERRAFORM_VERSION: 1.9.4", "TF_CLI_ARGS_plan: -parallelism=2", "- rm -rf .terraform")
	wantIn(t, notes, "atlantis.yaml:8: app-dev is no stack of the environment", "atlantis.yaml:12: No step of unselected selects", "old is left out")
}

func TestWhatAtlantisDoesAndTofubotCannotIsListedWithItsLine(t *testing.T) {
	lines := []string{
		"version: 3",
		"automerge: true",
		"delete_source_branch_on_merge: true #!",
		"projects:",
		"  - dir: a",
		"    workflow: w",
		"    branch: /release-.*/ #!",
		"    terraform_version: v0.13.7 #!",
		"    colour: blue #!",
		"    apply_requirements: [undiverged, signed] #!",
		"    autoplan:",
		"      enabled: false #!",
		"      when_modified: ['!*.md'] #!",
		"  - {dir: b, workflow: on-the-server} #!",
		"  - {dir: gone} #!",
		"workflows:",
		"  unused: {} #!",
		"  w:",
		"    policy_check: {} #!",
		"    plan:",
		"      steps:",
		"        - env: {name: PRICE, value: $5}",
		"        - env: {name: TOKEN, command: vault read x}",
		"        - run: cd .. && sops -d $DIR/$WORKSPACE.enc > $DIR/x.auto.tfvars",
		"        - run: echo $PULL_NUM #!",
		"        - multienv: ./env.sh #!",
		"        - init",
		"        - run: tflint #!",
		"        - run: terraform validate #!",
		"        - plan: {extra_args: [-target=x, -var, a=b c]} #!",
		"        - run: infracost breakdown #!",
		"    apply:",
		"      steps:",
		"        - apply",
		"        - run: ./notify #!",
	}
	complete := `bucket = "b"` + "\n" + `key = `
	settings, notes, _ := proposal(t, backend("a", complete+`"a"`)+backend("b", complete+`"b"`)+"-- atlantis.yaml --\n"+strings.Join(lines, "\r\n"))
	for i, line := range lines {
		at := fmt.Sprintf("atlantis.yaml:%d:", i+1)
		if want := strings.HasSuffix(line, "#!"); strings.Contains(notes, at) != want || strings.Contains(settings, at) != want {
			t.Errorf("%q: listed is not %v in\n%s", line, want, notes)
		}
	}
	wantIn(t, settings, "merge_after: true", "PRICE: $$5", "WORKSPACE: default", "DIR=$PWD", "vault read x", "); export TOKEN", "- tflint")
}

func TestBackendFilesGiveEachEnvironmentItsState(t *testing.T) {
	file := func(name, key string) string { return fmt.Sprintf("-- %s --\nbucket = \"b\"\nkey = %q\n", name, key) }
	settings, _, stacks := proposal(t, backend(".", "")+file("envs/dev/backend.hcl", "d")+file("envs/prod/backend.hcl", "p")+"-- envs/prod/terraform.tfvars --\n")
	wantStacks(t, stacks, "\ndev . s3://b/d []\nprod . s3://b/p []", settings)
	wantIn(t, settings, "- envs/prod/terraform.tfvars")

	settings, notes, stacks := proposal(t, backend("infra/net", "")+backend("infra/db-main", "")+
		file("envs/dev/db-backend.hcl", "1")+file("envs/dev/backend.hcl", "dev/net/state")+file("envs/dev/other.tfbackend", "3"))
	wantStacks(t, stacks, "\ndev infra/db-main s3://b/1 []\ndev infra/net s3://b/dev/net/state []", settings)
	wantIn(t, notes, "other.tfbackend looks like backend settings")
}

func TestAKeyThatAShellWorksOutIsKeptOrItsLineIsListed(t *testing.T) {
	const initWith, plan = "terraform init -backend-config=key=", "; terraform plan"
	for script, want := range map[string]string{
		initWith + "${DIR##*/}/state" + plan:                     "app/state",
		initWith + "${PWD##*/}.state" + plan:                     "app.state",
		"export K=team/$PROJECT_NAME; " + initWith + "$K" + plan: "team/x",
		"export TF_WORKSPACE=blue; " + initWith + "k" + plan:     "env:/blue/k",
		initWith + "${BASE_REPO_NAME#in}" + plan:                 "",
		initWith + "${STAGE:-live}" + plan:                       "",
		initWith + "$DIR" + plan:                                 "",
		". ./vars.sh; " + initWith + "$K" + plan:                 "",
		"cd sub && " + initWith + "k" + plan:                     "",
		"aws-vault exec p -- " + initWith + "k; make plan":       "",
		initWith + "k; terraform plan | conftest test -":         "",
	} {
		_, notes, stacks := proposal(t, backend("app", `bucket = "b"`)+
			"-- atlantis.yaml --\nprojects: [{name: x, dir: app, workflow: w}]\nworkflows:\n  w: {plan: {steps: [run: '"+script+"']}}")
		if listed := strings.Contains(notes, "atlantis.yaml:3:"); listed != (want == "") || !listed && stacks != "\nstaging x s3://b/"+want+" []" {
			t.Errorf("%s gives%s\n%s", script, stacks, notes)
		}
	}
}
