package sim

import (
	"maps"
	"slices"
	"strings"
)

// Things are values by name. A name starts with its stack's letter. In a plan, "" means destroyed.
type Things map[string]string

func stackOf(name string) string { return name[:1] }

// Each stack has one output, and may have one object that holds its upstream's.
func outputOf(stack string) string { return stack + "0" }
func linkOf(stack string) string   { return stack + "1" }
func isOutput(name string) bool    { return name[1:] == "0" }

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (all Things) where(keep func(name string) bool) Things {
	some := Things{}
	for name, value := range all {
		if keep(name) {
			some[name] = value
		}
	}
	return some
}

func (all Things) in(stack string) Things {
	return all.where(func(name string) bool { return stackOf(name) == stack })
}

func (all Things) objects() Things {
	return all.where(func(name string) bool { return !isOutput(name) })
}

// planTo is the plan that leads to other things.
func (all Things) planTo(other Things) Things {
	plan := other.where(func(name string) bool { return all[name] != other[name] })
	for name := range all {
		if other[name] == "" {
			plan[name] = ""
		}
	}
	return plan
}

func (all Things) has(name, value string) bool {
	own, found := all[name]
	return found && own == value
}

// without drops what other holds too.
func (all Things) without(other Things) Things {
	return all.where(func(name string) bool { return !other.has(name, all[name]) })
}

func (all Things) String() string {
	var words []string
	for _, name := range sorted(all) {
		if all[name] == "" {
			words = append(words, "-"+name)
		} else {
			words = append(words, name+"="+all[name])
		}
	}
	return "{" + strings.Join(words, " ") + "}"
}
