package command

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/report"
)

var asTyped = map[string]Command{
	"/apply":                                    {Name: Apply},
	"\r\n  /APPLY  \r\nthanks -d x":             {Name: Apply},
	"/Plan\t-E prod -d a  -d=b":                 {Name: Plan, Environment: "prod", Stacks: []string{"a", "b"}},
	"/apply\u00a0—allow-destroy --env=staging":  {Name: Apply, Environment: "staging", AllowDestroy: true},
	"/apply -d “réseau privé” -d `x` -d l'état": {Name: Apply, Stacks: []string{"réseau privé", "x", "l'état"}},
	"/force-unlock -d .":                        {Name: ForceUnlock, Stacks: []string{"."}},
	"/release":                                  {Name: Release},
	"atlantis plan -d app":                      {Name: OtherBots, Meant: "plan"},
	"/plan -d a --replace=m.a[“x y”] -target module.b[0]": {Name: Plan, Stacks: []string{"a"}, Replace: []string{`m.a["x y"]`}, Target: []string{"module.b[0]"}},
	"/plan -d a --replace 'module.c[\"k\"].s.n'":          {Name: Plan, Stacks: []string{"a"}, Replace: []string{`module.c["k"].s.n`}},
	"/help me": {Name: Help},
}

func TestParseReadsCommandsAsPeopleTypeThem(t *testing.T) {
	for comment, want := range asTyped {
		if got, ok := Parse(comment); !ok || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v; want %+v", comment, got, ok, want)
		}
	}
}

func TestParseIgnoresOrdinaryComments(t *testing.T) {
	for _, comment := range []string{
		"", "apply", "Please /apply", "Ready?\n/apply", "> /apply", "```\n/apply\n```", "`/apply`", "    /apply", "\t/apply",
		"/applying", "/apply/now", "/plan2", "/unlock", "/usr/bin/tofu fails", "- /apply", "<!--\n/apply\n-->", "Atlantis plan output was longer",
	} {
		if got, ok := Parse(comment); ok {
			t.Errorf("%q was read as %+v", comment, got)
		}
	}
}

func TestParseNamesTheMistake(t *testing.T) {
	for comment, want := range map[string]string{
		"/apply please":                      "other text goes on a later line",
		"/plan --replace a.b":                "-d STACK is missing",
		"/apply -d a --target a.b":           "goes with /plan",
		"/plan -d a --target=-destroy":       "not the address",
		"/plan -d a --target 'a.b -destroy'": "not the address",
		"/plan -d a --replace data.a.b":      "not the address",
		"/plan -d a --replace module.a":      "not the address",
		"/plan -d a --replace a.b.id":        "not the address",
		"/plan -d a --replace a.b[var.x]":    "not the address",
		"/apply?":                            `"?" is not a flag`,
		"/apply -auto-approve":               "not a flag of /apply",
		"/apply -- -target=x":                "not a flag of /apply",
		"/apply --allow-destroy=false":       "not a flag of /apply",
		"/plan --allow-destroy":              "not a flag of /plan",
		"/apply -d":                          "-d needs a name",
		`/apply -d ""`:                       "-d needs a name",
		"/apply -d --allow-destroy":          "-d needs a name",
		"/apply -e a -e b":                   "one environment",
		`/apply -d "net`:                     "quote is not closed",
		"/force-unlock":                      "-d STACK is missing",
	} {
		if got, _ := Parse(comment); !strings.Contains(got.Mistake, want) {
			t.Errorf("%q: got the mistake %q, want %q", comment, got.Mistake, want)
		}
	}
}

func TestSelectAndAddressee(t *testing.T) {
	offered := []string{".", "App", "app", "réseau"}
	got, refusals := Command{Stacks: []string{"./app/", "RE\u0301SEAU", "app"}}.Select(offered)
	if !slices.Equal(got, []string{"app", "réseau"}) || refusals != nil {
		t.Errorf("got %v, %v", got, refusals)
	}
	if got, _ := (Command{Stacks: []string{"sites/*", "[x]"}}).Select([]string{"[x]", "sites/a", "sites/a/b", "x"}); !slices.Equal(got, []string{"[x]", "sites/a"}) {
		t.Errorf("a glob, and a name that looks like one: got %v", got)
	}
	for _, typed := range []string{"APP", "../app", "b*", "[", "*/*"} {
		if got, refusals := (Command{Stacks: []string{typed}}).Select(offered); got != nil || refusals[0].Kind != report.UnknownStack {
			t.Errorf("%q: got %v, %v", typed, got, refusals)
		}
	}
	for want, c := range map[string]Command{"production": {Environment: "PRODUCTION"}, "staging": {Environment: "production", Mistake: "any"}} {
		if got, _ := c.Addressee([]string{"staging", "production"}, "staging"); got != want {
			t.Errorf("%+v went to %s, want %s", c, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for comment := range asTyped {
		f.Add(comment)
	}
	f.Fuzz(func(t *testing.T, comment string) {
		c, ok := Parse(comment)
		for _, wrapped := range []string{"> " + comment, "```\n" + comment, "Hello\n" + comment} {
			if _, ok := Parse(wrapped); ok {
				t.Fatalf("%q was read as a command", wrapped)
			}
		}
		if !ok {
			return
		}
		if later, _ := Parse(comment + "\n-d other --allow-destroy"); !reflect.DeepEqual(later, c) {
			t.Fatalf("a later line changed %+v to %+v", c, later)
		}
		if c.Usage() == "" && c.Name != OtherBots || c.AllowDestroy && c.Name != Apply || slices.Contains(c.Stacks, "") {
			t.Fatalf("got %+v", c)
		}
	})
}
