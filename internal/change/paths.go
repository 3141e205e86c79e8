package change

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	tfjson "github.com/hashicorp/terraform-json"
)

func forcingAttributes(r *tfjson.ResourceChange) []string {
	var names []string
	for _, path := range r.Change.ReplacePaths {
		if steps, _ := path.([]any); len(steps) > 0 {
			names = append(names, fmt.Sprint(steps[0]))
		}
	}
	return names
}

func pathText(path any) string {
	steps, _ := path.([]any)
	var out strings.Builder
	for _, step := range steps {
		if name, ok := step.(string); ok {
			out.WriteString("." + name)
		} else {
			fmt.Fprintf(&out, "[%v]", step)
		}
	}
	return strings.TrimPrefix(out.String(), ".")
}

// withoutKeys turns module.a["x"].b.c[0] into module.a.b.c.
func withoutKeys(address string) string {
	if !strings.Contains(address, "[") {
		return address
	}
	traversal, _ := hclsyntax.ParseTraversalAbs([]byte(address), "", hcl.InitialPos)
	var names []string
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			names = append(names, step.Name)
		case hcl.TraverseAttr:
			names = append(names, step.Name)
		}
	}
	return strings.Join(names, ".")
}

// trail leads to a value in a resource. The items of lists add nothing to it. The nil trail is the resource.
type trail struct {
	parent *trail
	key    string
	depth  int
}

func (p *trail) to(key string) *trail {
	if p == nil {
		return &trail{key: key, depth: 1}
	}
	return &trail{p, key, p.depth + 1}
}

// String is as in ".a.b". An output's value has the empty key, which is left out.
func (p *trail) String() string {
	var keys []string
	for ; p != nil; p = p.parent {
		if p.key != "" || p.parent != nil {
			keys = append(keys, "."+p.key)
		}
	}
	slices.Reverse(keys)
	return strings.Join(keys, "")
}
