package change_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/change"
)

func TestOnlyAChangeOfTheCheckoutsFolderCountsAsRelocation(t *testing.T) {
	entry := func(name, actions, before, after, more string) string {
		return fmt.Sprintf(`{"address": "x.%s", "mode": "managed", "change": {"actions": [%s], "before": %s, "after": %s, "after_unknown": {"id": true}}%s}`,
			name, actions, before, after, more)
	}
	const update, replace = `"update"`, `"delete", "create"`
	script := func(before, after string) string {
		return entry("a", update, fmt.Sprintf(`{"run": [%q]}`, before), fmt.Sprintf(`{"run": [%q]}`, after), "")
	}
	relocated, follower := script("sh /old/run", "sh /builds/new/run"), entry("b", update, `{"id": "1"}`, `{}`, "")
	for name, c := range map[string]struct {
		changes     []string
		drift, want string
	}{
		"a path":                {changes: []string{relocated}, want: "x.a"},
		"twice in one text":     {changes: []string{script("/a/longer/one/x /a/longer/one/y", "/builds/new/x /builds/new/y")}, want: "x.a"},
		"two former folders":    {changes: []string{script("/one/x /two/y", "/builds/new/x /builds/new/y")}},
		"another file":          {changes: []string{script("sh /old/run", "sh /builds/new/walk")}},
		"no path before":        {changes: []string{script("sh old/run", "sh /builds/new/run")}},
		"a shorter text before": {changes: []string{script("", "sh /builds/new/run")}},
		"another value too":     {changes: []string{entry("a", update, `{"p": "/old", "n": 1}`, `{"p": "/builds/new", "n": 2}`, "")}},
		"a value taken away":    {changes: []string{entry("a", update, `{"p": "/old", "n": 1}`, `{"p": "/builds/new"}`, "")}},
		"a replacement":         {changes: []string{entry("a", replace, `{"p": "/old", "id": "1", "tags": []}`, `{"p": "/builds/new"}`, "")}, want: "x.a"},
		"a tainted object": {changes: []string{
			entry("a", replace, `{"p": "/old"}`, `{"p": "/builds/new"}`, `, "action_reason": "replace_because_tainted"`),
		}},
		"changed outside":        {changes: []string{relocated}, drift: script("sh /builds/new/run", "sh /old/run")},
		"what follows":           {changes: []string{relocated, follower}, want: "x.a x.b"},
		"what may follow drift":  {changes: []string{relocated, follower, entry("c", `"create"`, "null", "{}", "")}, want: "x.a"},
		"nothing to follow from": {changes: []string{follower}},
	} {
		plan, err := change.Parse(fmt.Appendf(nil, `{"format_version": "1.2", "resource_changes": [%s], "resource_drift": [%s]}`, strings.Join(c.changes, ","), c.drift))
		if err != nil {
			t.Fatal(err)
		}
		if got := plan.Relocated("/builds/new"); !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
