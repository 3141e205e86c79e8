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
