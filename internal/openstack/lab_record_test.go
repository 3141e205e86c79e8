//go:build lab

package openstack

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
)

var record = flag.Bool("record", false, "write what the lab answers to testdata")

// recorder is a proxy on loopback in front of all the lab's services. It keeps the answers' bodies and
// nothing else: passwords are in requests, and tokens in headers.
type recorder struct {
	server *httptest.Server
	env    map[string]string // the credentials, led through the proxy

	mu sync.Mutex
	tape
}

func newRecorder(t *testing.T, credentials map[string]string, serve func(http.Handler) *httptest.Server) *recorder {
	t.Helper()
	lab, err := url.Parse(credentials["OS_AUTH_URL"])
	if err != nil {
		t.Fatal(err)
	}
	origin := "http://" + lab.Hostname() + ":"
	r := &recorder{env: maps.Clone(credentials), tape: tape{Interface: credentials["OS_ENDPOINT_TYPE"], Answers: map[string]answer{}}}
	r.server = serve(&httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			port, path, _ := strings.Cut(strings.TrimPrefix(request.In.URL.Path, "/port-"), "/")
			request.Out.URL = &url.URL{Scheme: "http", Host: lab.Hostname() + ":" + port, Path: "/" + path, RawQuery: request.In.URL.RawQuery}
			request.Out.Host = ""
			request.Out.Header.Del("Accept-Encoding")
		},
		ModifyResponse: func(response *http.Response) error {
			body, err := io.ReadAll(response.Body)
			body = bytes.ReplaceAll(body, []byte(origin), []byte(standIn+"/port-"))
			kept, asked := answer{Status: response.StatusCode}, response.Request
			if json.Valid(body) {
				kept.Body = body
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			r.Answers[asked.Method+" /port-"+asked.URL.Port()+asked.URL.RequestURI()] = kept
			response.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(standIn), []byte(r.server.URL))))
			response.Header.Del("Content-Length")
			return err
		},
	})
	t.Cleanup(r.server.Close)
	r.env["OS_AUTH_URL"] = r.server.URL + "/port-" + lab.Port() + lab.Path
	return r
}

// taped makes a call against the lab. With -record it saves the call as a tape of that name.
func taped(t *testing.T, name string, credentials map[string]string, given tape, call func(*Inspector)) {
	t.Helper()
	if !*record {
		call(patient(credentials))
		return
	}
	r := newRecorder(t, credentials, httptest.NewServer)
	call(patient(r.env))

	// One line for each plan and each answer keeps the files small and their diffs readable.
	var plans, answers []string
	for _, plan := range given.Plans {
		plans = append(plans, string(editJSON(t, plan, func(p values) {
			maps.DeleteFunc(p, func(key string, _ any) bool {
				return !slices.Contains([]string{"resource_changes", "resource_drift", "configuration"}, key)
			})
			for _, r := range append(p.blocks("resource_changes"), p.blocks("resource_drift")...) {
				maps.DeleteFunc(r.object("change"), func(key string, _ any) bool { return strings.HasSuffix(key, "_sensitive") })
			}
		})))
	}
	compact := func(value any) []byte {
		data, err := json.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	for _, request := range slices.Sorted(maps.Keys(r.Answers)) {
		kept := r.Answers[request]
		if strings.Contains(request, "/servers/") && kept.Body != nil {
			// An administrator is shown a traceback, with paths of the lab's machine.
			kept.Body = editJSON(t, kept.Body, func(body values) { delete(body.object("server").object("fault"), "details") })
		}
		answers = append(answers, fmt.Sprintf("%q: %s", request, compact(kept)))
	}
	write(t, tapePath(name), fmt.Sprintf("{\"interface\": %q,\n\"state\": %s,\n\"plans\": [\n%s\n],\n\"answers\": {\n%s\n}}\n",
		r.Interface, compact(given.State), strings.Join(plans, ",\n"), strings.Join(answers, ",\n")))
}

func tapeOf(stacks ...Stack) tape {
	var given tape
	for _, stack := range stacks {
		given.Plans = append(given.Plans, stack.Plan)
	}
	return given
}
