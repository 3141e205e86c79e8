package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

var (
	nextLine       = regexp.MustCompile(`(?m)^\*\*Next:\*\* (.*)`)
	advisedCommand = regexp.MustCompile("have a Maintainer[^`]* comment `([^`]+)`")
	advisedMessage = regexp.MustCompile("with `([^`]+)` in the merge message")
)

func found(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// followPlan does what the plan comment's last line says, and then what the results say. It returns the merge's exit code.
func followPlan(t *testing.T, s *sandbox.Sandbox, mr sandbox.MergeRequest) (code int) {
	t.Helper()
	line := found(nextLine, mr.LastPlan())
	if strings.HasPrefix(line, "run the pipeline again") {
		mr.Plan().Want(0)
		line = found(nextLine, mr.LastPlan())
	}
	line, _, _ = strings.Cut(line, " To apply it before the merge")
	rest, needsApproval := strings.CutPrefix(line, "get 1 approval, then ")
	if needsApproval {
		mr.Approve(s.Colleague)
	}
	if !strings.HasPrefix(rest, "merge") {
		t.Fatalf("%s says %q", mr, line)
	}
	code = mr.MergeBy(gitlabtest.MergeCommit, found(advisedMessage, line)).Run().Code
	switch command := found(advisedCommand, line); {
	case command != "":
		wantEqual(t, "the command that the result advises", found(advisedCommand, mr.LastAnswer()), command)
	case !strings.Contains(line, "first step"):
		wantEqual(t, "the exit code after "+line, code, 0)
	}
	followResults(t, mr.Thread)
	return code
}

// followResults gives each command that is advised. None may be refused, and the advice must end.
func followResults(t *testing.T, where sandbox.Thread) {
	t.Helper()
	for range 3 {
		command := found(advisedCommand, found(nextLine, where.LastAnswer()))
		if command == "" {
			return
		}
		if result := where.Command(command); result.Code != 0 && result.Code != 3 {
			t.Fatalf("%s was advised, and: %s", command, result)
		}
	}
	t.Fatalf("the advice on %s has no end", where)
}

func TestEachNextLineMakesProgress(t *testing.T) {
	first := func(s *sandbox.Sandbox) files {
		return files{"net/main.tf": s.CloudFile("router", "1") + output("cidr", `"a"`), "app/main.tf": resource("server", "1")}
	}
	grows := func(*sandbox.Sandbox) files { return files{"app/main.tf": resource("server", "2")} }
	for name, c := range map[string]struct {
		settings, says string
		change         func(*sandbox.Sandbox) files
		// before runs before the plan, and after between it and the reader's turn.
		before, after func(*sandbox.Sandbox)
		code          int
	}{
		"a command":        {settings: "apply: {when: command}", change: grows, says: "merge, then have a Maintainer comment `/apply`"},
		"a message":        {settings: "apply: {message: ship-it}", change: grows, says: "with `ship-it`"},
		"approvals":        {settings: "apply: {approvals: 1}", change: grows, says: "get 1 approval"},
		"nothing to do":    {change: func(*sandbox.Sandbox) files { return files{"app/note.tf": "# a note\n"} }, says: "merge when ready"},
		"a guardrail":      {settings: "guardrails: {max_destroy: 0}", change: func(*sandbox.Sandbox) files { return files{"app/main.tf": resource("other", "1")} }, says: "`/apply --allow-destroy`", code: 1},
		"an earlier merge": {change: grows, says: "run the pipeline again", after: func(s *sandbox.Sandbox) { s.Deploy(files{"app/more.tf": resource("more", "1")}) }},
		"a direct push": {change: grows, says: "merge, then", code: 3, before: func(s *sandbox.Sandbox) {
			s.Push(s.Main, files{"app/hotfix.tf": resource("hotfix", "1")}).Run().Want(3)
		}},
		"an unapproved merge": {settings: "apply: {approvals: 1}", change: grows, says: "not the author", code: 3, before: func(s *sandbox.Sandbox) {
			reviewed(s, files{"app/more.tf": resource("more", "1")}).Merge().Run().Want(3)
		}},
		"an outside change": {
			change: func(*sandbox.Sandbox) files { return files{"net/more.tf": resource("more", "1")} }, says: "merge, then", code: 3,
			before: func(s *sandbox.Sandbox) { s.RemoveCloud("router") },
		},
		"a new dependent": {says: "first step", code: 3, change: func(s *sandbox.Sandbox) files {
			return files{"net/new.tf": output("id", `"b"`), "web/main.tf": reads(s, "net") + holds("site", "data.terraform_remote_state.up.outputs.id")}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.Deploy(first(s))
			if c.settings != "" {
				s.Push(s.Main, files{".tofubot.yml": c.settings + "\n"}).Run().Want(0)
			}
			if c.before != nil {
				c.before(s)
			}
			mr := reviewed(s, c.change(s))
			if c.after != nil {
				c.after(s)
			}
			wantText(t, found(nextLine, mr.LastPlan()), c.says)
			wantEqual(t, "the merge's exit code", followPlan(t, s, mr), c.code)
			s.Drift().Want(0)
		})
	}
}

func TestAValueThatNeverSettlesIsNamedWithTheLineToPaste(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "ignore_attributes: [a.b.c]\n"}})
	mr := reviewed(s, app(holds("stamp", "plantimestamp()")+s.Journaled("server")))
	time.Sleep(time.Second) // that function has no finer step
	mr.Merge().Run().Want(1)
	wantEqual(t, "the last line", found(nextLine, mr.LastAnswer()), "")
	line := only(t, fencedWith(t, mr.LastAnswer(), "ignore_attributes"))
	wantText(t, line, "a.b.c", "terraform_data.stamp.input")

	settings := reviewed(s, files{".tofubot.yml": line})
	settings.Merge().Run()
	if len(s.Journal()) == 0 {
		mr.Command("/plan").Want(0)
		followResults(t, mr.Thread)
	}
	wantList(t, "created", s.Journal(), "server")
}

