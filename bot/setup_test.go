package bot_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/bot"
	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
)

var setupYes = bot.SetupOptions{Yes: true}

func TestSetupShowsAsksAndThenConfigures(t *testing.T) {
	p := startSetupProject(t, gitlabtest.Options{Project: "group/sub/infra.cloud", DefaultBranch: "release/dev"})
	p.write(".tofubot.yml", "environments:\n  staging: {}\n  production: {after: staging}\n")
	p.wantNoWrites(func() {
		p.wantIn(p.setup(setupPasses, bot.SetupOptions{DryRun: true, Yes: true}),
			"Project group/sub/infra.cloud on "+p.URL, "Add the variable TOFUBOT_TOKEN (scope production), masked and protected", "dry run",
			"project_path:group/sub/infra.cloud:ref_type:branch:ref:tofubot-jobs", "Write .gitlab/tofubot.yml", "production/plan", "On GitLab Free")
		for _, answer := range []string{"n\n", "\n", ""} {
			p.wantIn(p.setup(setupFails, bot.SetupOptions{Stdin: strings.NewReader(answer)}), "[y/N]", "pass --yes")
		}
	})

	p.wantIn(p.setup(setupPasses, bot.SetupOptions{Stdin: strings.NewReader("Y\r\n")}), "Done.")
	want := []gitlabtest.Variable{
		{Key: "TOFUBOT_TOKEN", Value: p.bot.Token, Scope: "staging", Protected: true, Masked: true, Raw: true},
		{Key: "TOFUBOT_PLAN_TOKEN", Value: p.planBot.Token, Scope: "*", Masked: true, Raw: true},
		{Key: "TOFUBOT_TOKEN", Value: p.bot.Token, Scope: "production", Protected: true, Masked: true, Raw: true},
		{Key: "TOFUBOT_RESCUE_PASSPHRASE", Value: p.rescuePassphrase(), Scope: "staging", Protected: true, Masked: true, Raw: true},
		{Key: "TOFUBOT_RESCUE_PASSPHRASE", Value: p.rescuePassphrase(), Scope: "production", Protected: true, Masked: true, Raw: true},
	}
	if got := p.Variables(); !slices.Equal(got, want) {
		t.Errorf("variables = %+v, want %+v", got, want)
	}
	if o := p.Options(); o.VariablesRole != "no_one_allowed" || !o.NoForkPipelines {
		t.Errorf("the project is not restricted: %+v", o)
	}
	if s := p.Schedules(); len(s) != 1 || s[0].Cron != "10 3 * * *" || s[0].Description != "tofubot drift" || !s[0].Active {
		t.Errorf("schedules = %+v", s)
	}
	if h := p.Hooks()[0]; h.Pushes || h.Insecure || !h.Notes || strings.Contains(h.URL, "glptt") {
		t.Errorf("hook = %+v", h)
	}
	p.wantSettled()
}

func TestSetupStopsAtThePromptWhenInterrupted(t *testing.T) {
	p := startSetupProject(t)
	ctx, interrupt := context.WithCancel(t.Context())
	keyboard, typed := io.Pipe()
	defer typed.Close()
	go func() {
		_, _ = typed.Write([]byte("y")) // returns once setup is reading
		interrupt()
	}()
	p.wantNoWrites(func() {
		p.wantIn(fmt.Sprint(bot.Setup(ctx, bot.SetupOptions{Dir: p.dir, Program: p.program, Stdin: keyboard})), "nothing was changed")
	})
}

func TestSetupRefusesTokensThatWillNotDo(t *testing.T) {
	p := startSetupProject(t)
	developer, reader := p.AddUser("developer", gitlabtest.Developer), p.AddUser("reader", gitlabtest.Reporter)
	p.SetAccess(reader, func(a *gitlabtest.Access) { a.Scopes = []string{"read_api"} })
	for want, tokens := range map[string][2]string{
		"export TOFUBOT_TOKEN":          {p.bot.Token, ""},
		"both belong to apply-bot":      {p.bot.Token, p.bot.Token},
		"Developer, can push":           {p.bot.Token, developer.Token},
		"is below Maintainer":           {p.planBot.Token, p.bot.Token},
		"lacks the scope api":           {p.bot.Token, reader.Token},
		"does not accept TOFUBOT_TOKEN": {"mistyped-token", p.planBot.Token},
	} {
		p.export("TOFUBOT_TOKEN="+tokens[0], "TOFUBOT_PLAN_TOKEN="+tokens[1])
		p.wantNoWrites(func() { p.wantIn(p.setup(setupFails, setupYes), want) })
	}
}

