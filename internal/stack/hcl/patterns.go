package hcl

import (
	"maps"
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

const (
	// anyText stands for the part of a path that only a plan can tell.
	anyText = "*"
	// Past these bounds the rest of a path counts as unknown.
	maxAlternatives = 256
	maxReferences   = 8
)

// iterations returns the loop variables' values for each round, or one round with none bound.
func (s *scope) iterations(loops []loop) []bindings {
	rounds := []bindings{{}}
	for _, l := range loops {
		var next []bindings
		for _, outer := range rounds {
			over := s.eval(l.over, outer)
			if !isCollection(over) || over.LengthInt() == 0 || over.LengthInt()*len(rounds) > maxAlternatives {
				next = append(next, outer)
				continue
			}
			for key, value := range over.Elements() {
				inner := maps.Clone(outer)
				inner[l.key], inner[l.value] = key, value
				inner[l.iterator] = cty.ObjectVal(bindings{"key": key, "value": value})
				next = append(next, inner)
			}
		}
		rounds = next
	}
	return rounds
}

var formatVerb = regexp.MustCompile(`%[^a-zA-Z%]*[a-zA-Z]`)

// patterns returns the texts that an expression may give, with anyText for the unknown parts.
func (s *scope) patterns(expr hclsyntax.Expression, bound bindings, depth int) []string {
	value := s.eval(expr, bound)
	if known, ok := asString(value); ok {
		return []string{known}
	} else if value.IsNull() {
		return nil
	}
	var either []hclsyntax.Expression
	switch e := expr.(type) {
	case *hclsyntax.TemplateExpr:
		return s.joined(e.Parts, bound, depth)
	case *hclsyntax.TemplateWrapExpr:
		either = append(either, e.Wrapped)
	case *hclsyntax.ParenthesesExpr:
		either = append(either, e.Expression)
	case *hclsyntax.ConditionalExpr:
		either = append(either, e.TrueResult, e.FalseResult)
	case *hclsyntax.TupleConsExpr:
		either = e.Exprs
	case *hclsyntax.FunctionCallExpr:
		if parts := s.partsOf(e, bound); parts != nil {
			return s.joined(parts, bound, depth)
		} else if slices.Contains([]string{"abspath", "coalesce", "pathexpand", "tostring", "try"}, e.Name) {
			either = e.Args
		}
	case *hclsyntax.ScopeTraversalExpr:
		if ref, ok := referenceIn(e.Traversal); ok && len(e.Traversal) == 2 && depth < maxReferences {
			return s.patternsBehind(ref, depth+1)
		}
	}
	if either == nil {
		return []string{anyText}
	}
	var all []string
	for _, alternative := range either {
		all = append(all, s.patterns(alternative, bound, depth)...)
	}
	return all
}

func (s *scope) patternsBehind(ref reference, depth int) []string {
	in, expr := s.definition(ref)
	if expr == nil {
		return []string{anyText}
	}
	var loops []loop
	if in != s {
		loops = forEach(s.call)
	}
	var all []string
	for _, bound := range in.iterations(loops) {
		all = append(all, in.patterns(expr, bound, depth)...)
	}
	return all
}

// partsOf spells a call of format or join as the parts of a template.
func (s *scope) partsOf(call *hclsyntax.FunctionCallExpr, bound bindings) []hclsyntax.Expression {
	if len(call.Args) < 2 || call.Name != "format" && call.Name != "join" {
		return nil
	}
	spec, known := asString(s.eval(call.Args[0], bound))
	literals, values := formatVerb.Split(spec, -1), call.Args[1:]
	if list, ok := values[0].(*hclsyntax.TupleConsExpr); call.Name == "join" {
		if !ok || len(list.Exprs) == 0 {
			return nil
		}
		values = list.Exprs
		literals = slices.Concat([]string{""}, slices.Repeat([]string{spec}, len(values)-1), []string{""})
	}
	if !known || len(literals) != len(values)+1 {
		return nil
	}
	var parts []hclsyntax.Expression
	for i, literal := range literals {
		if parts = append(parts, &hclsyntax.LiteralValueExpr{Val: cty.StringVal(literal)}); i < len(values) {
			parts = append(parts, values[i])
		}
	}
	return parts
}

func (s *scope) joined(parts []hclsyntax.Expression, bound bindings, depth int) []string {
	heads := []string{""}
	for _, part := range parts {
		tails := s.patterns(part, bound, depth)
		if len(heads)*len(tails) > maxAlternatives {
			tails = []string{anyText}
		}
		var next []string
		for _, head := range heads {
			for _, tail := range tails {
				next = append(next, head+tail)
			}
		}
		heads = next
	}
	return heads
}
