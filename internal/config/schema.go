package config

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"github.com/invopop/jsonschema"
)

// Schema returns the JSON Schema of .tofubot.yml, for editors.
func Schema() ([]byte, error) {
	reflector := jsonschema.Reflector{
		FieldNameTag:               "yaml",
		Anonymous:                  true,
		DoNotReference:             true,
		RequiredFromJSONSchemaTags: true,
		Mapper: func(t reflect.Type) *jsonschema.Schema {
			if t != reflect.TypeFor[time.Duration]() {
				return nil
			}
			return &jsonschema.Schema{Type: "string", Pattern: `^([0-9.]+(ms|s|m|h))+$`}
		},
	}
	schema := reflector.Reflect(document{})
	schema.Title = FileName
	describe(schema, reflect.TypeFor[document]())
	return json.MarshalIndent(schema, "", "  ")
}

// describe copies the help and enum tags into the schema.
func describe(schema *jsonschema.Schema, t reflect.Type) {
	switch kind := t.Kind(); {
	case schema == nil:
	case kind == reflect.Slice:
		describe(schema.Items, t.Elem())
	case kind == reflect.Map && t.Elem().Kind() == reflect.Struct:
		// People list a stack or an environment with nothing after the colon.
		entry := schema.AdditionalProperties
		describe(entry, t.Elem())
		schema.AdditionalProperties = &jsonschema.Schema{AnyOf: []*jsonschema.Schema{entry, {Type: "null"}}}
	case kind == reflect.Struct:
		for key, field := range fieldsByKey(t) {
			property := schema.Properties.Value(key)
			property.Description = field.Tag.Get("help")
			for value := range strings.FieldsFuncSeq(field.Tag.Get("enum"), func(r rune) bool { return r == ',' }) {
				each := cmp.Or(property.Items, property)
				each.Enum = append(each.Enum, value)
			}
			describe(property, field.Type)
		}
	}
}
