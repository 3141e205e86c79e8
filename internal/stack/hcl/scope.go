package hcl

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// maxCalls bounds the module calls of one stack, which multiply with each level.
const maxCalls = 10000

// scope evaluates expressions in one call of a module. What only a plan can tell is unknown.
// It is not safe for concurrent use.
type scope struct {
	*evaluation
	module *module
	parent *scope
	call   *hclsyntax.Block // in the parent
	bound  bindings         // the call's each or count, where the scope is one instance's
	values map[reference]cty.Value
}

// evaluation is what the scopes of one stack share.
type evaluation struct {
	env   *environment
	stack string
	given func() *given
	calls int
	// readsAnywhere lets file() leave the repository. It is for values that are only hidden.
	readsAnywhere bool
	// committedOnly leaves out all that may differ between two jobs on one commit.
	committedOnly bool
}

// reference is var.name or local.name.
type reference struct{ kind, name string }

// bindings are the values of loop variables.
type bindings = map[string]cty.Value

func (e *environment) rootScope(m *module) *scope {
	shared := &evaluation{env: e, stack: m.dir, given: sync.OnceValue(func() *given { return e.given(m) })}
	return &scope{evaluation: shared, module: m, values: map[reference]cty.Value{}}
}

func isLocal(source string) bool {
	return strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../")
}

func (s *scope) source(call *hclsyntax.Block) string {
	source, _ := asString(s.argument(call.Body, "source", nil))
	return source
}

// walk visits this scope and those of the local modules below it.
func (s *scope) walk(visit func(*scope)) []report.Diagnostic {
	var problems []report.Diagnostic
	for queue := []*scope{s}; len(queue) > 0; queue = queue[1:] {
		in := queue[0]
		visit(in)
		for call := range in.module.each("module") {
			source := in.source(call)
			if !isLocal(source) {
				continue
			}
			switch dir, err := s.env.repo.resolve(path.Join(in.module.dir, source)); {
			case err != nil:
				problems = append(problems, problemAt(call.TypeRange, "Cannot read the module "+source, err.Error()))
			case in.within(dir):
				problems = append(problems, problemAt(call.TypeRange, "The module "+dir+" calls itself", "Remove this call."))
			default:
				if s.calls++; s.calls > maxCalls {
					return append(problems, problem(s.stack, fmt.Sprintf("The stack makes more than %d module calls", maxCalls), "Split it."))
				}
				queue = append(queue, &scope{s.evaluation, s.env.repo.module(dir), in, call, nil, map[reference]cty.Value{}})
			}
		}
	}
	return problems
}

func (s *scope) within(dir string) bool {
	return s.module.dir == dir || s.parent != nil && s.parent.within(dir)
}

// address is as in "module.a.module.b", and empty for the root.
func (s *scope) address() string {
	if s.parent == nil {
		return ""
	}
	return strings.TrimPrefix(s.parent.address()+".module."+s.call.Labels[0], ".")
}

// argument is null where the body lacks it.
func (s *scope) argument(body *hclsyntax.Body, name string, bound bindings) cty.Value {
	if attribute := body.Attributes[name]; attribute != nil {
		return s.eval(attribute.Expr, bound)
	}
	return cty.NullVal(cty.DynamicPseudoType)
}

func (s *scope) eval(expr hclsyntax.Expression, bound bindings) cty.Value {
	if file := expr.Range().Filename; s.committedOnly && file != "" && !s.env.committed(file) {
		return cty.DynamicVal
	}
	if template, ok := expr.(*hclsyntax.TemplateExpr); ok && template.IsStringLiteral() {
		expr = template.Parts[0]
	}
	if literal, ok := expr.(*hclsyntax.LiteralValueExpr); ok {
		return literal.Val
	}
	value, diagnostics := expr.Value(&hcl.EvalContext{Variables: s.variablesFor(expr, bound), Functions: s.functionsFor(expr)})
	if !diagnostics.HasErrors() {
		return value
	}
	object, ok := expr.(*hclsyntax.ObjectConsExpr)
	if !ok {
		return cty.DynamicVal
	}
	fields := map[string]cty.Value{} // one bad field does not spoil the others
	for _, item := range object.Items {
		if key, known := asString(s.eval(item.KeyExpr, bound)); known {
			fields[key] = s.eval(item.ValueExpr, bound)
		}
	}
	return cty.ObjectVal(fields)
}