func TestSetupMakesNoTriggerWithoutTheRestriction(t *testing.T) {
	p := startSetupProject(t, gitlabtest.Options{VariablesRole: "owner"})
	p.wantIn(p.setup(setupFails, setupYes), "only an Owner", `"No one allowed"`)

	p.Configure(func(o *gitlabtest.Options) { o.VariablesRole = "maintainer" })
	for status, want := range map[int]string{http.StatusForbidden: "needs the Owner role", http.StatusOK: "left the setting as it was"} {
		p.Inject(gitlabtest.Fault{Method: http.MethodPut, Path: "projects/[^/]+(/infrastructure)?$", Status: status})
		p.wantIn(p.setup(setupFails, setupYes), want)
	}
	if len(p.Triggers())+len(p.Hooks()) > 0 {
		t.Errorf("made %+v and %+v", p.Triggers(), p.Hooks())
	}
}

func TestAnOlderGitLabGetsOneRefusal(t *testing.T) {
	p := startSetupProject(t, gitlabtest.Options{Version: "17.11.2"})
	p.wantNoWrites(func() {
		p.wantIn(p.setup(setupFails, setupYes), "GitLab 17.11.2-ee is too old for tofubot; upgrade it to 18.6")
		p.export("TOFUBOT_STATE_BUCKET=" + p.s3.Bucket)
		p.wantIn(p.doctor(setupFails, false), "FAIL  GitLab: GitLab 17.11.2-ee is too old", "1 check failed")
	})
}

func TestPollingTakesTheWebhooksPlaceAndIsKept(t *testing.T) {
	p := startSetupProject(t)
	p.setup(setupPasses, setupYes)
	p.setup(setupPasses, bot.SetupOptions{Yes: true, Poll: true})
	p.wantIn(p.setup(setupPasses, setupYes), "Nothing to change.")
	if s := p.Schedules(); len(s) != 2 || s[1].Description != "tofubot commands" || len(p.Hooks()) > 0 {
		t.Errorf("schedules = %+v, hooks = %+v", s, p.Hooks())
	}
}

func TestSetupMakesNothingTwiceWhenEveryAnswerIsLost(t *testing.T) {
	p := startSetupProject(t)
	lost := p.Inject(gitlabtest.Fault{Method: http.MethodPost, Path: "/(variables|pipeline_schedules|triggers|hooks|protected_.*)$", Drop: true, Stored: true, Times: gitlabtest.Always})
	p.setup(setupPasses, setupYes)
	if got := fmt.Sprint(lost.Hits(), len(p.Variables()), len(p.Schedules()), len(p.Triggers()), len(p.Hooks())); got != "10 3 1 1 1" {
		t.Errorf("POSTs, variables, schedules, triggers, hooks = %s", got)
	}
	p.wantSettled()
}

func TestSetupFinishesAfterAFailureAndFollowsANewBot(t *testing.T) {
	p := startSetupProject(t)
	p.Inject(gitlabtest.Fault{Method: http.MethodPost, Path: "/hooks$", Status: http.StatusUnprocessableEntity})
	p.wantIn(p.setup(setupFails, bot.SetupOptions{Yes: true, Cron: "0 6 * * 1", Timezone: "Europe/Berlin"}), "run tofubot setup again")
	p.setup(setupPasses, setupYes)
	p.wantSettled()

	p.SetAccess(p.bot, func(a *gitlabtest.Access) { a.Blocked = true })
	p.bot = p.AddUser("new-bot", gitlabtest.Maintainer)
	p.export("TOFUBOT_TOKEN=" + p.bot.Token)
	p.wantIn(p.setup(setupPasses, setupYes), "the token given now", "Remove webhook", "Remove trigger", "Take over")
	if s := p.Schedules(); len(s) != 1 || s[0].Owner != p.bot || s[0].Cron+" "+s[0].Timezone != "0 6 * * 1 Europe/Berlin" {
		t.Errorf("schedules = %+v, want the chosen time under the new owner", s)
	}
	if len(p.Triggers()) != 1 || p.Variables()[0].Value != p.bot.Token {
		t.Errorf("triggers = %+v, variables = %+v", p.Triggers(), p.Variables())
	}
	p.wantSettled()
}

