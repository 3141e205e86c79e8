package config

import (
	"encoding/json"
	"reflect"
)

// GovernedBy returns the settings with all that a merge request may not decide taken from trusted.
func (s Settings) GovernedBy(trusted Settings) Settings {
	for field, value := range reflect.ValueOf(&s).Elem().Fields() {
		if field.Tag.Get("by") != "request" {
			value.Set(reflect.ValueOf(trusted).FieldByIndex(field.Index))
		}
	}
	return s
}

// Hashed writes down the settings that change a stack's plan. Ledgers store its hash, so a key that is
// not used never adds to it.
func (s Settings) Hashed(name string) string {
	own := s.Stacks[name]
	if own.Dir == name {
		own.Dir = ""
	}
	used := map[string]any{}
	for prefix, settings := range map[string]any{"": s, "stack.": own} {
		for field, value := range reflect.ValueOf(settings).Fields() {
			empty := value.IsZero() || (value.Kind() == reflect.Map || value.Kind() == reflect.Slice) && value.Len() == 0
			if field.Tag.Get("hash") == "yes" && !empty {
				used[prefix+field.Tag.Get("yaml")] = value.Interface()
			}
		}
	}
	data, err := json.Marshal(used)
	if err != nil {
		panic(err) // Parse hands out only what JSON can hold
	}
	return string(data)
}
