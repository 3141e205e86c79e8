package install

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The jobs branch does not read the project's CI file, so what its jobs need of that moves to tofubot's own.
var (
	jobsBranchJob = regexp.MustCompile(`^(\.tofubot:.+|tofubot:.+:(command|drift|publish-drift))$`)
	toolVariable  = regexp.MustCompile(`^(?i:TF|TG|TERRAGRUNT|TENV|TFENV|TOFUENV|SOPS|TOFU|TOFUBOT|OS|AWS|ARM|GOOGLE|VAULT|PM|PROXMOX|SSL|(HTTPS?|NO))_`)
)

func (i *installer) carryOver(upgrade bool) {
	moved := i.adoptOverrides()
	if len(moved) > 0 {
		i.note("These move to %s, for the jobs of comments and schedules: %s.", OwnFile, strings.Join(moved, ", "))
	}
	variables := i.adoptVariables(upgrade)
	if len(variables) > 0 {
		i.note("These variables go to %s, so that the jobs of comments and schedules get them too: %s.", OwnFile, strings.Join(variables, ", "))
	}
	// As the last include, it beats the others as the entries that moved to it did.
	includes := items(field(i.root, "include"))
	if at := slices.IndexFunc(includes, isOwn); at >= 0 && at < len(includes)-1 && len(moved)+len(variables) > 0 {
		list(i.root, "include").Content = slices.Concat(includes[:at], includes[at+1:], includes[at:at+1])
	}
	if len(i.unseen) > 0 && (upgrade || !Includes(i.Read(i.CIFile))) {
		i.note("The jobs of comments and schedules get no variables and no overrides from %s. Put any that they need in %s.", strings.Join(i.unseen, ", "), OwnFile)
	}
}

func (i *installer) adoptOverrides() (moved []string) {
	adopt := func(job string) {
		if i.gather(func(file *yaml.Node) *yaml.Node { return file }, i.own, job) {
			moved = append(moved, job)
		}
	}
	jobs := keys(i.merged())
	for _, job := range jobs {
		if strings.HasPrefix(job, "tofubot:") && strings.HasSuffix(job, ":hold-other-jobs") {
			for _, f := range i.files {
				remove(f.root, job)
			}
		} else if jobsBranchJob.MatchString(job) {
			adopt(job)
		}
	}
	// Hidden jobs come along if an input, an extends or a reference names them.
	for again := true; again; {
		again = false
		for _, job := range jobs {
			if strings.HasPrefix(job, ".") && index(i.own, job) < 0 && holds(i.own, func(n *yaml.Node) bool { return n.Value == job }) {
				adopt(job)
				again = index(i.own, job) >= 0
			}
		}
	}
	return moved
}

// adoptVariables takes all of them in an upgrade, since any may be in use. Every job still gets them.
func (i *installer) adoptVariables(upgrade bool) (moved []string) {
	all := field(i.merged(), "variables")
	wanted := slices.DeleteFunc(keys(all), func(name string) bool { return !upgrade && !toolVariable.MatchString(name) })
	for n := 0; n < len(wanted); n++ {
		os.Expand(encode(field(all, wanted[n])), func(used string) string {
			if index(all, used) >= 0 && !slices.Contains(wanted, used) {
				wanted = append(wanted, used)
			}
			return ""
		})
	}
	variablesOf := func(file *yaml.Node) *yaml.Node {
		own := field(file, "variables")
		if holds(own, func(n *yaml.Node) bool { return n.Anchor != "" || n.Alias != nil }) {
			return expand(own) // others use these, so they are only copied
		}
		return own
	}
	for _, name := range wanted {
		if i.gather(variablesOf, section(i.own, "variables"), name) {
			moved = append(moved, name)
		}
	}
	for _, f := range i.files {
		if at := index(f.root, "variables"); len(wanted) > 0 && at >= 0 && f.root.Content[at+1].Kind == yaml.MappingNode && len(f.root.Content[at+1].Content) == 0 {
			i.own.Content[index(i.own, "variables")].HeadComment += f.root.Content[at].HeadComment
			// GitLab takes no file that is empty.
			if len(f.root.Content) > 2 || f.root == i.root {
				remove(f.root, "variables")
			}
		}
	}
	return moved
}

// gather moves an entry from a part of each of the team's files, merged as GitLab would, and reports whether that
// changes anything. One with an anchor stays as well, for its aliases.
func (i *installer) gather(part func(file *yaml.Node) *yaml.Node, to *yaml.Node, key string) (changed bool) {
	var name *yaml.Node
	under, over := &yaml.Node{}, &yaml.Node{}
	for _, f := range i.files {
		from := part(f.root)
		at := index(from, key)
		if at < 0 {
			continue
		}
		if name = expand(from.Content[at]); f.beforeOwn {
			under = overlay(under, expand(from.Content[at+1]))
		} else {
			over = overlay(over, expand(from.Content[at+1]))
		}
		isAll := from == f.root && len(from.Content) == 2 && f.root != i.root
		if !isAll && !holds(from.Content[at+1], func(n *yaml.Node) bool { return n.Anchor != "" }) {
			remove(from, key)
		}
	}
	merged := overlay(overlay(under, expand(field(to, key))), over)
	if changed = name != nil && !reflect.DeepEqual(value(merged), value(field(to, key))); changed {
		set(to, name, merged)
	}
	return changed
}

// overlay merges as GitLab does, where the including file wins.
func overlay(under, over *yaml.Node) *yaml.Node {
	if over.IsZero() {
		return under
	} else if under.Kind != yaml.MappingNode || over.Kind != yaml.MappingNode {
		return over
	}
	for pair := range slices.Chunk(over.Content, 2) {
		set(under, pair[0], overlay(field(under, pair[0].Value), pair[1]))
	}
	return under
}
