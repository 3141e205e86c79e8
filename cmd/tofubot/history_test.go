package main

import (
	"net/http"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// withDependent deploys net, and app, which reads its output.
func withDependent(s *sandbox.Sandbox, more string) {
	s.Deploy(files{"net/main.tf": output("cidr", `"old"`)})
	s.Deploy(files{"app/main.tf": reads(s, "net") + holds("server", "data.terraform_remote_state.up.outputs.cidr") + more})
}

func TestADependentThatWasAppliedEarlyFollowsItsUpstream(t *testing.T) {
	s := start(t)
	withDependent(s, "")
	mr := reviewed(s, files{"net/main.tf": output("cidr", `"new"`), "app/more.tf": resource("more", "1")})
	mr.Command("/apply -d app").Want(0)
	mr.Merge().Run().Want(3)
	wantText(t, mr.LastAnswer(), "`net` was applied, which changes this stack")
	mr.Command("/apply").Want(0)
	wantEqual(t, "the server", s.State("app").Input("server"), any("new"))
}

func TestADependentsLocalFileTurnsNoJobRed(t *testing.T) {
	s := start(t)
	withDependent(s, "resource \"local_file\" \"notes\" {\n  filename = \"notes.txt\"\n  content = \"x\"\n}\n")
	s.Deploy(files{"net/more.tf": resource("more", "1")})
	s.Manual(s.Main).Run().Want(0, "Nothing is due")
}

func TestARetryReportsTheStackInWhichACommandWasKilled(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "parallelism: 1"}})
	gate := s.Gate("slow")
	mr := reviewed(s, files{"a/main.tf": s.Journaled("first"), "b/main.tf": sandbox.Provisioned("slow", gate.Command)})
	command := mr.Comment(s.Maintainer, "/apply")
	command.Start().Await(gate.Reached).Kill().Wait()
	command.Run().Want(1, "not applied: b")
	wantText(t, strings.Join(mr.Answers(), "\n"), "terraform_data.first", "`/force-unlock -d b`")
	wantList(t, "created", s.Journal(), "first")
}

func TestABranchThatIsResetFailsItsJobAndIsDrift(t *testing.T) {
	s := start(t)
	s.Deploy(files{"net/main.tf": resource("router", "1")})
	older := s.GitLab.Tip(s.Main)
	s.Deploy(files{"net/more.tf": resource("port", "1")})
	s.Reset(s.Main, older).Run().Want(1, "A force push took")
	s.Drift().Want(2)

	next := reviewed(s, files{"net/next.tf": resource("next", "1")})
	next.Merge().Run().Want(1)
	wantText(t, next.LastAnswer(), "A force push took", "terraform_data.port")
	next.Command("/apply").Want(0)
	wantResources(t, s, "net", "terraform_data.router", "terraform_data.next")
	s.Drift().Want(0)
}

func TestAnOldCopyOfTheLedgerDropsNoRevert(t *testing.T) {
	key := sandbox.LedgerKey(sandbox.Staging)
	s := start(t)
	s.Deploy(files{"net/main.tf": resource("router", "1")})
	old := s.S3.Get(key)
	s.Deploy(files{"net/main.tf": resource("router", "2")})
	s.S3.Put(key, old)
	revert := s.Deploy(files{"net/main.tf": resource("router", "1")})
	wantText(t, revert.LastAnswer(), "Applied to")
	wantEqual(t, "the router", s.State("net").Input("router"), any("1"))
}

func TestAStateInABucketThatIsGoneIsOneFinding(t *testing.T) {
	s := start(t)
	s.S3.CreateBucket("other")
	s.Deploy(files{"old/main.tf": s3Backend("other", "old.tfstate") + resource("a", "1"), "net/main.tf": resource("router", "1")})
	s.S3.DeleteBucket("other")
	mr := s.Deploy(files{"old": sandbox.Deleted, "net/main.tf": resource("router", "2")})
	wantText(t, mr.LastPlan(), "`old`", "it cannot be read")
	s.Deploy(files{"net/main.tf": resource("router", "3")})
	s.Drift().Want(2)
	wantText(t, only(t, s.GitLab.Issues()).Description, "`old`", "it cannot be read")
}

func TestPollingRunsNoCommentThatWasEditedIntoACommand(t *testing.T) {
	s := start(t)
	mr := reviewed(s, files{"net/main.tf": s.Journaled("router")})
	_, _, err := s.GitLab.EditComment(s.Maintainer, mr.Thread.Thread, mr.Comment(s.Maintainer, "Later").Note.ID, "/apply")
	must(t, err)
	s.Manual(s.Main).Run(sandbox.Args("command")).Want(1, "was edited")
	wantList(t, "created", s.Journal())
}

func TestAResultOutlivesItsCommandsThread(t *testing.T) {
	s := start(t)
	mr, gate := slowApply(s)
	command := mr.Comment(s.Maintainer, "/apply")
	job := command.Start().Await(gate.Reached)
	must(t, s.GitLab.DeleteComment(s.Maintainer, mr.Thread.Thread, command.Note.ID))
	gate.Open()
	job.Wait().Want(0)
	wantText(t, only(t, mr.Answers()), "Applied to")
}

