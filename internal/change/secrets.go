package change

import (
	"cmp"
	"maps"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
)

var given, known = secret.Origin{Kind: secret.Given}, secret.Origin{Kind: secret.Known}

// collectSecrets adds every secret in the plan, old values as well as new.
func (r *Reading) collectSecrets() {
	r.collectVariables()
	r.collectConstants()
	for _, s := range r.subjects {
		r.collectSides(s, s.Change, given)
	}
	for i := range r.plan.Drift {
		r.collectSides(&subject{ResourceChange: &r.plan.Drift[i]}, r.plan.Drift[i].Change, known)
	}
	r.plan.PriorState.Values.Root.walk(func(module *stateModule) {
		for _, resource := range module.Resources {
			if resource.Mode != string(tfjson.DataResourceMode) {
				continue
			}
			values := decode(resource.Values)
			r.collect(values, decode(resource.Marks), given)
			if resource.Type == remoteState && !r.collectUpstream(values) {
				r.hiddenIn[report.HiddenUpstream] = append(r.hiddenIn[report.HiddenUpstream], resource.Address)
			}
		}
	})
	for _, s := range r.subjects {
		r.collectWeak(s)
		r.recall(s)
	}
	r.doubt()
	r.collectChecksums()
}

// collect adds the parts of a value that are marked, or that a name hides.
func (o Options) collect(value, marks any, marked secret.Origin) {
	secret.EachMarked(value, marks, func(leaf string) { o.Secrets.Add(leaf, marked) })
	o.Secrets.EachNamed(value, func(leaf, name string) { o.Secrets.Add(leaf, secret.Origin{Kind: secret.Guessed, Name: name}) })
}

// collectSides applies the marks of both sides to both sides: what is secret now was secret before.
func (r *Reading) collectSides(s *subject, c *tfjson.Change, marked secret.Origin) {
	for _, side := range []any{c.Before, c.After} {
		for _, marks := range []any{c.BeforeSensitive, c.AfterSensitive} {
			secret.EachMarked(side, marks, func(leaf string) { r.Secrets.Add(leaf, known) })
		}
		if s.isOutput {
			side = map[string]any{s.Name: attribute(side, "")}
		}
		r.collect(side, nil, known)
	}
	secret.EachMarked(c.After, c.AfterSensitive, func(leaf string) { r.Secrets.Add(leaf, marked) })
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

// collectChecksums adds the sums of the texts that hold a secret, and the sums that a secret variable goes into.
func (r *Reading) collectChecksums() {
	anySum := false
	for _, s := range r.subjects {
		for _, name := range s.attributes() {
			var sums []string
			after := attribute(s.Change.After, name)
			secret.EachLeaf([]any{attribute(s.Change.Before, name), after}, func(leaf string) {
				if secret.IsChecksum(leaf) {
					sums, anySum = append(sums, leaf), true
				}
			})
			// Where the secret itself stands in the attribute, a sum beside it is more likely an id.
			if sums != nil && len(r.inputs.reaching(node{s.block, name})) > 0 && !r.holdsMoreThanSums(after) {
				for _, sum := range sums {
					r.Secrets.Add(sum, known)
				}
			}
		}
	}
	for _, s := range r.subjects {
		if !anySum {
			break
		}
		r.addChecksums(s.Change.Before, secret.Known)
		r.addChecksums(s.Change.After, secret.Given)
	}
}

func (r *Reading) holdsMoreThanSums(value any) (holds bool) {
	secret.EachLeaf(value, func(leaf string) {
		holds = holds || !secret.IsChecksum(leaf) && r.Secrets.Strongest(leaf).Kind >= secret.Known
	})
	return holds
}

func (o Options) addChecksums(value any, most secret.Kind) {
	secret.EachLeaf(value, func(leaf string) {
		if origin := o.Secrets.Strongest(leaf); origin.Kind >= secret.Known && !secret.IsChecksum(leaf) {
			origin.Kind = min(origin.Kind, most)
			o.Secrets.AddChecksums(leaf, origin)
			if text, _, ok := secret.Decode(leaf); ok {
				o.Secrets.AddChecksums(text, origin)
			}
		}
	})
}

func (s *stateModule) walk(visit func(*stateModule)) {
	visit(s)
	for i := range s.Children {
		s.Children[i].walk(visit)
	}
}
