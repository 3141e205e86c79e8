package config_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
)

// load reads the variables in a process that has none but an env file's.
func load(t *testing.T, content string) (config.Env, error) {
	t.Helper()
	file, before := filepath.Join(t.TempDir(), "tofu.env"), os.Environ()
	check(t, os.WriteFile(file, []byte(content), 0o600))
	t.Cleanup(func() {
		os.Clearenv()
		for _, variable := range before {
			name, value, _ := strings.Cut(variable, "=")
			os.Setenv(name, value) // this is the restoring
		}
	})
	os.Clearenv()
	t.Setenv("HOME", "/home/ops")
	t.Setenv("TOFUBOT_ENV_FILE", file)
	return config.LoadEnv(t.Context())
}

func TestEnvFileAsPeopleWriteIt(t *testing.T) {
	const content = `#!/bin/sh
export TOFUBOT_STATE_BUCKET="state" # a comment
  export A='pa$$ "word" #é' B=two
C=bare\ word#1
D="$B-${C} \$5 \"q\" \d"
export E=~/ca.pem; export D
F="line
break"
G=
`
	for _, form := range saved(t, content) {
		env, err := load(t, form)
		check(t, err)
		equal(t, []string{env.StateBucket, env.Environment}, []string{"state", "staging"})
		equal(t, slices.Sorted(slices.Values(config.ChildEnviron("MORE=1"))), []string{
			`A=pa$$ "word" #é`, "B=two", "C=bare word#1", `D=two-bare word#1 $5 "q" \d`, "E=/home/ops/ca.pem", "F=line\nbreak", "G=", "HOME=/home/ops", "MORE=1",
		})
	}
}

func TestEnvFileMistakesQuoteNothing(t *testing.T) {
	for _, line := range []string{
		`B="hunter2`, "B = hunter2", "export B = hunter2", "B=hunter2 more", "B=$(echo hunter2)", "B=`echo hunter2`", "B=<(echo hunter2)",
		"source hunter2", "B=(hunter2)", "B: hunter2", "B=hunter2>x", "B=hunter2&", "B=${UNSET?hunter2}", "export B=“hunter2”",
	} {
		_, err := load(t, "A=hunter2\n"+line+"\n")
		says(t, err, "TOFUBOT_ENV_FILE", "line 2")
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", line, err)
		}
	}
}

func TestVariables(t *testing.T) {
	env, err := load(t, "TOFUBOT_TOKEN='pasted\n'\nCI_MERGE_REQUEST_IID=\nCI_COMMIT_REF_PROTECTED=true\nCI_SERVER_URL=u\nCI_PROJECT_PATH=a/b")
	check(t, err)
	equal(t, []any{env.Token, env.RefProtected, env.InCI(), env.GitLabURL(), env.Project()}, []any{"pasted", true, false, "u", "a/b"})
	check(t, env.Require("TOFUBOT_TOKEN", "CI_API_V4_URL", "CI_PROJECT_ID"))
	says(t, env.Require("TOFUBOT_PLAN_TOKEN", "CI_MERGE_REQUEST_IID"), "TOFUBOT_PLAN_TOKEN is not set; add", "CI_MERGE_REQUEST_IID is not set; run")

	_, err = load(t, "TOFUBOT_ENVIRONMENT=../x")
	says(t, err, "TOFUBOT_ENVIRONMENT", "only letters")
}

func TestDeadline(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for seconds, want := range map[int]time.Duration{600: 8 * time.Minute, 3600: 55 * time.Minute} {
		deadline, set := config.Env{JobTimeout: seconds, JobStartedAt: start.Format(time.RFC3339)}.Deadline(start.Add(time.Minute))
		equal(t, []any{deadline.Sub(start), set}, []any{want, true})
	}
	_, set := config.Env{}.Deadline(start)
	equal(t, set, false)
}
