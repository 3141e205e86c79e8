package install

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

const settingsHeader = "# tofubot's settings. `tofubot stacks` shows what they select, and `tofubot schema` lists every key.\n"

// Settings proposes a settings file from the code, and says what it decided.
func Settings(r Repository) (content string, notes []string) {
	root, notes := r.propose()
	if len(root.Content) == 0 {
		return settingsHeader, notes
	}
	return settingsHeader + encode(root), notes
}

func (r Repository) propose() (root *yaml.Node, notes []string) {
	root = mapping()
	dirs, excluded := dirsOf(r.Stacks), []string(nil)
	if len(r.Included) == 0 { // otherwise all have been applied
		dirs, excluded, notes = leaveOut(r.Stacks)
		all, said := r.withGitLabStates(dirs)
		if len(all) > 0 {
			set(root, scalar("state"), name(config.StateInGitLab))
		}
		paired, unused := r.withBackendFiles(dirs)
		if all, notes = append(all, paired...), slices.Concat(notes, said, unused); len(all) > 0 {
			return root, append(notes, r.write(root, withTheRest(all, dirs))...)
		}
	}
	if len(excluded) > 0 {
		set(root, scalar("exclude"), globs(excluded))
	}
	named := environmentsOf(dirs, r.Included)
	if folders := foldersOf(named); len(folders) > 1 || len(folders) == 1 && len(r.Included) == 0 {
		notes = append(notes, divide(root, dirs, named, excluded)...)
		notes = append(notes, keepStates(root, r.Stacks, named, r.Included)...)
	} else {
		notes = append(notes, keepTogether(root, dirs, len(folders) > 0, r.Included))
	}
	if at := slices.IndexFunc(r.Paths, isEnvironmentVarFile); at >= 0 && index(root, "environments") < 0 {
		notes = append(notes, fmt.Sprintf("%s looks like one environment's var file. It is not used until you list it under var_files.", r.Paths[at]))
	}
	return root, notes
}

func isEnvironmentVarFile(file string) bool {
	name, found := strings.CutSuffix(path.Base(file), ".tfvars")
	return found && stack.Tier(name) >= 0 && !strings.HasSuffix(name, ".auto")
}

func dirsOf(stacks []*stack.Stack) (dirs []string) {
	for _, s := range stacks {
		dirs = append(dirs, s.Dir)
	}
	slices.Sort(dirs)
	return dirs
}

var (
	exampleFolder = regexp.MustCompile(`(?i)^(.*?/)??(examples?|samples?|tests|fixtures|testdata)(/|$)`)
	moduleFolder  = regexp.MustCompile(`(?i)(^|[/_-])modules?(/|$)`)
)

// leaveOut finds the folders that hold code, but nothing to apply.
func leaveOut(stacks []*stack.Stack) (kept, excluded, notes []string) {
	someConfigured := slices.ContainsFunc(stacks, func(s *stack.Stack) bool { return s.Configured })
	named := stack.NamedEnvironments(dirsOf(stacks))
	onlyTest := !slices.ContainsFunc(slices.Collect(maps.Values(named)), func(e stack.NamedEnvironment) bool { return e.Name != "test" })
	for _, s := range stacks {
		folder, why := strings.TrimSuffix(exampleFolder.FindString(s.Dir), "/"), "examples or tests"
		switch {
		case folder != "":
		case s.Backend.Add && onlyTest && named[s.Dir].Folder == "test":
			folder = "test"
		case s.Backend.Add && moduleFolder.MatchString(s.Dir), someConfigured && !s.Configured && len(s.Lacks) > 0 && s.Dir != "." && named[s.Dir].Name == "":
			folder, why = s.Dir, "a module that nothing uses"
		default:
			kept = append(kept, s.Dir)
			continue
		}
		if !slices.Contains(excluded, folder) {
			excluded, notes = append(excluded, folder), append(notes, fmt.Sprintf("%s is left out, as %s.", folder, why))
		}
	}
	// A folder's glob covers all below it.
	excluded = slices.DeleteFunc(excluded, func(folder string) bool {
		return slices.ContainsFunc(kept, func(dir string) bool { return strings.HasPrefix(dir, folder+"/") })
	})
	slices.Sort(kept)
	return kept, excluded, notes
}

