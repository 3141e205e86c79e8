package stack

import (
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// fileUse is a place in the code that reads files.
type fileUse struct {
	path   hclsyntax.Expression
	glob   hclsyntax.Expression // fileset's second argument
	folder bool                 // the path may name a folder
	loops  []loop               // around it, outermost first
}

// loop is a for expression, or with no value name a block's for_each.
type loop struct {
	over       hclsyntax.Expression
	key, value string
	iterator   string
}

var (
	fileFunctions = []string{
		"file", "filebase64", "filebase64sha256", "filebase64sha512", "fileexists", "filemd5", "fileset",
		"filesha1", "filesha256", "filesha512", "templatefile",
	}
	// pathArguments name files that a provider or a provisioner reads.
	pathArguments = []string{"chart", "filename", "local_file_path", "program", "script", "scripts", "source", "source_dir", "source_file"}
)

func fileUses(block *hclsyntax.Block, callsFileFunction bool) []fileUse {
	finder := &useFinder{functions: fileFunctions}
	if callsFileFunction {
		_ = hclsyntax.Walk(block, finder)
	}
	if block.Type == "resource" || block.Type == "data" {
		finder.arguments(block, forEach(block))
	}
	return finder.uses
}

func forEach(block *hclsyntax.Block) []loop {
	attribute := block.Body.Attributes["for_each"]
	if attribute == nil {
		return nil
	}
	if block.Type == "dynamic" && len(block.Labels) == 1 {
		return []loop{{over: attribute.Expr, iterator: block.Labels[0]}}
	}
	return []loop{{over: attribute.Expr, iterator: "each"}}
}

func loopsOf(node hclsyntax.Node) []loop {
	switch node := node.(type) {
	case *hclsyntax.Block:
		return forEach(node)
	case *hclsyntax.ForExpr:
		return []loop{{over: node.CollExpr, key: node.KeyVar, value: node.ValVar}}
	}
	return nil
}

type useFinder struct {
	functions []string
	uses      []fileUse
	loops     []loop
}

func (f *useFinder) Enter(node hclsyntax.Node) hcl.Diagnostics {
	f.loops = append(f.loops, loopsOf(node)...)
	call, ok := node.(*hclsyntax.FunctionCallExpr)
	if ok && len(call.Args) > 0 && slices.Contains(f.functions, strings.TrimPrefix(call.Name, "core::")) {
		use := fileUse{path: call.Args[0], loops: slices.Clone(f.loops)}
		if strings.HasSuffix(call.Name, "fileset") && len(call.Args) == 2 {
			use.glob = call.Args[1]
		}
		f.uses = append(f.uses, use)
	}
	return nil
}

func (f *useFinder) Exit(node hclsyntax.Node) hcl.Diagnostics {
	f.loops = f.loops[:len(f.loops)-len(loopsOf(node))]
	return nil
}

func (f *useFinder) arguments(block *hclsyntax.Block, loops []loop) {
	written := block.Type == "resource" && strings.HasPrefix(strings.Join(block.Labels, "."), "local_")
	for _, name := range pathArguments {
		if attribute := block.Body.Attributes[name]; attribute != nil && (name != "filename" || !written) {
			folder := name == "chart" || name == "source_dir" || block.Type == "provisioner"
			f.uses = append(f.uses, fileUse{path: attribute.Expr, folder: folder, loops: loops})
		}
	}
	for _, inner := range block.Body.Blocks {
		if inner.Type == "provisioner" {
			f.arguments(inner, loops)
		}
	}
}

// inputs lists what this call of a module makes the stack depend on.
func (s *scope) inputs() []input {
	inputs := []input{{owned, s.module.dir, "is one of its files"}}
	if s.parent != nil {
		why := "is in its module " + s.module.dir
		// The path as written may lead through a symlink.
		inputs = []input{{owned, s.module.dir, why}, {exact, path.Join(s.parent.module.dir, s.parent.source(s.call)), why}}
	}
	for _, use := range s.module.fileUses {
		for _, bound := range s.iterations(use.loops) {
			for _, pattern := range s.patterns(use.path, bound, 0) {
				inputs = append(inputs, s.inputsAt(pattern, use, bound)...)
			}
		}
	}
	return inputs
}

func (s *scope) inputsAt(pattern string, use fileUse, bound bindings) []input {
	const why = "is read by its code"
	if !strings.HasPrefix(pattern, anyText) { // an unknown start may lead to any folder
		var inside bool
		if pattern, inside = s.env.repo.locate(s.stack, s.expandHome(pattern)); !inside {
			return nil
		}
	}
	known := !strings.Contains(pattern, anyText)
	if use.glob != nil {
		glob, globKnown := asString(s.eval(use.glob, bound))
		if located, inside := s.env.repo.locate(globEscaper.Replace(pattern), glob); known && globKnown && inside {
			return []input{{globbed, located, why}}
		}
		pattern, known = path.Join(pattern, anyText), false
	}
	switch {
	case strings.Trim(pattern, anyText+"/") == "": // it would match the whole repository
		return nil
	case !known:
		return []input{{wild, pattern, why}}
	case use.folder && pattern != "." && pattern != s.module.dir:
		return []input{{exact, pattern, why}, {wild, pattern + "/" + anyText, why}}
	}
	return []input{{exact, pattern, why}}
}
