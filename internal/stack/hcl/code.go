package hcl

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"gitlab.com/tofubot/tofubot/internal/stack"
)

// code answers what a plan's JSON leaves out of a stack's code. The values that it writes down come from
// committed files alone, so they are the same in every job, whatever its variables and its logins.
// It is not safe for concurrent use.
type code struct {
	root *scope
	// calls holds the scopes of module instances, and providers what Provider has answered.
	calls     map[followed]*scope
	providers map[string]string
}

func (s *source) Code() stack.Code {
	root := s.env.rootScope(s.module)
	root.committedOnly = true
	return &code{root: root, calls: map[followed]*scope{}, providers: map[string]string{}}
}

func (s *source) Committed(name string) bool { return s.env.committed(path.Join(s.module.dir, name)) }

func (e *environment) committed(name string) bool {
	if e.unit != nil && stack.IsScratch(name) { // Terragrunt's copy
		if _, generated := e.unit.Generated[path.Base(name)]; stack.IsCode(name, false) {
			return !generated
		}
		name = path.Join(e.dir, path.Base(name))
	}
	_, listed := slices.BinarySearch(e.Files, name)
	_, untracked := slices.BinarySearch(e.Uncommitted, name)
	_, placed := e.Settings.Files[name]
	return (listed || e.Files == nil) && !untracked && !placed
}

// Provisioners writes down the values that the provisioners of a resource instance run with.
func (c *code) Provisioners(address string, creating, destroying bool) string {
	traversal, _ := hclsyntax.ParseTraversalAbs([]byte(address), "", hcl.InitialPos)
	w := c.newValueWriter()
	in, rest := c.enter(c.root, traversal, w)
	if in == nil || len(rest) < 2 {
		return w.String()
	}
	for block := range in.module.each("resource") {
		if block.Labels[0] != stepName(rest[0]) || block.Labels[1] != stepName(rest[1]) {
			continue
		}
		bound := in.instance(block, rest[2:], w)
		for _, inner := range block.Body.Blocks {
			when := inner.Body.Attributes["when"]
			onDestroy := when != nil && hcl.ExprAsKeyword(when.Expr)+constant(inner.Body, "when") == "destroy"
			if inner.Type == "connection" || inner.Type == "provisioner" && (onDestroy && destroying || !onDestroy && creating) {
				w.block(in, inner, bound)
			}
		}
	}
	return w.String()
}

// Provider writes down the arguments of a provider block, by its key in plan JSON.
func (c *code) Provider(key string) string {
	if written, known := c.providers[key]; known {
		return written
	}
	module, name := "", key
	if at := strings.LastIndexByte(key, ':'); at >= 0 {
		module, name = key[:at], key[at+1:]
	}
	traversal, _ := hclsyntax.ParseTraversalAbs([]byte(module), "", hcl.InitialPos)
	// A module from elsewhere mostly has no provider block, so its call's arguments say nothing here.
	w := c.newValueWriter()
	if in, _ := c.enter(c.root, traversal, c.newValueWriter()); in != nil {
		for block := range in.module.each("provider") {
			if strings.TrimSuffix(block.Labels[0]+"."+alias(block), ".") == name {
				w.block(in, block, nil)
			}
		}
	}
	c.providers[key] = w.String()
	return c.providers[key]
}

// enter follows the module calls at the start of an address. For a module that is not in the repository
// it writes down the call's arguments, and returns no scope.
func (c *code) enter(from *scope, address hcl.Traversal, w *valueWriter) (in *scope, rest hcl.Traversal) {
	in = from
	for len(address) >= 2 && stepName(address[0]) == "module" {
		blocks := slices.Collect(in.module.each("module"))
		at := slices.IndexFunc(blocks, func(call *hclsyntax.Block) bool { return call.Labels[0] == stepName(address[1]) })
		if at < 0 {
			return nil, nil
		}
		call := blocks[at]
		bound := in.instance(call, address[2:], w)
		name := followed{in, reference{"module", call.Labels[0]}}
		address = address[2:]
		if key, keyed := keyAt(address); keyed {
			text, _ := asString(key)
			name.ref.name, address = name.ref.name+strconv.Quote(text), address[1:]
		}
		dir, err := in.env.repo.resolve(path.Join(in.module.dir, in.source(call)))
		if !isLocal(in.source(call)) || err != nil {
			w.block(in, call, bound)
			return nil, nil
		}
		if c.calls[name] == nil {
			c.calls[name] = &scope{evaluation: in.evaluation, module: in.env.repo.module(dir), parent: in, call: call, bound: bound, values: map[reference]cty.Value{}}
		}
		in = c.calls[name]
	}
	return in, address
}

func stepName(step hcl.Traverser) string {
	switch step := step.(type) {
	case hcl.TraverseRoot:
		return step.Name
	case hcl.TraverseAttr:
		return step.Name
	}
	return ""
}

func keyAt(steps hcl.Traversal) (key cty.Value, keyed bool) {
	if len(steps) == 0 {
		return key, false
	}
	index, keyed := steps[0].(hcl.TraverseIndex)
	return index.Key, keyed
}

// instance binds each or count for the instance whose key starts steps. If it cannot tell each.value, it
// writes down what is known of the whole for_each.
func (s *scope) instance(block *hclsyntax.Block, steps hcl.Traversal, w *valueWriter) bindings {
	key, keyed := keyAt(steps)
	forEach := block.Body.Attributes["for_each"]
	if !keyed {
		return nil
	} else if forEach == nil {
		return bindings{"count": cty.ObjectVal(bindings{"index": key})}
	}
	value := key
	if over := s.evalOnce(forEach.Expr); !over.IsKnown() {
		value = cty.DynamicVal
		w.expression(s, forEach.Expr, nil)
	} else if hasFields(over) {
		value, _ = hcl.Index(over, key, nil) // unknown if it is not there
	}
	return bindings{"each": cty.ObjectVal(bindings{"key": key, "value": value})}
}

// evalOnce keeps the value of a for_each, which each of its instances asks for.
func (s *scope) evalOnce(expr hclsyntax.Expression) cty.Value {
	ref := reference{"for_each", expr.Range().String()}
	if _, known := s.values[ref]; !known {
		s.values[ref] = s.eval(expr, nil)
	}
	return s.values[ref]
}
