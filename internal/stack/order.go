package stack

import (
	"fmt"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
)

// addDependencies adds those that Terragrunt and the settings name, and drops those that the settings deny.
func (s *Set) addDependencies() {
	inFolder := map[string][]string{}
	for _, stack := range s.Stacks {
		inFolder[stack.Dir] = append(inFolder[stack.Dir], stack.Name)
	}
	settings := s.options.Settings
	for _, stack := range s.Stacks {
		own := settings.Stacks[stack.Name]
		for key, names := range map[string][]string{"depends_on": own.DependsOn, "independent_of": own.IndependentOf} {
			for _, name := range names {
				_, holdsCode := s.Others[settings.DirOf(name)]
				// One that this environment leaves out is no mistake.
				if s.byName[name] == nil && (!holdsCode || settings.Selects(settings.DirOf(name))) {
					stack.Fail(Problem(config.FileName, fmt.Sprintf("%s names %q, which is not a stack", key, name),
						"Write its name, which is its folder from the repository's root unless it has a dir. tofubot stacks lists them."))
				}
			}
		}
		stack.DependsOn = append(stack.DependsOn, own.DependsOn...)
		if stack.Unit != nil {
			for _, dir := range stack.Unit.DependsOn {
				stack.DependsOn = append(stack.DependsOn, inFolder[dir]...)
			}
		}
		slices.Sort(stack.DependsOn)
		stack.DependsOn = slices.DeleteFunc(slices.Compact(stack.DependsOn), func(name string) bool {
			return s.byName[name] == nil || slices.Contains(own.IndependentOf, name)
		})
	}
}

// order puts each stack after those it depends on. Those in a circle have no order, and fail.
func (s *Set) order() {
	ordered := make([]*Stack, 0, len(s.Stacks))
	// Tarjan's search: a stack's rank falls to that of the earliest open stack which it leads back to.
	rank, placed := map[*Stack]int{}, map[*Stack]bool{}
	var open []*Stack
	var place func(stack *Stack)
	place = func(stack *Stack) {
		own, first := len(rank)+1, len(open)
		rank[stack], open = own, append(open, stack)
		for _, name := range stack.DependsOn {
			upstream := s.byName[name]
			if rank[upstream] == 0 {
				place(upstream)
			}
			if !placed[upstream] {
				rank[stack] = min(rank[stack], rank[upstream])
			}
		}
		if rank[stack] == own {
			s.failCircle(open[first:])
			for _, member := range open[first:] {
				placed[member], ordered = true, append(ordered, member)
			}
			open = open[:first]
		}
	}
	for _, stack := range s.Stacks {
		if rank[stack] == 0 {
			place(stack)
		}
	}
	s.Stacks = ordered
}

// failCircle takes stacks that all lead to one another, and leaves no dependency among them.
func (s *Set) failCircle(members []*Stack) {
	names := Names(members)
	for _, stack := range members {
		circle := s.shortestCircle(stack.Name, names)
		if circle == nil {
			continue
		}
		fix := fmt.Sprintf("If %s can be applied before %s, add independent_of: [%[2]s] to its settings under stacks.", circle[0], circle[1])
		if slices.Contains(s.options.Settings.Stacks[stack.Name].DependsOn, circle[1]) {
			fix = fmt.Sprintf("If %s can be applied before %s, take that out of its depends_on.", circle[0], circle[1])
		}
		stack.Fail(Problem(config.FileName, "Stacks depend on one another in a circle: "+strings.Join(circle, " needs "), fix+" One edge of the circle is enough."))
	}
	for _, stack := range members {
		stack.DependsOn = slices.DeleteFunc(stack.DependsOn, func(name string) bool { return slices.Contains(names, name) })
	}
}

func (s *Set) shortestCircle(start string, among []string) []string {
	seen := map[string]bool{}
	for paths := [][]string{{start}}; len(paths) > 0; paths = paths[1:] {
		for _, next := range s.byName[paths[0][len(paths[0])-1]].DependsOn {
			if longer := append(slices.Clip(paths[0]), next); next == start {
				return longer
			} else if !seen[next] && slices.Contains(among, next) {
				seen[next], paths = true, append(paths, longer)
			}
		}
	}
	return nil
}
