package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// TestParity applies each entry of testdata/parity with the bare tool in one project, and through plan,
// merge and apply in another. docs/tool.md describes the entries.
func TestParity(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob("testdata/parity/*.txtar")
	if len(paths) == 0 {
		t.Fatal("there is no entry")
	}
	for _, path := range paths {
		entry := readParityEntry(t, path)
		if !entry.has("quick") && os.Getenv("TOFUBOT_TEST_PARITY") != "all" {
			continue
		}
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			if !toolIsOneOf(t, entry.words("needs")...) {
				t.Skipf("%s has no such feature", testTool(t))
			}
			t.Parallel()
			bare, bot := newParityProject(t, entry), newParityProject(t, entry)
			for i := range entry.commits {
				fails := entry.has("fails") && i == len(entry.commits)-1
				bare.applyBare(i, fails)
				bot.applyMerged(i, fails)
				if got, want := bot.outcome(), bare.outcome(); got != want {
					t.Fatalf("after commit %d tofubot left\n%s\nand the bare tool\n%s", i+1, got, want)
				}
			}
			if !entry.has("fails") {
				bot.Drift().Want(0, "No drift")
				wantEqual(t, "drift issues", len(bot.GitLab.Issues()), 0)
			}
			published := strings.Join(slices.Collect(maps.Values(bot.Published())), "\n")
			wantText(t, published, entry.directives["shows"]...)
			wantNoText(t, published, entry.directives["hides"]...)
		})
	}
}

// parityProject is one side of the comparison.
type parityProject struct {
	*sandbox.Sandbox
	t     *testing.T
	entry parityEntry
	fill  func(string) string
}

func newParityProject(t *testing.T, entry parityEntry) *parityProject {
	s := newSandbox(t)
	store := nonAWS
	if !toolIsOneOf(t, "tofu", "terraform>=1.6") {
		store = fmt.Sprintf("\nendpoint = %q\nforce_path_style = true\nskip_credentials_validation = true\nskip_region_validation = true\n", s.S3.URL)
		s.Always(sandbox.Var("AWS_S3_ENDPOINT", s.S3.URL))
	}
	names := []string{
		"@BUCKET@", s.S3.Bucket, "@STORE@", store, "@HTTP@", startHTTPBackend(t), "@MIRROR@", providerMirror(t),
		"@REPOSITORY@", s.GitLab.CloneURL, "@CACHE@", t.TempDir(), "@CR@", "\r", "@BOM@", "\ufeff",
	}
	for name, content := range entry.fileVariables {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		s.Always(sandbox.Var(name, path))
		names = append(names, "@"+name+"@", path)
	}
	fill := strings.NewReplacer(names...).Replace
	for _, line := range append(entry.directives["env"], "CLOUD="+s.CloudPath("")) {
		name, value, _ := strings.Cut(fill(line), "=")
		s.Always(sandbox.Var(name, value))
	}
	return &parityProject{s, t, entry, fill}
}

func (p *parityProject) commit(i int) files {
	filled := files{}
	for name, content := range p.entry.commits[i] {
		filled[name] = p.fill(content)
	}
	return filled
}

func (p *parityProject) applyBare(commit int, fails bool) {
	p.Push(p.Main, p.commit(commit))
	dir := p.initBare()
	apply := append([]string{"apply", "-auto-approve"}, p.arguments("variables")...)
	if p.entry.sets("TF_CLI_ARGS_plan") {
		p.bare(dir, append([]string{"plan", "-out=saved"}, p.arguments("variables")...)...)
		apply = []string{"apply", "saved"}
	}
	if _, err := p.Tool(dir, apply); fails != (err != nil) {
		p.t.Fatalf("the entry is wrong: %v", err)
	}
}

func (p *parityProject) applyMerged(commit int, fails bool) {
	mr := p.Open(p.commit(commit))
	mr.Plan().Want(0)
	mr.Merge().Run().Want(map[bool]int{true: 1}[fails])
}

// initBare readies a new clone of the stack "app". If that has no backend, it gets the one that tofubot would add.
func (p *parityProject) initBare() (dir string) {
	added := files{}
	if !p.entry.hasBackend() {
		added["app/backend.tf"] = p.fill(`terraform {
  backend "s3" {
    bucket = "@BUCKET@"
    key    = "` + sandbox.Key(sandbox.Staging, "app") + `"@STORE@  }
}`)
	}
	dir = filepath.Join(p.Checkout(p.Main, added), "app")
	p.bare(dir, slices.Concat([]string{"init"}, p.arguments("init"), p.arguments("variables"))...)
	if name := p.arguments("workspace"); len(name) > 0 {
		p.bare(dir, "workspace", "select", "-or-create", name[0])
	}
	return dir
}

func (p *parityProject) arguments(directive string) (words []string) {
	for _, word := range p.entry.words(directive) {
		words = append(words, p.fill(word))
	}
	return words
}

func (p *parityProject) bare(dir string, args ...string) string {
	out, err := p.Tool(dir, args)
	if err != nil {
		p.t.Fatal(err)
	}
	return out
}

// chance is what differs between two runs of the bare tool: new ids, and the clone's folder.
var chance = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|/[^" ]*/(clone-\d+|platform/infrastructure)\b`)

// outcome is the state as the bare tool reads it, the objects that hold states, and all that is in the cloud.
func (p *parityProject) outcome() string {
	var state struct {
		Outputs, Resources any
		Checks             []json.RawMessage `json:"check_results"`
	}
	pull := []string{"state", "pull"}
	if toolIsOneOf(p.t, "tofu>=1.8", "terraform>=1.15") {
		pull = append(pull, p.arguments("variables")...)
	}
	if err := json.Unmarshal([]byte(cmp.Or(p.bare(p.initBare(), pull...), "{}")), &state); err != nil {
		p.t.Fatal(err)
	}
	if state.Resources == nil && !p.entry.has("fails") {
		p.t.Fatal("the bare tool finds no state")
	}
	slices.SortFunc(state.Checks, slices.Compare)
	encryptedWith := map[string][]string{}
	for _, key := range p.S3.Keys("") {
		var envelope struct{ Meta map[string]any }
		if !strings.HasPrefix(key, "tofubot/") && json.Unmarshal(p.S3.Get(key), &envelope) == nil {
			encryptedWith[key] = slices.Sorted(maps.Keys(envelope.Meta))
		}
	}
	cloud := map[string]string{}
	entries, _ := os.ReadDir(p.CloudPath(""))
	for _, entry := range entries {
		cloud[entry.Name()] = p.ReadCloud(entry.Name())
	}
	text, err := json.MarshalIndent(map[string]any{"state": state, "objects": encryptedWith, "cloud": cloud}, "", " ")
	if err != nil {
		p.t.Fatal(err)
	}
	return chance.ReplaceAllString(string(text), "*")
}

// startHTTPBackend keeps states by path, as GitLab does for the http backend.
func startHTTPBackend(t *testing.T) (url string) {
	var states sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "the-http-password" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.Method == http.MethodPost {
			state, _ := io.ReadAll(r.Body)
			states.Store(r.URL.Path, state)
		} else if state, ok := states.Load(r.URL.Path); ok {
			_, _ = w.Write(state.([]byte))
		} else {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}
