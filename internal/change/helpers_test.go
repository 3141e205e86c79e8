package change_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/change"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
)

// parse takes the top-level fields of a plan.
func parse(t testing.TB, fields string) *change.Plan {
	t.Helper()
	p, err := change.Parse([]byte(`{"format_version":"1.2","planned_values":{},` + fields + `}`))
	if err != nil {
		t.Fatalf("%v in %s", err, fields)
	}
	return p
}

func read(t testing.TB, fields string) report.Stack {
	t.Helper()
	return readWith(t, fields, change.Options{})
}

func readWith(t testing.TB, fields string, o change.Options) report.Stack {
	t.Helper()
	if o.Secrets == nil {
		o.Secrets = secret.New(secret.Rules{})
	}
	return parse(t, fields).Read(o).Report()
}

func resource(address, actions, fields string) string {
	kind, _, _ := strings.Cut(address, ".")
	return fmt.Sprintf(`{"address":%q,"mode":"managed","type":%q,"change":{"actions":["%s"],%s}}`,
		address, kind, strings.ReplaceAll(actions, ",", `","`), fields)
}

func resources(each ...string) string { return `"resource_changes":[` + strings.Join(each, ",") + `]` }

func update(before, after string, more ...string) string {
	return resources(resource("a.b", "update", strings.Join(append(more, `"before":`+before, `"after":`+after), ",")))
}

// diffText joins a change's lines with " | ".
func diffText(c report.Change) string {
	var lines []string
	for _, l := range c.Lines {
		line := string(l.Op)
		if l.Key != "" {
			line += l.Key + "="
		}
		if l.Old != "" {
			line += l.Old + ">"
		}
		if line += l.Text; l.Op == report.Hidden {
			line += fmt.Sprint(l.Count)
		}
		if l.Forces {
			line += "!"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, " | ")
}

// everything is all that a report could ever show.
func everything(t testing.TB, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
