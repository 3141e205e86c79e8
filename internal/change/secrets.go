package change

import (
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"gitlab.com/tofubot/tofubot/internal/secret"
)

// collectSecrets teaches the masker every secret in the plan, old values as well as new.
func (p *Plan) collectSecrets(m *secret.Masker) {
	root := p.Configuration.Root
	logins := p.loginVariables()
	for name, variable := range p.Variables {
		add := m.Add
		if logins["var."+name] {
			add = m.AddLogin
		}
		m.EachSecret(variable.Value, m.IsName(name) || root != nil && root.Variables[name].Sensitive, add)
	}
	for _, provider := range p.Configuration.Providers {
		collectArguments(m, provider.Expressions)
	}
	root.walk("", func(_ string, module *configModule) {
		for name, variable := range module.Variables {
			m.Collect(name, variable.Default, variable.Sensitive)
		}
		for _, call := range module.Calls {
			for name, expression := range call.Expressions {
				constant, _ := expression.(map[string]any)
				m.Collect(name, constant["constant_value"], call.Module != nil && call.Module.Variables[name].Sensitive)
			}
		}
	})
	for _, resources := range [][]tfjson.ResourceChange{p.Resources, p.Drift} {
		for i := range resources {
			if c := resources[i].Change; c != nil {
				eachSecret(m, c, m.Add)
			}
		}
	}
	for _, invocation := range p.Invocations {
		m.EachSecret(invocation.ConfigValues, invocation.ConfigSensitive, m.Add)
	}
	for name, output := range p.Outputs {
		// Old formats mark an output only in the configuration.
		if m.IsName(name) || root != nil && root.Outputs[name].Sensitive {
			output.BeforeSensitive, output.AfterSensitive = true, true
			p.Outputs[name] = output
		}
		eachSecret(m, &output, m.Add)
	}
	p.PriorState.Values.Root.walk(func(module *stateModule) {
		for _, r := range module.Resources {
			if r.Mode == string(tfjson.DataResourceMode) {
				m.EachSecret(decode(r.Values), decode(r.Marks), m.Add)
			}
		}
	})
	p.collectPrevious(m)
}

// loginVariables returns the references, such as var.password, that only provider blocks make.
func (p *Plan) loginVariables() map[string]bool {
	logins := map[string]bool{}
	for _, provider := range p.Configuration.Providers {
		if provider.Module == "" {
			secret.EachLeaf(provider.Expressions, func(reference string) { logins[reference] = true })
		}
	}
	if root := p.Configuration.Root; root != nil && len(logins) > 0 {
		used := func(reference string) { delete(logins, reference) }
		for _, r := range root.Resources {
			secret.EachLeaf(r.Expressions, used)
		}
		for _, call := range root.Calls {
			secret.EachLeaf(call.Expressions, used)
		}
		for _, output := range root.Outputs {
			secret.EachLeaf(output.Expression, used)
		}
	}
	return logins
}

// eachSecret applies the marks of both sides to both sides: what is secret now was secret before.
func eachSecret(m *secret.Masker, c *tfjson.Change, visit func(string)) {
	marks := unite(c.BeforeSensitive, c.AfterSensitive)
	m.EachSecret(c.Before, marks, visit)
	m.EachSecret(c.After, marks, visit)
}

func unite(a, b any) any {
	if a == true || b == true {
		return true
	}
	switch first := a.(type) {
	case map[string]any:
		second, _ := b.(map[string]any)
		if len(second) == 0 {
			return first
		}
		both := make(map[string]any, len(first))
		for _, side := range []map[string]any{first, second} {
			for key := range side {
				both[key] = unite(first[key], second[key])
			}
		}
		return both
	case []any:
		second, _ := b.([]any)
		both := make([]any, max(len(first), len(second)))
		for i := range both {
			both[i] = unite(secret.ItemMarks(a, i), secret.ItemMarks(b, i))
		}
		return both
	}
	return b
}

func collectArguments(m *secret.Masker, expressions map[string]any) {
	for name, expression := range expressions {
		blocks, isList := expression.([]any)
		if !isList {
			blocks = []any{expression}
		}
		for _, block := range blocks {
			fields, _ := block.(map[string]any)
			if constant, isConstant := fields["constant_value"]; isConstant {
				m.Collect(name, constant, nil)
			} else {
				collectArguments(m, fields)
			}
		}
	}
}

func (s *stateModule) walk(visit func(*stateModule)) {
	visit(s)
	for i := range s.Children {
		s.Children[i].walk(visit)
	}
}

// CollectState teaches the masker the secrets in a state, which an apply may have made.
func CollectState(m *secret.Masker, state *tfjson.State) {
	if state == nil || state.Values == nil {
		return
	}
	for name, output := range state.Values.Outputs {
		m.Collect(name, output.Value, output.Sensitive)
	}
	for modules := []*tfjson.StateModule{state.Values.RootModule}; len(modules) > 0 && modules[0] != nil; {
		for _, r := range modules[0].Resources {
			m.EachSecret(r.AttributeValues, decode(r.SensitiveValues), m.Add)
		}
		modules = append(modules[1:], modules[0].ChildModules...)
	}
}

// Outputs returns a state's outputs, each masked and on one line. Call CollectState first.
func Outputs(m *secret.Masker, state *tfjson.State) map[string]string {
	if state == nil || state.Values == nil {
		return nil
	}
	shown := map[string]string{}
	for name, output := range state.Values.Outputs {
		v := (&reader{masker: m}).read(output.Value, output.Sensitive || m.IsName(name), nil)
		var line strings.Builder
		v.writeInline(&line, m.Mask)
		shown[name] = line.String()
	}
	return shown
}
