package gitlabtest

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Request is an entry of the request log.
type Request struct {
	Method string
	Path   string // below /api/v4, escaped: /projects/42/merge_requests/1/notes
	Query  string
	Body   string
	User   string // whose access token it carried
	Status int    // 0: the connection was dropped
}

// Always is the Times of a fault that does not pass.
const Always = -1

// Fault says which requests go wrong, and how. With only Before set, nothing goes wrong.
type Fault struct {
	Method string // "" for any
	Path   string // a regular expression for Request.Path, such as `/notes$`; "" for any
	Nth    int    // the first matching request to be hit, counted from Inject; by default the first
	Times  int    // how many are hit from there on; by default one

	Before     func()        // runs first, to stage a race; it may use the Server
	Stored     bool          // the request takes effect, and only the answer goes wrong
	Delay      time.Duration // holds the answer back
	Status     int           // answers with this status
	RetryAfter time.Duration // answers 429 with this header
	Drop       bool          // closes the connection with no answer
}

// Injection is a fault in force.
type Injection struct {
	Fault
	server     *Server
	path       *regexp.Regexp
	seen, hits int
}

// Inject adds a fault. Of several that hit a request, the oldest decides. It panics on a malformed Path.
func (s *Server) Inject(f Fault) *Injection {
	defer s.lock()()
	injection := &Injection{Fault: f, server: s, path: regexp.MustCompile(f.Path)}
	s.faults = append(s.faults, injection)
	return injection
}

// Hits counts the requests that met the fault, so that a test can tell that it did its part.
func (i *Injection) Hits() int {
	defer i.server.lock()()
	return i.hits
}

// ClearFaults removes every fault, and brings the server back up.
func (s *Server) ClearFaults() {
	defer s.lock()()
	s.faults, s.down = nil, false
}

// SetDown makes the API drop every connection. The repository stays readable.
func (s *Server) SetDown(down bool) {
	defer s.lock()()
	s.down = down
}

// Requests is the log of the API's requests, oldest first.
func (s *Server) Requests() []Request {
	defer s.lock()()
	return slices.Clone(s.requests)
}

func (s *Server) withFaults(api http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		entry, fault := s.receive(r, string(body[:min(len(body), 4<<20)])) // more is a package's file
		if fault.Before != nil {
			fault.Before()
		}

		answer := httptest.NewRecorder()
		fails := fault.Drop || fault.Status != 0 || fault.RetryAfter > 0
		if !fails || fault.Stored {
			api.ServeHTTP(answer, r)
		}
		if fails {
			answer = fault.answer()
		}
		select {
		case <-time.After(fault.Delay):
		case <-r.Context().Done():
		}
		if fault.Drop {
			panic(http.ErrAbortHandler)
		}

		unlock := s.lock()
		s.requests[entry].Status = answer.Code
		w.Header().Set("Date", s.now().Format(http.TimeFormat))
		unlock()
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}
}

// receive logs a request and picks its fault.
func (s *Server) receive(r *http.Request, body string) (entry int, fault Fault) {
	defer s.lock()()
	logged := Request{Method: r.Method, Path: strings.TrimPrefix(r.URL.EscapedPath(), "/api/v4"), Query: r.URL.RawQuery, Body: body}
	if a := find(s.accounts, func(a *account) bool { return a.Token == r.Header.Get("Private-Token") }); a != nil {
		logged.User = a.Username
	}
	s.requests = append(s.requests, logged)

	fault, hit := Fault{Drop: s.down}, s.down
	for _, f := range s.faults {
		if f.Method != "" && f.Method != r.Method || !f.path.MatchString(logged.Path) {
			continue
		}
		f.seen++
		if !hit && f.seen >= f.Nth && (f.Times == Always || f.hits < max(f.Times, 1)) {
			fault, hit = f.Fault, true
			f.hits++
		}
	}
	return len(s.requests) - 1, fault
}

func (f Fault) answer() *httptest.ResponseRecorder {
	answer, status := httptest.NewRecorder(), cmp.Or(f.Status, http.StatusTooManyRequests)
	words := fmt.Sprint(status, " ", http.StatusText(status))
	switch {
	case status == http.StatusTooManyRequests:
		respond(answer, 0, nil, tooManyRequests(f.RetryAfter))
	case status > http.StatusNotImplemented: // these come from the proxy in front of GitLab
		answer.WriteHeader(status)
		_, _ = answer.WriteString("<!DOCTYPE html>\n<html><head><title>" + words + "</title></head></html>\n")
	default:
		respond(answer, 0, nil, refuse(status, words))
	}
	return answer
}
