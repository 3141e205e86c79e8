package change

import (
	"cmp"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"gitlab.com/tofubot/tofubot/internal/secret"
)

// Places returns where the plan's old and new values hold secrets.
func (r *Reading) Places() (before, after secret.Places) {
	before, after = secret.Places{}, secret.Places{}
	for _, s := range r.subjects {
		c := s.Change
		addPlaces(before, cmp.Or(s.PreviousAddress, s.Address), c.Before, c.BeforeSensitive, func(string) *secret.Set { return cmp.Or(s.inOld, r.Secrets) })
		if s.changes() {
			addPlaces(after, s.Address, c.After, c.AfterSensitive, func(name string) *secret.Set { return cmp.Or(s.inNew[name], r.Secrets) })
		}
	}
	return before, after
}

// addPlaces leaves out what is marked, since the state keeps the marks.
func addPlaces(places secret.Places, address string, values, marks any, secretsIn func(attribute string) *secret.Set) {
	fields, _ := values.(map[string]any)
	if fields == nil || marks == true {
		return
	}
	block := withoutKeys(address)
	if place, found := secretsIn(keyName).PlaceOf(keyName, address); found && block != address {
		places.Add(placeName(block, keyName), place)
	}
	for name, value := range fields {
		if attribute(marks, name) == true {
			continue
		}
		eachText(name, value, func(key, text string) {
			if place, found := secretsIn(name).PlaceOf(key, text); found {
				places.Add(placeName(block, name), place)
			}
		})
	}
}

// LearnState adds the secrets in a state, which an apply may have made, and returns where it holds them.
func LearnState(state *tfjson.State, o Options) secret.Places {
	subjects := stateSubjects(state)
	r := &Reading{Options: o, subjects: subjects, recalled: map[string]bool{}}
	for _, s := range subjects {
		r.collectSides(s, s.Change)
		if s.Type == remoteState {
			o.collectUpstream(s.Change.Before)
		}
	}
	r.recallAll()
	for _, s := range subjects {
		o.addChecksums(s.Change.Before, secret.Known)
	}
	places := secret.Places{}
	for _, s := range subjects {
		if s.Mode != tfjson.DataResourceMode {
			addPlaces(places, s.Address, s.Change.Before, s.Change.BeforeSensitive, func(string) *secret.Set { return cmp.Or(s.inOld, o.Secrets) })
		}
	}
	return places
}

// stateSubjects returns a state's resources and outputs, as changes with only an old side.
func stateSubjects(state *tfjson.State) (all []*subject) {
	if state == nil || state.Values == nil {
		return nil
	}
	for name, output := range state.Values.Outputs {
		all = append(all, outputSubject(name, tfjson.Change{Before: output.Value, BeforeSensitive: output.Sensitive}))
	}
	for modules := []*tfjson.StateModule{state.Values.RootModule}; len(modules) > 0 && modules[0] != nil; {
		for _, r := range modules[0].Resources {
			all = append(all, &subject{block: withoutKeys(r.Address), ResourceChange: &tfjson.ResourceChange{
				Address: r.Address, Mode: r.Mode, Type: r.Type, Change: &tfjson.Change{Before: r.AttributeValues, BeforeSensitive: decode(r.SensitiveValues)},
			}})
		}
		modules = append(modules[1:], modules[0].ChildModules...)
	}
	return all
}

// Outputs returns a state's outputs, each on one line and with no secret. Call LearnState first.
func Outputs(state *tfjson.State, o Options) map[string]string {
	r := &Reading{Options: o, recalled: map[string]bool{}}
	var shown map[string]string
	for _, s := range stateSubjects(state) {
		if !s.isOutput {
			break
		}
		if shown == nil {
			shown = map[string]string{}
		}
		r.recall(s, nil)
		v, _ := r.values(s, s.Change)
		shown[s.Name] = newDisplay(o.Secrets, func(secret.Origin) {}).inline(v.field(""))
	}
	return shown
}

// IsEmpty reports whether a state manages no resource.
func IsEmpty(state *tfjson.State) bool {
	return !slices.ContainsFunc(stateSubjects(state), func(s *subject) bool { return s.Mode == tfjson.ManagedResourceMode })
}
