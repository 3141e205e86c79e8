package install

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// Repository is what settings are proposed from.
type Repository struct {
	// Stacks are those that are found with no settings, as the first of Included sees them.
	Stacks []*stack.Stack
	Paths  []string
	Read   func(path string) string
	// Included are the environments that have jobs already.
	Included []string
	CIFile   string
}

func (r Repository) stackIn(dir string) *stack.Stack {
	if at := slices.IndexFunc(r.Stacks, func(s *stack.Stack) bool { return s.Dir == dir }); at >= 0 {
		return r.Stacks[at]
	}
	return nil
}

// proposed is a stack with settings of its own, and the environment that it belongs to.
type proposed struct {
	config.Stack
	name, environment, branch string
}

func dirsOfProposed(all []*proposed) (dirs []string) {
	for _, p := range all {
		dirs = append(dirs, p.Dir)
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// environmentsOfProposed lists them in the order that a change goes through them. Those of unknown rank come last.
func environmentsOfProposed(all []*proposed) (names []string) {
	for _, p := range all {
		names = append(names, p.environment)
	}
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Or(cmp.Compare(uint(stack.Tier(a)), uint(stack.Tier(b))), cmp.Compare(a, b))
	})
	return slices.Compact(names)
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// withTheRest adds the folders that need no settings, and gives all their environments.
func withTheRest(all []*proposed, dirs []string) []*proposed {
	named := stack.NamedEnvironments(dirs)
	for _, dir := range dirs {
		if !slices.ContainsFunc(all, func(p *proposed) bool { return p.Dir == dir }) {
			all = append(all, &proposed{name: dir, environment: named[dir].Name, Stack: config.Stack{Dir: dir}})
		}
	}
	settleEnvironments(all)
	return all
}

// settleEnvironments gives each branch environments of its own, and a place to the stacks that name none.
func settleEnvironments(all []*proposed) {
	branches := map[string][]string{}
	for _, p := range all {
		if !slices.Contains(branches[p.environment], p.branch) {
			branches[p.environment] = append(branches[p.environment], p.branch)
		}
	}
	for _, p := range all {
		if len(branches[p.environment]) > 1 && p.branch != "" {
			p.environment = strings.Trim(notInName.ReplaceAllString(strings.TrimSuffix(p.environment+"-"+p.branch, "-"+p.environment), "-"), "-_.")
		}
	}
	unnamed := slices.DeleteFunc(slices.Clone(all), func(p *proposed) bool { return p.environment != "" })
	named := slices.DeleteFunc(slices.Clone(all), func(p *proposed) bool { return p.environment == "" })
	if len(named) == 0 || len(unnamed) == 0 {
		return
	}
	// The last is the most guarded. But where a folder has both kinds, the unnamed one is an environment of its own.
	names := environmentsOfProposed(named)
	home := names[len(names)-1]
	if slices.ContainsFunc(named, func(n *proposed) bool {
		return n.environment == home && n.branch != unnamed[0].branch || slices.ContainsFunc(unnamed, func(u *proposed) bool { return u.Dir == n.Dir })
	}) {
		home = "default"
	}
	for _, p := range unnamed {
		p.environment = home
	}
}

// settingsOf returns an environment's part of the file, which is all of it for the one with no name.
func settingsOf(root *yaml.Node, environment string) *yaml.Node {
	if environment == "" {
		return root
	}
	if field(root, "environments", environment).IsZero() {
		set(section(root, "environments"), name(environment), mapping())
	}
	return field(root, "environments", environment)
}

// write lists each environment's stacks, and keeps all other folders out of it.
func (r Repository) write(root *yaml.Node, all []*proposed) (notes []string) {
	before := &proposed{}
	for _, environment := range environmentsOfProposed(all) {
		own := slices.DeleteFunc(slices.Clone(all), func(p *proposed) bool { return p.environment != environment })
		settings, dirs := settingsOf(root, environment), dirsOfProposed(own)
		if own[0].branch != "" {
			set(settings, scalar("branch"), name(own[0].branch))
		}
		if tier := stack.Tier(environment); tier > stack.Tier(before.environment) && before.environment != "" && before.branch == own[0].branch {
			set(settings, scalar("after"), name(before.environment))
		}
		set(settings, scalar("include"), globs(dirs))
		// A folder's glob covers all below it.
		others := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(append(dirsOf(r.Stacks), dirsOfProposed(all)...)))), func(dir string) bool {
			return slices.Contains(dirs, dir) || !slices.ContainsFunc(dirs, func(kept string) bool { return strings.HasPrefix(dir, kept+"/") }) ||
				slices.ContainsFunc(dirs, func(kept string) bool { return strings.HasPrefix(kept, dir+"/") })
		})
		if len(others) > 0 {
			set(settings, scalar("exclude"), globs(others))
		}
		var names []string
		for _, p := range own {
			for base, n := p.name, 2; slices.Contains(names, p.name); n++ {
				p.name = fmt.Sprint(base, "-", n)
			}
			names = append(names, p.name)
			set(section(settings, "stacks"), name(p.name), p.node())
		}
		if before = own[0]; environment == "" {
			notes = append(notes, "The stacks are "+strings.Join(names, ", ")+".")
		} else {
			notes = append(notes, fmt.Sprintf("The environment %s has %s.", environment, strings.Join(names, ", ")))
		}
	}
	return notes
}

// node writes down the settings that are used.
func (p proposed) node() *yaml.Node {
	if p.Dir == p.name {
		p.Dir = ""
	}
	settings := mapping()
	for key, value := range reflect.ValueOf(p.Stack).Fields() {
		if !value.IsZero() && (value.Kind() != reflect.Map || value.Len() > 0) {
			set(settings, scalar(key.Tag.Get("yaml")), encoded(value.Interface()))
		}
	}
	return settings
}
