package render_test

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"gitlab.com/tofubot/tofubot/internal/change"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
	"gitlab.com/tofubot/tofubot/render"
)

const sizeLimit = 60_000

var (
	update   = flag.Bool("update", false, "rewrite the golden files")
	markdown = goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough), goldmark.WithRendererOptions(html.WithUnsafe()))

	job = render.Job{
		Environment: "staging", Default: true, Commit: "4f2a9c1e7b3d5a6f8091a2b3c4d5e6f708192a3b",
		URL:         "https://gitlab.example.com/ops/cloud/-/jobs/41",
		ArtifactURL: "https://gitlab.example.com/ops/cloud/-/jobs/41/artifacts/file/.tofubot/plan.txt",
	}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name+".md")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if want := string(must(os.ReadFile(path))); got != want {
		t.Errorf("differs from %s; if that is meant, run go test ./render -update\n%s", path, got)
	}
	checkSafe(t, got)
}

func contains(t *testing.T, body string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(body, want) {
			t.Errorf("no %q in\n%.3000s", want, body)
		}
	}
}

// unfolded is what a reader sees before the first fold.
func unfolded(body string) string {
	before, _, _ := strings.Cut(body, "\n<details>")
	return before
}

func reportOf(path string, planJSON []byte) report.Stack {
	s := must(change.Parse(planJSON)).Read(change.Options{Secrets: secret.New(secret.Rules{})}).Report()
	s.Path = path
	return s
}

func planOf(stacks ...report.Stack) render.Plan { return render.Plan{Job: job, Stacks: stacks} }

// workspace is a folder in which the real tool runs.
type workspace struct {
	testing.TB
	dir     string
	environ []string
}

func newWorkspace(tb testing.TB, files map[string]string) workspace {
	w := workspace{tb, tb.TempDir(), must(testenv.Environ(tb.TempDir()))}
	for name, content := range files {
		path := filepath.Join(w.dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			tb.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			tb.Fatal(err)
		}
	}
	w.run("init")
	return w
}

func (w workspace) command(args ...string) *exec.Cmd {
	cmd := exec.Command(must(testenv.Tool()), args...)
	cmd.Dir, cmd.Env = w.dir, w.environ
	return cmd
}

func (w workspace) run(args ...string) []byte {
	w.Helper()
	var stderr bytes.Buffer
	cmd := w.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		w.Fatalf("%q: %v\n%s", args, err, &stderr)
	}
	return out
}

// plan writes the file plan.bin and returns its JSON.
func (w workspace) plan(args ...string) []byte {
	w.run(append([]string{"plan", "-out=plan.bin"}, args...)...)
	return w.run("show", "-json", "plan.bin")
}