func TestProductionWaitsForStagingAfterARewrite(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "environments:\n  staging:\n  production:\n    after: staging\n"}})
	production, first := sandbox.Env("production"), s.GitLab.Tip(s.Main)
	mr := s.Deploy(files{"net/main.tf": resource("router", "1")})
	mr.MergePipeline().Run(production).Want(3)
	mr.Command("/apply -e production", production).Want(0)

	s.Reset(s.Main, first)
	rewrite := s.Push(s.Main, files{"net/main.tf": resource("router", "2")})
	rewrite.Run(production).Want(3)
	issue := s.Issue(only(t, s.GitLab.Issues()).IID)
	issue.Command("/apply", production).Want(3, "comes after `staging`")
	rewrite.Run().Want(1)
	s.Issue(2).Command("/apply").Want(0)
	issue.Command("/apply", production).Want(0)
	wantEqual(t, "production's router", s.StateAt(sandbox.Key("production", "net")).Input("router"), any("2"))
}

func TestARescuedStateGuardsItsStackAfterAForceUnlock(t *testing.T) {
	s := start(t)
	mr := reviewed(s, files{"net/main.tf": s.Journaled("router")})
	mend := s.S3.Fail(refusingUploads(netKey, 0))
	file := only(t, rescued(mr.Merge().Run().Want(1)))
	mend()
	mr.Command("/force-unlock -d net").Want(0)
	wantText(t, mr.LastAnswer(), file)
	mr.Command("/plan").Want(0)
	mr.Command("/apply").Want(1, "That state is not restored")
	wantList(t, "created", s.Journal(), "router")

	// The router is deleted in the cloud instead.
	mr.Command("/force-unlock -d net").Want(0, "no longer guards")
	mr.Command("/apply").Want(0)
	wantResources(t, s, "net", "terraform_data.router")
}

func TestAnUnrelatedMergeIsGreenAfterAnAppliedRequestIsClosed(t *testing.T) {
	s, holder, _ := holding(t)
	holder.Close()
	unrelated := s.Deploy(files{"dns/main.tf": resource("zone", "1")})
	wantText(t, only(t, unrelated.Answers()), "✅ Applied")
	wantText(t, only(t, s.GitLab.Issues()).Description, "Applied but not merged", holder.String())
}

func TestReviewedChangesThatAreGoneAreAccountedFor(t *testing.T) {
	s := start(t)
	s.Deploy(files{"net/main.tf": resource("router", "1")})
	a, b := reviewed(s, files{"net/main.tf": resource("router", "2")}), reviewed(s, files{"net/main.tf": resource("router", "2"), "net/notes.txt": "The same"})
	job := a.Merge().Run().Want(0)
	b.Merge().Run().Want(0)
	wantText(t, only(t, b.Answers()), "has applied the reviewed changes", job.URL)

	byHand := reviewed(s, files{"net/main.tf": resource("router", "3")})
	pipeline := byHand.Merge()
	s.Terminal(s.Checkout(s.Main), sandbox.Args("exec", "-d", "net", "--", "apply", "-auto-approve")).Want(0)
	pipeline.Run().Want(1, "though tofubot has not applied them")
	byHand.Command("/apply").Want(0)
	pipeline.Run().Want(0)
}

func TestARenamedStackKeepsItsUnfinishedApply(t *testing.T) {
	s := start(t)
	code := s3Backend(s.S3.Bucket, "net.tfstate") + resource("zone", "1")
	s.Deploy(files{"net/main.tf": code})
	mend := s.S3.Fail(s3test.Fault{Method: http.MethodPut, Suffix: "net.tfstate", Status: http.StatusForbidden})
	reviewed(s, files{"net/router.tf": s.Journaled("router")}).Merge().Run().Want(1)
	mend()
	rename := reviewed(s, files{"net": sandbox.Deleted, "network/main.tf": code, "network/router.tf": s.Journaled("router")})
	rename.MergeBy(gitlabtest.Squash, "").Run().Want(1, "`/force-unlock -d network`")
	wantList(t, "created", s.Journal(), "router")
}

func TestAFastForwardOfABranchThatMergedItsTargetTouchesOnlyItsOwnStacks(t *testing.T) {
	s := startAsComponent(t)
	s.Deploy(files{"net/main.tf": resource("router", "1"), "dns/main.tf": holds("zone", "1")})
	b := s.Open(files{"net/b.tf": resource("b", "1")})
	s.Deploy(files{"dns/more.tf": s.CloudFile("record", "x")})
	s.WriteCloud("record", "edited by hand")
	dir := s.Checkout(b.Info().Source)
	s.Git(dir, "merge", "--no-edit", "origin/"+s.Main)
	s.Git(dir, "push")
	_, err := s.GitLab.Pushed(s.Developer, b.IID)
	must(t, err)
	b.Plan().Want(0)
	b.MergeBy(gitlabtest.FastForward, "").Run().Want(0)
}

func TestAFastForwardWithAnUndoneEditLeavesThatStackAlone(t *testing.T) {
	s := startAsComponent(t)
	dns := resource("zone", "1") + "resource \"local_file\" \"notes\" {\n  filename = \"notes.txt\"\n  content = \"x\"\n}\n"
	s.Deploy(files{"net/main.tf": resource("router", "1"), "dns/main.tf": dns})
	mr := s.Open(files{"net/a.tf": s.Journaled("a"), "dns/main.tf": dns + "# oops\n"}).Push(files{"dns/main.tf": dns})
	mr.Plan().Want(0)
	mr.MergeBy(gitlabtest.FastForward, "").Run().Want(0)
}
