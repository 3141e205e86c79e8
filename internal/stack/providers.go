package stack

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// Provider is what a provider block says.
type Provider struct {
	// Args holds the arguments as text. An entry of a map is named as in "endpoint_overrides.compute".
	Args map[string]string
	// Unresolved names the arguments whose values only a plan can tell.
	Unresolved []string
}

// Providers returns the blocks of a provider by their keys in plan JSON, such as "openstack",
// "openstack.alias" and "module.x:openstack".
func (s *Stack) Providers(name string) map[string]Provider {
	providers := map[string]Provider{}
	s.set.env.rootScope(s.module).walk(func(in *scope) {
		for block := range in.module.each("provider") {
			if block.Labels[0] != name {
				continue
			}
			p := Provider{Args: map[string]string{}}
			for argument := range block.Body.Attributes {
				if !slices.Contains([]string{"alias", "for_each", "version"}, argument) {
					p.add(argument, in.argument(block.Body, argument, nil))
				}
			}
			slices.Sort(p.Unresolved)
			providers[strings.Trim(in.address()+":"+name+"."+alias(block), ":.")] = p
		}
	})
	return providers
}

func (p *Provider) add(name string, value cty.Value) {
	switch s, known := asString(value); {
	case known:
		p.Args[name] = s
	case hasFields(value):
		for key, item := range value.AsValueMap() {
			p.add(name+"."+key, item)
		}
	case !value.IsNull():
		p.Unresolved = append(p.Unresolved, name)
	}
}
