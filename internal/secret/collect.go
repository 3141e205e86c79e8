package secret

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// EachLeaf calls visit with every string and number in a decoded JSON value.
func EachLeaf(value any, visit func(string)) { eachLeaf(value, 0, visit) }

// EachPart is EachLeaf for a secret, without the numbers that are too short to look for.
func EachPart(value any, visit func(string)) { eachLeaf(value, shortestNumber, visit) }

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

// FieldName returns the name to judge a field by: its key, or for the value in a pair such as
// {name = "DB_PASSWORD", value = "..."} the pair's name.
func (n *Names) FieldName(object map[string]any, key string) string {
	if key == "value" {
		for _, label := range []string{"name", "key"} {
			if name, _ := object[label].(string); n.Judge(name) != No {
				return name
			}
		}
	}
	return key
}

// Covers reports whether a name speaks for all inside a value. A block's fields have names of their own,
// so "secret { name = ... }" is shown, but the keys of a map of passwords say nothing.
func (n *Names) Covers(name string, value any) bool {
	items, _ := value.([]any)
	fields, _ := value.(map[string]any)
	if fields["value"] == nil && (fields["name"] != nil || fields["secretName"] != nil) {
		return false
	}
	return n.Judge(name) != No && !slices.ContainsFunc(items, func(item any) bool {
		_, block := item.(map[string]any)
		return block
	})
}

// EachNamed calls visit with each part of a value that a name hides, and that name.
func (n *Names) EachNamed(value any, visit func(leaf, name string)) {
	switch v := value.(type) {
	case string:
		var document any
		if start := strings.TrimSpace(v); (strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[")) && json.Unmarshal([]byte(v), &document) == nil {
			n.EachNamed(document, visit)
		}
	case []any:
		for _, item := range v {
			n.EachNamed(item, visit)
		}
	case map[string]any:
		for key, field := range v {
			if name := n.FieldName(v, key); n.Covers(name, field) {
				EachPart(field, func(leaf string) {
					if n.Hides(name, leaf) {
						visit(leaf, name)
					}
				})
				if n.IsName(name) {
					continue
				}
			}
			n.EachNamed(field, visit)
		}
	}
}

// EachMarked calls visit with the parts of a value that are marked sensitive. marks is true, or mirrors
// the value as the tool's *_sensitive fields do.
func EachMarked(value, marks any, visit func(string)) {
	switch m := marks.(type) {
	case bool:
		if m {
			EachPart(value, visit)
		}
	case []any:
		items, _ := value.([]any)
		for i := range min(len(items), len(m)) {
			EachMarked(items[i], m[i], visit)
		}
	case map[string]any:
		fields, _ := value.(map[string]any)
		for key, fieldMarks := range m {
			EachMarked(fields[key], fieldMarks, visit)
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

// AddInput adds the secrets in a variable, a local or an argument of the code. Unlike a provider's
// attribute, such a name was chosen for this value, so even a plain word under it is hidden everywhere.
func (s *Set) AddInput(name string, value any, sensitive bool) {
	if sensitive {
		EachPart(value, func(leaf string) { s.Add(leaf, Origin{Kind: Known}) })
		return
	}
	s.EachNamed(map[string]any{name: value}, func(leaf, name string) { s.Add(leaf, Origin{Known, name}) })
}

// AddEnvironment adds the secrets among the variables that one stack's tool gets.
func (s *Set) AddEnvironment(variables map[string]string) {
	for name, value := range variables {
		if input, isInput := strings.CutPrefix(name, "TF_VAR_"); isInput {
			s.AddInput(input, value, false)
			continue
		}
		for _, credential := range s.credentials([]string{name + "=" + value}) {
			s.Add(credential, Origin{Kind: Known})
		}
	}
}

// Credentials picks the secrets out of a process's environment.
func Credentials(environ []string, r Rules) []string { return New(r).credentials(environ) }

func (s *Set) credentials(environ []string) []string {
	var found []string
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		// The last word of TF_TOKEN_gitlab_com is a host's.
		if name != "PWD" && name != "OLDPWD" && name != "CI_TRIGGER_SHORT_TOKEN" && s.Hides(name, value) || strings.HasPrefix(name, "TF_TOKEN_") {
			found = append(found, value)
		} else if address, err := url.Parse(value); err == nil && address.User != nil {
			password, _ := address.User.Password()
			found = append(found, password)
		} else if strings.HasPrefix(name, "TF_") { // TF_ENCRYPTION and TF_CLI_ARGS hold settings with secrets in them
			for _, at := range s.findForms(value, nil) {
				found = append(found, value[at.From:at.To])
			}
		}
	}
	return found
}
