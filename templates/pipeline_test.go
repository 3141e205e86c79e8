package templates

import (
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func written(t *testing.T, environments ...Environment) string {
	t.Helper()
	var lines strings.Builder
	if err := (Pipeline{Project: "tools/tofubot", Version: "v1.0.0", Environments: environments}).Write(&lines); err != nil {
		t.Fatal(err)
	}
	return lines.String()
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestPipelineKeepsNamesAsTextAndOrdersOnlyWithinABranch(t *testing.T) {
	lines := written(t, Environment{Name: "true"}, Environment{Name: "2", After: "true"}, Environment{Name: "old", Branch: "1.10", After: "2"})
	var file struct {
		Include []struct{ Inputs map[string]any }
	}
	if err := yaml.Unmarshal([]byte(lines), &file); err != nil || len(file.Include) != 3 {
		t.Fatalf("want three inclusions (%v):\n%s", err, lines)
	}
	for i, want := range [][3]any{{"true", nil, nil}, {"2", nil, "true"}, {"old", "1.10", nil}} {
		inputs := file.Include[i].Inputs
		if got := [3]any{inputs["environment"], inputs["branch"], inputs["after"]}; got != want {
			t.Errorf("environment, branch and after: got %#v, want %#v", got, want)
		}
	}
}

func TestManualShowsThePipelineAndEveryInput(t *testing.T) {
	manual := read(t, "../docs/component.md")
	if lines := written(t, Environment{Name: "staging"}); !strings.Contains(manual, lines) {
		t.Errorf("docs/component.md lacks:\n%s", lines)
	}
	var header struct {
		Spec struct{ Inputs map[string]any }
	}
	if err := yaml.Unmarshal([]byte(read(t, "tofubot.yml")), &header); err != nil || len(header.Spec.Inputs) == 0 {
		t.Fatalf("the component has no inputs (%v)", err)
	}
	for name := range header.Spec.Inputs {
		if !strings.Contains(manual, "\n| `"+name+"` |") {
			t.Errorf("docs/component.md lacks the input %s", name)
		}
	}
}