func (p *setupProject) rescuePassphrase() string {
	for _, v := range p.Variables() {
		if v.Key == "TOFUBOT_RESCUE_PASSPHRASE" {
			return v.Value
		}
	}
	return ""
}

func TestTheRescuePassphraseIsMadeOnceAndOutlastsTheToken(t *testing.T) {
	p := startSetupProject(t)
	p.wantIn(p.doctor(setupFails, false), "warn  Rescue passphrase")
	printed := p.setup(setupPasses, setupYes)
	first := p.rescuePassphrase()
	if len(first) < 26 || strings.Contains(printed, first) {
		t.Errorf("the passphrase %q is short, or was printed:\n%s", first, printed)
	}
	p.bot = p.AddUser("new-bot", gitlabtest.Maintainer)
	p.export("TOFUBOT_TOKEN=" + p.bot.Token)
	p.wantIn(p.setup(setupPasses, setupYes), "the token given now")
	if got := p.rescuePassphrase(); got != first || len(p.Variables()) != 3 {
		t.Errorf("after a rotation: %+v, want the passphrase %q", p.Variables(), first)
	}
}

func TestSetupKeepsWhatWasMadeByHand(t *testing.T) {
	p := startSetupProject(t)
	p.ConnectComments(p.bot, "tofubot-jobs")
	p.AddHook(gitlabtest.Hook{Name: "chat", URL: "https://chat.example.com/hook", Notes: true})
	p.SetVariable(gitlabtest.Variable{Key: "TOFUBOT_TOKEN", Scope: "lab", Value: "another-environments"})
	p.SetVariable(gitlabtest.Variable{Key: "TOFUBOT_TOKEN", Value: p.bot.Token + "\n", File: true})
	p.SetVariable(gitlabtest.Variable{Key: "TOFUBOT_PLAN_TOKEN", Value: "may-be-a-maintainers", Protected: true, Masked: true, Hidden: true})
	p.SetVariable(gitlabtest.Variable{Key: "TOFUBOT_RESCUE_PASSPHRASE", Value: "chosen by hand", Protected: true})

	p.wantIn(p.setup(setupPasses, setupYes), "is hidden")
	want := []gitlabtest.Variable{
		{Key: "TOFUBOT_TOKEN", Scope: "lab", Value: "another-environments", Protected: true},
		{Key: "TOFUBOT_TOKEN", Scope: "*", Value: p.bot.Token, Protected: true, Masked: true},
		{Key: "TOFUBOT_PLAN_TOKEN", Scope: "*", Value: p.planBot.Token, Masked: true, Hidden: true},
		{Key: "TOFUBOT_RESCUE_PASSPHRASE", Scope: "*", Value: "chosen by hand", Protected: true},
	}
	if got := p.Variables(); !slices.Equal(got, want) || len(p.Hooks()) != 2 || len(p.Schedules()) != 1 {
		t.Errorf("variables = %+v, hooks = %+v, schedules = %+v", got, p.Hooks(), p.Schedules())
	}
	p.wantSettled()
}

func TestSetupFindsTheProject(t *testing.T) {
	p := startSetupProject(t)
	p.git("remote", "set-url", "origin", p.CloneURL)
	p.wantIn(p.setup(setupFails, setupYes), "--server and --project")
	p.export("CI_SERVER_URL="+p.URL, "CI_PROJECT_PATH=another/project")
	p.wantIn(p.setup(setupFails, setupYes), "no project another/project")
	p.wantIn(p.setup(setupPasses, bot.SetupOptions{DryRun: true, Project: p.Project}), "Changes:")
}
