package install

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

// name is a scalar that no YAML reader takes for anything but text, as GitLab's would the branch 1.10 or no.
func name(text string) *yaml.Node { return encoded(text) }

func encoded(plain any) *yaml.Node {
	var n yaml.Node
	_ = n.Encode(plain) // texts, numbers, and lists and maps of them
	return &n
}

func mapping(content ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map", Content: content}
}

func sequence(items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq", Content: items}
}

func index(m *yaml.Node, key string) int {
	for i := 0; m.Kind == yaml.MappingNode && i < len(m.Content); i += 2 {
		if m.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// field returns an empty node where a mapping has no such key.
func field(m *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		i := index(m, key)
		if i < 0 {
			return &yaml.Node{}
		}
		m = m.Content[i+1]
	}
	return m
}

func keys(m *yaml.Node) (names []string) {
	for i := 0; m.Kind == yaml.MappingNode && i < len(m.Content); i += 2 {
		names = append(names, m.Content[i].Value)
	}
	return names
}

func set(m, key, value *yaml.Node) {
	if i := index(m, key.Value); i >= 0 {
		m.Content[i+1] = value
	} else {
		m.Content = append(m.Content, key, value)
	}
}

// section returns the mapping at a key, which it adds if need be.
func section(m *yaml.Node, key string) *yaml.Node {
	if n := field(m, key); n.Kind != yaml.MappingNode {
		set(m, scalar(key), mapping(expand(n).Content...))
	}
	return field(m, key)
}

// list is section for a sequence. GitLab takes one item for a list of one.
func list(m *yaml.Node, key string) *yaml.Node {
	if n := field(m, key); n.Kind != yaml.SequenceNode {
		set(m, scalar(key), sequence(items(n)...))
	}
	return field(m, key)
}

func items(n *yaml.Node) []*yaml.Node {
	switch {
	case n.Kind == yaml.AliasNode:
		return items(expand(n))
	case n.Kind == yaml.SequenceNode:
		return n.Content
	case n.IsZero() || n.Tag == "!!null":
		return nil
	}
	return []*yaml.Node{n}
}

func remove(m *yaml.Node, key string) {
	if i := index(m, key); i >= 0 {
		m.Content = slices.Delete(m.Content, i, i+2)
	}
}

// expand copies a node with its aliases written out, since an anchor does not reach another file.
func expand(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return expand(n.Alias)
	}
	copied := *n
	copied.Anchor, copied.Content = "", nil
	for _, child := range n.Content {
		copied.Content = append(copied.Content, expand(child))
	}
	merged := items(field(&copied, "<<"))
	remove(&copied, "<<")
	for _, base := range merged {
		for pair := range slices.Chunk(base.Content, 2) {
			if index(&copied, pair[0].Value) < 0 {
				copied.Content = append(copied.Content, pair...)
			}
		}
	}
	return &copied
}

// holds reports whether a node, or one within it, is as wanted.
func holds(n *yaml.Node, wanted func(*yaml.Node) bool) bool {
	return wanted(n) || slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return holds(child, wanted) })
}

func value(n *yaml.Node) (decoded any) {
	_ = n.Decode(&decoded) // parse has tried it
	return decoded
}

func encode(n *yaml.Node) string {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	_ = encoder.Encode(n) // the result is parsed again before it is used
	return strings.ReplaceAll(out.String(), "!!merge <<:", "<<:")
}
