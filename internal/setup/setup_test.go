package setup

import (
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/config"
)

func TestLocate(t *testing.T) {
	for _, c := range []struct{ server, project, remote, want string }{
		{"", "", "git@gitlab.example.com:group/sub/infra.git", "https://gitlab.example.com group/sub/infra"},
		{"", "", "gitlab.example.com:/group/infra", "https://gitlab.example.com group/infra"},
		{"", "", "ssh://git@gitlab.example.com:2222/group/infra.git", "https://gitlab.example.com group/infra"},
		{"", "", "https://user:secret@gitlab.example.com:8443/group/infra.git/", "https://gitlab.example.com:8443 group/infra"},
		{"https://example.com/gitlab/", "", "https://example.com/gitlab/group/infra.git", "https://example.com/gitlab/ group/infra"},
		{"https://gitlab.example.com", "", "work:group/infra.git", "https://gitlab.example.com group/infra"},
		{"", "42", "http://gitlab.example.com/group/infra", "http://gitlab.example.com 42"},
		{"", "", "git@github.com:group/infra.git", "the remote origin is on github.com, which is not GitLab"},
		{"", "", "/srv/git/infra.git", "the remote origin is not on a server"},
		{"", "", "file:///srv/git/infra.git", "the remote origin is not on a server"},
	} {
		server, project, err := Locate(c.server, c.project, c.remote)
		got := server + " " + project
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.remote, got, c.want)
		}
	}
}

func TestExposure(t *testing.T) {
	write := Variable{Key: "OS_PASSWORD", Scope: "staging", Value: "write", Protected: true}
	for name, c := range map[string]struct {
		want      Status
		variables []Variable
	}{
		"a key for plans":                {Passed, []Variable{write, {Key: "OS_PASSWORD", Scope: "staging/plan", Value: "read"}}},
		"a default that applies pass by": {Passed, []Variable{{Key: "OS_PASSWORD", Scope: "*", Value: "read"}, write}},
		"the plan token":                 {Passed, []Variable{{Key: PlanTokenVariable, Scope: "*", Value: "plan"}}},
		"two hidden values":              {Passed, []Variable{{Key: "OS_PASSWORD", Scope: "staging", Protected: true, Hidden: true}, {Key: "OS_PASSWORD", Scope: "*", Hidden: true}}},
		"one key for everything":         {Failed, []Variable{{Key: "OS_PASSWORD", Scope: "*", Value: "write"}}},
		"a scope for protection":         {Failed, []Variable{{Key: "OS_PASSWORD", Scope: "staging", Value: "write"}}},
		"a copy under another name":      {Failed, []Variable{write, {Key: "LOGIN", Scope: "review/*", Value: "write\n"}}},
		"the bot's token anywhere":       {Failed, []Variable{{Key: TokenVariable, Scope: "lab", Value: "token"}}},
		"another provider's":             {Warned, []Variable{{Key: "PROXMOX_TOKEN", Scope: "*", Value: "token"}}},
		"a clouds.yaml":                  {Warned, []Variable{{Key: "OS_CLIENT_CONFIG_FILE", Scope: "*", File: true}}},
	} {
		got := Project{Variables: c.variables}.CheckExposure([]Environment{{Name: "staging"}}, func(name string) bool { return strings.HasSuffix(name, "TOKEN") })
		if len(got) != 1 || got[0].Status != c.want {
			t.Errorf("%s: got %v, want one %s", name, got, c.want)
		}
	}
}

func TestAWebhookThatWasChangedIsFoundAndReplaced(t *testing.T) {
	bot := Identity{UserID: 7, Username: "bot", Role: maintainer}
	for want, spoil := range map[string]func(*Project){
		"is not aimed at":  func(p *Project) { p.Hooks[0].URL = strings.Replace(p.Hooks[0].URL, "tofubot-jobs", "main", 1) },
		"confidential":     func(p *Project) { p.Hooks[0].ConfidentialComments = false },
		"other events":     func(p *Project) { p.Hooks[0].OtherEvents = true },
		"custom payload":   func(p *Project) { p.Hooks[0].Template = true },
		"trigger that is":  func(p *Project) { p.Triggers[0].ID++ },
		"was turned off b": func(p *Project) { p.Hooks[0].Disabled, p.Hooks[0].DisabledForGood = true, true },
	} {
		p := Project{ID: 1, DefaultBranch: "main", VariablesRole: NoOneAllowed, Triggers: []Trigger{{ID: 3, Owner: 7, Description: TriggerName}}}
		p.Hooks, p.ProtectedTags, p.Protections = []Hook{p.NewHook(3)}, []string{"tofubot-jobs"}, []Protection{{Name: "tofubot-jobs", Roles: []int{maintainer}}}
		p.Protections = append(p.Protections, Protection{Name: "tofubot-ledger", Roles: []int{maintainer}, Push: true})
		p.Jobs = Jobs{Included: true, Merged: "tofubot:a:command: {rules: [{if: $CI_COMMIT_BRANCH == 'tofubot-jobs'}]}"}
		spoil(&p)
		if c := p.CheckComments(bot)[0]; c.Status != Failed || !strings.Contains(c.Detail, want) {
			t.Errorf("got %v, want a failure with %q", c, want)
		}
		changes, _ := p.Plan(Wish{Bot: bot, NoDrift: true})
		if len(changes) != 2 || !strings.Contains(changes[0].String(), want) || changes[1] != (AddHook{p.Triggers[0]}) {
			t.Errorf("%s: got %v, want the webhook replaced and its trigger kept", want, changes)
		}
	}
}

func TestVersionsAreComparedAsNumbers(t *testing.T) {
	for version, want := range map[string]bool{"17.10.1-ee": false, "18.5.9": false, "18.10.0-pre": true, "19.0.0": true} {
		if err := config.RequireGitLab(version); (err == nil) != want {
			t.Errorf("%s: got %v, want it taken: %t", version, err, want)
		}
	}
	if old, current := CheckTool("", "1.9.8"), CheckTool("", "1.11.5"); old.Status != Warned || current.Status != Passed {
		t.Errorf("got %v and %v", old, current)
	}
}

func TestACommentsPipelineIsJudgedByItsStatusAndItsJobs(t *testing.T) {
	const command = "tofubot:staging:command"
	for want, p := range map[string]Pipeline{
		"ok    Live: a comment started":          {Status: "skipped", Jobs: map[string]string{command: "manual"}},
		"FAIL  Live:  is failed, with no job: x": {Status: "failed", Problem: "x"},
		"FAIL  Live:  has jobs of yours: deploy": {Status: "running", Jobs: map[string]string{command: "manual", "deploy": "running"}},
		"FAIL  Live:  has no command job":        {Status: "skipped", Jobs: map[string]string{"tofubot:dev:command": "manual"}},
		"FAIL  Live:  is failed\n":               {Status: "failed", Jobs: map[string]string{command: "failed"}},
		"warn  Live:  runs " + command:           {Status: "success", Jobs: map[string]string{command: "success"}},
	} {
		if got := p.Check("Live", []Environment{{Name: "staging"}}).String(); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
