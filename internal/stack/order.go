package stack

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
)

// ErrCircle is the error for stacks that have no order.
var ErrCircle = errors.New("stacks depend on one another in a circle")

// order adds the dependencies that the settings name, and puts each stack after its own.
func (s *Set) order() error {
	for _, stack := range s.Stacks {
		for _, upstream := range s.options.Settings.Stacks[stack.Name].DependsOn {
			_, holdsCode := s.Others[upstream]
			switch {
			case s.byName[upstream] != nil:
				stack.DependsOn = append(stack.DependsOn, upstream)
			case !holdsCode || s.options.Settings.Selects(upstream): // one that this environment leaves out is no mistake
				stack.Fail(Problem(config.FileName, fmt.Sprintf("depends_on names %q, which is not a stack", upstream),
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
		chain = append(chain, stack.Name)
		if done, started := placed[stack.Name]; done {
			return nil
		} else if started {
			return fmt.Errorf("%w: %s; remove one terraform_remote_state block or depends_on entry", ErrCircle,
				strings.Join(chain[slices.Index(chain, stack.Name):], " needs "))
		}
		placed[stack.Name] = false
		for _, upstream := range stack.DependsOn {
			if err := place(s.byName[upstream], chain); err != nil {
				return err
			}
		}
		placed[stack.Name], ordered = true, append(ordered, stack)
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
