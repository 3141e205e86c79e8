package openstack

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	tfjson "github.com/hashicorp/terraform-json"
)

// standIn stands in a tape for the address of the server that plays it. A service's port in the lab
// follows it as the first part of the path, like /port-15774.
const standIn = "http://cloud.invalid"

// tape is what one call was given in the lab, and what the cloud answered. To record again, see docs/openstack.md.
type tape struct {
	Interface string            `json:"interface,omitempty"`
	Plans     []json.RawMessage `json:"plans,omitempty"`
	State     *tfjson.State     `json:"state,omitempty"`
	Answers   map[string]answer `json:"answers"` // by method and path
}

type answer struct {
	Status int             `json:"status"`
	Body   json.RawMessage `json:"body,omitempty"`
}

func TestMain(m *testing.M) {
	sharedFolders = func() []string { return nil } // never the developer's own clouds
	os.Exit(m.Run())
}

func tapePath(name string) string { return filepath.Join("testdata", name+".json") }

func environment(variables map[string]string) func(string) string {
	return func(name string) string { return variables[name] }
}

// patient returns an inspector that a busy machine does not make time out.
func patient(env map[string]string) *Inspector {
	in := NewInspector(environment(env))
	in.timeout = 2 * time.Minute
	return in
}

// player serves a tape on loopback.
type player struct {
	tape
	server *httptest.Server
	env    map[string]string
	// intercept may answer a request itself.
	intercept func(http.ResponseWriter, *http.Request) bool

	mu       sync.Mutex
	requests []string
}

func play(t *testing.T, name string) *player {
	t.Helper()
	return playOn(t, name, httptest.NewServer)
}

func playOn(t *testing.T, name string, serve func(http.Handler) *httptest.Server) *player {
	t.Helper()
	p := &player{}
	data, err := os.ReadFile(tapePath(name))
	if err == nil {
		err = json.Unmarshal(data, &p.tape)
	}
	if err != nil {
		t.Fatal(err)
	}
	p.server = serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := r.Method + " " + r.URL.RequestURI()
		p.mu.Lock()
		p.requests = append(p.requests, request)
		p.mu.Unlock()
		if r.Method != http.MethodGet && !strings.HasSuffix(request, "/v3/auth/tokens") {
			t.Errorf("%s may change the cloud", request)
		}
		if p.intercept != nil && p.intercept(w, r) {
			return
		}
		recorded, found := p.Answers[request]
		if !found {
			t.Errorf("%s has no answer to %s", name, request)
			recorded.Status = http.StatusNotImplemented
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Subject-Token", "replayed")
		w.WriteHeader(recorded.Status)
		_, _ = w.Write([]byte(strings.ReplaceAll(string(recorded.Body), standIn, p.server.URL)))
	}))
	t.Cleanup(p.server.Close)
	p.env = map[string]string{"OS_USERNAME": "u", "OS_PASSWORD": "replayed", "OS_PROJECT_NAME": "p", "OS_INTERFACE": p.Interface}
	for request := range p.Answers {
		if path, isLogin := strings.CutPrefix(request, "POST "); isLogin {
			p.env["OS_AUTH_URL"] = p.server.URL + strings.TrimSuffix(path, "/auth/tokens")
		}
	}
	return p
}

func (p *player) inspector() *Inspector { return patient(p.env) }

func (p *player) stacks() []Stack {
	stacks := make([]Stack, len(p.Plans))
	for i, plan := range p.Plans {
		stacks[i].Plan = plan
	}
	return stacks
}

func (p *player) asked(part string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Count(strings.Join(p.requests, "\n"), part)
}

// edit changes the decoded body of each answer whose request holds part.
func (p *player) edit(t *testing.T, part string, change func(body values)) {
	t.Helper()
	edited := false
	for request, recorded := range p.Answers {
		if strings.Contains(request, part) {
			recorded.Body, edited = editJSON(t, recorded.Body, change), true
			p.Answers[request] = recorded
		}
	}
	if !edited {
		t.Fatalf("no request holds %q", part)
	}
}

func editJSON(t *testing.T, data []byte, change func(values)) []byte {
	t.Helper()
	var document values
	if err := json.Unmarshal(data, &document); err != nil {
		t.Fatal(err)
	}
	change(document)
	data, err := json.Marshal(document)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func write(t testing.TB, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func pemOf(server *httptest.Server) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}
