// Package gitlabtest is a stand-in for a GitLab server with one project, for tests and the demo.
// The API is served on loopback, and the repository is a real bare one. The methods of Server act as
// people and runners do; they obey the same roles as the API, but are not logged and meet no fault.
//
// It follows GitLab's documentation and source, and was never compared with a live server. Ids such
// as B1.3 name the fact that a piece of code reproduces.
package gitlabtest

import (
	"cmp"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// ProjectID is the id of the one project.
const ProjectID = 42

// Options describes the server. The zero value is a private project on a self-managed Enterprise build.
type Options struct {
	Project       string // default "platform/infrastructure"
	DefaultBranch string // default "main"; protected, for Maintainers
	Version       string // default "18.6.0"
	Public        bool
	TLS           bool // serve HTTPS with a certificate that only CA vouches for

	Absent bool // the project has yet to be created, or was deleted

	Hosted    bool // GitLab.com's rate limits (A3.9, B1.12) and disabling of hooks (A3.2)
	Community bool // Community Edition (E2)

	IssuesOff, PackagesOff bool
	JobTokenPushes         bool // K7
	ThreadsMustBeResolved  bool // N3
	PipelinesMustSucceed   bool
	MergeTrains            bool // enforced (N5)
	SquashRequired         bool // N14
	StateRules             bool // I17
	StateSizeLimit         int  // I11
	// ApprovedEnvironment has a rule of the project that asks for deployment approvals (N6).
	ApprovedEnvironment string

	CIFile string // the setting: a path, or path@project (O4)
	// PlanJobs are those of a merge request's pipeline where the repository has no CI file. Default: tofubot:staging:plan.
	PlanJobs []string

	VariablesRole   string // who may set pipeline variables (A2.5); default "maintainer"
	NoForkPipelines bool   // forks' pipelines cannot run in this project (C10)
	NotOnAllowlist  bool   // ModuleProject's job token allowlist lacks this project
}

// Server is safe for concurrent use.
type Server struct {
	URL      string // CI_SERVER_URL
	APIURL   string // CI_API_V4_URL
	WebURL   string // the project's page
	CloneURL string // file://…
	Project  string // the project's path
	Repo     string // the bare repository

	git  Repository
	api  http.Handler
	http *httptest.Server

	mu      sync.Mutex
	options Options
	ahead   time.Duration
	stamped time.Time
	lastID  int64
	recent  map[string][]time.Time // for rate limits

	accounts      []*account
	protections   []Protection
	mergeRequests []*mergeRequest
	issues        []*Issue
	notes         map[Thread][]*Note
	quickActions  []QuickAction
	mentions      []Mention
	pipelines     []*Pipeline
	jobs          []*Job
	triggers      []*Trigger
	hooks         []*Hook
	schedules     []*Schedule
	variables     []*Variable
	deployments   []*Deployment
	protectedTags []string
	states        map[string]*State
	stateRules    []StateRule
	packages      map[string][]byte
	others        map[string]OtherProject

	requests []Request
	faults   []*Injection
	down     bool
}

// Start serves the bare repository at repo, which it creates if need be.
func Start(repo string, o Options) (*Server, error) {
	repo, err := filepath.Abs(repo)
	if err != nil {
		return nil, err
	}
	s := newServer(bare(repo), o)
	s.Repo, s.CloneURL = repo, "file://"+repo
	if err := bare(repo).create(s.options.DefaultBranch); err != nil {
		return nil, err
	}
	s.http = httptest.NewUnstartedServer(s.withFaults(s.api))
	if o.TLS {
		s.http.Config.ErrorLog = log.New(io.Discard, "", 0) // refused handshakes are what such a test is after
		s.http.StartTLS()
	} else {
		s.http.Start()
	}
	s.setURL(s.http.URL)
	return s, nil
}

// InMemory listens nowhere. Clients reach it as their http.RoundTripper.
func InMemory(git Repository, o Options) *Server {
	s := newServer(git, o)
	s.setURL("http://gitlab.invalid")
	return s
}

func newServer(git Repository, o Options) *Server {
	o.Project = cmp.Or(o.Project, "platform/infrastructure")
	o.DefaultBranch = cmp.Or(o.DefaultBranch, "main")
	o.Version = cmp.Or(o.Version, "18.6.0")
	o.VariablesRole = cmp.Or(o.VariablesRole, "maintainer")
	if o.PlanJobs == nil {
		o.PlanJobs = []string{"tofubot:staging:plan"}
	}
	s := &Server{
		packages: map[string][]byte{}, others: map[string]OtherProject{}, states: map[string]*State{},
		git: git, Project: o.Project, options: o, lastID: 1000,
		notes: map[Thread][]*Note{}, recent: map[string][]time.Time{},
		protections: []Protection{{Name: o.DefaultBranch, Push: Maintainer, Merge: Maintainer}},
	}
	s.api = s.routes()
	return s
}

func (s *Server) setURL(url string) {
	s.URL, s.APIURL, s.WebURL = url, url+"/api/v4", url+"/"+s.Project
}

// RoundTrip answers a request in-process. It is not logged, and meets no injected fault.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	answer, request := httptest.NewRecorder(), *r
	if request.Body == nil {
		request.Body = http.NoBody
	}
	answer.Header().Set("Date", s.Now().Format(http.TimeFormat))
	s.api.ServeHTTP(answer, &request)
	response := answer.Result()
	response.Request = r
	return response, nil
}

