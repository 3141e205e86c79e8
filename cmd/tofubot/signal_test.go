package main

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

// slowApply is a planned merge request that creates "first", waits at the gate in "slow", and then creates "last".
func slowApply(s *sandbox.Sandbox) (sandbox.MergeRequest, sandbox.Gate) {
	gate := s.Gate("slow")
	code := s.Journaled("first") + sandbox.Provisioned("slow", gate.Command, "first") + s.Journaled("last", "slow")
	return reviewed(s, files{"net/main.tf": code}), gate
}

// wantInterrupted checks what one interrupt of slowApply leaves. A second would drop "slow" from the state.
func wantInterrupted(t *testing.T, s *sandbox.Sandbox, mr sandbox.MergeRequest) {
	t.Helper()
	wantResources(t, s, "net", "terraform_data.first", "terraform_data.slow")
	wantList(t, "created", s.Journal(), "first")
	wantEqual(t, "locked", s.Locked(netKey), false)
	wantEqual(t, "the ledger's status", s.Ledger().Stacks["net"].Attempt.Status, report.Failed)
	wantText(t, only(t, mr.Answers()), "was interrupted", "before it stopped: `terraform_data.first`",
		"**possibly orphaned** (in the cloud, but not in the state): `terraform_data.slow`")
}

func TestCase07SigtermInterruptsTheToolOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		signal  func(*sandbox.Job, syscall.Signal) *sandbox.Job
		wrapped bool
	}{
		"tofubot alone":                   {(*sandbox.Job).Signal, false},
		"every process":                   {(*sandbox.Job).SignalAll, false},
		"tofubot alone, behind a wrapper": {(*sandbox.Job).Signal, true},
		"every process, behind a wrapper": {(*sandbox.Job).SignalAll, true},
	} {
		t.Run(name, func(t *testing.T) {
			tool, err := testenv.Tool()
			if err != nil {
				t.Fatal(err)
			}
			s := start(t)
			mr, gate := slowApply(s)
			if c.wrapped {
				// With no exec, it passes no signal on.
				wrapper := filepath.Join(t.TempDir(), "wrapper")
				if err := os.WriteFile(wrapper, []byte("#!/bin/sh\n'"+tool+"' \"$@\"\nexit $?\n"), 0o700); err != nil {
					t.Fatal(err)
				}
				s.Always(sandbox.Var("TOFUBOT_BINARY", wrapper))
			}
			c.signal(mr.Merge().Start().Await(gate.Reached), syscall.SIGTERM).Wait().Want(1)
			wantInterrupted(t, s, mr)
		})
	}
}

func TestCase07WhatIsLeftAfterAnInterruptWaitsForApply(t *testing.T) {
	s := start(t)
	mr, gate := slowApply(s)
	pipeline := mr.Merge()
	pipeline.Start().Await(gate.Reached).Signal(syscall.SIGINT).Signal(syscall.SIGTERM).Wait().Want(1)
	wantInterrupted(t, s, mr)

	gate.Open()
	pipeline.Run().Want(1, "stopped halfway")
	mr.Command("/apply").Want(0)
	wantList(t, "created", s.Journal(), "first", "last")
}

func TestCase07StopsBeforeTheJobTimesOut(t *testing.T) {
	s := start(t)
	mr, gate := slowApply(s)
	pipeline := mr.Merge()
	// The gate stays shut, so only the time-out ends the job. A loaded machine may need more time to get there.
	for _, seconds := range []string{"8", "30", "120"} {
		result := pipeline.Run(sandbox.Var("CI_JOB_TIMEOUT", seconds)).Want(1)
		if s.Ledger().Stacks["net"].Attempt.Status == report.Failed {
			result.Want(1, "about to time out")
			break
		}
		wantList(t, "created by a job that stopped before the apply", s.Journal())
	}
	wantEqual(t, "locked", s.Locked(netKey), false)
	wantEqual(t, "the ledger's status", s.Ledger().Stacks["net"].Attempt.Status, report.Failed)
	if gate.Reached() {
		wantResources(t, s, "net", "terraform_data.first", "terraform_data.slow")
	}
}

