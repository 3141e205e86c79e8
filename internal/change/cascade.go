package change

import (
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"gitlab.com/tofubot/tofubot/internal/secret"
)

// cascade works out which replacement leads to which.
type cascade struct {
	*flow
	replaced map[string][]*tfjson.ResourceChange // by address without keys
	// producers are, by value, the replaced resources that will get a new value in place of it.
	producers map[string]*tfjson.ResourceChange
	lengths   map[int]bool // of those values
}

// cascadeRoots maps each address that is replaced because another is to the first in that chain.
func (p *Plan) cascadeRoots(f *flow) map[string]string {
	c := cascade{
		flow: f, replaced: map[string][]*tfjson.ResourceChange{}, producers: map[string]*tfjson.ResourceChange{}, lengths: map[int]bool{},
	}
	var all []*tfjson.ResourceChange
	for i := range p.Resources {
		if r := &p.Resources[i]; r.Change.Actions.Replace() {
			all = append(all, r)
			c.index(r)
		}
	}
	roots := map[string]string{}
	for _, r := range all {
		if cause := c.cause(r); cause != nil {
			roots[r.Address] = cause.Address
		}
	}
	for address, root := range roots {
		for steps := 0; roots[root] != "" && steps < len(c.replaced); steps++ {
			root = roots[root]
		}
		roots[address] = root
	}
	for address, root := range roots {
		if address == root { // values that only look alike made a circle
			return nil
		}
	}
	return roots
}

func attribute(values any, name string) any {
	fields, _ := values.(map[string]any)
	return fields[name]
}

func (c *cascade) index(r *tfjson.ResourceChange) {
	block := withoutKeys(r.Address)
	c.replaced[block] = append(c.replaced[block], r)
	unknowns, _ := r.Change.AfterUnknown.(map[string]any)
	forcing := forcingAttributes(r)
	inputs := map[string]bool{}
	for _, name := range forcing {
		secret.EachLeaf(attribute(r.Change.Before, name), func(leaf string) { inputs[leaf] = true })
	}
	for name, isUnknown := range unknowns {
		if old, ok := attribute(r.Change.Before, name).(string); ok && isUnknown == true && !inputs[old] && old != "" {
			// A value that several hold, such as a region, gives no source away unless it is an id.
			known, seen := c.producers[old]
			if name == "id" || !seen {
				c.producers[old], c.lengths[len(old)] = r, true
			} else if known != nil && known != r && attribute(known.Change.Before, "id") != old {
				c.producers[old] = nil
			}
		}
	}
}

// cause returns the replaced resource that feeds an attribute which forces r's replacement.
func (c *cascade) cause(r *tfjson.ResourceChange) *tfjson.ResourceChange {
	block := withoutKeys(r.Address)
	var found *tfjson.ResourceChange
	for _, name := range forcingAttributes(r) {
		if !holdsUnknown(attribute(r.Change.AfterUnknown, name)) {
			continue
		}
		if source := c.follow(block, name); source != nil {
			return source
		}
		// The plan does not show what locals refer to, but the old value gives its source away.
		secret.EachLeaf(attribute(r.Change.Before, name), func(leaf string) {
			for _, producer := range c.producersIn(leaf) {
				if withoutKeys(producer.Address) != block && (found == nil || producer.Address < found.Address) {
					found = producer
				}
			}
		})
	}
	return found
}

// producersIn returns the producers of a value, and of the runs of whole words in it.
func (c *cascade) producersIn(value string) []*tfjson.ResourceChange {
	const shortest, longestValue = 4, 4096
	found := []*tfjson.ResourceChange{c.producers[value]}
	separates := func(i int) bool {
		return i < 0 || i == len(value) || strings.IndexByte("-_./:,=@\"' \n", value[i]) >= 0
	}
	for from := range min(len(value), longestValue) {
		if !separates(from - 1) {
			continue
		}
		for n := range c.lengths {
			if to := from + n; n >= shortest && to <= len(value) && separates(to) {
				found = append(found, c.producers[value[from:to]])
			}
		}
	}
	return slices.DeleteFunc(found, func(r *tfjson.ResourceChange) bool { return r == nil })
}

func holdsUnknown(marks any) bool {
	switch m := marks.(type) {
	case []any:
		return slices.ContainsFunc(m, holdsUnknown)
	case map[string]any:
		for _, field := range m {
			if holdsUnknown(field) {
				return true
			}
		}
	}
	return marks == true
}

// follow looks for a replaced resource behind an attribute, through variables, locals and outputs.
func (c *cascade) follow(block, attribute string) *tfjson.ResourceChange {
	seen := map[node]bool{}
	for queue := slices.Clone(c.sources[node{block, attribute}]); len(queue) > 0; queue = queue[1:] {
		switch n := queue[0]; {
		case seen[n]:
		case len(c.replaced[n.block]) > 0 && n.block != block:
			return c.replaced[n.block][0]
		case c.resources[n.block] == nil:
			seen[n], queue = true, append(queue, c.sources[n]...)
		}
	}
	return nil
}
