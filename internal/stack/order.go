package stack

import (
	"fmt"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
)

// order adds the dependencies that the settings name, and puts each stack after its own.
func (s *Set) order() error {
	for _, stack := range s.Stacks {
		for _, upstream := range s.env.Settings.Stacks[stack.Path].DependsOn {
			_, holdsCode := s.Others[upstream]
			switch {
			case s.byPath[upstream] != nil:
				stack.DependsOn = append(stack.DependsOn, upstream)
			case !holdsCode || s.env.Settings.Selects(upstream): // one that this environment leaves out is no mistake
				stack.fail(problem(config.FileName, fmt.Sprintf("depends_on names %q, which is not a stack", upstream),
					"Write its folder from the repository's root. tofubot stacks lists them."))
			}
		}
		slices.Sort(stack.DependsOn)
		stack.DependsOn = slices.Compact(stack.DependsOn)
	}
	ordered := make([]*Stack, 0, len(s.Stacks))
	placed := map[string]bool{} // false while its dependencies are being placed
	var place func(stack *Stack, chain []string) error
	place = func(stack *Stack, chain []string) error {
		chain = append(chain, stack.Path)
		if done, started := placed[stack.Path]; done {
			return nil
		} else if started {
			return fmt.Errorf("stacks depend on one another in a circle: %s; remove one terraform_remote_state block or depends_on entry",
				strings.Join(chain[slices.Index(chain, stack.Path):], " needs "))
		}
		placed[stack.Path] = false
		for _, upstream := range stack.DependsOn {
			if err := place(s.byPath[upstream], chain); err != nil {
				return err
			}
		}
		placed[stack.Path], ordered = true, append(ordered, stack)
		return nil
	}
	for _, stack := range s.Stacks {
		if err := place(stack, nil); err != nil {
			return err
		}
	}
	s.Stacks = ordered
	return nil
}
