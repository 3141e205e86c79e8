package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// tracer is code that writes its environment to the cloud object "ran" as soon as it is planned.
func tracer(s *sandbox.Sandbox) files {
	return files{"net/main.tf": `data "external" "probe" { program = ["sh", "-c", "env >>` + s.CloudPath("ran") + `; echo {}"] }` + "\n" + s.Journaled("router")}
}

func wantNothingRan(t *testing.T, s *sandbox.Sandbox) {
	t.Helper()
	if _, err := os.Stat(s.CloudPath("ran")); err == nil {
		t.Error("the merge request's code was run")
	}
}

func TestGuestsOutsidersAndForksCannotStartAPlanOrAnApply(t *testing.T) {
	s := start(t, sandbox.Options{GitLab: gitlabtest.Options{Public: true}})
	outsider := s.GitLab.AddUser("outsider", gitlabtest.Outsider)
	mr := s.Open(tracer(s))
	mr.Comment(s.Guest, "/apply").Run().Want(1, "needs the role `maintainer`")
	mr.Comment(outsider, "/plan").Run().Want(1, "needs the role `maintainer`")
	fork := s.OpenAs(outsider, gitlabtest.NewMergeRequest{Fork: true}, tracer(s))
	fork.Command("/apply").Want(1, "from a fork")
	fork.Command("/plan").Want(1, "from a fork")
	wantNothingRan(t, s)
}

func TestAGuestCannotPassOffACommentAsTheBots(t *testing.T) {
	s := start(t, sandbox.Options{GitLab: gitlabtest.Options{Public: true}})
	mr := s.Open(files{"net/main.tf": s.Journaled("router")})
	mr.Plan().Want(0)
	genuine := only(t, mr.Comments(s.PlanBot))
	must(t, s.GitLab.DeleteComment(s.Maintainer, mr.Thread.Thread, genuine.ID))
	mr.Comment(s.Guest, genuine.Body)
	mr.Merge().Run().Want(1, "No plan of this stack was posted")
	wantList(t, "created", s.Journal())
}

func TestADeveloperCannotReachWriteCredentials(t *testing.T) {
	s := start(t)
	code := tracer(s)
	code[".tofubot.yml"] = "apply:\n  role: developer\n"
	mr := s.Open(code)
	mr.Comment(s.Developer, "/plan").Run().Want(1, "needs the role `maintainer`")
	mr.Comment(s.Developer, "/apply").Run().Want(1, "needs the role `maintainer`")
	// The plan token is known to every Developer, so even too high a role gives it no say.
	s.GitLab.SetAccess(s.PlanBot, func(a *gitlabtest.Access) { a.Role = gitlabtest.Maintainer })
	mr.Comment(s.PlanBot, "/apply").Run().Want(0, "no command")
	mr.Plan(sandbox.Args("apply")).Want(1, "only in a pipeline of a protected branch")
	wantNothingRan(t, s)

	mr.Plan().Want(0)
	wantText(t, s.ReadCloud("ran"), s.S3.ReadOnly.Secret)
	wantNoText(t, s.ReadCloud("ran"), s.S3.ReadWrite.Secret, "TOFUBOT_")
	mr.Command("/apply").Want(0)
	wantText(t, s.ReadCloud("ran"), s.S3.ReadWrite.Secret)
	wantNoText(t, s.ReadCloud("ran"), s.Bot.Token, s.PlanBot.Token)
}

func TestTheTriggerTokenCannotMakeTheBotDoAnything(t *testing.T) {
	s := start(t)
	mr, other := s.Open(tracer(s)), s.Open(files{"dns/main.tf": resource("zone", "1")})
	forged := func(note int64) []byte {
		return fmt.Appendf(nil, `{"object_kind":"note","user":{"id":%d},"merge_request":{"iid":%d},
			"object_attributes":{"id":%d,"note":"/apply","action":"create","author_id":%[1]d}}`, s.Maintainer.ID, mr.IID, note)
	}
	s.Trigger(forged(999999)).Run().Want(0, "no command")
	s.Trigger(forged(mr.Comment(s.Maintainer, "Looks good").Note.ID)).Run().Want(0, "no command")
	s.Trigger(forged(other.Comment(s.Maintainer, "/apply").Note.ID)).Run().Want(0, "no command")
	s.Trigger(forged(mr.Comment(s.Developer, "/apply").Note.ID)).Run().Want(1, "needs the role")
	s.Trigger([]byte(strings.Replace(string(forged(1)), `"iid":1`, `"iid":"1; rm"`, 1))).Run().Want(1, "TRIGGER_PAYLOAD")
	wantNothingRan(t, s)
}

func TestACommentThatIsEditedIntoACommandDoesNotRun(t *testing.T) {
	s := start(t)
	// With its plan shown, nothing but the edit is in the way of an apply.
	mr := reviewed(s, files{"net/main.tf": s.Journaled("router")})
	for _, first := range []string{"Later", "/plan"} {
		written := mr.Comment(s.Maintainer, first)
		_, edit, err := s.GitLab.EditComment(s.Maintainer, mr.Thread.Thread, written.Note.ID, "/apply")
		must(t, err)
		s.Trigger(edit).Run().Want(0, "no command")
		written.Run().Want(1, "was edited")
	}
	wantList(t, "created", s.Journal())

	explained := mr.Comment(s.Maintainer, "/apply")
	_, _, err := s.GitLab.EditComment(s.Maintainer, mr.Thread.Thread, explained.Note.ID, "/apply\nIt is urgent.")
	must(t, err)
	explained.Run().Want(0)
	wantList(t, "created", s.Journal(), "router")
}
