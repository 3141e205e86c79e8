package change

import (
	"maps"
	"slices"
	"strings"
)

// node is a value in the code: an attribute of a resource, or with no attribute all of them, a variable,
// a local or an output. Its block has the module's prefix and no instance keys.
type node struct{ block, attribute string }

// flow says which values of the code go into which.
type flow struct {
	sources   map[node][]node
	resources map[string]*configResource
	// unread holds, for a local whose expression is not known, the variables of its module.
	unread map[node][]node
	// hashed holds the sources that go through a hash function.
	hashed map[node][]node
	// exported holds, by resource, the paths to the values that modules pass on as sensitive outputs.
	exported map[string][][]string
}

// newFlow takes what the plan's configuration leaves out as the references of "module.a.local.b", and of
// "module.a.b.c.d" for the dynamic blocks d of a resource.
func newFlow(root *configModule, more, hashed map[string][]string) *flow {
	f := &flow{sources: map[node][]node{}, resources: map[string]*configResource{}, unread: map[node][]node{}, hashed: map[node][]node{}, exported: map[string][][]string{}}
	variables := map[string][]node{}
	root.walk("", func(prefix string, module *configModule) {
		for name := range module.Variables {
			variables[prefix] = append(variables[prefix], node{block: prefix + "var." + name})
		}
	})
	link := func(n node, prefix string, references []string) {
		for _, reference := range references {
			source := nodeOf(prefix, reference)
			if _, known := more[source.block]; !known && strings.HasPrefix(reference, "local.") {
				f.unread[source] = variables[prefix]
			}
			f.sources[n] = append(f.sources[n], source)
		}
	}
	root.walk("", func(prefix string, module *configModule) {
		for i := range module.Resources {
			r := &module.Resources[i]
			f.resources[prefix+r.Address] = r
			for name, expression := range r.Expressions {
				link(node{prefix + r.Address, name}, prefix, references(expression, r.ForEach))
			}
		}
		for name, call := range module.Calls {
			for variable, expression := range call.Expressions {
				link(node{block: prefix + "module." + name + ".var." + variable}, prefix, references(expression, call.ForEach))
			}
		}
		for name, output := range module.Outputs {
			n := node{block: prefix + "output." + name}
			used := references(output.Expression, nil)
			link(n, prefix, used)
			if output.Sensitive && len(used) == 1 {
				source := nodeOf(prefix, used[0])
				if path, is := strings.CutPrefix(prefix+withoutKeys(used[0]), source.block+"."); is {
					f.exported[source.block] = append(f.exported[source.block], strings.Split(path, "."))
				}
			}
			if whole := (node{block: strings.TrimSuffix(prefix, ".")}); prefix != "" {
				f.sources[whole] = append(f.sources[whole], n)
			}
		}
	})
	for name, references := range more {
		prefix, rest := splitPrefix(name)
		link(nodeOf(prefix, rest), prefix, references)
	}
	for name, references := range hashed {
		prefix, rest := splitPrefix(name)
		n := nodeOf(prefix, rest)
		if strings.HasPrefix(rest, "var.") { // the argument stands in the calling module
			prefix = prefix[:strings.LastIndex("."+strings.TrimSuffix(prefix, "."), ".module.")]
		}
		for _, reference := range references {
			f.hashed[n] = append(f.hashed[n], nodeOf(prefix, reference))
		}
	}
	f.linkResources()
	return f
}

func (f *flow) linkResources() {
	for _, n := range slices.Collect(maps.Keys(f.sources)) {
		if n.attribute == "" {
			continue
		}
		f.sources[node{block: n.block}] = append(f.sources[node{block: n.block}], n)
		if _, rest := splitPrefix(n.block); n.attribute == "input" && strings.HasPrefix(rest, "terraform_data.") {
			f.sources[node{n.block, "output"}] = []node{n}
		}
	}
}

// splitPrefix cuts "module.a.b.c" into "module.a." and "b.c".
func splitPrefix(name string) (prefix, rest string) {
	rest = name
	for strings.HasPrefix(rest, "module.") && strings.Count(rest, ".") > 1 {
		rest = strings.SplitN(rest, ".", 3)[2]
	}
	return name[:len(name)-len(rest)], rest
}

func nodeOf(prefix, reference string) node {
	parts := append(strings.Split(withoutKeys(reference), "."), "", "", "")
	switch parts[0] {
	case "var", "local", "output":
		return node{block: prefix + parts[0] + "." + parts[1]}
	case "module":
		return node{block: strings.TrimSuffix(prefix+"module."+parts[1]+".output."+parts[2], ".output.")}
	case "data", "ephemeral":
		return node{prefix + strings.Join(parts[:3], "."), parts[3]}
	}
	return node{prefix + parts[0] + "." + parts[1], parts[2]}
}

// references lists what an expression or a block refers to. The tool follows a.b.c with a.b, which is left out.
func references(expression, forEach any) (found []string) {
	switch e := expression.(type) {
	case []any:
		for _, block := range e {
			found = append(found, references(block, forEach)...)
		}
	case map[string]any:
		listed, _ := e["references"].([]any)
		previous := ""
		for _, item := range listed {
			reference, _ := item.(string)
			if strings.HasPrefix(reference, "each.") {
				found = append(found, references(forEach, nil)...)
			} else if !strings.HasPrefix(previous, reference+".") && !strings.HasPrefix(previous, reference+"[") {
				found = append(found, reference)
			}
			previous = reference
		}
		for _, name := range slices.Sorted(maps.Keys(e)) {
			if name != "references" && name != "constant_value" {
				found = append(found, references(e[name], forEach)...)
			}
		}
	}
	return found
}

// tracer returns a function that gathers the labels of a node and of all that goes into it. What a
// provider computes is taken to come from the resource's arguments only if throughComputed is set.
func (f *flow) tracer(label func(node) string, throughComputed bool) func(node) []string {
	known := map[node][]string{}
	var trace func(node) []string
	trace = func(n node) []string {
		labels, done := known[n]
		if done {
			return labels
		}
		known[n] = nil // a circle adds nothing
		if own := label(n); own != "" {
			labels = []string{own}
		}
		sources := slices.Concat(f.sources[n], f.unread[n])
		if throughComputed && n.attribute != "" && len(sources) == 0 {
			sources = append(sources, node{block: n.block})
		}
		for _, source := range sources {
			labels = append(labels, trace(source)...)
		}
		slices.Sort(labels)
		known[n] = slices.Compact(labels)
		return known[n]
	}
	return trace
}
