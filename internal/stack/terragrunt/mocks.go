package terragrunt

import (
	"maps"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/stack"
)

// dependency is a dependency block, rendered.
type dependency struct {
	Path     string `json:"config_path"`
	Enabled  *bool
	Skip     bool
	Mocks    map[string]any `json:"mock_outputs"`
	Merge    bool           `json:"mock_outputs_merge_with_state"`
	Strategy string         `json:"mock_outputs_merge_strategy_with_state"`
}

func (d dependency) enabled() bool { return d.Enabled == nil || *d.Enabled }

// mock keeps the mock outputs that some reference reaches. Those of a disabled dependency are its values for good.
func (d dependency) mock(name string, references [][]string) stack.Mock {
	m := stack.Mock{Always: d.Skip, Deep: d.Strategy == "deep_map_only", Merges: d.Merge || d.Strategy != "" && d.Strategy != "no_merge", Outputs: maps.Clone(d.Mocks)}
	maps.DeleteFunc(m.Outputs, func(output string, _ any) bool {
		return !d.enabled() || !slices.ContainsFunc(references, func(steps []string) bool {
			whole := []string{name, "outputs", output}
			n := min(len(steps), len(whole))
			return slices.Equal(steps[:n], whole[:n])
		})
	})
	return m
}
