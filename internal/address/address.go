// Package address reads the addresses of resources and modules.
package address

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Block turns module.a["x"].b.c[0] into module.a.b.c.
func Block(address string) string {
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

// Parse reads the address of a module, a resource or one of its instances, and returns it as the tool writes it.
// isResource is set for a managed resource.
func Parse(text string) (address string, isResource, ok bool) {
	traversal, problems := hclsyntax.ParseTraversalAbs([]byte(text), "", hcl.InitialPos)
	var shape strings.Builder
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			address += step.Name
			shape.WriteString(role(step.Name))
		case hcl.TraverseAttr:
			address += "." + step.Name
			shape.WriteString(role(step.Name))
		case hcl.TraverseIndex:
			address += "[" + string(hclwrite.TokensForValue(step.Key).Bytes()) + "]"
			shape.WriteString("[")
		}
	}
	match := shapes.FindStringSubmatch(shape.String())
	if problems.HasErrors() || match == nil || address == "" {
		return "", false, false
	}
	return address, match[1] != "", true
}

// shapes has m for the word module, d for data, n for any other name, and [ for a key.
var shapes = regexp.MustCompile(`^(?:m[mdn]\[?)*(?:(n[mdn]\[?)|d[mdn][mdn]\[?)?$`)

func role(name string) string {
	return cmp.Or(map[string]string{"module": "m", "data": "d"}[name], "n")
}
