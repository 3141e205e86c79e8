package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"gitlab.com/tofubot/tofubot/internal/text"
)

// FileName is the name of the settings file at the repository's root.
const FileName = ".tofubot.yml"

const (
	maxFileSize = 1 << 20
	staging     = "staging"
)

// document is the shape of the file.
type document struct {
	Settings           `yaml:",inline"`
	DefaultEnvironment string              `yaml:"default_environment" help:"The environment that takes commands with no -e. Default: the first listed."`
	Environments       map[string]Settings `yaml:"environments"        help:"What differs between environments. Maps add to the top level's; lists and values replace them."`
}

// File is a checked .tofubot.yml. The zero value is of no use: call Load or Parse.
type File struct {
	common       Settings
	environments map[string]Settings
	names        []string
	defaultName  string
}

// Load reads the settings file of the repository at root. A missing file gives the defaults.
func Load(root string) (*File, error) {
	data, err := text.ReadFile(filepath.Join(root, FileName), maxFileSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", FileName, err)
	}
	return Parse(data)
}

// Parse reads the content of a settings file. It reports all wrong keys and types together, and then all wrong values.
func Parse(data []byte) (*File, error) { return parse(data, func(string) bool { return false }) }

// ParseFormer is Parse for an earlier commit's file, which may hold keys that this release no longer has.
func ParseFormer(data []byte) (*File, error) {
	return parse(data, func(problem string) bool { return strings.Contains(problem, unknownKey) })
}

func parse(data []byte, harmless func(problem string) bool) (*File, error) {
	root, err := parseYAML(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", FileName, err)
	}
	if problems := slices.DeleteFunc(checkShape(root, reflect.TypeFor[document](), "", ""), harmless); len(problems) > 0 {
		return nil, problemsError(problems)
	}
	var top struct {
		DefaultEnvironment string    `yaml:"default_environment"`
		Environments       yaml.Node `yaml:"environments"`
	}
	f := &File{environments: map[string]Settings{}}
	if f.common, err = layer(root); err == nil {
		err = root.Decode(&top)
	}
	for pair := range slices.Chunk(top.Environments.Content, 2) {
		name := pair[0].Value
		settings, layerErr := layer(root, pair[1])
		err = errors.Join(err, layerErr)
		f.names, f.environments[name] = append(f.names, name), settings
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", FileName, err)
	}
	if len(f.names) > 0 {
		f.defaultName = f.names[0]
	}
	f.defaultName = cmp.Or(top.DefaultEnvironment, f.defaultName)
	if problems := f.validate(); len(problems) > 0 {
		return nil, problemsError(problems)
	}
	return f, nil
}

func parseYAML(data []byte) (*yaml.Node, error) {
	root := &yaml.Node{Kind: yaml.MappingNode}
	for decoder, found := yaml.NewDecoder(bytes.NewReader(data)), false; ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			// Decoding finds repeated keys, and aliases that never end.
			return root, root.Decode(new(any))
		case err != nil:
			return nil, fmt.Errorf("%w (save the file as UTF-8, indent with spaces, and quote a value that starts with *, @ or {)", err)
		case doc.Content[0].Tag == "!!null":
		case found:
			return nil, fmt.Errorf("line %d starts a second YAML document; remove the --- there", doc.Line)
		default:
			root, found = doc.Content[0], true
		}
	}
}

// layer decodes each node over the defaults and the nodes before it.
func layer(nodes ...*yaml.Node) (Settings, error) {
	s, stacks, files := Defaults(), map[string]Stack{}, map[string]string{}
	for _, node := range nodes {
		// The library would take "./app" and "app" for two keys, and replace a stack's settings whole.
		var listed struct {
			Stacks map[string]yaml.Node `yaml:"stacks"`
			Files  map[string]string    `yaml:"files"`
		}
		err := errors.Join(node.Decode(&s), node.Decode(&listed))
		for _, name := range slices.Sorted(maps.Keys(listed.Stacks)) {
			stack, settings := stacks[CleanPath(name)], listed.Stacks[name]
			err = errors.Join(err, settings.Decode(&stack))
			stacks[CleanPath(name)] = stack
		}
		if err != nil {
			return s, err
		}
		for _, name := range slices.Sorted(maps.Keys(listed.Files)) {
			files[CleanPath(name)] = strings.Trim(listed.Files[name], "${}")
		}
	}
	s.Stacks, s.Files = stacks, files
	s.normalise()
	return s, nil
}

func problemsError(problems []string) error {
	return fmt.Errorf("%s has mistakes:\n  - %s", FileName, strings.Join(problems, "\n  - "))
}

// Environments lists the environments that the file names, in its order.
func (f *File) Environments() []string { return f.names }

// EnvironmentsOr lists the environments that the file names, or else the job's own.
func (f *File) EnvironmentsOr(own string) []string {
	if len(f.names) == 0 {
		return []string{own}
	}
	return f.names
}

// Default names the environment that takes commands with no -e. With none listed, that is the job's own.
func (f *File) Default(own string) string { return cmp.Or(f.defaultName, own) }

// Environment names the environment of a job or a command that was given none. Where staging can be
// meant it is, so that the order of the list never sends a job to production.
func (f *File) Environment() string {
	if _, listed := f.environments[staging]; listed {
		return staging
	}
	return f.Default(staging)
}

// For returns an environment's settings.
func (f *File) For(environment string) (Settings, error) {
	if len(f.names) == 0 {
		return f.common, nil
	}
	s, ok := f.environments[environment]
	if !ok {
		return s, fmt.Errorf("%s lists the environments %s but not %q; add it there, or set TOFUBOT_ENVIRONMENT to one of them",
			FileName, strings.Join(f.names, ", "), environment)
	}
	return s, nil
}
