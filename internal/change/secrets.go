package change

import (
	"cmp"
	"maps"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"gitlab.com/tofubot/tofubot/internal/secret"
)

var given, known = secret.Origin{Kind: secret.Given}, secret.Origin{Kind: secret.Known}

// collectSecrets adds every secret in the plan, old values as well as new.
func (r *Reading) collectSecrets() {
	r.collectVariables()
	r.collectConstants()
	var marked []string
	r.plan.PriorState.Values.Root.walk(func(module *stateModule) {
		for _, resource := range module.Resources {
			if resource.Mode != string(tfjson.DataResourceMode) {
				continue
			}
			values := decode(resource.Values)
			secret.EachMarked(values, decode(resource.Marks), func(leaf string) { marked = append(marked, leaf) })
			r.collectNamed(values)
			r.collectExported(withoutKeys(resource.Address), values)
			if resource.Type == remoteState {
				r.readUpstream(resource.Address, values)
			}
		}
	})
	for _, s := range r.subjects {
		r.collectSides(s, s.Change)
		r.collectWeak(s)
		r.collectExported(s.block, []any{s.Change.Before, s.Change.After})
		secret.EachMarked(s.Change.After, s.Change.AfterSensitive, func(leaf string) {
			if !slices.ContainsFunc(slices.Collect(maps.Values(s.inNew)), func(in *secret.Set) bool { return in.Around(leaf) }) {
				marked = append(marked, leaf)
			}
		})
	}
	// The tool marks a whole text for one secret in it. Only that secret is given.
	slices.SortFunc(marked, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	for _, leaf := range slices.Compact(marked) {
		if r.Secrets.Add(leaf, known); !r.Secrets.Around(leaf) {
			r.Secrets.Add(leaf, given)
		}
	}
	for i := range r.plan.Drift {
		r.collectSides(&subject{ResourceChange: &r.plan.Drift[i]}, r.plan.Drift[i].Change)
	}
	r.recallAll()
	r.doubt()
	r.collectChecksums()
}

// collectExported adds the values of a resource that a module's sensitive output passes on. The tool marks only the output.
func (r *Reading) collectExported(block string, values any) {
	for _, path := range r.flow.exported[block] {
		sides, several := values.([]any)
		if !several {
			sides = []any{values}
		}
		for _, value := range sides {
			for _, key := range path {
				value = attribute(value, key)
			}
			secret.EachPart(value, func(leaf string) { r.Secrets.Add(leaf, known) })
		}
	}
}

// collectNamed adds the parts of a value that a name hides.
func (o Options) collectNamed(value any) {
	o.Secrets.EachNamed(value, func(leaf, name string) { o.Secrets.Add(leaf, secret.Origin{Kind: secret.Guessed, Name: name}) })
}

// collectSides applies the marks of both sides to both sides: what is secret now was secret before.
func (r *Reading) collectSides(s *subject, c *tfjson.Change) {
	for _, side := range []any{c.Before, c.After} {
		for _, marks := range []any{c.BeforeSensitive, c.AfterSensitive} {
			secret.EachMarked(side, marks, func(leaf string) { r.Secrets.Add(leaf, known) })
		}
		if s.isOutput {
			side = map[string]any{s.Name: attribute(side, "")}
		}
		r.collectNamed(side)
	}
}

// collectConstants adds the secrets that are written in the code.
func (r *Reading) collectConstants() {
	for _, provider := range r.plan.Configuration.Providers {
		collectArguments(r.Secrets, provider.Expressions)
	}
	r.plan.Configuration.Root.walk("", func(_ string, module *configModule) {
		for name, variable := range module.Variables {
			r.Secrets.AddInput(name, variable.Default, variable.Sensitive)
		}
		for _, call := range module.Calls {
			for name, expression := range call.Expressions {
				r.Secrets.AddInput(name, attribute(expression, "constant_value"), call.Module.variables()[name].Sensitive)
			}
		}
	})
}

func collectArguments(secrets *secret.Set, expressions map[string]any) {
	for name, expression := range expressions {
		blocks, isList := expression.([]any)
		if !isList {
			blocks = []any{expression}
		}
		for _, block := range blocks {
			fields, _ := block.(map[string]any)
			if constant, isConstant := fields["constant_value"]; isConstant {
				secrets.AddInput(name, constant, false)
			} else {
				collectArguments(secrets, fields)
			}
		}
	}
}

// collectWeak hides the secrets that are too common to hide everywhere in the places where they go:
// a subject's own in its other attributes, and a variable's in the attributes that it reaches.
func (r *Reading) collectWeak(s *subject) {
	c := s.Change
	own := func(leaf string, o secret.Origin) {
		if s.own == nil {
			s.own = r.Secrets.Child()
		}
		s.own.AddWhole(leaf, o)
	}
	for _, side := range []any{c.Before, c.After} {
		if !s.changes() {
			break
		}
		secret.EachMarked(side, c.BeforeSensitive, func(leaf string) { own(leaf, known) })
		secret.EachMarked(side, c.AfterSensitive, func(leaf string) { own(leaf, known) })
		r.Secrets.EachNamed(side, func(leaf, name string) { own(leaf, secret.Origin{Kind: secret.Guessed, Name: name}) })
	}
	if len(r.inputs.reaching(node{block: s.block})) == 0 {
		return
	}
	for _, attribute := range s.attributes() {
		for _, name := range r.inputs.reaching(node{s.block, attribute}) {
			for _, leaf := range r.inputs.leaves[name] {
				if secret.Weak(leaf) {
					s.newSecrets(attribute, r.Secrets).AddHere(leaf, r.inputs.origins[name])
					s.oldSecrets(r.Secrets).AddHere(leaf, r.inputs.origins[name])
				}
			}
		}
	}
}

// attributes names those of both sides.
func (s *subject) attributes() []string {
	before, _ := s.Change.Before.(map[string]any)
	after, _ := s.Change.After.(map[string]any)
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after)))))
}

func (s *subject) newSecrets(attribute string, all *secret.Set) *secret.Set {
	if s.inNew == nil {
		s.inNew = map[string]*secret.Set{}
	}
	if s.inNew[attribute] == nil {
		s.inNew[attribute] = cmp.Or(s.own, all).Child()
	}
	return s.inNew[attribute]
}

func (s *subject) oldSecrets(all *secret.Set) *secret.Set {
	if s.inOld == nil {
		s.inOld = cmp.Or(s.own, all).Child()
	}
	return s.inOld
}

func (s *stateModule) walk(visit func(*stateModule)) {
	visit(s)
	for i := range s.Children {
		s.Children[i].walk(visit)
	}
}
