package install

import (
	"strings"
	"testing"
)

func TestStatesInGitLabKeepTheNamesThatTheCIFilesGive(t *testing.T) {
	const http = "terraform {\n  backend \"http\" {}\n}\n"
	for name, c := range map[string]struct{ files, want, note string }{
		"the component's default": {"-- main.tf --\n" + http + `-- .gitlab-ci.yml --
include: [{component: gitlab.com/components/opentofu/full-pipeline@3.1.0}]
`, "\nstaging . gitlab:default []", ""},
		"the component twice, in an included file with CRLF": {"-- tf/main.tf --\n" + http + "-- .gitlab-ci.yml --\ninclude: ci/tofu.yml\n-- ci/tofu.yml --\n" + strings.ReplaceAll(`include:
  - component: $CI_SERVER_FQDN/components/opentofu/validate-plan-apply@2
    inputs: {root_dir: ./tf/, state_name: production}
  - component: $CI_SERVER_FQDN/components/opentofu/validate-plan-apply@2
    inputs: {root_dir: tf, state_name: staging}
  - component: $CI_SERVER_FQDN/components/opentofu/fmt@2
    inputs: {root_dir: tf}
`, "\n", "\r\n"), "\nstaging tf gitlab:staging []\nproduction tf gitlab:production []", ""},
		"the old template": {"-- infra/main.tf --\n" + http + `-- .gitlab-ci.yml --
include: [{template: Terraform.gitlab-ci.yml}]
variables: {TF_ROOT: "${CI_PROJECT_DIR}/infra", TF_STATE_NAME: {value: cloud}}
`, "\nstaging infra gitlab:cloud []", ""},
		"jobs of its own, with a matrix": {"-- net/main.tf --\n" + http + "-- db/main.tf --\n" + http + `-- .gitlab-ci.yml --
.tofu:
  variables:
    TF_HTTP_ADDRESS: ${CI_API_V4_URL}/projects/${CI_PROJECT_ID}/terraform/state/team%2F${PART}
  before_script: [cd $PART]
apply:
  extends: .tofu
  script: tofu apply
  parallel: {matrix: [{PART: [net, db]}]}
`, "\nstaging db gitlab:team/db []\nstaging net gitlab:team/net []", ""},
		"a name that only a job knows": {"-- main.tf --\n" + http + `-- .gitlab-ci.yml --
plan: {variables: {TF_STATE_NAME: $CI_COMMIT_REF_SLUG}, script: [gitlab-terraform plan]}
`, "\nstaging . http []", "do not tell each state's name"},
	} {
		t.Run(name, func(t *testing.T) {
			settings, notes, stacks := proposal(t, c.files)
			if wantStacks(t, stacks, c.want, settings); !strings.Contains(notes, c.note) {
				t.Errorf("the notes lack %q:\n%s", c.note, notes)
			}
		})
	}
}

func TestAStatesNameIsReadOrLeftOpenAndNeverGuessed(t *testing.T) {
	const (
		component  = "components/opentofu/"
		production = "\nproduction . gitlab:production []"
		open       = "\nstaging . http []"
	)
	for ci, want := range map[string]string{
		"include: [{component: x/" + component + "job-templates@2, inputs: {state_name: production}}]\nplan: {extends: ['.opentofu:plan']}":              production,
		"include: [{component: x/" + component + "full-pipeline@2, inputs: {state_name: production}}, {component: x/" + component + "module-release@2}]": production,
		"include: [{template: Terraform.gitlab-ci.yml}]\nbuild: {variables: {TF_STATE_NAME: production}}":                                                production,
		"workflow: {rules: [{if: $A, variables: {TF_STATE_NAME: production}}]}\nplan: {script: gitlab-terraform plan}":                                   production,
		"plan: {script: [export TF_STATE_NAME=production, gitlab-terraform plan]}":                                                                       production,
		"variables: {TF_STATE_NAME: dev}\nplan: {script: gitlab-terraform plan, rules: [{if: $A, variables: {TF_STATE_NAME: production}}, {if: $B}]}":    "\ndev . gitlab:dev []" + production,
		".v: {variables: {TF_STATE_NAME: production}}\nplan: {script: gitlab-terraform plan, variables: !reference [.v, variables]}":                     open,
		"include: [{project: ops/ci, file: tofu.yml}]\nplan: {extends: .theirs, script: gitlab-terraform plan}":                                          open,
		"variables: {TF_HTTP_ADDRESS: $CI_API_V4_URL/projects/9999/terraform/state/core}\nplan: {script: tofu plan}":                                     open,
	} {
		settings, notes, stacks := proposal(t, "-- main.tf --\nterraform {\n  backend \"http\" {}\n}\n-- .gitlab-ci.yml --\n"+ci+"\n")
		if wantStacks(t, stacks, want, ci+"\n"+settings); want == open && !strings.Contains(notes, "do not tell") {
			t.Errorf("%s\nhas only the notes %s", ci, notes)
		}
	}
}

func TestAStateInGitLabKeepsItsVarFileAndItsNeighbourItsBackendFile(t *testing.T) {
	settings, _, stacks := proposal(t, backend("s", "")+`-- s/prod.s3.tfbackend --
bucket = "old"
key = "s.tfstate"
-- g/main.tf --
-- g/prod.tfvars --
-- .gitlab-ci.yml --
variables: {TF_ROOT: g, TF_STATE_NAME: prod}
apply: {script: gitlab-terraform apply}
plan: {script: gitlab-terraform plan -var-file=prod.tfvars}
`)
	if wantStacks(t, stacks, "\nprod g gitlab:prod []\nprod s s3://old/s.tfstate []", settings); !strings.Contains(settings, "g/prod.tfvars") {
		t.Errorf("no var file in\n%s", settings)
	}
}
