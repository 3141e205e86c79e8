package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

func TestSetupAtATerminal(t *testing.T) {
	t.Parallel()
	path, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	gitlab, err := gitlabtest.Start(t.TempDir(), gitlabtest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer gitlab.Close()
	dir, env := t.TempDir(), []string{
		"PATH=" + os.Getenv("PATH"),
		"TOFUBOT_TOKEN=" + gitlab.AddUser("apply-bot", gitlabtest.Maintainer).Token,
		"TOFUBOT_PLAN_TOKEN=" + gitlab.AddUser("plan-bot", gitlabtest.Reporter).Token,
	}
	for _, args := range [][]string{
		{"git", "init"},
		{path, "setup", "--server", gitlab.URL, "--project", gitlab.Project, "--poll", "--cron", "0 6 * * *"},
	} {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.Env, cmd.Stdin = dir, env, strings.NewReader("y\n")
		out, err := cmd.CombinedOutput()
		t.Logf("%s", out)
		if err != nil {
			t.Fatal(err)
		}
	}
	if s := gitlab.Schedules(); len(s) != 2 || s[0].Cron != "0 6 * * *" || s[1].Description != "tofubot commands" || len(gitlab.Hooks()) > 0 {
		t.Errorf("schedules = %+v, hooks = %+v", s, gitlab.Hooks())
	}
}
