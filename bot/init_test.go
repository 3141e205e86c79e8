package bot_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/bot"
)

func TestInitGivesEachEnvironmentItsOwnStacks(t *testing.T) {
	const (
		bare       = `resource "terraform_data" "a" {}` + "\n"
		configured = bare + `provider "random" {}` + "\n"
		module     = bare + `variable "name" {}` + "\n"
	)
	for name, c := range map[string]struct {
		files map[string]string
		want  map[string]string // each environment's stacks, with their states if that matters
	}{
		"one root": {map[string]string{"main.tf": module}, map[string]string{"staging": "."}},
		"a folder for each": {
			map[string]string{"envs/prod/main.tf": bare, "envs/dev/main.tf": bare, "envs/dev/db/main.tf": bare, "dns/main.tf": bare},
			map[string]string{"dev": "envs/dev envs/dev/db", "prod": "dns envs/prod"},
		},
		"a folder in each service": {
			map[string]string{"app/test/main.tf": configured, "app/production/main.tf": bare, "net [old]/test/main.tf": configured},
			map[string]string{"test": "app/test net [old]/test", "production": "app/production"},
		},
		"examples, tests and unused modules": {
			map[string]string{
				"net/main.tf": configured, "examples/basic/main.tf": configured, "modules/vm/main.tf": configured, "modules/vm/examples/a/main.tf": configured,
				"lib/dns/main.tf": module, "tf-modules/db/main.tf": bare, "test/fixture/main.tf": configured, "quota/main.tf": bare,
			},
			map[string]string{"staging": "net quota"},
		},
		"an earlier install that took two environments for one": {
			map[string]string{"dev/main.tf": bare, "prod/main.tf": bare, ".gitlab-ci.yml": "include: [{component: host/tools/tofubot/tofubot@v1}]"},
			map[string]string{"dev": "dev=s3://states/staging/dev/terraform.tfstate", "prod": "prod=s3://states/staging/prod/terraform.tfstate"},
		},
		"an earlier install with one": {
			map[string]string{"prod/main.tf": bare, "examples/a/main.tf": configured, ".gitlab-ci.yml": "include: [{component: host/tools/tofubot/tofubot@v1}]"},
			map[string]string{"staging": "examples/a prod"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := startSetupProject(t)
			for _, file := range []string{"network", ".tofubot.yml", ".gitlab", ".gitlab-ci.yml"} {
				p.check(os.RemoveAll(filepath.Join(p.dir, file)))
			}
			for file, content := range c.files {
				p.write(file, content)
			}
			p.merge()
			var said strings.Builder
			p.check(bot.Init(t.Context(), bot.InitOptions{Dir: p.dir, Stdout: &said}))
			for environment, want := range c.want {
				p.export("TOFUBOT_ENVIRONMENT="+environment, "TOFUBOT_STATE_BUCKET=states")
				var out strings.Builder
				var listed struct {
					Stacks []struct {
						Name, State string
						Problems    []string
					}
				}
				p.check(bot.Stacks(t.Context(), bot.StacksOptions{Dir: p.dir, Stdout: &out, JSON: true, Base: "HEAD"}))
				p.check(json.Unmarshal([]byte(out.String()), &listed))
				var got []string
				for _, s := range listed.Stacks {
					if strings.Contains(want, "=") {
						s.Name += "=" + s.State
					}
					got = append(append(got, s.Name), s.Problems...)
				}
				if strings.Join(got, " ") != want {
					t.Errorf("%s has %q, want %q:\n%s\n%s", environment, got, want, p.read(".tofubot.yml"), &said)
				}
				p.wantIn(p.read(ownFile)+said.String(), environment+"/plan")
			}
		})
	}
}
