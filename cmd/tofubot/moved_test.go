package main

import (
	"fmt"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func TestAStackThatBecomesAModuleIsNotBuiltAgain(t *testing.T) {
	s := startAsComponent(t)
	s.Deploy(files{"net/main.tf": s.Journaled("router")})
	mr := s.Open(files{"live/main.tf": `module "net" { source = "../net" }`})
	mr.Plan().Want(0)
	wantText(t, mr.LastPlan(), "No stack uses the state of", "A merge does not apply this plan")
	mr.Merge().Run().Want(1)
	wantList(t, "created", s.Journal(), "router")
}

func TestAStackThatIsAppliedAndThenMovedInOneMergeRequestIsNotBuiltAgain(t *testing.T) {
	s := startAsComponent(t)
	s.Deploy(files{"dns/main.tf": resource("zone", "1")})
	mr := reviewed(s, files{"old/main.tf": s.Journaled("router")})
	mr.Command("/apply").Want(0)
	mr.Push(files{"old": sandbox.Deleted, "net/main.tf": `module "m" { source = "../modules/m" }`, "modules/m/main.tf": s.Journaled("router")})
	mr.Plan().Want(0)
	wantText(t, mr.LastPlan(), "No stack uses the state of", "A merge does not apply this plan")
	mr.Merge().Run().Want(1)
	wantList(t, "created", s.Journal(), "router")
}

func TestResourcesThatMoveIntoAnEmptyStackAreNotBuiltAgain(t *testing.T) {
	s := startAsComponent(t)
	s.Deploy(files{"old/main.tf": s.Journaled("router"), "net/versions.tf": "terraform {}\n"})
	wantNoSecondRouter(t, s)
}

func TestAMovedStackThatARestoredLedgerLacksIsNotBuiltAgain(t *testing.T) {
	s := startAsComponent(t)
	key := sandbox.LedgerKey(sandbox.Staging)
	s.Deploy(files{"dns/main.tf": resource("zone", "1")})
	old := s.S3.Get(key)
	s.Deploy(files{"old/main.tf": s.Journaled("router")})
	s.S3.Put(key, old)
	wantNoSecondRouter(t, s)
}

func TestRemovingAnEmptiedStackHoldsUpNoNewOne(t *testing.T) {
	s := startAsComponent(t)
	s.Deploy(files{"old/main.tf": resource("x", "1"), "dns/main.tf": resource("zone", "1")})
	s.Deploy(files{"old/main.tf": "terraform {}\n"})
	a, b := reviewed(s, files{"old": sandbox.Deleted}), reviewed(s, files{"app/main.tf": s.Journaled("app")})
	pa, pb := a.Merge(), b.Merge()
	pb.Run().Want(0)
	pa.Run().Want(0)
}

func TestGeneratedBackendsHoldUpNoNewStack(t *testing.T) {
	s := startAsComponent(t, sandbox.Options{Files: files{".gitignore": "backend.tf\n"}})
	s.WriteCloud("backend", s3Backend(s.S3.Bucket, "NAME.tfstate"))
	s.Always(sandbox.BeforeScript(fmt.Sprintf("for d in */; do sed s/NAME/${d%%/}/ %s >$d/backend.tf; done", s.CloudPath("backend"))))
	s.Deploy(files{"net/main.tf": resource("x", "1"), "net/outputs.tf": "\n"})
	s.Deploy(files{"net/outputs.tf": sandbox.Deleted, "app/main.tf": s.Journaled("app")})
}

func TestAnEmptyApplyGivesANewStackNoEarlierHistory(t *testing.T) {
	s := startAsComponent(t, sandbox.Options{Files: files{"modules/m/main.tf": "variable \"n\" {}\nresource \"terraform_data\" \"x\" { count = var.n }\n"}})
	s.Deploy(files{"dns/main.tf": resource("zone", "1")})
	code := "module \"m\" {\n source = \"../modules/m\"\n n = %d\n}\n"
	mr := reviewed(s, files{"app/main.tf": fmt.Sprintf(code, 0)})
	mr.Command("/apply").Want(0)
	mr.Push(files{"app/main.tf": fmt.Sprintf(code, 1)}).Plan().Want(0)
	mr.Merge().Run().Want(0)
}

func TestAHoldFollowsItsStateWhenTheNameIsUsedAgain(t *testing.T) {
	s := startAsComponent(t)
	net := s3Backend(s.S3.Bucket, "one.tfstate") + resource("router", "1")
	s.Deploy(files{"net/main.tf": net})
	reviewed(s, files{"net/a.tf": s.Journaled("a")}).Command("/apply").Want(0)
	mr := s.Open(files{"net-legacy/main.tf": net, "net/main.tf": s3Backend(s.S3.Bucket, "two.tfstate") + resource("new", "1")})
	mr.Plan().Want(0)
	mr.Merge().Run().Want(1)
	wantList(t, "the held state", s.StateAt("one.tfstate").Addresses(), "terraform_data.a", "terraform_data.router")
}

func TestARenamedStackOfAnotherBackendKeepsItsHold(t *testing.T) {
	s := start(t)
	connectHTTPBackend(t, s)
	code := httpBackend + resource("router", "1")
	s.Deploy(files{"net/main.tf": code})
	holder := reviewed(s, files{"net/a.tf": s.Journaled("a")})
	holder.Command("/apply").Want(0)
	rename := reviewed(s, files{"net": sandbox.Deleted, "network/main.tf": code})
	rename.Merge().Run().Want(1)
	wantText(t, rename.LastAnswer(), "!2")
	wantNoText(t, rename.LastAnswer(), "1 destroyed")
}

func TestARenamedStackOfAnotherBackendKeepsItsUnfinishedApply(t *testing.T) {
	s := startAsComponent(t)
	connectHTTPBackend(t, s)
	gate := s.Gate("slow")
	more := s.Journaled("router") + sandbox.Provisioned("slow", gate.Command, "router")
	s.Deploy(files{"net/base.tf": httpBackend + resource("base", "1")})
	reviewed(s, files{"net/main.tf": more}).Merge().Start().Await(gate.Reached).Kill().Wait()
	gate.Open()
	rename := s.Open(files{"net": sandbox.Deleted, "network/base.tf": httpBackend + resource("base", "1"), "network/main.tf": more})
	rename.Plan()
	rename.Merge().Run().Want(1)
	wantList(t, "created", s.Journal(), "router")
}

func TestADeletedStackOfAnotherBackendIsAnOrphan(t *testing.T) {
	s := startAsComponent(t)
	connectHTTPBackend(t, s)
	s.Deploy(files{"a/main.tf": httpBackend + s.Journaled("a"), "dns/main.tf": resource("zone", "1")})
	mr := s.Deploy(files{"a": sandbox.Deleted})
	wantText(t, mr.LastPlan(), "`a`")
	s.Drift().Want(2)
}

func TestTwoEnvironmentsMayNotShareAStateOfAnotherBackend(t *testing.T) {
	s := startAsComponent(t, sandbox.Options{Files: files{".tofubot.yml": "environments:\n  staging:\n    variables: {name: staging}\n  production:\n    variables: {name: production}\n    apply: {when: merge}\n"}})
	connectHTTPBackend(t, s)
	production := sandbox.Env("production")
	mr := s.Open(files{"a/main.tf": httpBackend + "variable \"name\" {}\nresource \"terraform_data\" \"s\" {\n for_each = toset([var.name])\n}\n"})
	mr.Plan().Want(0)
	mr.Plan(production)
	p := mr.Merge()
	p.Run().Want(0)
	p.Run(production).Want(1)
	wantEqual(t, "/apply in production", mr.Command("/apply -e production", production).Code, 1)
	wantText(t, mr.LastAnswer(), "uses the same state in the `http` backend")
}

func TestAForcePushThatTakesAWholeStackFailsItsJob(t *testing.T) {
	s := startAsComponent(t)
	s.Deploy(files{"net/main.tf": resource("router", "1")})
	older := s.GitLab.Tip(s.Main)
	s.Deploy(files{"app/main.tf": resource("port", "1")})
	s.Reset(s.Main, older).Run().Want(1, "took the applied stack app")
	s.Deploy(files{"net/main.tf": resource("router", "2")})
	s.Drift().Want(2)
}

// wantNoSecondRouter moves the router of the stack old into a module of net.
func wantNoSecondRouter(t *testing.T, s *sandbox.Sandbox) {
	t.Helper()
	mr := s.Open(files{"old": sandbox.Deleted, "net/main.tf": `module "m" { source = "../modules/m" }`, "modules/m/main.tf": s.Journaled("router")})
	mr.Plan().Want(0)
	wantText(t, mr.LastPlan(), "No stack uses the state of", "A merge does not apply this plan")
	mr.Merge().Run().Want(1)
	wantList(t, "created", s.Journal(), "router")
}
