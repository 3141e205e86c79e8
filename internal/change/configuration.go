package change

import (
	"maps"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// configModule is a module as the plan's configuration describes it.
type configModule struct {
	Resources []configResource `json:"resources"`
	Calls     map[string]struct {
		Expressions map[string]any `json:"expressions"`
		ForEach     any            `json:"for_each_expression"`
		Module      *configModule  `json:"module"`
	} `json:"module_calls"`
	Variables map[string]configVariable `json:"variables"`
	Outputs   map[string]struct {
		Expression any  `json:"expression"`
		Sensitive  bool `json:"sensitive"`
	} `json:"outputs"`
}

type configVariable struct {
	Default   any  `json:"default"`
	Sensitive bool `json:"sensitive"`
}

func (m *configModule) variables() map[string]configVariable {
	if m == nil {
		return nil
	}
	return m.Variables
}

type configResource struct {
	Address      string         `json:"address"`
	Expressions  map[string]any `json:"expressions"`
	ForEach      any            `json:"for_each_expression"`
	Provider     string         `json:"provider_config_key"`
	Provisioners []struct {
		Type string `json:"type"`
	} `json:"provisioners"`
}

// walk visits the module and all below it. A prefix is empty, or like "module.a.".
func (m *configModule) walk(prefix string, visit func(prefix string, module *configModule)) {
	if m == nil {
		return
	}
	visit(prefix, m)
	for _, name := range slices.Sorted(maps.Keys(m.Calls)) {
		m.Calls[name].Module.walk(prefix+"module."+name+".", visit)
	}
}

// findings are not yet masked.
func (p *Plan) findings() []report.Finding {
	var found []report.Finding
	add := func(level report.Level, kind report.Kind, items []string) {
		if len(items) > 0 {
			found = append(found, report.Find(level, kind).Listing(items))
		}
	}
	provisioned, external := p.codeThatRuns()
	add(report.Warning, report.RunsProvisioners, provisioned)
	add(report.Warning, report.RunsExternal, external)
	var deferred []string
	for _, d := range p.Deferred {
		if d.ResourceChange != nil {
			deferred = append(deferred, d.ResourceChange.Address)
		}
	}
	add(report.Warning, report.Deferred, deferred)
	for _, check := range p.Checks {
		if check.Status != tfjson.CheckStatusFail && check.Status != tfjson.CheckStatusError {
			continue
		}
		var problems []string
		for _, instance := range check.Instances {
			for _, problem := range instance.Problems {
				problems = append(problems, problem.Message)
			}
		}
		found = append(found, report.Find(report.Warning, report.ConditionFailed, "address", check.Address.ToDisplay).
			Showing(strings.Join(slices.Compact(problems), "\n")))
	}
	return found
}

// codeThatRuns lists the resources whose provisioners this plan may run, and the external data sources.
func (p *Plan) codeThatRuns() (provisioned, external []string) {
	touched := map[string]bool{}
	for i := range p.Resources {
		r := &p.Resources[i]
		if slices.Contains(r.Change.Actions, tfjson.ActionCreate) || slices.Contains(r.Change.Actions, tfjson.ActionDelete) {
			touched[withoutKeys(r.Address)] = true
		}
	}
	p.Configuration.Root.walk("", func(prefix string, module *configModule) {
		for _, r := range module.Resources {
			if strings.HasPrefix(r.Address, "data.external.") {
				external = append(external, prefix+r.Address)
			}
			if len(r.Provisioners) == 0 || !touched[prefix+r.Address] {
				continue
			}
			var types []string
			for _, provisioner := range r.Provisioners {
				types = append(types, provisioner.Type)
			}
			slices.Sort(types)
			provisioned = append(provisioned, prefix+r.Address+" ("+strings.Join(slices.Compact(types), ", ")+")")
		}
	})
	return provisioned, external
}
