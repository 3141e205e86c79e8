package stack

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Code answers what a plan's JSON leaves out of a stack's code. The values that it writes down come from
// committed files alone, so they are the same in every job, whatever its variables and its logins.
// It is not safe for concurrent use.
type Code struct {
	root *scope
	// calls holds the scopes of module instances by address, and providers what Provider has answered.
	calls     map[string]*scope
	providers map[string]string
}

// Code starts a reading of the stack's code.
func (s *Stack) Code() *Code {
	root := s.set.env.rootScope(s.module)
	root.committedOnly = true
	return &Code{root: root, calls: map[string]*scope{}, providers: map[string]string{}}
}

// Committed reports whether a file of the stack's folder is in the repository.
func (s *Stack) Committed(name string) bool { return s.set.env.committed(path.Join(s.Path, name)) }

func (e *environment) committed(name string) bool {
	_, listed := slices.BinarySearch(e.Files, name)
	_, untracked := slices.BinarySearch(e.Untracked, name)
	_, placed := e.Settings.Files[name]
	return (listed || e.Files == nil) && !untracked && !placed
}

// Provisioners writes down the values that the provisioners of a resource instance run with.
func (c *Code) Provisioners(address string, creating, destroying bool) string {
	traversal, _ := hclsyntax.ParseTraversalAbs([]byte(address), "", hcl.InitialPos)
	w := newValueWriter()
	in, rest := c.enter(traversal, w)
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
func (c *Code) Provider(key string) string {
	if written, known := c.providers[key]; known {
		return written
	}
	module, name := "", key
	if at := strings.LastIndexByte(key, ':'); at >= 0 {
		module, name = key[:at], key[at+1:]
	}
	traversal, _ := hclsyntax.ParseTraversalAbs([]byte(module), "", hcl.InitialPos)
	// A module from elsewhere mostly has no provider block, so its call's arguments say nothing here.
	w := newValueWriter()
	if in, _ := c.enter(traversal, newValueWriter()); in != nil {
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
func (c *Code) enter(address hcl.Traversal, w *valueWriter) (in *scope, rest hcl.Traversal) {
	in, name := c.root, ""
	for len(address) >= 2 && stepName(address[0]) == "module" {
		blocks := slices.Collect(in.module.each("module"))
		at := slices.IndexFunc(blocks, func(call *hclsyntax.Block) bool { return call.Labels[0] == stepName(address[1]) })
		if at < 0 {
			return nil, nil
		}
		call := blocks[at]
		bound := in.instance(call, address[2:], w)
		name, address = name+"."+call.Labels[0], address[2:]
		if key, keyed := keyAt(address); keyed {
			text, _ := asString(key)
			name, address = name+strconv.Quote(text), address[1:]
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

// valueWriter writes down as much of some expressions as is known before a plan.
type valueWriter struct {
	strings.Builder
	seen map[followed]bool
}

func newValueWriter() *valueWriter { return &valueWriter{seen: map[followed]bool{}} }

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
	if value.IsWhollyKnown() {
		k.below = 1
	} else if isReference {
		k.follow(traversal.Traversal)
	}
	return nil
}

func (k *knownParts) Exit(hclsyntax.Node) hcl.Diagnostics {
	k.below = max(k.below-1, 0)
	return nil
}

// follow goes on in the definition of a local, of a module's variable or of a module's output.
func (k *knownParts) follow(traversal hcl.Traversal) {
	ref, ok := referenceIn(traversal)
	in, expr := k.in.definition(ref)
	bound := k.in.bound
	if ref.kind == "local" {
		bound = nil
	}
	if !ok && len(traversal) > 1 && traversal.RootName() == "module" {
		ref = reference{"module", stepName(traversal[1])}
		for call := range k.in.module.each("module") {
			if call.Labels[0] == ref.name && !k.w.seen[followed{k.in, ref}] {
				k.w.seen[followed{k.in, ref}] = true
				k.w.block(k.in, call, nil)
			}
		}
	} else if expr != nil && !k.w.seen[followed{k.in, ref}] {
		k.w.seen[followed{k.in, ref}] = true
		k.w.expression(in, expr, bound)
	}
}

// References lists what each local refers to, as "module.a.local.b", and what the dynamic blocks d of a
// resource refer to, as "module.a.b.c.d".
func (c *Code) References() map[string][]string {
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
