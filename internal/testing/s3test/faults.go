package s3test

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// Disconnect is the status of a fault that closes the connection without an answer.
const Disconnect = 999

// Fault spoils or watches some requests. Conditions left empty match every request.
type Fault struct {
	Method string
	Suffix string             // of the key
	Match  func(Request) bool // of the server's methods it may call only those on objects
	Skip   int                // matching requests to let through first
	Times  int                // 0: until it is removed

	Before func() // runs first; it may block, or change objects
	Status int    // 0: the request is served as usual
	Stored bool   // the request takes effect, and only its answer is replaced

	seen int
}

// Fail adds a fault. Where several apply to a request, the oldest wins.
func (s *Server) Fail(f Fault) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, &f)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.faults = slices.DeleteFunc(s.faults, func(other *Fault) bool { return other == &f })
	}
}

// faultFor is called with the lock held.
func (s *Server) faultFor(req Request) Fault {
	for _, f := range s.faults {
		if cmp.Or(f.Method, req.Method) != req.Method || !strings.HasSuffix(req.Key, f.Suffix) || f.Match != nil && !f.Match(req) {
			continue
		}
		f.seen++
		if f.seen > f.Skip && (f.Times == 0 || f.seen <= f.Skip+f.Times) {
			return *f
		}
	}
	return Fault{}
}

// faultCode is the code that clients go by when they decide whether to try again.
func faultCode(status int) string {
	return cmp.Or(map[int]string{
		http.StatusForbidden:           "AccessDenied",
		http.StatusConflict:            "ConditionalRequestConflict",
		http.StatusInternalServerError: "InternalError",
	}[status], strings.ReplaceAll(http.StatusText(status), " ", ""))
}
