package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agext/levenshtein"
	"go.yaml.in/yaml/v3"
)

// checkShape compares a node with the type it will be decoded into. Unlike the YAML library's own
// errors, its messages name the key and the fix. enum lists the values allowed, if they are few.
// It also mends the nodes that the library would read otherwise than their writer meant.
func checkShape(node *yaml.Node, t reflect.Type, key, enum string) []string {
	for node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	wrong := func(want string) []string {
		if key == "" {
			key = "the file"
		}
		return []string{fmt.Sprintf("line %d: %s must be %s", node.Line, key, want)}
	}
	switch kind := t.Kind(); {
	case node.Tag == "!!null":
		return nil
	case kind == reflect.Interface:
		keepSpelling(node)
	case kind == reflect.Struct || kind == reflect.Map:
		if node.Kind != yaml.MappingNode {
			return wrong("a map of keys and values")
		}
		return checkMapping(node, t, key)
	case kind == reflect.Slice:
		if node.Kind != yaml.SequenceNode {
			return wrong("a list, such as [a, b]")
		}
		var problems []string
		for _, item := range node.Content {
			problems = append(problems, checkShape(item, t.Elem(), "each item of "+key, enum)...)
		}
		return problems
	case enum != "" && !slices.Contains(strings.Split(enum, ","), node.Value):
		return wrong("one of " + strings.ReplaceAll(enum, ",", ", "))
	case node.Decode(reflect.New(t).Interface()) != nil, kind == reflect.Int && node.Tag == "!!float":
		return wrong(scalarName(t))
	}
	return nil
}

// keepSpelling makes text of what YAML would turn into another value, such as 1.10, 0755 and
// 2025-01-31. The tool converts text where a variable wants a number.
func keepSpelling(node *yaml.Node) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Tag != "!!merge" {
			child.Tag = "!!str"
		}
		keepSpelling(child)
	}
	if slices.Contains([]string{"!!int", "!!float", "!!timestamp"}, node.Tag) {
		var value any
		err := node.Decode(&value)
		if spelt, _ := json.Marshal(value); err != nil || string(spelt) != node.Value {
			node.Tag = "!!str"
		}
	}
}

func scalarName(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return "a time with its unit, such as 90s or 30m"
	case t.Kind() == reflect.Bool:
		return "true or false, without quotes"
	case t.Kind() == reflect.Int:
		return "a whole number, without quotes"
	}
	return "text; quote it if it starts with [ or {"
}

const unknownKey = ": unknown key "

func checkMapping(node *yaml.Node, t reflect.Type, parent string) []string {
	var problems []string
	var kept []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		name, value := pair[0].Value, pair[1]
		// A key whose entries are all commented out must not wipe what the top level set.
		if value.Tag != "!!null" || t.Kind() == reflect.Map {
			kept = append(kept, pair...)
		}
		key := strings.TrimPrefix(parent+"."+name, ".")
		switch {
		case pair[0].Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			for _, merged := range value.Content {
				problems = append(problems, checkShape(merged, t, parent, "")...)
			}
		case pair[0].Tag == "!!merge":
			problems = append(problems, checkShape(value, t, parent, "")...)
		case t.Kind() == reflect.Map:
			problems = append(problems, checkShape(value, t.Elem(), key, "")...)
		default:
			fields := fieldsByKey(t)
			if field, known := fields[name]; known {
				problems = append(problems, checkShape(value, field.Type, key, field.Tag.Get("enum"))...)
				continue
			}
			problems = append(problems, fmt.Sprintf("line %d"+unknownKey+"%q; %s", pair[0].Line, name, hint(name, slices.Sorted(maps.Keys(fields)))))
		}
	}
	node.Content = kept
	return problems
}

var fieldsOfType sync.Map

func fieldsByKey(t reflect.Type) map[string]reflect.StructField {
	if known, ok := fieldsOfType.Load(t); ok {
		return known.(map[string]reflect.StructField)
	}
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if !field.Anonymous {
			fields[field.Tag.Get("yaml")] = field
		}
	}
	fieldsOfType.Store(t, fields)
	return fields
}

// hint says where a key belongs, or which one is meant, or else which there are.
func hint(key string, here []string) string {
	key = strings.ReplaceAll(strings.ToLower(key), "-", "_")
	places := placesOf(reflect.TypeFor[document](), "")
	if !slices.Contains(here, key) && len(places[key]) > 0 {
		return "it belongs " + strings.Join(places[key], " or ")
	}
	if near, found := nearest(key, here); found {
		return fmt.Sprintf("the nearest known key is %q", near)
	}
	if near, found := nearest(key, slices.Sorted(maps.Keys(places))); found {
		return fmt.Sprintf("the nearest known key is %q, which belongs %s", near, strings.Join(places[near], " or "))
	}
	return "the keys here are " + strings.Join(here, ", ")
}

// placesOf says of each key of the file where it may stand. An environment repeats the top level, so it is left out.
func placesOf(t reflect.Type, path string) map[string][]string {
	places := map[string][]string{}
	switch t.Kind() {
	case reflect.Map:
		return placesOf(t.Elem(), path+".NAME")
	case reflect.Slice:
		return placesOf(t.Elem(), path)
	case reflect.Struct:
		fields := fieldsByKey(t)
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			places[key] = append(places[key], cmp.Or(strings.Replace(path, ".", "under ", 1), "at the top level"))
			for inner, where := range placesOf(fields[key].Type, path+"."+key) {
				if key != "environments" {
					places[inner] = append(places[inner], where...)
				}
			}
		}
	}
	return places
}

// nearest finds a key that a word is a slip for, or the start of.
func nearest(word string, known []string) (key string, found bool) {
	distance := func(other string) int {
		if len(word) > 3 && strings.HasPrefix(other, word) {
			return 1
		}
		return levenshtein.Distance(word, other, nil)
	}
	key = slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	return key, distance(key) <= min(2, (len(word)+1)/3)
}
