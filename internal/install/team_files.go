package install

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

type teamFile struct {
	*document
	path string
	// beforeOwn is set if tofubot's own file is included after it, and so beats it.
	beforeOwn bool
}

func (i *installer) readTeamFiles() error {
	if i.CIFile == "" {
		return nil
	}
	root, err := parse(i.Read(i.CIFile))
	if err == nil {
		i.root = root.root
		i.readIncludes(root.root, []string{i.CIFile})
		i.files = append(i.files, &teamFile{document: root, path: i.CIFile})
	}
	return err
}

func (i *installer) readIncludes(file *yaml.Node, parents []string) {
	for _, include := range items(field(file, "include")) {
		paths := i.localPaths(include)
		if len(paths) == 0 && !i.isComponent(include) {
			i.unseen = append(i.unseen, strings.TrimSpace(cmp.Or(field(include, "template").Value, field(include, "project").Value, field(include, "component").Value, field(include, "remote").Value, include.Value)))
		}
		for _, path := range paths {
			included, err := parse(i.Read(path))
			switch {
			case path == OwnFile:
				for _, earlier := range i.files {
					earlier.beforeOwn = true
				}
			case i.isComponent(include), slices.Contains(parents, path), slices.ContainsFunc(i.files, func(f *teamFile) bool { return f.path == path }):
			case err != nil || index(include, "rules") >= 0 || strings.Contains(i.Read(path), "$[["):
				i.unseen = append(i.unseen, path)
			default:
				i.readIncludes(included.root, append(slices.Clip(parents), path))
				i.files = append(i.files, &teamFile{document: included, path: path})
			}
		}
	}
}

var wildcards = strings.NewReplacer(`\*\*`, ".*", `\*`, "[^/]*")

func matches(pattern, path string) bool {
	return regexp.MustCompile("^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$").MatchString(path)
}

func (r Request) localPaths(include *yaml.Node) []string {
	switch path := localPath(include); {
	case path == "" || strings.Contains(path, "://") || strings.Contains(path, "$"):
		return nil
	case strings.Contains(path, "*"):
		return slices.DeleteFunc(slices.Clone(r.Paths), func(file string) bool { return !matches(path, file) })
	default:
		return []string{path}
	}
}

// checkIncludes finds those that would give the component's jobs a second definition.
func (i *installer) checkIncludes() error {
	for _, f := range i.files {
		for _, include := range items(field(f.root, "include")) {
			if pattern := localPath(include); pattern != ComponentFile && matches(pattern, ComponentFile) {
				return fmt.Errorf("%s includes %s, which would take in %s with no inputs; narrow that, and run this again", f.path, pattern, ComponentFile)
			}
		}
	}
	for _, path := range i.unseen {
		if file, err := parse(i.Read(path)); err == nil && len(i.components(file.root)) > 0 {
			return fmt.Errorf("%s includes tofubot's component; move that include to %s, and run this again", path, OwnFile)
		}
	}
	return nil
}

// merged is the team's CI file, as far as it is in the repository.
func (i *installer) merged() *yaml.Node {
	all := mapping()
	for _, f := range i.files {
		overlay(all, expand(f.root))
	}
	return all
}

// lastWith returns the file whose value of a key counts, or else the project's CI file.
func (i *installer) lastWith(path ...string) *yaml.Node {
	for _, f := range slices.Backward(i.files) {
		if !field(expand(f.root), path...).IsZero() {
			return f.root
		}
	}
	return i.root
}
