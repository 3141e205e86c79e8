package config_test

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"gitlab.com/tofubot/tofubot/internal/config"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func says(t *testing.T, err error, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error %q lacks %q", err, want)
		}
	}
}

func settings(t *testing.T, content, environment string) config.Settings {
	t.Helper()
	file, err := config.Parse([]byte(content))
	check(t, err)
	s, err := file.For(environment)
	check(t, err)
	return s
}

// saved returns a text as editors and shells on each system save it.
func saved(t *testing.T, content string) []string {
	t.Helper()
	crlf := strings.ReplaceAll(content, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	check(t, err)
	return []string{content, crlf, strings.ReplaceAll(content, "\n", "\r"), "\ufeff" + crlf, utf16, strings.TrimSuffix(content, "\n"), "\n# déjà vu\n" + content + "\n\n"}
}

func TestNoFileGivesTheDefaults(t *testing.T) {
	file, err := config.Load(t.TempDir())
	check(t, err)
	s, err := file.For("any")
	check(t, err)
	equal(t, file.Default("own"), "own")
	equal(t, s.Parallelism, 16)
	equal(t, s.Apply, config.Apply{When: "merge", Role: "maintainer", BeforeMerge: true, LockTimeout: 2 * time.Minute, StateCopies: 10})
	for _, empty := range []string{"# nothing yet\n", "---\n", "{}", "apply:\nstacks:\nenvironments:\n"} {
		equal(t, settings(t, empty, "any"), s)
	}
}

func TestEnvironmentsAddToTheTopLevel(t *testing.T) {
	const content = `
variables: {size: 1, zone: a}
var_files: [common.tfvars]
files: {./id_rsa: $KEY}
guardrails: {protect: [db.*], max_destroy: 5}
stacks:
  ./app/: {state_key: old, destroy: true, depends_on: [./network]}
environments:
  staging:
    variables:
      # size: 3
    guardrails:
      protect:
  production:
    after: staging
    variables: {size: 2}
    var_files: [production.tfvars]
    files: {id_rsa: "${OTHER}"}
    guardrails: {max_destroy: 0}
    stacks:
      app: {destroy: false}
      extra:
`
	staging, production := settings(t, content, "staging"), settings(t, content, "production")
	equal(t, staging.Variables, map[string]any{"size": 1, "zone": "a"})
	equal(t, staging.Guardrails, config.Guardrails{Protect: []string{"db.*"}, MaxDestroy: new(5)})
	equal(t, staging.Stacks, map[string]config.Stack{"app": {StateKey: "old", Destroy: true, DependsOn: []string{"network"}}})
	equal(t, production.Variables, map[string]any{"size": 2, "zone": "a"})
	equal(t, production.VarFiles, []string{"production.tfvars"})
	equal(t, production.Files, map[string]string{"id_rsa": "OTHER"})
	equal(t, production.Guardrails, config.Guardrails{Protect: []string{"db.*"}, MaxDestroy: new(0)})
	equal(t, production.Stacks, map[string]config.Stack{"app": {StateKey: "old", DependsOn: []string{"network"}}, "extra": {}})
	equal(t, []string{staging.Apply.When, production.Apply.When}, []string{config.OnMerge, config.OnCommand})

	file, err := config.Parse([]byte(content))
	check(t, err)
	equal(t, file.Environments(), []string{"staging", "production"})
	equal(t, file.Default("production"), "staging")
	_, err = file.For("prod")
	says(t, err, `staging, production but not "prod"`)
}

func TestSettingsAsPeopleWriteThem(t *testing.T) {
	const content = `exclude: ["vieux réseau/", './old'] # both kinds of quotes
apply:
  before_merge: no
  message: "[deploy]"
drift: {assignees: ["@ops"]}
checks:
  - name: règle
    run: |
      one
      two
environments:
  staging: &shared
    workspace: default
  production:
    <<: *shared
    branch: 2025
`
	for _, form := range append(saved(t, content), "---\n"+content+"---\n") {
		s := settings(t, form, "production")
		equal(t, s.Exclude, []string{"vieux réseau", "old"})
		equal(t, []any{s.Apply.BeforeMerge, s.Apply.When, s.Branch, s.Workspace}, []any{false, config.OnMessage, "2025", ""})
		equal(t, s.Checks, []config.Check{{Name: "règle", Run: "one\ntwo\n"}})
		equal(t, s.Drift.Assignees, []string{"ops"})
	}
}

func TestVariablesKeepTheirSpelling(t *testing.T) {
	s := settings(t, `variables:
  version: 1.10
  account: 012345670123
  day: 2025-01-31
  huge: 123456789012345678901234567890
  country: no
  plain: [3, -0.5, true, null, .inf]
  ports: {80: web, true: x}
`, "staging")
	equal(t, s.Variables, map[string]any{
		"version": "1.10", "account": "012345670123", "day": "2025-01-31", "huge": "123456789012345678901234567890", "country": "no",
		"plain": []any{3, -0.5, true, nil, ".inf"}, "ports": map[string]any{"80": "web", "true": "x"},
	})
}

func TestMistakesNameTheCause(t *testing.T) {
	for content, wants := range map[string][]string{
		"\ufeff# é\r\napply:\r\n  aprovals: 1\r\nVar-Files:\r\n": {
			`line 3: unknown key "aprovals"; the nearest known key is "approvals"`, `line 4: unknown key "Var-Files"; the nearest known key is "var_files"`,
		},
		"environments:\n  a:\n    stacks: {x: {depends: []}}": {`line 3: unknown key "depends"; the nearest known key is "depends_on"`},
		"approvals: 1":                      {`"approvals"; it belongs under apply`},
		"apply: {depends_on: [a]}":          {"it belongs under stacks.NAME"},
		"drift: {aprovals: 1}":              {`"approvals", which belongs under apply`},
		"guardrails: {autoplan: true}":      {"the keys here are "},
		"- a":                               {"the file must be a map"},
		"exclude: old":                      {"line 1: exclude must be a list"},
		"apply: {role: admin}":              {"one of developer, maintainer, owner"},
		"apply: {message: [deploy]}":        {"quote it"},
		"apply: {lock_timeout: 90}":         {"such as 90s"},
		"apply: {approvals: 0.5}":           {"a whole number"},
		`apply: {merge_after: "true"}`:      {"without quotes"},
		"apply:\n\trole: owner":             {"line 2", "indent with spaces"},
		"branch: a\nbranch: b":              {"line 2", "already defined"},
		"environments:\n  a:\n  a:":         {"line 3", "already defined"},
		"branch: a\n---\nbranch: b":         {"line 2 starts a second YAML document"},
		"branch: a\n# d\xe9j\xe0":           {"save the file as UTF-8"},
		"apply: &a {<<: *a}":                {"contains itself"},
		"var_files: [../x, /etc/y, 'a\\b']": {`"../x" leaves`, `"/etc/y" leaves`, "backslash"},
		"files: {.git/config: A, k: a b}":   {`".git/config" leaves`, `give "k" the name of a file-type CI variable`},
		"stacks: {'a/*': {paths: ['[x']}}":  {"use include for globs", "unclosed"},
		"masking: {patterns: ['(']}\nchecks: [{name: a}]\nparallelism: 0": {"masking.patterns", "a name and a run", "parallelism must be 1"},
		"apply: {when: message}":                            {"apply.message must say"},
		"default_environment: b\nenvironments: {a b: }":     {`default_environment is "b"`, `name "a b"`},
		"environments: {a: {after: b}, b: {after: a}}":      {"a after b after a"},
		"environments: {a: {after: c, workspace: 'x/../'}}": {`after names "c"`, "workspace name"},
	} {
		_, err := config.Parse([]byte(content))
		says(t, err, append(wants, config.FileName)...)
	}
}

func TestAHugeFileIsRefused(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, config.FileName), make([]byte, 1<<20+1), 0o600))
	_, err := config.Load(dir)
	says(t, err, config.FileName, "limit of 1 MiB")
}

