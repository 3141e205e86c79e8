package change

import (
	"fmt"
	"maps"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/secret"
)

// collectPrevious adds the values that the known secrets replace.
func (p *Plan) collectPrevious(m *secret.Masker) {
	// They are added in a fixed order, since each may reveal another.
	for i := range p.Resources {
		addPrevious(m, p.Resources[i].Change.Before, p.Resources[i].Change.After)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Outputs)) {
		addPrevious(m, p.Outputs[name].Before, p.Outputs[name].After)
	}
}

func addPrevious(m *secret.Masker, before, after any) {
	switch old := before.(type) {
	case string:
		if current, ok := after.(string); ok && current != old {
			m.AddPrevious(old, current)
		}
	case map[string]any:
		if fields, _ := after.(map[string]any); len(fields) > 0 {
			for _, key := range slices.Sorted(maps.Keys(old)) {
				addPrevious(m, old[key], fields[key])
			}
		}
	case []any:
		// A set sorts its items, so a new secret may stand in another place than the old one.
		items, _ := after.([]any)
		removed, added := onlyIn(old, items), onlyIn(items, old)
		for i := range min(len(removed), len(added)) {
			addPrevious(m, removed[i], added[i])
		}
	}
}

func onlyIn(items, other []any) []any {
	known := make(map[string]bool, len(other))
	for _, item := range other {
		known[fmt.Sprint(item)] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool { return known[fmt.Sprint(item)] })
}
