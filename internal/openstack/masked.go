package openstack

import (
	"encoding/json"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/secret"
)

// TypePrefix starts the types of the provider's resources.
const TypePrefix = "openstack_"

// freeText names the attributes that no check reads, and that may hold anything.
var freeText = []string{"user_data", "personality", "payload", "content", "description", "parameters", "template_opts", "environment_opts", "kubeconfig", "outputs", "metadata", "all_metadata"}

// Masked returns what the checks need of a plan, with no secret in it. It is nil if they may need a secret.
func Masked(document []byte, secrets *secret.Set) []byte {
	var raw rawPlan
	if json.Unmarshal(document, &raw) != nil {
		return nil
	}
	for _, changes := range [][]rawChange{raw.Changes, raw.Drift} {
		for i := range changes {
			c := &changes[i].Change
			if !strings.HasPrefix(changes[i].Type, TypePrefix) {
				c.Before, c.After, c.Unknown, c.ForcedBy = nil, nil, nil, nil
			}
			if !dropSecrets(map[string]any(c.Before), c.BeforeMarks, secrets) || !dropSecrets(map[string]any(c.After), c.AfterMarks, secrets) {
				return nil
			}
			c.BeforeMarks, c.AfterMarks = nil, nil
		}
	}
	for _, provider := range raw.Configuration.Providers {
		for name := range provider.Expressions {
			provider.Expressions[name] = true
		}
	}
	raw.Configuration.Root.dropConstants(secrets)
	data, err := json.Marshal(raw)
	if err != nil || secrets.Hide(string(data)) != string(data) {
		return nil
	}
	return data
}

// dropSecrets removes what is secret by its name. It reports false if anything else is marked.
func dropSecrets(value, marks any, secrets *secret.Set) bool {
	switch value := value.(type) {
	case map[string]any:
		fields, _ := marks.(map[string]any)
		for name, field := range value {
			if slices.Contains(freeText, name) || secrets.IsName(name) {
				delete(value, name)
			} else if !dropSecrets(field, fields[name], secrets) {
				return false
			}
		}
	case []any:
		for i, item := range value {
			if !dropSecrets(item, secret.ItemMarks(marks, i), secrets) {
				return false
			}
		}
	}
	return marks != true || value == nil || value == ""
}

func (m rawModule) dropConstants(secrets *secret.Set) {
	for i, block := range m.Resources {
		if _, kind, _ := strings.Cut(block.Address, "data."); !strings.HasPrefix(block.Address, TypePrefix) && !strings.HasPrefix(kind, TypePrefix) {
			m.Resources[i].Expressions = nil
		}
		dropSecrets(map[string]any(m.Resources[i].Expressions), nil, secrets)
	}
	for _, call := range m.Calls {
		call.Module.dropConstants(secrets)
	}
}
