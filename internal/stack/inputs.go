package stack

import (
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

// Input is a rule about paths, not a list of files, so that it also knows a file that was deleted.
type Input struct {
	Kind InputKind
	Path string
	Why  string // completes a sentence that starts with the file
}

// InputKind says how to read an Input's path.
type InputKind int

// The kinds of input.
const (
	Exact     InputKind = iota
	Owned               // the files of a stack's or a module's folder
	Globbed             // a glob, in which * stops at a slash
	Wild                // a path in which * is any text
	Named               // a file, and not the links and submodules on the way to it
	Unclaimed           // every file that no stack is known to read; it has no path
	Outside             // a file that no commit holds, by its absolute path; with none, it may be any
)

// Layout is what a repository looks like, as far as that decides who reads a file.
type Layout struct {
	Folders []string            // those with code
	Links   map[string][]string // by target, the symlinks to it
	CIFile  string
}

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
	Layout
	terraform bool
	unclaimed []reader
	linksInto map[string][]string // by folder, the symlinks to what is below it
	exact     map[string][]reader
	owners    map[string][]reader           // by folder; has every folder with code
	patterns  map[string]map[Input]*pattern // by the folder that they start with
}

func newIndex(set *Set) *index {
	x := &index{
		Layout: set.Layout, terraform: !slices.ContainsFunc(set.Stacks, func(s *Stack) bool { return !s.Terraform }),
		linksInto: map[string][]string{}, exact: map[string][]reader{}, owners: map[string][]reader{}, patterns: map[string]map[Input]*pattern{},
	}
	for _, target := range slices.Sorted(maps.Keys(x.Links)) {
		for dir := path.Dir(target); dir != "." && dir != "/"; dir = path.Dir(dir) {
			x.linksInto[dir] = append(x.linksInto[dir], x.Links[target]...)
		}
	}
	for _, dir := range x.Folders {
		x.owners[dir] = nil
	}
	for _, stack := range set.Stacks {
		for _, in := range stack.Inputs {
			x.add(in, reader{stack, in.Why})
		}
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

func (x *index) add(in Input, r reader) {
	anchor := in.Path
	switch in.Kind {
	case Exact:
	case Outside:
		return
	case Named:
		x.exact[in.Path] = with(x.exact[in.Path], r)
		return
	case Unclaimed:
		x.unclaimed = with(x.unclaimed, r)
		return
	case Owned:
		x.owners[in.Path] = with(x.owners[in.Path], r)
	case Globbed, Wild:
		anchor, in.Why = path.Dir(in.Path[:strings.IndexAny(in.Path+"*", `*?[{\`)]+"_"), ""
		if x.patterns[anchor] == nil {
			x.patterns[anchor] = map[Input]*pattern{}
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

func (in Input) matcher() func(string) bool {
	if in.Kind == Globbed {
		return func(file string) bool { return doublestar.MatchUnvalidated(in.Path, file) }
	}
	wildcards := text.NewWildcards(in.Path)
	return func(file string) bool { return wildcards.Match(file) }
}

// maxAliases ends the search where symlinks form a circle.
const maxAliases = 10000

// aliases returns the file's path, and those that lead to it through symlinks. To git, a submodule is one file.
func (x *index) aliases(file string) []string {
	names := append([]string{file}, x.linksInto[file]...)
	for i := 0; i < len(names) && len(names) < maxAliases && len(x.Links) > 0; i++ {
		for target, rest := names[i], ""; target != "." && target != "/"; target, rest = path.Dir(target), path.Join(path.Base(target), rest) {
			for _, link := range x.Links[target] {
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
	found := x.claims(file)
	// Code that no stack uses is another environment's, or an example.
	if len(found) == 0 && len(x.unclaimed) > 0 && !IsScratch(file) && !IsCode(file, false) && !IsUnit(file) && x.belongs(file, ".") {
		for _, r := range x.unclaimed {
			found[r.stack] = r.why
		}
	}
	return found
}

// claims returns the stacks that are known to read the file.
func (x *index) claims(file string) map[*Stack]string {
	found := map[*Stack]string{}
	if IsScratch(file) {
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
	docName    = regexp.MustCompile(`^(README|LICEN[SC]E|COPYING|NOTICE|CHANGELOG|CONTRIBUTING|AUTHORS|CODEOWNERS)([-_][A-Z0-9.]+)?(\.TXT)?$`)
	docEndings = []string{".md", ".markdown", ".rst", ".adoc", ".gitignore", ".editorconfig"}
)

// belongs reports whether a file is an input just by being below dir, the nearest folder with code.
func (x *index) belongs(file, dir string) bool {
	relative := strings.TrimPrefix(file, dir+"/")
	below, name := path.Dir(relative), path.Base(relative)
	switch {
	case IsCode(name, false): // one further down was another module's, now deleted
		return below == "." && IsCode(name, x.terraform)
	case slices.Contains(docEndings, strings.ToLower(path.Ext(name))), docName.MatchString(strings.ToUpper(name)), BelowAny(below, "docs", "doc"):
		return false
	}
	return dir != "." || !IsHidden(below) && !slices.Contains([]string{config.FileName, config.ProjectCIFile, x.CIFile}, file)
}

// Affected maps each stack that reads a changed file to the reasons, in words.
func (s *Set) Affected(changed []string) map[string][]string {
	affected := map[string][]string{}
	for _, file := range slices.Compact(slices.Sorted(slices.Values(changed))) {
		for stack, why := range s.inputs.readers(file) {
			affected[stack.Name] = append(affected[stack.Name], file+" "+why)
		}
	}
	return affected
}

// Claimed reports whether some stack is known to read a file.
func (s *Set) Claimed(file string) bool { return len(s.inputs.claims(file)) > 0 }

// InputsHashes maps each stack to a hash of its settings and of its inputs in a tree, which maps
// paths to their content's hash. With names, it hashes only those.
func (s *Set) InputsHashes(tree map[string]string, names ...string) map[string]string {
	stacks := s.Stacks
	if len(names) > 0 {
		stacks = s.Named(names)
	}
	parts := map[*Stack][]string{}
	for _, file := range slices.Sorted(maps.Keys(tree)) {
		for stack := range s.inputs.readers(file) {
			parts[stack] = append(parts[stack], file, tree[file])
		}
	}
	hashes := make(map[string]string, len(stacks))
	for _, stack := range stacks {
		hashes[stack.Name] = report.ID(append(parts[stack], Fingerprint(s.options.Settings, stack.Name))...)
	}
	return hashes
}

// Fingerprint changes with the settings that change a stack's plan.
func Fingerprint(s config.Settings, name string) string { return report.ID(s.Hashed(name)) }
