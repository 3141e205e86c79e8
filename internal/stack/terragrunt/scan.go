package terragrunt

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// scan is what the text of a Terragrunt file shows. Only constants in it are evaluated.
type scan struct {
	code string
	// readsUnlisted is set if it may read files that `terragrunt find` does not list. reads holds their paths,
	// with * for each part that is no constant.
	readsUnlisted bool
	reads         []string
	varies        bool
	// looksFor holds the names that find_in_parent_folders gets.
	looksFor []string
	// outputs holds each reference to a dependency, from its name on.
	outputs      [][]string
	dependencies map[string]dependency
}

func (u *Units) scan(file string) scan {
	get, _ := u.scans.LoadOrStore(file, sync.OnceValue(func() scan {
		if !strings.Contains(filepath.Base(file), ".hcl") {
			return scan{}
		}
		data, _ := os.ReadFile(filepath.Join(u.root, file))
		parsed, diagnostics := hclsyntax.ParseConfig(data, file, hcl.InitialPos)
		if diagnostics.HasErrors() { // JSON, or a mistake that Terragrunt reports
			return scan{code: string(data), readsUnlisted: true, varies: true, outputs: [][]string{nil}}
		}
		s, body := scan{code: string(data), dependencies: map[string]dependency{}}, parsed.Body.(*hclsyntax.Body)
		for _, name := range slices.Sorted(maps.Keys(body.Attributes)) {
			s.walk(body.Attributes[name], false)
		}
		for _, block := range body.Blocks {
			if s.walk(block, block.Type == "locals"); block.Type == "dependency" && len(block.Labels) == 1 {
				s.dependencies[block.Labels[0]] = dependencyIn(block.Body)
			}
		}
		return s
	}))
	return get.(func() scan)() // nothing else is stored
}

// walk notes what a part of the file does. Terragrunt lists what its own functions read, but only in locals.
func (s *scan) walk(part hclsyntax.Node, inLocals bool) {
	_ = hclsyntax.VisitAll(part, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.Block:
			s.readsUnlisted = s.readsUnlisted || strings.HasSuffix(node.Type, "_hook")
		case *hclsyntax.FunctionCallExpr:
			s.call(node, inLocals)
		case *hclsyntax.ScopeTraversalExpr:
			s.refer(append([]string{node.Traversal.RootName()}, steps(node.Traversal[1:])...))
		case *hclsyntax.RelativeTraversalExpr:
			s.refer(steps(node.Traversal))
		}
		return nil
	})
}

// refer also knows a dependency of an exposed include, or of a file that is read.
func (s *scan) refer(steps []string) {
	if at := slices.Index(steps, "dependency"); at >= 0 {
		s.outputs = append(s.outputs, steps[at+1:])
	}
}

func (s *scan) call(call *hclsyntax.FunctionCallExpr, inLocals bool) {
	s.varies = s.varies || slices.Contains([]string{"get_env", "run_cmd"}, call.Name) || strings.HasPrefix(call.Name, "get_aws_")
	own := slices.Contains([]string{"read_terragrunt_config", "read_tfvars_file", "sops_decrypt_file", "mark_as_read"}, call.Name)
	switch {
	case len(call.Args) == 0:
	case call.Name == "run_cmd":
		s.readsUnlisted = true
	case call.Name == "find_in_parent_folders" && !strings.Contains(patternOf(call.Args[0]), "*"):
		s.looksFor = append(s.looksFor, patternOf(call.Args[0]))
	case strings.HasPrefix(call.Name, "file") || call.Name == "templatefile" || own && !inLocals:
		s.readsUnlisted, s.reads = true, append(s.reads, patternOf(call.Args[0]))
	}
}

func constant(expr hclsyntax.Expression) (string, bool) {
	value, _ := expr.Value(nil)
	if value, err := convert.Convert(value, cty.String); err == nil && value.IsKnown() && !value.IsNull() {
		return value.AsString(), true
	}
	return "", false
}

func patternOf(expr hclsyntax.Expression) (pattern string) {
	if text, known := constant(expr); known {
		return text
	}
	switch expr := expr.(type) {
	case *hclsyntax.TemplateExpr:
		for _, part := range expr.Parts {
			pattern += patternOf(part)
		}
		return pattern
	case *hclsyntax.FunctionCallExpr:
		if expr.Name == "get_terragrunt_dir" || expr.Name == "get_original_terragrunt_dir" {
			return "."
		}
	}
	return "*"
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