// Close stops the server, and leaves the repository.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// CA is the certificate to trust under Options.TLS, in PEM format.
func (s *Server) CA() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.http.Certificate().Raw})
}

// Options are the current ones, with what the API has changed.
func (s *Server) Options() Options {
	defer s.lock()()
	return s.options
}

// Configure changes the options, other than Project and TLS.
func (s *Server) Configure(change func(*Options)) {
	edit(s, func() *Options { return &s.options }, change)
}

// edit runs change without the lock, so that it may use the server.
func edit[T any](s *Server, field func() *T, change func(*T)) {
	unlock := s.lock()
	value := *field()
	unlock()
	change(&value)
	defer s.lock()()
	*field() = value
}

// Now is the server's time, as its Date headers tell it.
func (s *Server) Now() time.Time {
	defer s.lock()()
	return s.now()
}

// Advance moves the server's clock.
func (s *Server) Advance(d time.Duration) {
	defer s.lock()()
	s.ahead += d
}

func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

func (s *Server) now() time.Time { return time.Now().Add(s.ahead).UTC() }

// stamp dates an event to the millisecond. It waits out a tie, so that tests can rely on the order.
func (s *Server) stamp() time.Time {
	for s.now().Truncate(time.Millisecond).Equal(s.stamped) {
		time.Sleep(100 * time.Microsecond)
	}
	s.stamped = s.now().Truncate(time.Millisecond)
	return s.stamped
}

// nextID is far from any iid, so that mistaking one for the other fails.
func (s *Server) nextID() int64 {
	s.lastID++
	return s.lastID
}

// overLimit counts an event against a limit per minute, and says how long to wait once that is used up.
func (s *Server) overLimit(key string, perMinute int) time.Duration {
	now, events := s.now(), s.recent[key]
	for len(events) > 0 && now.Sub(events[0]) >= time.Minute {
		events = events[1:]
	}
	if len(events) >= perMinute {
		return events[0].Add(time.Minute).Sub(now)
	}
	s.recent[key] = append(events, now)
	return 0
}

func find[T any](items []*T, wanted func(*T) bool) *T {
	for _, item := range items {
		if wanted(item) {
			return item
		}
	}
	return nil
}

// copies lets callers read without the lock. Slices inside the items are replaced, never changed in place.
func copies[T any](items []*T) []T {
	copied := make([]T, len(items))
	for i, item := range items {
		copied[i] = *item
	}
	return copied
}

func remove[T any](items *[]*T, wanted func(*T) bool) error {
	if find(*items, wanted) == nil {
		return errNotFound
	}
	*items = slices.DeleteFunc(*items, wanted)
	return nil
}
