package terragrunt

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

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

// anyOutput stands for mock outputs whose names the text does not show. No state has it.
const anyOutput = "*"

// dependencyIn reads a block's text. What is no constant is taken for the value that uses mocks.
func dependencyIn(body *hclsyntax.Body) (d dependency) {
	argument := func(name, unknown string) string {
		if body.Attributes[name] == nil {
			return ""
		} else if text, known := constant(body.Attributes[name].Expr); known {
			return text
		}
		return unknown
	}
	d.Path, d.Enabled, d.Skip = argument("config_path", ""), new(argument("enabled", "") != "false"), argument("skip_outputs", "true") == "true"
	d.Merge, d.Strategy = argument("mock_outputs_merge_with_state", "true") == "true", argument("mock_outputs_merge_strategy_with_state", "shallow")
	if mocks := body.Attributes["mock_outputs"]; mocks != nil {
		d.Mocks = map[string]any{}
		if object, isObject := mocks.Expr.(*hclsyntax.ObjectConsExpr); !isObject {
			d.Mocks[anyOutput] = true
		} else {
			for _, item := range object.Items {
				name, _ := constant(item.KeyExpr)
				value, _ := item.ValueExpr.Value(nil)
				d.Mocks[cmp.Or(name, anyOutput)] = shapeOf(value)
			}
		}
	}
	return d
}

func shapeOf(value cty.Value) any {
	if !value.IsKnown() || value.IsNull() || !value.Type().IsObjectType() {
		return true
	}
	fields := map[string]any{}
	for name, field := range value.AsValueMap() {
		fields[name] = shapeOf(field)
	}
	return fields
}

func (d dependency) enabled() bool { return d.Enabled == nil || *d.Enabled }

// mock keeps the mock outputs that some reference reaches. Those of a disabled dependency are its values for good.
func (d dependency) mock(name string, references [][]string) stack.Mock {
	m := stack.Mock{Always: d.Skip, Deep: d.Strategy == "deep_map_only", Merges: d.Merge || d.Strategy != "" && d.Strategy != "no_merge", Outputs: maps.Clone(d.Mocks)}
	maps.DeleteFunc(m.Outputs, func(output string, _ any) bool {
		return !d.enabled() || !slices.ContainsFunc(references, func(steps []string) bool {
			whole := []string{name, "outputs", output}
			n := min(len(steps), len(whole))
			if output == anyOutput {
				n = min(n, 2)
			}
			return slices.Equal(steps[:n], whole[:n])
		})
	})
	return m
}
