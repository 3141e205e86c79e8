package hcl

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// input is a stack.Input.
type input struct {
	kind      stack.InputKind
	path, why string
}

const exact, owned, globbed, wild = stack.Exact, stack.Owned, stack.Globbed, stack.Wild

// fileUse is a place in the code that reads files.
type fileUse struct {
	path      hclsyntax.Expression
	glob      hclsyntax.Expression // fileset's second argument
	variables hclsyntax.Expression // templatefile's
	folder    bool                 // the path may name a folder
	loops     []loop               // around it, outermost first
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
		} else if strings.HasSuffix(call.Name, "templatefile") && len(call.Args) == 2 {
			use.variables = call.Args[1]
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
	for block := range s.module.each("data") {
		if block.Labels[0] == "external" {
			inputs = append(inputs, input{stack.Unclaimed, "", "may be read by its external program, and is no other stack's"})
		}
	}
	return append(inputs, s.inputsOf(s.module.fileUses, nil, 0)...)
}

func (s *scope) inputsOf(uses []fileUse, outer bindings, depth int) (inputs []input) {
	for _, use := range uses {
		for _, bound := range s.iterations(use.loops) {
			maps.Copy(bound, outer)
			for _, pattern := range s.patterns(use.path, bound, 0) {
				inputs = append(inputs, s.inputsAt(pattern, use, bound)...)
				if use.variables != nil && depth < maxReferences {
					inputs = append(inputs, s.inputsOfTemplate(pattern, s.eval(use.variables, bound), depth+1)...)
				}
			}
		}
	}
	return inputs
}

// inputsOfTemplate returns the files that the templates at a pattern read in their turn.
func (s *scope) inputsOfTemplate(pattern string, variables cty.Value, depth int) (inputs []input) {
	names := []string{pattern}
	if located, inside := s.env.repo.locate(s.stack, pattern); inside && strings.Contains(pattern, anyText) {
		matches := text.NewWildcards(located)
		names = nil
		for _, file := range s.env.repo.files {
			if matches.Match(file) {
				names = append(names, s.env.repo.abs(file))
			}
		}
	}
	given := bindings{}
	if hasFields(variables) {
		maps.Copy(given, variables.AsValueMap())
	}
	for _, name := range names {
		data, _ := s.read(name) // the tool reports one that is missing
		if !bytes.Contains(data, []byte("file")) {
			continue
		}
		if template, diagnostics := hclsyntax.ParseTemplate(data, name, hcl.InitialPos); !diagnostics.HasErrors() {
			finder := &useFinder{functions: fileFunctions}
			_ = hclsyntax.Walk(template, finder)
			inputs = append(inputs, s.inputsOf(finder.uses, given, depth)...)
		}
	}
	return inputs
}

func (s *scope) inputsAt(pattern string, use fileUse, bound bindings) []input {
	const why = "is read by its code"
	if !strings.HasPrefix(pattern, anyText) { // an unknown start may lead to any folder
		var inside bool
		if pattern, inside = s.env.repo.locate(s.stack, s.expandHome(pattern)); !inside && (use.glob != nil || use.folder) {
			return []input{{stack.Outside, "", why}}
		} else if !inside {
			return []input{{stack.Outside, s.env.repo.absolute(pattern), why}}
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
		return []input{{stack.Outside, "", why}}
	case !known:
		return []input{{wild, pattern, why}}
	case use.folder && pattern != "." && pattern != s.module.dir:
		return []input{{exact, pattern, why}, {wild, pattern + "/" + anyText, why}}
	}
	return []input{{exact, pattern, why}}
}
