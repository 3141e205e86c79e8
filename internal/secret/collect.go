package secret

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
)

// EachLeaf calls visit with every string and number in a decoded JSON value.
func EachLeaf(value any, visit func(string)) { eachLeaf(value, 0, visit) }

// eachPart is EachLeaf for a secret, without the numbers that are too short to look for.
func eachPart(value any, visit func(string)) { eachLeaf(value, shortestNumber, visit) }

func eachLeaf(value any, digits int, visit func(string)) {
	switch v := value.(type) {
	case string:
		visit(v)
	case json.Number:
		if len(v) >= digits {
			visit(v.String())
		}
	case float64:
		eachLeaf(json.Number(strconv.FormatFloat(v, 'f', -1, 64)), digits, visit)
	case int:
		eachLeaf(json.Number(strconv.Itoa(v)), digits, visit)
	case []any:
		for _, item := range v {
			eachLeaf(item, digits, visit)
		}
	case map[string]any:
		for _, field := range v {
			eachLeaf(field, digits, visit)
		}
	}
}

// IsField reports whether a field of an object is secret by its name, or is the value in a pair
// such as {name = "DB_PASSWORD", value = "..."}.
func (m *Masker) IsField(object map[string]any, key string) bool {
	if key != "value" {
		return m.IsName(key)
	}
	name, _ := object["name"].(string)
	label, _ := object["key"].(string)
	return m.IsName(name) || m.IsName(label)
}

// EachSecret calls visit with the parts of a value that are marked sensitive or have a secret's name.
// marks is true, or mirrors the value as the tool's *_sensitive fields do.
func (m *Masker) EachSecret(value, marks any, visit func(string)) {
	if marks == true {
		eachPart(value, visit)
		return
	}
	switch v := value.(type) {
	case string:
		var document any
		if start := strings.TrimSpace(v); (strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[")) && json.Unmarshal([]byte(v), &document) == nil {
			m.EachSecret(document, nil, visit)
		}
	case []any:
		for i, item := range v {
			m.EachSecret(item, ItemMarks(marks, i), visit)
		}
	case map[string]any:
		fieldMarks, _ := marks.(map[string]any)
		for key, field := range v {
			if m.IsField(v, key) {
				eachPart(field, visit)
			} else {
				m.EachSecret(field, fieldMarks[key], visit)
			}
		}
	}
}

// ItemMarks returns the marks of a list's item.
func ItemMarks(marks any, i int) any {
	if list, _ := marks.([]any); i < len(list) {
		return list[i]
	}
	return nil
}

// Collect adds the secrets in a named value: a variable, an output or an attribute.
func (m *Masker) Collect(name string, value, marks any) {
	if m.IsName(name) {
		marks = true
	}
	m.EachSecret(value, marks, m.Add)
}

// Credentials picks the secrets out of a process's environment.
func Credentials(environ []string, r Rules) []string {
	m := New(r)
	var found []string
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if name != "PWD" && name != "OLDPWD" && name != "CI_TRIGGER_SHORT_TOKEN" && m.IsName(name) {
			found = append(found, value)
		} else if address, err := url.Parse(value); err == nil && address.User != nil {
			password, _ := address.User.Password()
			found = append(found, password)
		} else if strings.HasPrefix(name, "TF_") { // TF_ENCRYPTION and TF_CLI_ARGS hold settings with secrets in them
			for _, at := range m.findPatterns(value, nil) {
				found = append(found, value[at.from:at.to])
			}
		}
	}
	return found
}