func TestSelects(t *testing.T) {
	s := settings(t, "include: [live, 'teams/*/prod']\nexclude: ['**/old']", "staging")
	for dir, want := range map[string]bool{
		"live": true, "live/a/b": true, "lively": false, "teams/x/prod": true, "teams/x/dev": false, "live/old": false, "live/old/a": false, ".": false,
	} {
		if s.Selects(dir) != want {
			t.Errorf("Selects(%q) is not %v", dir, want)
		}
	}
}

func TestAMergeRequestCannotLoosenTheRules(t *testing.T) {
	const rules = `
branch: live
apply: {approvals: 2}
guardrails: {protect: ["*"]}
checks: [{name: a, run: b}]
ignore_attributes: [a.b]
masking: {names: [pin]}
drift: {ignore: [a]}
openstack: {checks: warn}
`
	governed := settings(t, "variables: {mine: 1}\napply: {role: developer}", "staging").GovernedBy(settings(t, rules+"variables: {theirs: 1}", "staging"))
	equal(t, governed, settings(t, rules+"variables: {mine: 1}", "staging"))
}

func TestEachKeySaysWhoMaySetItAndWhetherItIsHashed(t *testing.T) {
	page := read(t, "docs/configuration.md")
	for prefix, kind := range map[string]reflect.Type{"": reflect.TypeFor[config.Settings](), "stacks.*.": reflect.TypeFor[config.Stack]()} {
		for field := range kind.Fields() {
			key, by, hash := prefix+field.Tag.Get("yaml"), field.Tag.Get("by"), field.Tag.Get("hash")
			// GovernedBy does not look into a stack's settings.
			if by != "request" && (by != "branch" || prefix != "") || hash != "yes" && hash != "no" {
				t.Errorf("%s has by:%q and hash:%q", key, by, hash)
			}
			row := regexp.MustCompile(`\n\| ` + map[string]string{"request": "The merge request", "branch": "The protected branch"}[by] + ` \| ` + hash + ` \|.*`)
			if !strings.Contains(row.FindString(page), "`"+key+"`") {
				t.Errorf("docs/configuration.md does not say that %s is by %s, with hash %s", key, by, hash)
			}
		}
	}
}

func TestAStacksEnvGetsNoneOfOurVariables(t *testing.T) {
	for _, env := range []string{"{A: $TOFUBOT_TOKEN}", `{A: "x${TOFUBOT_TOKEN:-}"}`, "{TOFUBOT_BINARY: x}"} {
		_, err := config.Parse([]byte("stacks: {a: {env: " + env + "}}"))
		if err == nil || !strings.Contains(err.Error(), "no other program gets those") {
			t.Errorf("%s: %v", env, err)
		}
	}
}
