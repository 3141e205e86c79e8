package stack

import (
	"maps"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/config"
)

// Found is what a way to find stacks has found in a repository.
type Found struct {
	Stacks []*Stack
	// Others says of every other folder with code why it is no stack.
	Others map[string]string
	Layout Layout
	// Foreign holds the states of the other environments' stacks.
	Foreign map[Address][]Owner
	// Defaults are the S3 settings of a stack with no backend, and HasEndpoint is set if they name a store.
	Defaults    map[string]any
	HasEndpoint bool
}

// Set holds the stacks of one environment, each after those it depends on.
type Set struct {
	Found
	options Options
	byName  map[string]*Stack
	inputs  *index
}

// NewSet works out how the stacks relate. A mistake in one stack breaks only that stack.
func NewSet(found Found, o Options) *Set {
	s := &Set{Found: found, options: o, byName: map[string]*Stack{}}
	for _, stack := range s.Stacks {
		s.byName[stack.Name], stack.set = stack, s
	}
	s.inputs = newIndex(s)
	for _, file := range slices.Sorted(maps.Keys(o.Missing)) {
		for stack := range s.inputs.readers(file) {
			stack.Fail(Problem(file, "The stack reads this, and it is not in the checkout", o.Missing[file]))
		}
	}
	s.compareStates()
	s.refuseOtherEnvironments()
	s.addDependencies()
	s.order()
	return s
}

// Get returns the stack of a name, or nil.
func (s *Set) Get(name string) *Stack { return s.byName[config.CleanPath(name)] }

// Keeps reports whether some stack has the state of one from an earlier commit.
func (s *Set) Keeps(former *Stack) bool {
	state := former.Backend.Address()
	return slices.ContainsFunc(s.Stacks, func(stack *Stack) bool {
		return stack.Backend.Address() == state && (state.Key != "" || stack.Name == former.Name)
	})
}

// Named returns the stacks with these names, upstream first.
func (s *Set) Named(names []string) []*Stack {
	return slices.DeleteFunc(slices.Clone(s.Stacks), func(stack *Stack) bool { return !slices.Contains(names, stack.Name) })
}

// Readers lists the stacks that depend on one directly.
func (s *Set) Readers(name string) []string {
	return Names(slices.DeleteFunc(slices.Clone(s.Stacks), func(stack *Stack) bool { return !slices.Contains(stack.DependsOn, name) }))
}

// Dependents lists, in order, the other stacks that depend on any of these, however indirectly.
func (s *Set) Dependents(names ...string) []string {
	reached := map[string]bool{}
	for _, name := range names {
		reached[name] = true
	}
	var dependents []string
	for _, stack := range s.Stacks {
		if !reached[stack.Name] && slices.ContainsFunc(stack.DependsOn, func(upstream string) bool { return reached[upstream] }) {
			reached[stack.Name] = true
			dependents = append(dependents, stack.Name)
		}
	}
	return dependents
}
