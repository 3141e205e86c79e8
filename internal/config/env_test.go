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

func readEnvFile(t *testing.T, content string) (map[string]string, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "tofu.env")
	check(t, os.WriteFile(file, []byte(content), 0o600))
	return config.ReadEnvFile(file, []string{"HOME=/home/ops", "B=replaced"})
}

// load reads the variables where there are none but an env file's.
func load(t *testing.T, content string) (config.Env, error) {
	t.Helper()
	variables, err := readEnvFile(t, content)
	check(t, err)
	return config.ParseEnv(t.Context(), func(name string) (string, bool) {
		value, set := variables[name]
		return value, set
	})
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
		variables, err := readEnvFile(t, form)
		check(t, err)
		equal(t, variables, map[string]string{
			"TOFUBOT_STATE_BUCKET": "state", "A": `pa$$ "word" #é`, "B": "two", "C": "bare word#1", "D": `two-bare word#1 $5 "q" \d`,
			"E": "/home/ops/ca.pem", "F": "line\nbreak", "G": "",
		})
	}
	equal(t, os.Getenv("B"), "")
}

func TestOtherProgramsGetNoneOfOurVariables(t *testing.T) {
	t.Setenv("TOFUBOT_TOKEN", "ours")
	t.Setenv("TF_VAR_a", "theirs")
	environ := config.ChildEnviron("MORE=1")
	for variable, want := range map[string]bool{"TOFUBOT_TOKEN=ours": false, "TF_VAR_a=theirs": true, "MORE=1": true} {
		equal(t, slices.Contains(environ, variable), want)
	}
}

func TestEnvFileMistakesQuoteNothing(t *testing.T) {
	for _, line := range []string{
		`B="hunter2`, "B = hunter2", "export B = hunter2", "B=hunter2 more", "B=$(echo hunter2)", "B=`echo hunter2`", "B=<(echo hunter2)",
		"source hunter2", "B=(hunter2)", "B: hunter2", "B=hunter2>x", "B=hunter2&", "B=${UNSET?hunter2}", "export B=“hunter2”",
	} {
		_, err := readEnvFile(t, "A=hunter2\n"+line+"\n")
		says(t, err, "line 2")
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