func TestKilledAfterMergeWaitsForForceUnlock(t *testing.T) {
	s := start(t)
	mr, gate := slowApply(s)
	pipeline := mr.Merge()
	job := pipeline.Start().Await(gate.Reached)
	mr.Command("/force-unlock -d net").Want(1, "is still running", job.URL)
	job.Kill().Wait()
	wantEqual(t, "answers besides the refusal", len(mr.Answers()), 1)

	gate.Open()
	pipeline.Run().Want(1)
	wantText(t, mr.LastAnswer(), "Not applied", "never finished", job.URL, "has been locked by", "is no longer running", "`/force-unlock -d net`")
	mr.Comment(s.Developer, "/force-unlock -d net").Run().Want(1, "`maintainer`")
	wantEqual(t, "locked after two refusals", s.Locked(netKey), true)

	mr.Command("/force-unlock -d net").Want(0, "is removed", "counts as failed")
	wantEqual(t, "locked", s.Locked(netKey), false)
	// The reviewed plan may be the same as before, but it is used up.
	pipeline.Run().Want(1, "stopped halfway")
	wantList(t, "created before /apply", s.Journal(), "first")
	mr.Command("/apply").Want(0)
	wantResources(t, s, "net", "terraform_data.first", "terraform_data.slow", "terraform_data.last")
}

func TestKilledBeforeMergeIsNotAppliedByARetryOrTheMerge(t *testing.T) {
	// Developers may apply here, and still may not force a lock.
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "apply: {role: developer}"}})
	mr, gate := slowApply(s)
	command := mr.Comment(s.Developer, "/apply")
	job := command.Start().Await(gate.Reached).Kill().Wait()
	wantList(t, "answers", mr.Answers())

	gate.Open()
	command.Run().Want(1)
	wantText(t, only(t, mr.Answers()), "Not applied", "never finished", job.URL)
	mr.Comment(s.Developer, "/force-unlock -d net").Run().Want(1, "`maintainer`")

	// Not even with the lock gone: the state may lack what was made.
	s.S3.Delete(netKey + ".tflock")
	mr.Merge().Run().Want(1, "never finished")
	wantList(t, "created", s.Journal(), "first")
}

func TestAKilledToolLeavesTheApplyUnfinished(t *testing.T) {
	s := start(t)
	s.Deploy(files{"net/main.tf": sandbox.Resource("zone", "example.org")})
	// The tool is the shell's parent. This is what the kernel does when memory runs out.
	mr := reviewed(s, files{"net/more.tf": s.Journaled("first") + sandbox.Provisioned("hungry", "kill -KILL $PPID", "first")})
	mr.Merge().Run().Want(1)
	wantText(t, only(t, mr.Answers()), "ended without saving its state", "possibly orphaned", "`terraform_data.hungry`", "`/force-unlock -d net`")
	wantNoText(t, mr.LastAnswer(), "**Next:**")
	wantEqual(t, "the ledger's status", s.Ledger().Stacks["net"].Attempt.Status, report.Started)

	// The state lacks "first", so a revert plans no change. That does not make "first" go away.
	s.S3.Delete(netKey + ".tflock")
	s.EditState(netKey, func(st sandbox.State) { delete(st.Resources, "terraform_data.first") })
	revert := s.Open(files{"net/more.tf": sandbox.Deleted})
	revert.Merge().Run().Want(1)
	wantText(t, only(t, revert.Answers()), "never finished")
	wantEqual(t, "unfinished after a revert", s.Ledger().Stacks["net"].Unfinished(), true)
}

func TestKilledAfterTheStateWasSavedIsFinishedByARetry(t *testing.T) {
	s := start(t)
	mr := reviewed(s, files{"net/main.tf": s.Journaled("router")})
	recording := s3test.Fault{Method: http.MethodPut, Suffix: "ledger.json", Match: func(s3test.Request) bool { return len(s.Journal()) > 0 }}
	pipeline := mr.Merge()
	killAt(s, pipeline, func(hold func()) {
		recording.Before, recording.Times, recording.Status = hold, 1, s3test.Disconnect
		s.S3.Fail(recording)
	})
	wantList(t, "answers", mr.Answers())

	pipeline.Run().Want(0)
	wantText(t, only(t, mr.Answers()), "did all its work")
	wantList(t, "created", s.Journal(), "router")
	wantEqual(t, "unfinished", s.Ledger().Stacks["net"].Unfinished(), false)
}

// killAt runs a pipeline, and kills its job if a server calls hold. It reports whether one did.
func killAt(s *sandbox.Sandbox, p *sandbox.Pipeline, arm func(hold func())) (result sandbox.Result, killed bool) {
	held, release := make(chan struct{}, 1), make(chan struct{})
	defer close(release)
	arm(func() {
		held <- struct{}{}
		<-release
	})
	job := p.Start()
	result = job.Await(func() bool { return len(held) > 0 || !stillRuns(s, job) }).Kill().Wait()
	return result, len(held) > 0
}

func stillRuns(s *sandbox.Sandbox, job *sandbox.Job) bool {
	return slices.ContainsFunc(s.GitLab.Jobs(), func(j gitlabtest.Job) bool { return j.ID == job.ID && j.Status == "running" })
}