// variablesFor works out only what the expression refers to.
func (s *scope) variablesFor(expr hclsyntax.Expression, bound bindings) bindings {
	variables, objects := bindings{}, map[string]bindings{}
	for _, traversal := range expr.Variables() {
		variables[traversal.RootName()] = cty.DynamicVal
		ref, ok := referenceIn(traversal)
		if !ok {
			continue
		}
		if objects[ref.kind] == nil {
			objects[ref.kind] = bindings{}
		}
		objects[ref.kind][ref.name] = s.lookUp(ref)
	}
	for kind, fields := range objects {
		variables[kind] = cty.ObjectVal(fields)
	}
	maps.Copy(variables, bound)
	return variables
}

func referenceIn(traversal hcl.Traversal) (reference, bool) {
	switch kind := traversal.RootName(); kind {
	case "var", "local", "path", "terraform", "tofu":
		if len(traversal) > 1 {
			step, ok := traversal[1].(hcl.TraverseAttr)
			return reference{kind, step.Name}, ok
		}
	}
	return reference{}, false
}

func (s *scope) lookUp(ref reference) cty.Value {
	if value, known := s.values[ref]; known {
		return value
	}
	s.values[ref] = cty.DynamicVal // what a local that refers to itself sees
	s.values[ref] = s.compute(ref)
	return s.values[ref]
}

func (s *scope) compute(ref reference) cty.Value {
	switch ref {
	case reference{"path", "module"}:
		relative, _ := filepath.Rel(s.stack, s.module.dir) // both are from the root
		return cty.StringVal(filepath.ToSlash(relative))
	case reference{"path", "root"}:
		return cty.StringVal(".")
	case reference{"path", "cwd"}:
		return cty.StringVal(s.env.repo.abs(s.stack))
	case reference{"terraform", "workspace"}, reference{"tofu", "workspace"}:
		return s.env.workspaceValue()
	}
	if in, expr := s.definition(ref); expr != nil && in == s {
		return in.eval(expr, nil)
	} else if expr != nil {
		return in.eval(expr, s.bound)
	}
	declaration := s.module.variables[ref.name]
	if ref.kind != "var" || declaration == nil {
		return cty.DynamicVal
	}
	if s.parent == nil {
		if value, set := s.given().value(ref.name, declaration, s.committedOnly); set {
			return asDeclared(value, declaration)
		}
	}
	if fallback := declaration.Attributes["default"]; fallback != nil {
		if value, diagnostics := fallback.Expr.Value(nil); !diagnostics.HasErrors() {
			return asDeclared(value, declaration)
		}
	}
	return cty.DynamicVal
}

// definition returns the expression behind a local or a module's variable, and the scope it stands in.
func (s *scope) definition(ref reference) (*scope, hclsyntax.Expression) {
	if ref.kind == "local" {
		return s, s.module.locals[ref.name]
	}
	if ref.kind == "var" && s.parent != nil {
		if attribute := s.call.Body.Attributes[ref.name]; attribute != nil {
			return s.parent, attribute.Expr
		}
	}
	return s, nil
}

var primitives = map[string]cty.Type{"string": cty.String, "number": cty.Number, "bool": cty.Bool}

// primitiveType reports whether a variable takes plain text from TF_VAR_*, and what it makes of it.
func primitiveType(declaration *hclsyntax.Body) (cty.Type, bool) {
	attribute := declaration.Attributes["type"]
	if attribute == nil {
		return cty.DynamicPseudoType, true
	}
	name := hcl.ExprAsKeyword(attribute.Expr)
	if name == "" {
		name = constant(declaration, "type") // JSON syntax
	}
	t, ok := primitives[name]
	return t, ok
}

func asDeclared(value cty.Value, declaration *hclsyntax.Body) cty.Value {
	if t, primitive := primitiveType(declaration); primitive {
		if converted, err := convert.Convert(value, t); err == nil {
			return converted
		}
	} else if _, defaults, _ := typeexpr.TypeConstraintWithDefaults(declaration.Attributes["type"].Expr); defaults != nil && !value.IsNull() {
		return defaults.Apply(value)
	}
	return value
}
