package change

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/secret"
)

// secretInputs are the stack's secret input variables.
type secretInputs struct {
	// given names those that the hashes leave out.
	given   []string
	leaves  map[string][]string
	origins map[string]secret.Origin
	// atDefault holds those that nothing in this job sets.
	atDefault map[string]bool
	// unfound holds the sensitive ones that the reviewed plan could not find in a text, such as an empty default.
	unfound map[string]bool
	// reaching returns the variables that go into a value of the code.
	reaching func(node) []string
}

// collectVariables adds the values of the secret variables. Which ones are given is the one guess that
// the hashes depend on, so a record names them.
func (r *Reading) collectVariables() {
	in := secretInputs{leaves: map[string][]string{}, origins: map[string]secret.Origin{}, atDefault: map[string]bool{}, unfound: map[string]bool{}}
	declared := r.plan.Configuration.Root.variables()
	for name, variable := range r.plan.Variables {
		r.Secrets.AddInput(name, variable.Value, declared[name].Sensitive)
		switch {
		case declared[name].Sensitive:
			in.origins[name] = secret.Origin{Kind: secret.Given}
			in.unfound[name] = !slices.Contains(r.SecretVariables, name) && (r.SecretVariables != nil || !findable(variable.Value))
		case slices.Contains(r.SecretVariables, name) || r.SecretVariables == nil && r.Secrets.IsName(name):
			in.origins[name] = secret.Origin{Kind: secret.Given, Name: name}
		case r.Secrets.IsName(name):
			in.origins[name] = secret.Origin{Kind: secret.Known, Name: name}
		}
	}
	in.reaching = r.flow.tracer(func(n node) string {
		if name, is := strings.CutPrefix(n.block, "var."); is && in.origins[name].Kind != 0 {
			return name
		}
		return ""
	}, false)
	logins := r.loginVariables(in.reaching)
	for _, name := range slices.Sorted(maps.Keys(in.origins)) {
		value := r.plan.Variables[name].Value
		secret.EachPart(value, func(leaf string) { in.leaves[name] = append(in.leaves[name], leaf) })
		if logins[name] || in.origins[name].Kind != secret.Given || in.leaves[name] == nil {
			continue
		}
		if in.atDefault[name] = reflect.DeepEqual(value, declared[name].Default); !in.unfound[name] {
			in.given = append(in.given, name)
		}
		for _, leaf := range in.leaves[name] {
			r.Secrets.Add(leaf, in.origins[name])
		}
	}
	r.inputs = in
}

func findable(value any) bool {
	leaves, short := 0, false
	secret.EachPart(value, func(leaf string) { leaves, short = leaves+1, short || secret.TooShort(leaf) })
	return leaves > 0 && !short
}

// hidesRest reports whether a marked text cannot be told from the secrets in it, in both jobs alike.
func (in secretInputs) hidesRest(n node) bool {
	return in.reaching != nil && slices.ContainsFunc(in.reaching(n), func(name string) bool { return in.unfound[name] })
}

// loginVariables returns the secret variables that only provider blocks use. Each job has its own, and
// they are in no change, so a word of the plan that happens to equal one must stay in the hash.
func (r *Reading) loginVariables(reaching func(node) []string) map[string]bool {
	logins := map[string]bool{}
	for _, provider := range r.plan.Configuration.Providers {
		for _, reference := range references(provider.Expressions, nil) {
			for _, name := range reaching(nodeOf(strings.TrimPrefix(provider.Module+".", "."), reference)) {
				logins[name] = true
			}
		}
	}
	for _, s := range r.subjects {
		for _, name := range reaching(node{block: s.block}) {
			delete(logins, name)
		}
	}
	return logins
}

// isIn reports whether a variable's value stands in a value of the plan.
func (in secretInputs) isIn(name string, v *value) bool {
	set := secret.New(secret.Rules{})
	for _, leaf := range in.leaves[name] {
		set.AddHere(leaf, secret.Origin{Kind: secret.Given})
	}
	return v.any(func(v *value) bool { return set.Strongest(v.text).Kind == secret.Given })
}

func (in secretInputs) tooShort(name string) bool {
	return in.origins[name].Name != "" && slices.ContainsFunc(in.leaves[name], secret.TooShort)
}
