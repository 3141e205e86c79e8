package install

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The jobs branch does not read the project's CI file, so what its jobs need of that moves to tofubot's own.
var (
	jobsBranchJob = regexp.MustCompile(`^(\.tofubot:.+|tofubot:.+:(command|drift|publish-drift))$`)
	toolVariable  = regexp.MustCompile(`^(?i:TF|TOFU|TOFUBOT|OS|AWS|ARM|GOOGLE|VAULT|PM|PROXMOX|SSL|(HTTPS?|NO))_`)
)

func (i *installer) adoptOverrides() {
	var moved []string
	for _, job := range keys(i.root) {
		if strings.HasPrefix(job, "tofubot:") && strings.HasSuffix(job, ":hold-other-jobs") {
			remove(i.root, job)
		} else if jobsBranchJob.MatchString(job) {
			moved = append(moved, move(i.root, i.own, job)...)
		}
	}
	// Hidden jobs come along if an input, an extends or a reference names them.
	for again := true; again; {
		again = false
		for _, job := range keys(i.root) {
			if strings.HasPrefix(job, ".") && index(i.own, job) < 0 && holds(i.own, func(n *yaml.Node) bool { return n.Value == job }) {
				moved, again = append(moved, move(i.root, i.own, job)...), true
			}
		}
	}
	if len(moved) > 0 {
		i.note("These move to %s, for the jobs of comments and schedules: %s.", OwnFile, strings.Join(moved, ", "))
	}
}

// adoptVariables takes all of them in an upgrade, since any may be in use. Every job still gets them.
func (i *installer) adoptVariables(upgrade bool) {
	all := expand(field(i.root, "variables"))
	wanted := slices.DeleteFunc(keys(all), func(name string) bool { return !upgrade && !toolVariable.MatchString(name) })
	for n := 0; n < len(wanted); n++ {
		os.Expand(encode(field(all, wanted[n])), func(used string) string {
			if index(all, used) >= 0 && !slices.Contains(wanted, used) {
				wanted = append(wanted, used)
			}
			return ""
		})
	}
	from := field(i.root, "variables")
	if holds(from, func(n *yaml.Node) bool { return n.Anchor != "" || n.Alias != nil }) {
		from = all // others use these, so they are only copied
	}
	var moved []string
	for _, name := range wanted {
		moved = append(moved, move(from, section(i.own, "variables"), name)...)
	}
	if len(moved) > 0 {
		i.note("These variables go to %s, so that the jobs of comments and schedules get them too: %s.", OwnFile, strings.Join(moved, ", "))
	}
	if at := index(i.root, "variables"); len(wanted) > 0 && from != all && len(from.Content) == 0 {
		i.own.Content[index(i.own, "variables")].HeadComment += i.root.Content[at].HeadComment
		remove(i.root, "variables")
	}
}

// move returns the key if that changes anything. An entry with an anchor stays as well, for its aliases.
func move(from, to *yaml.Node, key string) (moved []string) {
	at := index(from, key)
	entry, stays := expand(from.Content[at+1]), holds(from.Content[at+1], func(n *yaml.Node) bool { return n.Anchor != "" })
	if merged := overlay(expand(field(to, key)), entry); index(to, key) < 0 || encode(merged) != encode(expand(field(to, key))) {
		set(to, expand(from.Content[at]), merged)
		moved = []string{key}
	}
	if !stays {
		remove(from, key)
	}
	return moved
}

// overlay merges as GitLab does, where the including file wins.
func overlay(under, over *yaml.Node) *yaml.Node {
	if under.Kind != yaml.MappingNode || over.Kind != yaml.MappingNode {
		return over
	}
	for pair := range slices.Chunk(over.Content, 2) {
		set(under, pair[0], overlay(field(under, pair[0].Value), pair[1]))
	}
	return under
}
