package hcl

import (
	"encoding/json"
	"maps"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// asString returns a known string, number or bool as text.
func asString(value cty.Value) (string, bool) {
	if !value.IsKnown() || value.IsNull() {
		return "", false
	}
	converted, err := convert.Convert(value, cty.String)
	if err != nil {
		return "", false
	}
	return converted.AsString(), true
}

func isCollection(value cty.Value) bool {
	return value.IsKnown() && !value.IsNull() && value.CanIterateElements()
}

func hasFields(value cty.Value) bool {
	return isCollection(value) && (value.Type().IsObjectType() || value.Type().IsMapType())
}

// plain returns a value as decoded JSON would hold it, with nil for its unknown parts.
func plain(value cty.Value) any {
	switch s, primitive := asString(value); {
	case hasFields(value):
		fields := map[string]any{}
		for name, item := range value.AsValueMap() {
			fields[name] = plain(item)
		}
		return fields
	case isCollection(value):
		items := []any{}
		for _, item := range value.AsValueSlice() {
			items = append(items, plain(item))
		}
		return items
	case !primitive:
		return nil
	case value.Type() == cty.Bool:
		return value.True()
	case value.Type() == cty.Number:
		return json.Number(s)
	default:
		return s
	}
}

// fromPlain is unknown for what JSON cannot hold.
func fromPlain(value any) cty.Value {
	var decoded ctyjson.SimpleJSONValue
	if data, err := json.Marshal(value); err != nil || decoded.UnmarshalJSON(data) != nil {
		return cty.DynamicVal
	}
	return decoded.Value
}

func stringAt(settings map[string]any, name string) string {
	if settings[name] == nil {
		return ""
	}
	s, ok := settings[name].(string)
	if !ok {
		s, _ = asString(fromPlain(settings[name]))
	}
	return s
}

// merged returns a new map, in which later entries win.
func merged(layers ...map[string]any) map[string]any {
	size := 0
	for _, layer := range layers {
		size += len(layer)
	}
	all := make(map[string]any, size)
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}
