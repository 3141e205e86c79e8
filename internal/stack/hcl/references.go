package hcl

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// References lists what each local refers to, as "module.a.local.b", and what the dynamic blocks d of a
// resource refer to, as "module.a.b.c.d".
func (c *code) References() map[string][]string {
	all := map[string][]string{}
	c.root.walk(func(in *scope) {
		prefix := strings.TrimPrefix(in.address()+".", ".")
		for name, expr := range in.module.locals {
			all[prefix+"local."+name] = referencesIn(expr)
		}
		for block := range in.module.each("resource") {
			for _, inner := range block.Body.Blocks {
				name := prefix + strings.Join(block.Labels, ".") + "." + inner.Type
				if inner.Type == "dynamic" && len(inner.Labels) == 1 {
					name = prefix + strings.Join(block.Labels, ".") + "." + inner.Labels[0]
				}
				if hasDynamic(inner) {
					all[name] = append(all[name], referencesIn(inner)...)
				}
			}
		}
	})
	return all
}

func hasDynamic(block *hclsyntax.Block) bool {
	return block.Type == "dynamic" || slices.ContainsFunc(block.Body.Blocks, hasDynamic)
}

func referencesIn(node hclsyntax.Node) (references []string) {
	_ = hclsyntax.VisitAll(node, func(node hclsyntax.Node) hcl.Diagnostics {
		if expr, is := node.(*hclsyntax.ScopeTraversalExpr); is {
			var names []string
			for _, step := range expr.Traversal {
				if name := stepName(step); name != "" {
					names = append(names, name)
				}
			}
			references = append(references, strings.Join(names, "."))
		}
		return nil
	})
	return references
}

var hashFunctions = []string{"md5", "sha1", "sha256", "sha512", "base64sha256", "base64sha512"}

// Hashed lists what goes through a hash function into each local, argument and output, and into each
// variable of a module, as "module.a.var.b".
func (c *code) Hashed() map[string][]string {
	all := map[string][]string{}
	add := func(name string, root hclsyntax.Node) {
		_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
			if call, is := node.(*hclsyntax.FunctionCallExpr); is && slices.Contains(hashFunctions, call.Name) {
				all[name] = append(all[name], referencesIn(call)...)
			}
			return nil
		})
	}
	c.root.walk(func(in *scope) {
		prefix := strings.TrimPrefix(in.address()+".", ".")
		for name, expr := range in.module.locals {
			add(prefix+"local."+name, expr)
		}
		for _, block := range in.module.blocks {
			start := prefix + strings.Join(block.Labels, ".") + "."
			switch block.Type {
			case "output":
				add(prefix+"output."+block.Labels[0], block.Body)
				continue
			case "module":
				start = prefix + "module." + block.Labels[0] + ".var."
			case "resource":
			default:
				continue
			}
			for name, attribute := range block.Body.Attributes {
				add(start+name, attribute.Expr)
			}
			for _, inner := range block.Body.Blocks {
				add(start+strings.TrimPrefix(strings.Join(append([]string{inner.Type}, inner.Labels...), "."), "dynamic."), inner)
			}
		}
	})
	return all
}
