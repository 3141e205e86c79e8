package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func TestWithNoServerItRefuses(t *testing.T) {
	t.Setenv("CI_SERVER_URL", "http://127.0.0.1:1")
	if err := run(t.Context(), options{group: "scratch", token: "token"}); err == nil || !strings.Contains(err.Error(), "never picks a server") {
		t.Errorf("got %v", err)
	}
}

func TestTheWholeTrialAgainstTheStandIn(t *testing.T) {
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	tofubot, err := sandbox.Build(dir)
	check(err)
	store := filepath.Join(dir, "store")
	check(exec.Command("go", "build", "-o", store, "./store").Run())
	s := sandbox.Start(tofubot, t.TempDir(), check, sandbox.Options{Bare: true, GitLab: gitlabtest.Options{Absent: true, Hosted: true}})
	defer s.Close()

	var out strings.Builder
	ended := make(chan error)
	go func() {
		ended <- run(t.Context(), options{
			server: s.GitLab.URL, group: "platform", token: s.GitLab.AddUser("owner", gitlabtest.Owner).Token,
			tofubot: tofubot, store: store, patience: 3 * time.Minute, out: &out,
		})
	}()
	for running := true; running; s.RunPending() {
		select {
		case err = <-ended:
			running = false
		case <-time.After(20 * time.Millisecond):
		}
	}
	if t.Log(&out); err != nil {
		t.Fatalf("%v\n%v", err, s.Jobs())
	}
	for _, want := range []string{"pipeline is skipped. That of /apply is success", "yes: the setting was no_one_allowed", "yes: it ran as project_42_bot", "On a merge request: Reporter", "outlasts a push: yes"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the report lacks %q", want)
		}
	}
	if !s.GitLab.Options().Absent {
		t.Error("the project was not deleted")
	}
}
