package config_test

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/config"
)

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("../../" + name)
	check(t, err)
	return string(data)
}

func TestCommittedSchemaIsCurrent(t *testing.T) {
	schema, err := config.Schema()
	check(t, err)
	if strings.TrimSpace(read(t, "tofubot.schema.json")) != string(bytes.TrimSpace(schema)) {
		t.Error("the schema has changed; run: go run ./cmd/tofubot schema > tofubot.schema.json")
	}
}

type schemaNode struct {
	Description string                `json:"description"`
	Properties  map[string]schemaNode `json:"properties"`
	Items       *schemaNode           `json:"items"`
	AnyOf       []schemaNode          `json:"anyOf"`
	Entries     json.RawMessage       `json:"additionalProperties"`
}

// each visits the keys below the node, spelt as the docs do: stacks.*.paths, checks[].run.
func (n schemaNode) each(at string, visit func(key string, n schemaNode)) {
	for name, property := range n.Properties {
		key := strings.TrimPrefix(at+"."+name, ".")
		if visit(key, property); key != "environments" { // which repeats the top level
			property.each(key, visit)
		}
	}
	if n.Items != nil {
		n.Items.each(at+"[]", visit)
	}
	var entry schemaNode
	if json.Unmarshal(n.Entries, &entry) == nil && entry.AnyOf != nil {
		entry.AnyOf[0].each(at+".*", visit)
	}
}

func TestEveryKeyAndVariableIsDocumented(t *testing.T) {
	page := read(t, "docs/configuration.md")
	var schema schemaNode
	check(t, json.Unmarshal([]byte(read(t, "tofubot.schema.json")), &schema))
	names := []string{"TOFUBOT_ENV_FILE"}
	schema.each("", func(key string, n schemaNode) {
		if n.Description == "" {
			t.Errorf("the schema does not describe %s", key)
		}
		names = append(names, key)
	})
	equal(t, strings.Count(strings.Join(names, " "), "stacks.*.paths")+strings.Count(strings.Join(names, " "), "checks[].run"), 2)
	for field := range reflect.TypeFor[config.Env]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("env"), ",")
		names = append(names, name)
	}
	for _, name := range names {
		if name != "" && !strings.Contains(page, "`"+name+"`") {
			t.Errorf("docs/configuration.md lacks `%s`", name)
		}
	}
}

func TestDocumentedExamplesAreValid(t *testing.T) {
	for _, page := range []string{"docs/configuration.md", "docs/stacks.md", "docs/atlantis.md"} {
		examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(t, page), -1)
		equal(t, len(examples) > 0, true)
		for _, example := range examples {
			if _, err := config.Parse([]byte(example[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
