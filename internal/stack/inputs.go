package stack

import (
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// input is a rule about paths, not a list of files, so that it also knows a file that was deleted.
type input struct {
	kind inputKind
	path string
	why  string // completes a sentence that starts with the file
}

type inputKind int

const (
	exact   inputKind = iota
	owned             // the files of a stack's or a module's folder
	globbed           // a glob, in which * stops at a slash
	wild              // a path with anyText in it
)

type reader struct {
	stack *Stack
	why   string
}

type pattern struct {
	match   func(string) bool
	readers []reader
}

// index finds the stacks that read a file in time that does not grow with their number.
type index struct {
	repo     *repository
	ciFile   string
	exact    map[string][]reader
	owners   map[string][]reader           // by folder; has every folder with code
	patterns map[string]map[input]*pattern // by the folder that they start with
}

func newIndex(set *Set) *index {
	x := &index{
		repo: set.env.repo, ciFile: set.env.Getenv("CI_CONFIG_PATH"),
		exact: map[string][]reader{}, owners: map[string][]reader{}, patterns: map[string]map[input]*pattern{},
	}
	for _, dir := range x.repo.folders {
		x.owners[dir] = nil
	}
	for _, stack := range set.Stacks {
		for _, in := range stack.inputs {
			x.add(in, reader{stack, in.why})
		}
		stack.inputs = nil
	}
	return x
}

// with keeps one reason for each stack. Stacks are added one after another.
func with(readers []reader, r reader) []reader {
	if len(readers) > 0 && readers[len(readers)-1].stack == r.stack {
		return readers
	}
	return append(readers, r)
}

func (x *index) add(in input, r reader) {
	anchor := in.path
	switch in.kind {
	case exact:
	case owned:
		x.owners[in.path] = with(x.owners[in.path], r)
	case globbed, wild:
		anchor, in.why = path.Dir(in.path[:strings.IndexAny(in.path+"*", `*?[{\`)]+"_"), ""
		if x.patterns[anchor] == nil {
			x.patterns[anchor] = map[input]*pattern{}
		}
		if x.patterns[anchor][in] == nil {
			x.patterns[anchor][in] = &pattern{match: in.matcher()}
		}
		x.patterns[anchor][in].readers = with(x.patterns[anchor][in].readers, r)
	}
	// Git names a folder on the way only where that is a symlink or a submodule.
	for ; anchor != "." && anchor != "/"; anchor = path.Dir(anchor) {
		x.exact[anchor] = with(x.exact[anchor], r)
	}
}

func (in input) matcher() func(string) bool {
	if in.kind == globbed {
		return func(file string) bool { return doublestar.MatchUnvalidated(in.path, file) }
	}
	wildcards := text.NewWildcards(in.path)
	return func(file string) bool { return wildcards.Match(file) }
}

// maxAliases ends the search where symlinks form a circle.
const maxAliases = 10000

// aliases returns the file's path, and those that lead to it through symlinks.
func (x *index) aliases(file string) []string {
	names := []string{file}
	for i := 0; i < len(names) && len(names) < maxAliases && len(x.repo.links) > 0; i++ {
		for target, rest := names[i], ""; target != "." && target != "/"; target, rest = path.Dir(target), path.Join(path.Base(target), rest) {
			for _, link := range x.repo.links[target] {
				if !strings.HasPrefix(link, target+"/") { // a link to a folder above it adds nothing
					names = append(names, path.Join(link, rest))
				}
			}
		}
	}
	return names
}

// readers returns the stacks that have the file as an input, each with one reason.
func (x *index) readers(file string) map[*Stack]string {
	found := map[*Stack]string{}
	if isScratch(file) {
		return found
	}
	for _, name := range x.aliases(file) {
		readers := slices.Clone(x.exact[name])
		hasOwner := false
		for dir := name; dir != "." && dir != "/"; {
			dir = path.Dir(dir)
			for _, p := range x.patterns[dir] {
				if p.match(name) {
					readers = append(readers, p.readers...)
				}
			}
			if owners, holdsCode := x.owners[dir]; holdsCode && !hasOwner {
				if hasOwner = true; x.belongs(name, dir) {
					readers = append(readers, owners...)
				}
			}
		}
		for _, r := range readers {
			if name != file {
				r.why += ", through the link " + name
			}
			if earlier, seen := found[r.stack]; !seen || r.why < earlier { // the same reason on every run
				found[r.stack] = r.why
			}
		}
	}
	return found
}

var (
	docName     = regexp.MustCompile(`^(README|LICEN[SC]E|COPYING|NOTICE|CHANGELOG|CONTRIBUTING|AUTHORS|CODEOWNERS)([-_][A-Z0-9.]+)?(\.TXT)?$`)
	docEndings  = []string{".md", ".markdown", ".rst", ".adoc", ".gitignore", ".editorconfig"}
	codeEndings = []string{".tf", ".tf.json", ".tofu", ".tofu.json"}
)

// belongs reports whether a file is an input just by being below dir, the nearest folder with code.
func (x *index) belongs(file, dir string) bool {
	relative := strings.TrimPrefix(file, dir+"/")
	below, name := path.Dir(relative), path.Base(relative)
	_, extension := splitName(name)
	switch {
	case slices.Contains(codeEndings, extension): // one further down was another module's, now deleted
		return below == "." && x.repo.isCode(name)
	case slices.Contains(docEndings, strings.ToLower(path.Ext(name))), docName.MatchString(strings.ToUpper(name)), belowAny(below, "docs", "doc"):
		return false
	}
	return dir != "." || !isHidden(below) && !slices.Contains([]string{config.FileName, ".gitlab-ci.yml", x.ciFile}, file)
}

// Reads reports whether a path of the repository, present or deleted, is an input of the stack.
func (s *Stack) Reads(file string) bool { return s.set.inputs.readers(file)[s] != "" }

// Affected maps each stack that reads a changed file to the reasons, in words.
func (s *Set) Affected(changed []string) map[string][]string {
	affected := map[string][]string{}
	for _, file := range slices.Compact(slices.Sorted(slices.Values(changed))) {
		for stack, why := range s.inputs.readers(file) {
			affected[stack.Path] = append(affected[stack.Path], file+" "+why)
		}
	}
	return affected
}

// InputsHashes maps each stack to a hash of its settings and of its inputs in a tree, which maps
// paths to their content's hash.
func (s *Set) InputsHashes(tree map[string]string) map[string]string {
	parts := map[*Stack][]string{}
	for _, file := range slices.Sorted(maps.Keys(tree)) {
		for stack := range s.inputs.readers(file) {
			parts[stack] = append(parts[stack], file, tree[file])
		}
	}
	hashes := make(map[string]string, len(s.Stacks))
	for _, stack := range s.Stacks {
		hashes[stack.Path] = report.ID(append(parts[stack], Fingerprint(s.env.Settings, stack.Path))...)
	}
	return hashes
}

// InputsHash is one entry of InputsHashes, and costs as much as all of them.
func (s *Stack) InputsHash(tree map[string]string) string { return s.set.InputsHashes(tree)[s.Path] }

// Fingerprint changes with the settings that change a stack's plan. Ledgers store it, so a setting
// that is not used must never add to it.
func Fingerprint(s config.Settings, path string) string {
	own := s.Stacks[path]
	data, err := json.Marshal(struct {
		VarFiles  []string          `json:"var_files,omitempty"`
		Variables map[string]any    `json:"variables,omitempty"`
		Files     map[string]string `json:"files,omitempty"`
		Workspace string            `json:"workspace,omitempty"`
		Backend   map[string]any    `json:"backend,omitempty"`
		StateKey  string            `json:"state_key,omitempty"`
		Destroy   bool              `json:"destroy,omitempty"`
	}{slices.Concat(s.VarFiles, own.VarFiles), s.Variables, s.Files, s.Workspace, s.Backend, own.StateKey, own.Destroy})
	if err != nil {
		panic(err) // config hands out only what JSON can hold
	}
	return report.ID(string(data))
}
