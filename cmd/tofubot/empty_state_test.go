package main

import (
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func TestAMergeBuildsFromAnEmptyStateOnlyForANewStack(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*sandbox.Sandbox) files{
		"its state is at another key": func(s *sandbox.Sandbox) files {
			s.Push(s.Main, files{"net/main.tf": "terraform {\n  backend \"s3\" {}\n}\n" + s.Journaled("router")})
			return files{"net/more.tf": resource("more", "1")}
		},
		"its state was deleted": func(s *sandbox.Sandbox) files {
			s.Deploy(files{"net/main.tf": s.Journaled("router")})
			s.S3.Delete(netKey)
			return files{"net/more.tf": resource("more", "1")}
		},
		"it is renamed, and moves into a module": func(s *sandbox.Sandbox) files {
			s.Deploy(files{"old/main.tf": s.Journaled("router")})
			return files{"old": sandbox.Deleted, "net/main.tf": `module "m" { source = "../modules/m" }`, "modules/m/router.tf": strings.Repeat("# Rewritten.\n", 50) + s.Journaled("router")}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			mr := reviewed(s, prepare(s))
			wantText(t, mr.LastPlan(), "A merge does not apply this plan")
			s.WriteCloud("journal", "")
			mr.Merge().Run().Want(1, "builds them a second time")
			wantList(t, "created", s.Journal())
			mr.Command("/apply").Want(0)
			wantList(t, "created", s.Journal(), "router")
		})
	}
}

func TestAStackThatWasEmptiedIsFilledAgainByAMerge(t *testing.T) {
	s := start(t)
	for _, code := range []string{"terraform {}\n", resource("a", "1"), "terraform {}\n", resource("b", "1")} {
		s.Deploy(files{"net/main.tf": code})
	}
	wantResources(t, s, "net", "terraform_data.b")
}

const httpBackend = "terraform {\n  backend \"http\" {}\n}\n"

func connectHTTPBackend(t *testing.T, s *sandbox.Sandbox) {
	s.SetVariable("TF_HTTP_ADDRESS", startHTTPBackend(t))
	s.SetVariable("TF_HTTP_USERNAME", "tofu")
	s.SetVariable("TF_HTTP_PASSWORD", "the-http-password")
}

func TestTwoStacksMayNotShareAStateOfAnyBackend(t *testing.T) {
	s := start(t)
	connectHTTPBackend(t, s)
	s.Deploy(files{"a/main.tf": httpBackend + s.Journaled("a")})
	mr := s.Open(files{"b/main.tf": httpBackend + s.Journaled("b"), "a/more.tf": s.Journaled("more")})
	mr.Plan().Want(1, "no plan that could be applied: a, b")
	wantText(t, mr.LastPlan(), "each would destroy what the others made")
	mr.Merge().Run().Want(1)
	mr.Command("/apply").Want(1)
	wantList(t, "created", s.Journal(), "a")
}

func TestAMoveToAnotherBackendBuildsNoSecondCopy(t *testing.T) {
	t.Parallel()
	for name, backends := range map[string][2]string{"from S3": {"", httpBackend}, "to S3": {httpBackend, ""}} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			connectHTTPBackend(t, s)
			s.Deploy(files{"net/main.tf": backends[0] + s.Journaled("router")})
			mr := s.Open(files{"net/main.tf": backends[1] + s.Journaled("router")})
			mr.Plan()
			wantText(t, mr.LastPlan(), "a second time")
			mr.Merge().Run().Want(1, "a second time")
			wantList(t, "created", s.Journal(), "router")
		})
	}
}
