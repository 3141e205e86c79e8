package templates

import (
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestManualShowsEveryInput(t *testing.T) {
	manual, err := os.ReadFile("../docs/component.md")
	if err != nil {
		t.Fatal(err)
	}
	var header struct {
		Spec struct{ Inputs map[string]any }
	}
	if err := yaml.Unmarshal([]byte(Component), &header); err != nil || len(header.Spec.Inputs) == 0 {
		t.Fatalf("the component has no inputs (%v)", err)
	}
	for name := range header.Spec.Inputs {
		if !strings.Contains(string(manual), "\n| `"+name+"` |") {
			t.Errorf("docs/component.md lacks the input %s", name)
		}
	}
}