// environmentsOf prefers the name that an environment has already, as production for the folder prod.
func environmentsOf(dirs, included []string) map[string]stack.NamedEnvironment {
	named := stack.NamedEnvironments(dirs)
	for dir, e := range named {
		if at := slices.IndexFunc(included, func(own string) bool { return stack.SameEnvironment(own, e.Name) }); at >= 0 && !slices.Contains(included, e.Name) {
			named[dir] = stack.NamedEnvironment{Name: included[at], Folder: e.Folder}
		}
	}
	return named
}

func foldersOf(named map[string]stack.NamedEnvironment) map[string][]string {
	folders := map[string][]string{}
	for _, dir := range slices.Sorted(maps.Keys(named)) {
		if e := named[dir]; !slices.Contains(folders[e.Name], e.Folder) {
			folders[e.Name] = append(folders[e.Name], e.Folder)
		}
	}
	return folders
}

// divide makes an environment of each that the folders name. The last also gets the stacks that name none, as the most guarded.
func divide(root *yaml.Node, dirs []string, named map[string]stack.NamedEnvironment, excluded []string) (notes []string) {
	folders := foldersOf(named)
	names := slices.SortedFunc(maps.Keys(folders), func(a, b string) int { return cmp.Or(stack.Tier(a)-stack.Tier(b), cmp.Compare(a, b)) })
	for n, e := range names {
		settings, last := mapping(), n == len(names)-1
		own := slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return named[dir].Name != e && (!last || named[dir].Name != "") })
		note := fmt.Sprintf("The environment %s has %s", e, strings.Join(own, ", "))
		if !last {
			excluded = append(excluded, folders[e]...)
			set(settings, scalar("include"), globs(folders[e]))
		} else if n > 0 {
			set(settings, scalar("exclude"), globs(excluded))
		}
		before := slices.DeleteFunc(slices.Clone(names[:n]), func(other string) bool { return stack.Tier(other) < 0 || stack.Tier(other) == stack.Tier(e) })
		if len(before) > 0 {
			set(settings, scalar("after"), name(before[len(before)-1]))
			note += fmt.Sprintf(". It comes after %s, and is applied by /apply -e %s", before[len(before)-1], e)
		}
		set(section(root, "environments"), name(e), settings)
		notes = append(notes, note+".")
	}
	return notes
}

// keepStates pins the keys that hold the name of the one environment that has applied every stack so far.
func keepStates(root *yaml.Node, stacks []*stack.Stack, named map[string]stack.NamedEnvironment, included []string) (notes []string) {
	environments := keys(field(root, "environments"))
	for _, s := range stacks {
		e := cmp.Or(named[s.Dir].Name, environments[len(environments)-1])
		if key, _ := s.Backend.Pass["key"].(string); key != "" && len(included) == 1 && e != included[0] {
			set(section(field(root, "environments", e), "stacks"), name(s.Name), mapping(scalar("state_key"), name(key)))
			notes = append(notes, fmt.Sprintf("%s keeps its state, %s, so the keys of %s must reach that.", s.Name, key, e))
		}
	}
	return notes
}

func keepTogether(root *yaml.Node, dirs []string, named bool, included []string) (note string) {
	if named {
		set(root, scalar("include"), sequence(name("**")))
	}
	for _, e := range included {
		if len(included) > 1 {
			set(section(root, "environments"), name(e), mapping())
		}
	}
	if len(dirs) == 0 {
		return "No folder holds a root module yet."
	}
	return "The stacks are " + strings.Join(dirs, ", ") + "."
}

// The settings have no way to escape these.
var globSyntax = regexp.MustCompile(`[*?\[\]{}\\]`)

func globs(folders []string) *yaml.Node {
	all := sequence()
	for _, folder := range folders {
		all.Content = append(all.Content, name(globSyntax.ReplaceAllString(folder, "?")))
	}
	return all
}
