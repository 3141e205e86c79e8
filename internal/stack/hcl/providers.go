package hcl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"gitlab.com/tofubot/tofubot/internal/stack"
)

func (s *source) Providers(name string) map[string]stack.Provider {
	providers := map[string]stack.Provider{}
	s.env.rootScope(s.module).walk(func(in *scope) {
		for block := range in.module.each("provider") {
			if block.Labels[0] != name {
				continue
			}
			p := stack.Provider{Args: map[string]string{}}
			for argument := range block.Body.Attributes {
				if !slices.Contains([]string{"alias", "for_each", "version"}, argument) {
					addArgument(&p, argument, in.argument(block.Body, argument, nil))
				}
			}
			slices.Sort(p.Unresolved)
			providers[strings.Trim(in.address()+":"+name+"."+alias(block), ":.")] = p
		}
	})
	return providers
}

func addArgument(p *stack.Provider, name string, value cty.Value) {
	switch s, known := asString(value); {
	case known:
		p.Args[name] = s
	case hasFields(value):
		for key, item := range value.AsValueMap() {
			addArgument(p, name+"."+key, item)
		}
	case !value.IsNull():
		p.Unresolved = append(p.Unresolved, name)
	}
}

// needs lists what decides the providers that this module has init fetch.
func (s *scope) needs() (needs []string) {
	for _, block := range s.module.blocks {
		switch block.Type {
		case "resource", "data", "ephemeral", "provider":
			if name, _, _ := strings.Cut(block.Labels[0], "_"); name != "terraform" {
				needs = append(needs, name)
			}
		case "module":
			if source := s.source(block); !isLocal(source) {
				needs = append(needs, source+constant(block.Body, "version"))
			}
		}
	}
	for _, block := range nested(s.module.blocks, "terraform", "required_providers") {
		for name := range block.Body.Attributes {
			needs = append(needs, fmt.Sprint(name, plain(s.argument(block.Body, name, nil))))
		}
	}
	return needs
}
