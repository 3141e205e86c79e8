package terragrunt

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// scan is what the text of a Terragrunt file shows. Nothing in it is evaluated.
type scan struct {
	// readsUnlisted is set if it may read files that `terragrunt find` does not list.
	readsUnlisted    bool
	varies, hasMocks bool
	// looksFor holds the names that find_in_parent_folders gets.
	looksFor []string
	// outputs holds each reference to a dependency, from its name on.
	outputs [][]string
}

func (u *Units) scan(file string) scan {
	get, _ := u.scans.LoadOrStore(file, sync.OnceValue(func() scan {
		if !strings.Contains(filepath.Base(file), ".hcl") {
			return scan{}
		}
		data, _ := os.ReadFile(filepath.Join(u.root, file))
		parsed, diagnostics := hclsyntax.ParseConfig(data, file, hcl.InitialPos)
		if diagnostics.HasErrors() { // JSON, or a mistake that Terragrunt reports
			return scan{readsUnlisted: true, varies: true, outputs: [][]string{nil}}
		}
		s := scan{hasMocks: bytes.Contains(data, []byte("mock_outputs"))}
		_ = hclsyntax.VisitAll(parsed.Body.(*hclsyntax.Body), s.visit)
		return s
	}))
	return get.(func() scan)() // nothing else is stored
}

func (s *scan) visit(node hclsyntax.Node) hcl.Diagnostics {
	switch node := node.(type) {
	case *hclsyntax.Block:
		s.readsUnlisted = s.readsUnlisted || strings.HasSuffix(node.Type, "_hook")
	case *hclsyntax.FunctionCallExpr:
		s.readsUnlisted = s.readsUnlisted || strings.HasPrefix(node.Name, "file") || node.Name == "templatefile" || node.Name == "run_cmd"
		s.varies = s.varies || slices.Contains([]string{"get_env", "run_cmd"}, node.Name) || strings.HasPrefix(node.Name, "get_aws_")
		if node.Name == "find_in_parent_folders" && len(node.Args) > 0 {
			if name, _ := node.Args[0].Value(nil); name.Type() == cty.String && name.IsKnown() && !name.IsNull() {
				s.looksFor = append(s.looksFor, name.AsString())
			}
		}
	case *hclsyntax.ScopeTraversalExpr:
		if node.Traversal.RootName() == "dependency" {
			s.outputs = append(s.outputs, steps(node.Traversal[1:]))
		}
	}
	return nil
}

func steps(traversal hcl.Traversal) (names []string) {
	for _, step := range traversal {
		if attribute, ok := step.(hcl.TraverseAttr); ok {
			names = append(names, attribute.Name)
		} else if index, ok := step.(hcl.TraverseIndex); ok && index.Key.Type() == cty.String {
			names = append(names, index.Key.AsString())
		} else {
			break
		}
	}
	return names
}
