package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"gitlab.com/tofubot/tofubot/internal/apply"
	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/planner"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/seam"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

// run is a job in memory.
type run struct {
	*memory
	Job
	Exit
	cancel func()
	calls  int
	// down names the service that has an outage. After a kill, every seam fails with no effect.
	down   string
	killed atomic.Bool
}

var (
	errRefused = errors.New("the call was refused")
	errLost    = errors.New("the connection broke")
)

// seam makes one call to a service, unless the job's fault is in the way.
func (r *run) seam(service string, kind Seam, effect func()) (err error) {
	time.Sleep(10 * time.Millisecond)
	if f := r.Fault; !r.Hit && (f.Seam == Anything || f.Seam == kind) {
		if r.calls++; r.calls == f.Nth {
			r.Hit, err = true, r.harm(service)
		}
	}
	if r.killed.Load() || r.down == service || errors.Is(err, errRefused) {
		return errRefused
	}
	if effect != nil {
		effect()
	}
	return err
}

func (r *run) harm(service string) error {
	switch r.Fault.Harm {
	case Refusal:
		return errRefused
	case LostAnswer:
		return errLost
	case Kill:
		r.killed.Store(true)
	case Outage:
		r.down = service
	case Cancellation:
		r.cancel()
	case Overlap:
		r.Fault.Meanwhile()
	}
	return nil
}

// RoundTrip is the seam to GitLab.
func (r *run) RoundTrip(request *http.Request) (response *http.Response, err error) {
	call, kind := func() { response, _ = r.project.GitLab.RoundTrip(request) }, Anything //nolint:bodyclose // the client does
	if isPost(request.Method, request.URL.Path) {
		kind = Posting
	}
	if err = r.seam("GitLab", kind, call); errors.Is(err, errRefused) {
		return &http.Response{StatusCode: http.StatusForbidden, Request: request, Body: io.NopCloser(strings.NewReader("{}"))}, nil
	} else if err != nil {
		return nil, err
	}
	return response, nil
}

func isPost(method, path string) bool {
	return method == http.MethodPost && strings.HasSuffix(path, "/notes")
}

func (m *memory) Run(j Job) Exit {
	job := m.project.GitLab.StartJob(j.Pipeline, "tofubot:"+j.Environment+":"+j.Command)
	stop, cancel := context.WithCancel(context.Background())
	defer cancel()
	var log strings.Builder
	r := &run{memory: m, Job: j, Exit: Exit{URL: job.URL}, cancel: cancel}
	repo := &clone{run: r, head: j.Pipeline.SHA}
	w := seam.World{
		Env: m.env(j, job), Repo: repo, Files: repo, Backends: r, Transport: r, Artifacts: m.cacheOf(j), Vault: discard{}, Stdout: &log, Stderr: &log,
		NewPlanner: func(_ context.Context, _ *checkout.Tree, o planner.Options) (apply.Planner, error) {
			return &tool{run: r, code: m.git.files(repo.head).stacks(), options: o, planned: map[*planner.Plan]planFile{}}, nil
		},
		Together: func(steps ...func() error) (first error) {
			for _, step := range steps {
				first = cmp.Or(first, step())
			}
			return first
		},
		Payload:     func() ([]byte, error) { return j.Pipeline.Payload, nil },
		Credentials: func(secret.Rules) []string { return nil },
		Committed:   func([]string, *secret.Set) []report.Finding { return nil },
	}
	if r.Code = m.bot(stop, w, "checkout"); r.Code == 0 {
		r.Code = m.bot(stop, w, j.Command)
	}
	if r.Log = log.String(); r.killed.Load() {
		r.Code = -1
	}
	m.project.GitLab.FinishJob(job.ID, cmp.Or(map[int]string{0: "success", -1: "canceled"}[r.Code], "failed"))
	return r.Exit
}

func (m *memory) env(j Job, job gitlabtest.Job) config.Env {
	p, server := j.Pipeline, m.project.GitLab
	env := config.Env{
		PlanToken: m.project.PlanBot.Token, Environment: j.Environment, StateBucket: m.project.Bucket,
		GitLabCI: "true", APIURL: server.APIURL, ServerURL: server.URL, ProjectID: fmt.Sprint(gitlabtest.ProjectID), ProjectPath: server.Project,
		DefaultBranch: branch, Source: p.Source, Commit: p.SHA, PipelineID: p.ID, UserID: p.User.ID, JobID: job.ID, JobURL: job.URL, JobName: job.Name,
		Before: j.Variables["CI_COMMIT_BEFORE_SHA"], Freeze: j.Variables["CI_DEPLOY_FREEZE"],
		Target: j.Variables["CI_MERGE_REQUEST_TARGET_BRANCH_NAME"], Schedule: j.Variables["CI_PIPELINE_SCHEDULE_DESCRIPTION"],
	}
	if _, err := fmt.Sscan(j.Variables["CI_MERGE_REQUEST_IID"], &env.MergeRequest); err != nil {
		env.Token, env.Branch, env.RefProtected = m.project.Bot.Token, p.Ref, true
	}
	if p.Payload != nil {
		env.Payload = "payload"
	}
	return env
}

// cache is what a merge request's plan jobs hand on. The other artifacts are dropped, as the oracle does not read them.
type cache map[string][]byte

// cacheOf now and then gives a job another merge request's, as a careless key would.
func (m *memory) cacheOf(j Job) cache {
	key := j.Variables["CI_MERGE_REQUEST_IID"]
	if j.Pipeline.ID%7 == 0 {
		key = m.lastCache
	}
	if m.lastCache = key; m.caches[key] == nil {
		m.caches[key] = cache{}
	}
	return m.caches[key]
}

func (c cache) Write(name string, data []byte) error {
	if strings.HasPrefix(name, ".tofubot/plans/") {
		c[name] = data
	}
	return nil
}

func (c cache) Read(name string) ([][]byte, error) {
	if c[name] == nil {
		return nil, nil
	}
	return [][]byte{c[name]}, nil
}

// discard stands for the rescued states, which the oracle does not read.
type discard struct{}

func (discard) Seal(data []byte, _, _ string) ([]byte, error) { return data, nil }
func (discard) Remove(string)                                 {}
