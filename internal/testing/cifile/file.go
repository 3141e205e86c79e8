// Package cifile reads CI files as GitLab does, as far as the stand-in needs: includes, inputs, extends,
// stages, rules and needs. The lab checks the same files with gitlab-ci-local.
package cifile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

type object = map[string]any

// Place is a project at a ref. An empty Ref is its default branch.
type Place struct{ Project, Ref string }

// Loader resolves includes for one user.
type Loader struct {
	// Variables are the pipeline's.
	Variables map[string]string
	Read      func(at Place, path string) ([]byte, error)
}

// Config is a CI file with all that it includes.
type Config struct {
	Merged    object
	variables map[string]string
}

// Load returns the error that GitLab would fail the pipeline with.
func (l Loader) Load(content []byte, at Place) (*Config, error) {
	merged, err := l.load(content, at, nil, 0)
	if err != nil {
		return nil, err
	}
	c := &Config{Merged: merged, variables: l.Variables}
	return c, c.validate()
}

func (l Loader) load(content []byte, at Place, given object, depth int) (object, error) {
	if depth > 20 {
		return nil, errors.New("includes are nested too deeply")
	}
	body, err := withInputs(content, given)
	if err != nil {
		return nil, err
	}
	merged := object{}
	for _, entry := range list(body["include"]) {
		include, isMap := entry.(object)
		if !isMap {
			include = object{"local": entry}
		}
		if rule, err := firstRule(include["rules"], l.Variables); err != nil {
			return nil, err
		} else if include["rules"] != nil && (rule == nil || rule["when"] == "never") {
			continue
		}
		place, path := l.locate(include, at)
		data, err := l.Read(place, strings.TrimPrefix(path, "/"))
		if err != nil {
			return nil, err
		}
		inputs, _ := include["inputs"].(object)
		included, err := l.load(data, place, inputs, depth+1) // O1
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		merged = merge(merged, included)
	}
	delete(body, "include")
	return merge(merged, body), nil
}

var component = regexp.MustCompile(`^[^/]*/(.+)/([^/@]+)@(.+)$`)

func (l Loader) locate(include object, at Place) (Place, string) {
	field := func(name string) string {
		text, _ := include[name].(string)
		return os.Expand(text, func(name string) string { return l.Variables[name] })
	}
	if match := component.FindStringSubmatch(field("component")); match != nil { // D2.10
		return Place{match[1], match[3]}, "templates/" + match[2] + ".yml"
	}
	if field("project") != "" {
		return Place{field("project"), field("ref")}, field("file")
	}
	return at, field("local")
}

// withInputs returns a file's last document, with the inputs that its first declares (D2.11).
func withInputs(content []byte, given object) (object, error) {
	var documents []object
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document object
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	if len(documents) == 0 {
		return nil, errors.New("the file is empty")
	}
	spec, _ := documents[0]["spec"].(object)
	declared, _ := spec["inputs"].(object)
	for name := range given {
		if _, known := declared[name]; !known {
			return nil, fmt.Errorf("unknown input arguments: %s", name)
		}
	}
	inputs := object{}
	for name, declaration := range declared {
		rules, _ := declaration.(object)
		value := cmp.Or(pointer(given[name]), pointer(rules["default"]))
		pattern, _ := rules["regex"].(string)
		switch {
		case value == nil:
			return nil, fmt.Errorf("`%s` input: required value has not been provided", name)
		case rules["options"] != nil && !slices.Contains(list(rules["options"]), *value):
			return nil, fmt.Errorf("`%s` input: `%v` cannot be used because it is not in the list of allowed options", name, *value)
		case !regexp.MustCompile(pattern).MatchString(fmt.Sprint(*value)):
			return nil, fmt.Errorf("`%s` input: provided value does not match required RegEx pattern", name)
		}
		inputs[name] = *value
	}
	return interpolate(documents[len(documents)-1], inputs).(object), nil
}

func pointer(value any) *any {
	if value == nil {
		return nil
	}
	return &value
}

var input = regexp.MustCompile(`\$\[\[ inputs\.(\w+) \]\]`)

func interpolate(value any, inputs object) any {
	switch value := value.(type) {
	case string:
		if match := input.FindStringSubmatch(value); match != nil && match[0] == value {
			return inputs[match[1]]
		}
		return input.ReplaceAllStringFunc(value, func(use string) string { return fmt.Sprint(inputs[input.FindStringSubmatch(use)[1]]) })
	case []any:
		items := []any{}
		for _, item := range value {
			items = append(items, interpolate(item, inputs))
		}
		return items
	case object:
		fields := object{}
		for key, field := range value {
			fields[fmt.Sprint(interpolate(key, inputs))] = interpolate(field, inputs)
		}
		return fields
	}
	return value
}

// merge joins maps, and lets any other value replace the earlier one.
func merge(base, over object) object {
	merged := object{}
	maps.Copy(merged, base)
	for key, value := range over {
		under, isMap := merged[key].(object)
		if fields, both := value.(object); both && isMap {
			value = merge(under, fields)
		}
		merged[key] = value
	}
	return merged
}

// list flattens nested lists, and takes one value for a list of one.
func list(value any) (items []any) {
	nested, isList := value.([]any)
	if !isList && value != nil {
		return []any{value}
	}
	for _, item := range nested {
		items = append(items, list(item)...)
	}
	return items
}

func texts(value any) (all []string) {
	for _, item := range list(value) {
		all = append(all, fmt.Sprint(item))
	}
	return all
}
