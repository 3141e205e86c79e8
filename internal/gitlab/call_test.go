package gitlab_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

func TestNewRefusesWhatCannotWork(t *testing.T) {
	const server = "http://127.0.0.1:1"
	for want, o := range map[string]gitlab.Options{
		"set CI_SERVER_URL":     {Token: "t", Project: "g/p"},
		"such as https://":      {URL: "gitlab.example.com", Token: "t", Project: "g/p"},
		"set CI_PROJECT_PATH":   {URL: server, Token: "t"},
		"T is empty":            {URL: server, TokenName: "T", Project: "g/p"},
		"paste it again":        {URL: server, Token: "glpat-one\ntwo", Project: "g/p"},
		"holds no certificate":  {URL: server, Token: "t", Project: "g/p", CAFile: os.DevNull},
		"CI_SERVER_TLS_CA_FILE": {URL: server, Token: "t", Project: "g/p", CAFile: "missing.pem"},
	} {
		wantError(t, errOf(gitlab.New(o)), want)
	}
}

func TestCreationTakesEffectOnce(t *testing.T) {
	faults := map[string]gitlabtest.Fault{
		"500 before":     {Status: 500},
		"500 after":      {Status: 500, Stored: true},
		"502 after":      {Status: 502, Stored: true},
		"dropped before": {Drop: true, Times: 3},
		"dropped after":  {Drop: true, Stored: true},
		"last attempt":   {Status: 503, Times: 4},
		"rate limit":     {Status: 429, Times: 2},
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			f, ctx := start(t), t.Context()
			fault.Method = http.MethodPost
			const body = "Applied.\r\n\r\nAll done. \n" // GitLab stores it without the CRs and the trailing space
			question := f.comment(f.maintainer, "Well?")

			// The same text twice in a row: the first must not pass for the second.
			for i, discussion := range []string{"", "", question.Discussion, question.Discussion} {
				injected := f.Inject(fault)
				note := must(f.client.Comments.Post(ctx, onMR, discussion, body))
				stored := f.Comments(thread)
				equal(t, "comments", len(stored), i+2)
				equal(t, "id", note.ID, stored[len(stored)-1].ID)
				equal(t, "hits", injected.Hits(), max(fault.Times, 1))
			}
			for i := range int64(2) {
				f.Inject(fault)
				equal(t, "iid", must(f.client.Issues.Create(ctx, gitlab.NewIssue{Title: "Drift", Description: body})).IID, i+1)
			}
			equal(t, "issues", len(f.Issues()), 2)
		})
	}
}

func TestPostLooksOnlyAtItsOwnAttempt(t *testing.T) {
	for _, skew := range []time.Duration{0, time.Hour, -time.Hour} {
		t.Run(skew.String(), func(t *testing.T) {
			f := start(t)
			f.Advance(skew)
			f.comment(f.bot, "Applied.") // by an earlier job
			f.Advance(2 * time.Second)
			f.Inject(gitlabtest.Fault{Method: http.MethodPost, Drop: true, Before: func() { f.comment(f.author, "Applied.") }})
			f.Inject(gitlabtest.Fault{Method: http.MethodPost, Nth: 2, Drop: true, Stored: true})

			note := must(f.client.Comments.Post(t.Context(), onMR, "", "Applied."))
			if stored := f.Comments(thread); len(stored) != 3 || stored[2].ID != note.ID {
				t.Errorf("got note %d of %+v, want the third of three", note.ID, stored)
			}
		})
	}
}

func TestPostIsNotRepeatedWhenItCannotLook(t *testing.T) {
	f := start(t)
	f.Inject(gitlabtest.Fault{Method: http.MethodPost, Status: 500, Stored: true})
	f.Inject(gitlabtest.Fault{Path: "/discussions$", Status: 503, Times: gitlabtest.Always})
	wantError(t, errOf(f.client.Comments.Post(t.Context(), onMR, "", "Applied.")), "comment on !1", "500")
	equal(t, "POSTs", f.count(http.MethodPost), 1)
}

func TestReadsAreRepeatedButNotForever(t *testing.T) {
	f := start(t)
	f.Inject(gitlabtest.Fault{Drop: true, Times: 2})
	f.Inject(gitlabtest.Fault{Status: 502, Times: 2})
	equal(t, "head", must(f.client.MergeRequest(t.Context(), 1)).Head, f.mr.Head)

	broken := f.Inject(gitlabtest.Fault{Status: 502, Times: gitlabtest.Always})
	err := errOf(f.client.MergeRequest(t.Context(), 1))
	equal(t, "error", fmt.Sprint(err), "read merge request !1: GitLab answered 502 Bad Gateway; try again later")
	equal(t, "attempts", broken.Hits(), 5)

	f.SetDown(true)
	wantError(t, errOf(f.client.Role(t.Context(), f.author.ID)), "cannot be reached")
}

