package hcl

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// valueWriter writes down as much of some expressions as is known before a plan.
type valueWriter struct {
	strings.Builder
	code *code
	seen map[followed]bool
}

func (c *code) newValueWriter() *valueWriter { return &valueWriter{code: c, seen: map[followed]bool{}} }

func (w *valueWriter) block(in *scope, block *hclsyntax.Block, bound bindings) {
	for _, name := range slices.Sorted(maps.Keys(block.Body.Attributes)) {
		start := w.Len()
		if w.expression(in, block.Body.Attributes[name].Expr, bound); w.Len() > start {
			w.WriteString(block.Type + "." + name + "\n")
		}
	}
	for _, inner := range block.Body.Blocks {
		w.block(in, inner, bound)
	}
}

// expression writes a value if it is known, and else the values of its parts.
func (w *valueWriter) expression(in *scope, expr hclsyntax.Expression, bound bindings) {
	_ = hclsyntax.Walk(expr, &knownParts{w: w, in: in, bound: bound})
}

// knownParts walks an expression down to the parts whose values are known.
type knownParts struct {
	w     *valueWriter
	in    *scope
	bound bindings
	// below counts the levels under a part that was written.
	below int
}

func (k *knownParts) Enter(node hclsyntax.Node) hcl.Diagnostics {
	expr, isExpression := node.(hclsyntax.Expression)
	if k.below > 0 {
		k.below++
		return nil
	}
	if !isExpression {
		return nil
	}
	value := k.in.eval(expr, k.bound)
	traversal, isReference := expr.(*hclsyntax.ScopeTraversalExpr)
	if value.IsWhollyKnown() || isReference && value.IsKnown() {
		data, _ := json.Marshal(plain(value)) // plain gives only what JSON holds
		k.w.WriteString(strings.ReplaceAll(string(data), k.in.env.repo.root, "") + "\n")
	}
	switch call, isCall := expr.(*hclsyntax.FunctionCallExpr); {
	case value.IsWhollyKnown(), k.element(expr):
		k.below = 1
	case isReference:
		k.follow(traversal.Traversal)
	case isCall && len(call.Args) > 0 && slices.Contains(fileFunctions, call.Name):
		// What a template or a file's hash makes of the file is not known, so the file stands for it.
		if name, known := asString(k.in.eval(call.Args[0], k.bound)); known {
			data, _ := k.in.read(name) // one that is not committed adds nothing
			k.w.Write(data)
		}
	}
	return nil
}

// element writes only the one entry that local.a[key] picks from a for expression, and reports whether it did.
func (k *knownParts) element(expr hclsyntax.Expression) bool {
	index, isIndex := expr.(*hclsyntax.IndexExpr)
	if !isIndex {
		return false
	}
	wanted, known := asString(k.in.eval(index.Key, k.bound))
	collection, isReference := index.Collection.(*hclsyntax.ScopeTraversalExpr)
	if !known || !isReference || len(collection.Traversal) != 2 || collection.Traversal.RootName() != "local" {
		return false
	}
	loop, isLoop := k.in.module.locals[stepName(collection.Traversal[1])].(*hclsyntax.ForExpr)
	if !isLoop || loop.KeyExpr == nil || loop.Group || !isCollection(k.in.evalOnce(loop.CollExpr)) {
		return false
	}
	for key, value := range k.in.evalOnce(loop.CollExpr).Elements() {
		bound := bindings{loop.KeyVar: key, loop.ValVar: value}
		if name, _ := asString(k.in.eval(loop.KeyExpr, bound)); name == wanted {
			k.w.expression(k.in, loop.ValExpr, bound)
			return true
		}
	}
	return false
}

func (k *knownParts) Exit(hclsyntax.Node) hcl.Diagnostics {
	k.below = max(k.below-1, 0)
	return nil
}

// follow goes on in the definition of a local, of a module's variable or of a module's output.
func (k *knownParts) follow(traversal hcl.Traversal) {
	ref, _ := referenceIn(traversal)
	if traversal.RootName() == "module" {
		var names []string
		for _, step := range traversal {
			names = append(names, stepName(step))
		}
		ref = reference{"module", strings.Join(names, ".")}
	}
	if k.w.seen[followed{k.in, ref}] {
		return
	}
	k.w.seen[followed{k.in, ref}] = true
	switch in, expr := k.in.definition(ref); {
	case ref.kind == "module":
		called, rest := k.w.code.enter(k.in, traversal, k.w)
		if called == nil || called == k.in {
			return
		}
		for output := range called.module.each("output") {
			if value := output.Body.Attributes["value"]; value != nil && (len(rest) == 0 || output.Labels[0] == stepName(rest[0])) {
				k.w.expression(called, value.Expr, nil)
			}
		}
	case expr != nil && ref.kind == "local":
		k.w.expression(in, expr, nil)
	case expr != nil:
		k.w.expression(in, expr, k.in.bound)
	}
}
