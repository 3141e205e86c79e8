package main

import (
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestApplyBeforeMergeRunsOnceAndTheMergeChangesNothing(t *testing.T) {
	s := start(t)
	mr := s.Open(files{"net/main.tf": s.Journaled("router"), "dns/main.tf": s.Journaled("zone")})
	mr.Plan().Want(0)
	command := mr.Comment(s.Maintainer, " /APPLY  -d ./net/\r\nThe zone comes later.")
	command.Run().Want(0)
	command.Run().Want(0, "has its answer already")
	wantList(t, "created", s.Journal(), "router")
	reply := only(t, mr.Comments(s.Bot))
	wantText(t, reply.Body, "Applied to `staging`", "this merge request holds")
	wantEqual(t, "the reply's thread", reply.Discussion, command.Note.Discussion)
	wantEqual(t, "the reaction", only(t, only(t, mr.Comments(s.Maintainer)).Reactions).Name, "eyes")

	mr.Merge().Run().Want(0)
	wantText(t, mr.LastAnswer(), "was applied before its merge", "1 created")
	wantList(t, "created", s.Journal(), "router", "zone")
	wantList(t, "held", s.Ledger().HeldBy(mr.IID))
}

func TestACommandWhoseAnswerIsDeletedAppliesNothingAgain(t *testing.T) {
	s := start(t)
	mr := reviewed(s, files{"net/main.tf": s.Journaled("router")})
	command := mr.Comment(s.Maintainer, "/apply")
	command.Run().Want(0)
	// The plan that stood is the fresh one once more, so only the ledger's list of commands is in the way.
	s.EditState(netKey, func(st sandbox.State) { clear(st.Resources) })
	must(t, s.GitLab.DeleteComment(s.Maintainer, mr.Thread.Thread, only(t, mr.Comments(s.Bot)).ID))
	command.Run().Want(1, "has started an apply before")
	wantList(t, "created", s.Journal(), "router")
}

func TestOtherCommentsGetTheRightAnswerOrNone(t *testing.T) {
	s := start(t)
	mr := s.Open(files{"net/main.tf": resource("router", "1")})
	for _, ordinary := range []string{"Looks good", "> /apply", "```\n/apply\n```"} {
		mr.Command(ordinary).Want(0)
	}
	wantList(t, "answers", mr.Answers())
	for _, test := range []struct {
		comment string
		code    int
		answer  []string
	}{
		{"/help", 0, []string{"/force-unlock", "/release"}},
		{"/apply -auto-approve @all", 1, []string{"-auto-approve", "[--allow-destroy]"}},
		{"/apply -d '$(touch x); @all'", 1, []string{"$(touch x)", "`net`"}},
		{"/apply -e prod", 1, []string{"no environment `prod`", "`staging`"}},
		{"/release", 0, []string{"holds no stack"}},
		{"/apply", 1, []string{"No plan of this stack was shown", "terraform_data.router"}},
	} {
		mr.Command(test.comment).Want(test.code)
		wantText(t, mr.LastAnswer(), test.answer...)
	}
	wantResources(t, s, "net")
}

func TestPlanCommandRefreshesTheComment(t *testing.T) {
	s := start(t)
	s.WriteCloud("size", "small")
	mr := s.Open(files{"app/main.tf": output("size", s.CloudData("size")), "dns/main.tf": resource("zone", "1")})
	mr.Plan().Want(0)
	s.WriteCloud("size", "large")
	early := mr.Comment(s.Maintainer, "/apply -d app")
	mr.Command("/plan").Want(0)
	wantText(t, mr.LastAnswer(), mr.Started().URL)
	mr.Started().Run().Want(0)
	wantText(t, only(t, mr.Plans()), "large", "terraform_data.zone")
	early.Run().Want(1, "changed after your comment")

	s.WriteCloud("size", "huge")
	mr.Command("/plan -d app").Want(0)
	mr.Started().Run().Want(0)
	mr.Started().Run().Want(0)
	wantText(t, mr.LastPlan(), "huge")
	wantNoText(t, mr.LastPlan(), "terraform_data.zone")
	wantEqual(t, "the plan comment and the reply", len(mr.Plans()), 2)
	mr.Merge().Run().Want(0)
	wantEqual(t, "the size", s.State("app").Outputs["size"].Value, any("huge"))
}

func TestWithNoPayloadTheUnansweredCommandsAreHandled(t *testing.T) {
	s := start(t)
	stale, mr := s.Open(files{"old/main.tf": s.Journaled("old")}), s.Open(files{"net/main.tf": s.Journaled("router")})
	stale.Plan().Want(0)
	mr.Plan().Want(0)
	lost := stale.Comment(s.Maintainer, "/apply")
	s.GitLab.Advance(25 * time.Hour)
	mr.Comment(s.Maintainer, "/apply")
	mr.Comment(s.Developer, "/help")

	s.Manual(s.Main).Run(sandbox.Args("command")).Want(0)
	s.Manual(s.Main).Run(sandbox.Args("command")).Want(0, "no command")
	wantEqual(t, "answers", len(mr.Answers()), 2)
	lost.Run().Want(1, "more than a day old")
	wantList(t, "created", s.Journal(), "router")
}

func TestApprovalsAndThreadsCount(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "apply:\n  approvals: 1\n  resolved_threads: true\n  merge_after: true\n"}})
	// The merge request's own settings have no say.
	mr := s.Open(files{"net/main.tf": resource("router", "1"), ".tofubot.yml": "apply:\n  approvals: 0\n"})
	mr.Command("/apply").Want(1, "Approvals: 0 of the 1")
	mr.Approve(s.Developer)
	mr.Command("/apply").Want(1, "Approvals: 0 of the 1")
	mr.Approve(s.Colleague)
	mr.Push(files{"net/dns.tf": resource("zone", "1")}).Plan().Want(0)
	question := mr.Comment(s.Colleague, "Why one router?").Note
	_, _, err := s.GitLab.Reply(s.Developer, mr.Thread.Thread, question.Discussion, "It is staging.")
	must(t, err)
	mr.Command("/apply").Want(1, "Approvals: 0 of the 1", "Unresolved threads: 1")

	mr.Approve(s.Maintainer)
	must(t, s.GitLab.Resolve(mr.Thread.Thread, question.Discussion, true))
	mr.Command("/apply").Want(0)
	wantEqual(t, "the merge request", mr.Info().State, "merged")
	mr.MergePipeline().Run().Want(0, "the merge changes nothing")
}

func TestUnmergedCodeDoesNotRunUnlessAllIsInOrder(t *testing.T) {
	s := start(t)
	code := tracer(s)
	s.AddBranch("release")
	draft := s.OpenAs(s.Developer, gitlabtest.NewMergeRequest{Draft: true}, code)
	draft.Command("/apply").Want(1, "is a draft")
	s.OpenAs(s.Developer, gitlabtest.NewMergeRequest{Target: "release"}, code).Command("/apply").Want(1, "targets `release`")
	draft.Close()
	draft.Command("/plan").Want(1, "is `closed`")

	mr := s.Open(code)
	command := mr.Comment(s.Maintainer, "/plan")
	mr.Push(files{"net/more.tf": resource("more", "1")})
	command.Run().Want(1, "pushed after your comment")
	s.Push(s.Main, files{".tofubot.yml": "apply:\n  before_merge: false\n"})
	mr.Command("/apply").Want(1, "`apply.before_merge` is off")
	mr.Command("/plan").Want(0)
	wantNothingRan(t, s)
}