func TestARetryIsAdvisedFirstOnlyWhereItCanHelp(t *testing.T) {
	s := start(t)
	busy := sandbox.Provisioned("server", "test -e "+s.CloudPath("awake")+" || { echo 503 Service Unavailable; false; }")
	mr := reviewed(s, app(busy))
	mr.Merge().Run().Want(1)
	wantText(t, found(nextLine, mr.LastAnswer()), "review the plan above, then")
	s.WriteCloud("awake", "yes")
	followResults(t, mr.Thread)

	wrong := reviewed(s, files{"app/wrong.tf": sandbox.Provisioned("wrong", "false")})
	wrong.Merge().Run().Want(1)
	wantText(t, found(nextLine, wrong.LastAnswer()), "merge a fix")
	s.Deploy(files{"app/wrong.tf": sandbox.Provisioned("wrong", "true")})
	s.Drift().Want(0)
}

func TestNoMergeIsAdvisedBehindAnUpstreamThatIsStuck(t *testing.T) {
	s := start(t)
	withDependent(s, "")
	reviewed(s, files{"net/bad.tf": sandbox.Provisioned("bad", "false")}).Merge().Run().Want(1)
	mr := reviewed(s, files{"app/more.tf": resource("more", "1")})
	wantText(t, found(nextLine, mr.LastPlan()), "a merge now would not be applied")
	s.Deploy(files{"net/bad.tf": "# taken back\n"})
	mr.Plan().Want(0)
	wantEqual(t, "the merge's exit code", followPlan(t, s, mr), 0)
}

func TestAnotherBotsCommandGetsOurWay(t *testing.T) {
	s := start(t)
	mr := reviewed(s, app(s.Journaled("server")))
	for comment, want := range map[string]string{"atlantis plan -d app": "`/plan`", "Atlantis apply": "`/apply`", "/import terraform_data.a 1": "`import` block"} {
		mr.Comment(s.Developer, comment).Run().Want(0)
		wantText(t, mr.LastAnswer(), want)
	}
	mr.Comment(s.Developer, "Atlantis would have locked this.").Run().Want(0)
	wantEqual(t, "answers", len(mr.Answers()), 3)
	wantList(t, "created", s.Journal())
}