func TestRateLimitWaitsAsToldOrSaysHowLong(t *testing.T) {
	f := start(t)
	f.Inject(gitlabtest.Fault{RetryAfter: time.Second})
	began := f.Now()
	if note := must(f.client.Comments.Post(t.Context(), onMR, "", "Late.")); note.CreatedAt.Before(began.Add(999 * time.Millisecond)) {
		t.Errorf("posted %s after the 429, which asked for a second", note.CreatedAt.Sub(began))
	}
	f.Inject(gitlabtest.Fault{RetryAfter: time.Hour})
	wantError(t, errOf(f.client.Project(t.Context())), "rate limit", "try again in 1h")
}

func TestEveryRequestHasADeadline(t *testing.T) {
	f := start(t)
	f.Inject(gitlabtest.Fault{Delay: time.Hour, Times: gitlabtest.Always})
	o := f.options(f.bot)
	o.Timeout = 20 * time.Millisecond
	wantError(t, errOf(must(gitlab.New(o)).Project(t.Context())), "did not answer within 20ms")

	ctx, cancel := context.WithCancel(t.Context())
	f.ClearFaults()
	f.Inject(gitlabtest.Fault{Before: cancel, RetryAfter: time.Minute})
	if err := errOf(f.client.Project(ctx)); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, want the cancellation", err)
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	f := start(t)
	for want, spoil := range map[string]func(*gitlabtest.Access){
		"TOFUBOT_TOKEN has expired":           func(a *gitlabtest.Access) { a.Expires = f.Now() },
		"TOFUBOT_TOKEN was revoked":           func(a *gitlabtest.Access) { a.Revoked = true },
		"TOFUBOT_TOKEN lacks the scope api":   func(a *gitlabtest.Access) { a.Scopes = []string{"read_api"} },
		"needs the Reporter role":             func(a *gitlabtest.Access) { a.Role = gitlabtest.Guest },
		"has been blocked":                    func(a *gitlabtest.Access) { a.Blocked = true },
		"no project group/sub/infra.cloud to": func(a *gitlabtest.Access) { a.Role = gitlabtest.Outsider },
	} {
		user := f.AddUser("user", gitlabtest.Reporter)
		f.SetAccess(user, spoil)
		before := len(f.Requests())
		err := errOf(f.as(user).Comments.Post(t.Context(), onMR, "", "Plan"))
		wantError(t, err, want)
		equal(t, want+": requests", len(f.Requests())-before, 1)
		equal(t, want+": is ErrNotFound", errors.Is(err, gitlab.ErrNotFound), false)
	}
	job := f.StartJob(gitlabtest.Pipeline{User: f.bot}, "plan")
	wantError(t, errOf(f.as(gitlabtest.User{Token: job.Token}).Self(t.Context())), "not a job or trigger token")
	equal(t, "is ErrNotFound", errors.Is(errOf(f.client.MergeRequest(t.Context(), 9)), gitlab.ErrNotFound), true)
}

func TestPrivateCA(t *testing.T) {
	f := start(t, gitlabtest.Options{TLS: true})
	wantError(t, errOf(f.client.Self(t.Context())), "private CA", "CI_SERVER_TLS_CA_FILE")

	o := f.options(f.bot)
	o.CAFile = filepath.Join(t.TempDir(), "ca.pem")
	check(os.WriteFile(o.CAFile, f.CA(), 0o600))
	equal(t, "user", must(must(gitlab.New(o)).Self(t.Context())).Username, "bot")
}

func TestServersThatAreNotQuiteGitLab(t *testing.T) {
	f := start(t)
	through := func(handler http.HandlerFunc) *gitlab.Client {
		front := httptest.NewServer(handler)
		t.Cleanup(front.Close)
		o := f.options(f.bot)
		o.URL = strings.Replace(front.URL, "://", "://user:hunter2@", 1)
		return must(gitlab.New(o))
	}

	moved := through(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, f.URL+r.RequestURI, http.StatusFound)
	})
	wantError(t, errOf(moved.Comments.Post(t.Context(), onMR, "", "Plan")), "redirects to "+f.URL)
	equal(t, "requests that followed the redirect", len(f.Requests()), 0)

	signIn := through(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>AppendTo in</html>") })
	err := errOf(signIn.Project(t.Context()))
	wantError(t, err, "not from GitLab's API")
	equal(t, "shows the password", strings.Contains(err.Error(), "hunter2"), false)

	var answers atomic.Int32
	cut := through(func(w http.ResponseWriter, _ *http.Request) {
		const whole = `{"id": 7, "username": "bot"}`
		_, _ = io.WriteString(w, whole[:min(len(whole), 10*int(answers.Add(1)))])
	})
	equal(t, "user after two cut answers", must(cut.Self(t.Context())).ID, 7)
}

func TestNowFollowsGitLabsClock(t *testing.T) {
	f := start(t)
	for _, step := range []time.Duration{0, 10 * time.Minute, -time.Hour} {
		f.Advance(step)
		earliest := f.Now()
		must(f.client.Project(t.Context()))
		// The header has whole seconds, and was written at some time during the request.
		now, latest := f.client.Now(), f.Now()
		slack := time.Second + latest.Sub(earliest)
		if step == 0 {
			slack = 0
		}
		if now.Before(earliest.Add(-slack)) || now.After(latest.Add(slack)) {
			t.Errorf("after a step of %s, Now = %s, want %s", step, now, latest)
		}
	}
}
