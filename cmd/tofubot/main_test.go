package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

type files = sandbox.Files

var buildDir string

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "tofubot-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

// binary is built once, by the first test that needs it.
var binary = sync.OnceValues(func() (string, error) {
	// Go's test cache knows only the files that the test itself looks at, so look at the sources.
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "../.." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return sandbox.Build(buildDir)
})

// start marks the test as parallel and gives it a project of its own.
func start(t *testing.T, options ...sandbox.Options) *sandbox.Sandbox {
	t.Helper()
	t.Parallel()
	return newSandbox(t, options...)
}

var testFrame = regexp.MustCompile(`\w+_test\.go:\d+`)

// newSandbox also checks, when the test ends, what must hold after every flow.
func newSandbox(t testing.TB, options ...sandbox.Options) *sandbox.Sandbox {
	t.Helper()
	path, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	// Not t.TempDir: its name holds the test's, which a search of a log would then find.
	dir, err := os.MkdirTemp(buildDir, "")
	if err != nil {
		t.Fatal(err)
	}
	fail := func(err error) {
		t.Fatalf("at %s: %v", strings.Join(testFrame.FindAllString(string(debug.Stack()), -1)[1:], ", "), err)
	}
	s := sandbox.Start(path, dir, fail, append(options, sandbox.Options{})[0])
	t.Cleanup(func() {
		s.Close()
		secrets := []string{s.Bot.Token, s.PlanBot.Token, s.S3.ReadWrite.Secret, s.S3.ReadOnly.Secret}
		for _, job := range s.GitLab.Jobs() {
			secrets = append(secrets, job.Token)
		}
		wantHidden(t, s, secrets...)
		wantNoSideEffects(t, s)
		if t.Failed() {
			t.Log(transcript(s))
		}
		_ = os.RemoveAll(dir)
	})
	return s
}

// wantNoSideEffects checks that GitLab took nothing that the bot wrote for a command or a mention.
func wantNoSideEffects(t testing.TB, s *sandbox.Sandbox) {
	t.Helper()
	bots := []gitlabtest.User{s.Bot, s.PlanBot}
	for _, action := range s.GitLab.QuickActions() {
		if slices.Contains(bots, action.User) {
			t.Errorf("the bot ran a quick action: %+v", action)
		}
	}
	for _, mention := range s.GitLab.Mentions() {
		if slices.Contains(bots, mention.User) {
			t.Errorf("the bot mentioned someone: %+v", mention)
		}
	}
}

func transcript(s *sandbox.Sandbox) string {
	var all strings.Builder
	for _, job := range s.Jobs() {
		fmt.Fprintf(&all, "\n%s", job)
	}
	for _, issue := range s.GitLab.Issues() {
		fmt.Fprintf(&all, "\n--- #%d (%s): %s\n%s\n", issue.IID, issue.State, issue.Title, issue.Description)
	}
	for _, thread := range s.Threads() {
		for _, note := range s.GitLab.Comments(thread.Thread) {
			fmt.Fprintf(&all, "\n--- %s on %s\n%s\n", note.Author.Username, thread, note.Body)
		}
	}
	return all.String()
}

// wantText checks that a comment or a log holds all of the parts.
func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// wantNoText checks that it holds none of them.
func wantNoText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}

// wantHidden checks that no log, artifact, comment, issue or ledger ever held one of the secrets.
func wantHidden(t testing.TB, s *sandbox.Sandbox, secrets ...string) {
	t.Helper()
	for where, text := range s.Published() {
		for _, secret := range secrets {
			if strings.Contains(text, secret) {
				t.Errorf("the secret %q is in %s:\n%s", secret, where, text)
			}
		}
	}
}

// wantResources checks exactly what a stack manages in staging.
func wantResources(t testing.TB, s *sandbox.Sandbox, stack string, addresses ...string) {
	t.Helper()
	wantList(t, "the state of "+stack, s.State(stack).Addresses(), slices.Sorted(slices.Values(addresses))...)
}

func wantList[T comparable](t testing.TB, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// only returns the one item that there must be, such as a merge request's one plan.
func only[T any](t testing.TB, items []T) T {
	t.Helper()
	if len(items) != 1 {
		t.Fatalf("got %d items, want exactly one: %+v", len(items), items)
	}
	return items[0]
}

// sure is for the tests' own calls, whose failure says nothing about tofubot.
func sure[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return value
	}
}
