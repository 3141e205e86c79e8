// Package s3test runs an S3 store (gofakes3) on loopback for tests and the demo. It adds what
// gofakes3 lacks: a read-only key, stores that cannot lock, faults and a log of requests.
// It tells keys apart by their id and checks no signature.
package s3test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// Region is not one of AWS's, as on Ceph and Swift.
const Region = "RegionOne"

// Key is an S3 credential.
type Key struct{ ID, Secret string }

// Conditions is what a store does with a conditional PUT.
type Conditions int

// The kinds of store.
const (
	Honour            Conditions = iota // 412 when the condition fails
	Reject                              // 501, as an older Swift
	Ignore                              // 200, and the object is overwritten
	HonourCreatesOnly                   // honours If-None-Match, ignores If-Match
)

// Request is an entry of the log.
type Request struct {
	Method, Bucket string
	Key            string // empty when listing
	AccessKey      string
	Conditional    bool
	Header         http.Header
	Status         int // 0 until it is answered
}

// Server is a running store with one empty bucket.
type Server struct {
	URL, Bucket         string
	ReadWrite, ReadOnly Key

	http    *httptest.Server
	objects *s3mem.Backend
	s3      http.Handler

	mu         sync.Mutex
	conditions Conditions
	faults     []*Fault
	requests   []Request
}

// Start starts a store. Close it when done.
func Start() *Server {
	s := &Server{
		Bucket:    "tfstate",
		ReadWrite: Key{"TESTWRITEKEYID000001", "write-secret-Zk3vQ8mXw2LpR7tYc5Hn9Bd4"},
		ReadOnly:  Key{"TESTREADKEYID0000002", "read-secret-Jf6sW1gNq4TzV8xKe2Mb7Ca3"},
		objects:   s3mem.New(),
	}
	s.s3 = gofakes3.New(s.objects).Server()
	s.CreateBucket(s.Bucket)
	s.http = httptest.NewServer(s)
	s.URL = s.http.URL
	return s
}

// Close stops the store.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Environ holds the AWS_* variables that lead the tool and the bot to this store.
func (s *Server) Environ(readOnly bool) []string {
	key := s.ReadWrite
	if readOnly {
		key = s.ReadOnly
	}
	return []string{
		"AWS_ACCESS_KEY_ID=" + key.ID,
		"AWS_SECRET_ACCESS_KEY=" + key.Secret,
		"AWS_REGION=" + Region,
		"AWS_ENDPOINT_URL_S3=" + s.URL,
		// A backend that lacks the skip_* settings must fail here, and not ask AWS.
		"AWS_ENDPOINT_URL_STS=" + s.URL,
		"AWS_ENDPOINT_URL_IAM=" + s.URL,
	}
}

// Settings are the arguments of an S3 backend that reaches this store with the read-write key.
func (s *Server) Settings() map[string]any {
	return map[string]any{
		"endpoints": map[string]any{"s3": s.URL}, "region": Region, "use_path_style": true,
		"access_key": s.ReadWrite.ID, "secret_key": s.ReadWrite.Secret,
	}
}

// SetConditions turns the store into another kind.
func (s *Server) SetConditions(c Conditions) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conditions = c
}

// Requests is the log so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

var credential = regexp.MustCompile(`Credential=([^/]*)/`)

// ServeHTTP is exported so that a test can put the same store behind TLS.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	req := Request{Method: r.Method, Header: r.Header.Clone(), Conditional: r.Header.Get("If-Match")+r.Header.Get("If-None-Match") != ""}
	req.Bucket, req.Key, _ = strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	if match := credential.FindStringSubmatch(r.Header.Get("Authorization")); match != nil {
		req.AccessKey = match[1]
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client died while sending, so nothing is stored
	}
	r.Body = io.NopCloser(bytes.NewReader(body))

	s.mu.Lock()
	entry, conditions, fault := len(s.requests), s.conditions, s.faultFor(req)
	s.requests = append(s.requests, req)
	s.mu.Unlock()

	if fault.Before != nil {
		fault.Before()
	}
	answer := httptest.NewRecorder()
	if fault.Status == 0 || fault.Stored {
		s.serve(answer, r, req, conditions)
	}
	if fault.Status != 0 {
		answer = httptest.NewRecorder()
		refuse(answer, fault.Status, faultCode(fault.Status))
	}

	s.mu.Lock()
	s.requests[entry].Status = answer.Code
	s.mu.Unlock()
	if answer.Code == Disconnect {
		panic(http.ErrAbortHandler)
	}
	for name, values := range answer.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, req Request, conditions Conditions) {
	writes := r.Method != http.MethodGet && r.Method != http.MethodHead
	switch {
	case req.AccessKey != s.ReadWrite.ID && req.AccessKey != s.ReadOnly.ID:
		refuse(w, http.StatusForbidden, "InvalidAccessKeyId")
		return
	case writes && req.AccessKey == s.ReadOnly.ID:
		refuse(w, http.StatusForbidden, "AccessDenied")
		return
	case writes && req.Conditional && conditions == Reject:
		refuse(w, http.StatusNotImplemented, "NotImplemented")
		return
	case writes && conditions == Ignore:
		r.Header.Del("If-None-Match")
		r.Header.Del("If-Match")
	case writes && conditions == HonourCreatesOnly:
		r.Header.Del("If-Match")
	}
	// gofakes3 carries these over to the object's next version, where the tool finds them wrong.
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Amz-Checksum-") {
			r.Header.Del(name)
		}
	}
	s.s3.ServeHTTP(w, r)
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, http.StatusText(status))
}
