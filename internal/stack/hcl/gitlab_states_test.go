package hcl_test

import (
	"fmt"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/stack/hcl"
)

const ownStates = "https://gitlab.test/api/v4/projects/42/terraform/state/"

// inGitLab reads the stack app in a job whose variables are meant for another state.
func inGitLab(t *testing.T, settings, code string) *stack.Stack {
	t.Helper()
	root := t.TempDir()
	file, err := config.Parse([]byte("state: gitlab\n" + settings))
	if err == nil {
		err = txtar.Write(txtar.Parse([]byte("-- app/main.tf --\n"+code+"\n")), root)
	}
	if err != nil {
		t.Fatal(err)
	}
	variables := map[string]string{"CI_JOB_TOKEN": "job", "TF_HTTP_ADDRESS": ownStates + "other", "TF_HTTP_LOCK_ADDRESS": ownStates + "other/lock"}
	o := stack.Options{Environment: "eu.1", Project: config.Project{API: "https://gitlab.test/api/v4", ID: "42"}, Getenv: func(name string) string { return variables[name] }}
	o.Settings, _ = file.For("eu.1")
	set, err := hcl.Discover(root, o)
	if err != nil {
		t.Fatal(err)
	}
	return set.Get("app")
}

func TestAStateInGitLabHasItsOwnNameAndItsOwnLock(t *testing.T) {
	block := func(settings string) string { return "terraform {\n backend \"http\" {\n" + settings + "\n}\n}" }
	for name, s := range map[string]*stack.Stack{
		"eu_1--app": inGitLab(t, "", ""),
		"other":     inGitLab(t, "", block("")),
		"given":     inGitLab(t, "stacks: {app: {state_key: given}}", block("")),
		"written":   inGitLab(t, "", block(fmt.Sprintf("address = %q", ownStates+"written"))),
	} {
		equal(t, fmt.Sprint(s.Backend, " ", s.Backend.Pass["lock_address"], s.Broken, s.Login["TF_HTTP_PASSWORD"]), fmt.Sprintf("gitlab:%s %s%[1]s/lock[]job", name, ownStates))
	}
}

func TestTheJobsTokenGoesToNoOtherServer(t *testing.T) {
	for settings, refused := range map[string]bool{
		`address = "` + ownStates + `net"`:                                                  false,
		`address = "https://other.test/s", username = ""`:                                   false,
		`address = "https://other.test/s", username = "a", password = "b"`:                  false,
		`address = "https://other.test/s"`:                                                  true,
		`address = "https://other.test/s", username = "ana"`:                                true,
		`address = "https://gitlab.test.other.test/api/v4/projects/42/terraform/state/net"`: true,
		`address = data.external.where.result.address`:                                      true,
	} {
		s := inGitLab(t, "", "data \"terraform_remote_state\" \"up\" {\n backend = \"http\"\n config = {"+settings+"}\n}")
		if len(s.Broken) > 0 != refused {
			t.Errorf("%s: got %v", settings, s.Broken)
		}
	}
}
