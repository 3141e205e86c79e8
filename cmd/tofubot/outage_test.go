package main

import (
	"net/http"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func TestRateLimitsAndLostAnswersMakeNoDuplicate(t *testing.T) {
	s := start(t)
	mr := s.Open(files{"net/main.tf": s.Journaled("router")})
	spoil := func(job func(...sandbox.Option) sandbox.Result) {
		limited := s.GitLab.Inject(gitlabtest.Fault{RetryAfter: time.Second})
		lost := s.GitLab.Inject(gitlabtest.Fault{Method: http.MethodPost, Stored: true, Status: http.StatusBadGateway})
		job().Want(0)
		wantList(t, "faults met", []int{limited.Hits(), lost.Hits()}, 1, 1)
	}
	spoil(mr.Plan)
	wantText(t, only(t, mr.Plans()), "terraform_data.router")
	spoil(mr.Merge().Run)
	wantText(t, only(t, mr.Answers()), "Applied to `staging`")
}

func TestRefusedTokensAndAPrivateCANameTheCause(t *testing.T) {
	s := start(t, sandbox.Options{GitLab: gitlabtest.Options{TLS: true}})
	mr := reviewed(s, files{"net/main.tf": s.Journaled("router")})
	pipeline := mr.Merge()
	pipeline.Run(sandbox.Without("CI_SERVER_TLS_CA_FILE")).Want(1, "private CA", "CI_SERVER_TLS_CA_FILE")

	for _, c := range []struct {
		user  gitlabtest.User
		spoil func(*gitlabtest.Access)
		cause string
	}{
		{s.Bot, func(a *gitlabtest.Access) { a.Expires = time.Now().AddDate(0, 0, -2) }, "TOFUBOT_TOKEN has expired"},
		{s.PlanBot, func(a *gitlabtest.Access) { a.Expires = time.Now().AddDate(0, 0, -2) }, "TOFUBOT_PLAN_TOKEN has expired"},
		{s.Bot, func(a *gitlabtest.Access) { a.Role = gitlabtest.Guest }, "the user of TOFUBOT_TOKEN needs the Reporter role"},
	} {
		var sound gitlabtest.Access
		s.GitLab.SetAccess(c.user, func(a *gitlabtest.Access) { sound = *a; c.spoil(a) })
		pipeline.Run().Want(1, c.cause)
		s.GitLab.SetAccess(c.user, func(a *gitlabtest.Access) { *a = sound })
	}
	wantList(t, "created by refused jobs", s.Journal())

	pipeline.Run().Want(0)
	wantText(t, mr.LastAnswer(), "Applied to `staging`")
}

func TestGitLabGoneInTheMiddleOfAnApply(t *testing.T) {
	s := start(t)
	mr, gate := slowApply(s)
	command := mr.Comment(s.Maintainer, "/apply")
	job := command.Start().Await(gate.Reached)
	s.GitLab.SetDown(true)
	gate.Open()
	result := job.Wait().Want(1, "Applied to `staging`", "cannot be reached", "retry this job")
	wantText(t, result.Artifacts[".tofubot/plan.md"], "Applied to `staging`")
	wantResources(t, s, "net", "terraform_data.first", "terraform_data.slow", "terraform_data.last")

	s.GitLab.SetDown(false)
	command.Run().Want(0)
	wantText(t, only(t, mr.Answers()), "Applied to `staging`", job.URL)
	wantList(t, "created", s.Journal(), "first", "last")
}
