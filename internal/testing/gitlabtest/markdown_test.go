package gitlabtest

import (
	"strings"
	"testing"
)

func TestQuickActionsAreFoundWhereGitLabLooks(t *testing.T) {
	for body, want := range map[string]string{
		"/close":                            "close",
		"text\n/CLOSE\n/label ~a b\nmore":   "close label(~a b)",
		"/clo\rse":                          "close",
		"```\ncode\n```\n/merge":            "merge",
		"```\n```\n/merge\n```\n```":        "merge",
		"<details>\n\n/merge\n\n</details>": "merge",
		"/unlock\n\n/status":                "unlock status",

		"/apply\n/plan\n/help\n/force-unlock": "",
		" /close":                             "",
		"/closed":                             "",
		"see /close":                          "",
		"`a\n/close\nb`":                      "",
		"````\n```\n/close\n````":             "",
		"    /close":                          "",
		"> quote\n/close":                     "",
		"- item\n/close":                      "",
		"<div>\n/close\n</div>":               "",
	} {
		rest, actions := extractQuickActions(body)
		var got []string
		for _, a := range actions {
			got = append(got, strings.TrimSuffix(a.Name+"("+a.Args+")", "()"))
		}
		if strings.Join(got, " ") != want || (rest == body) != (want == "") {
			t.Errorf("%q: found %q and kept %q, want %q", body, got, rest, want)
		}
	}
}

func TestMentionsAreFoundOutsideCodeAndLinks(t *testing.T) {
	for body, want := range map[string]string{
		"@all, and **@group/team**.":                  "all group/team",
		"| a |\n|---|\n| @cell |":                     "cell",
		"<details><summary>@fold</summary></details>": "fold",
		"&#64;entity":                                 "entity",
		"`a` @between `b`":                            "between",

		"`@code` <code>@html</code> [@link](https://example.com) \\@escaped user@example.com": "",
		"```\n@fenced\n```\n<!-- @hidden -->":                                                 "",
	} {
		if got := strings.Join(mentionedIn(body), " "); got != want {
			t.Errorf("%q: mentions %q, want %q", body, got, want)
		}
	}
}
