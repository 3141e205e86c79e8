package hcl

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
)

var (
	stateName = regexp.MustCompile(`\.tfstate(\.\d+)?(\.backup)?$`)
	// placeholder matches what people commit in place of a secret.
	placeholder = regexp.MustCompile(`(?i)^(|<.*>|\$\{.*\}|\{\{.*\}\}|[x*._ -]+|(change|replace)[_ -]?me.*|your[_ -].*|todo|tbd|none|dummy|placeholder|redacted|example)$`)
)

// Committed warns of the state files, and the secrets in var files, among the changed paths. It
// names them and quotes no value. Call it before the files setting replaces any file.
func Committed(root string, changed []string, m *secret.Set) []report.Finding {
	repo, err := openRepository(root, []string{}, false)
	if err != nil {
		return nil // and so there is no file to warn of
	}
	var findings []report.Finding
	var states []string
	for _, file := range slices.Compact(slices.Sorted(slices.Values(changed))) {
		switch _, extension := splitName(path.Base(file)); {
		case extension == ".tfvars" || extension == ".tfvars.json":
			if names := repo.secretsIn(file, m); len(names) > 0 {
				findings = append(findings, report.Find(report.Warning, report.CommitsSecret, "file", file).Listing(names))
			}
		case repo.isState(file):
			states = append(states, file)
		}
	}
	if len(states) > 0 {
		findings = append(findings, report.Find(report.Warning, report.CommitsState).Listing(states))
	}
	return findings
}

func (r *repository) isState(file string) bool {
	if stateName.MatchString(file) {
		_, err := os.Lstat(r.abs(file))
		return err == nil
	}
	if path.Ext(file) != ".json" {
		return false
	}
	var state struct { // as saved from "state pull"
		Lineage string `json:"lineage"`
		Serial  *int   `json:"serial"`
	}
	data, err := r.read(file)
	return err == nil && json.Unmarshal(data, &state) == nil && state.Lineage != "" && state.Serial != nil
}

func (r *repository) secretsIn(file string, m *secret.Set) []string {
	data, err := r.read(file)
	values := parseVarFile(file, data, err).values
	var names []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		declaration := r.module(path.Dir(file)).variables[name]
		isSecret := m.IsName(name) || declaration != nil && isTrue(declaration, "sensitive")
		names = append(names, secretPaths(m, name, plain(values[name]), isSecret)...)
	}
	return names
}

// secretPaths stops at the first name that says secret, because the keys below it may be secrets too.
func secretPaths(m *secret.Set, at string, value any, isSecret bool) []string {
	var paths []string
	if isSecret {
		secret.EachLeaf(value, func(leaf string) {
			if !placeholder.MatchString(strings.TrimSpace(leaf)) {
				paths = []string{m.Hide(at)}
			}
		})
		return paths
	}
	switch v := value.(type) {
	case string:
		if m.Hide(v) != v {
			paths = append(paths, m.Hide(at))
		}
	case []any:
		for i, item := range v {
			paths = append(paths, secretPaths(m, fmt.Sprintf("%s[%d]", at, i), item, false)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			paths = append(paths, secretPaths(m, at+"."+key, v[key], m.IsName(m.FieldName(v, key)))...)
		}
	}
	return paths
}
