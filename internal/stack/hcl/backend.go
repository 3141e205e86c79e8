package hcl

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

const (
	s3    = "s3"
	local = "local"
	http  = "http"
)

func (e *environment) workspace() string {
	if name := cmp.Or(e.own.Workspace, e.Settings.Workspace, e.Getenv("TF_WORKSPACE")); name != "default" {
		return name
	}
	return ""
}

func (e *environment) workspaceValue() cty.Value {
	if e.foreign && e.own.Workspace+e.Settings.Workspace+e.env["TF_WORKSPACE"] == "" && e.workspace() != "" {
		return cty.UnknownVal(cty.String)
	}
	return cty.StringVal(cmp.Or(e.workspace(), "default"))
}

func (s *scope) backend() (stack.Backend, []report.Diagnostic) {
	kind, written, where := s.backendBlock()
	b := stack.Backend{Type: cmp.Or(kind, s3), Add: kind == ""}
	if b.Add && s.env.unit != nil {
		return stack.Backend{Type: local}, nil
	}
	if b.Add && s.env.Settings.State == config.StateInGitLab {
		b.Type = http
	}
	given, problems := s.backendConfig()
	own := s.env.ownBackend()
	written = merged(written, given, own)
	_, hasBucket := written["bucket"]
	if _, hasKey := written["key"]; b.Type == s3 && (b.Add || !hasBucket || !hasKey) && s.env.unit == nil {
		b.Pass = s.env.complete(written)
	}
	if len(own) > 0 {
		b.Pass = merged(b.Pass, own)
	}
	b.Settings = merged(written, b.Pass)
	var unknown []string
	for _, name := range stack.ConnectionSettings {
		if value, set := b.Settings[name]; set && holdsUnknown(value) {
			unknown = append(unknown, name)
		}
	}
	maps.DeleteFunc(b.Settings, func(_ string, value any) bool { return value == nil })
	if b.Type == http {
		problems = append(problems, s.env.placeInGitLab(&b, written, where)...)
	}
	if b.State = s.env.otherState(b, written); b.Type != s3 || len(problems) > 0 {
		return b, problems
	}
	s.env.addConnection(b.Settings)
	s.anchorFiles(b.Settings)
	const giveValues = "Give the variables that they use a value in a var file, in TF_VAR_*, in TOFUBOT_ENV_FILE or in " + config.FileName
	switch bucket, key := stringAt(b.Settings, "bucket"), stringAt(b.Settings, "key"); {
	case bucket != "" && key != "":
		b.Bucket, b.Key = bucket, objectKey(b.Settings, s.env.workspace())
	case b.Add:
		return stack.Backend{Type: local}, nil
	case s.env.unit != nil:
		return b, []report.Diagnostic{problemAt(where, "Cannot work out the S3 backend's bucket and key",
			"Give both in the unit's remote_state, with no output of another unit. If they are there, see what `terragrunt render` says in its folder.")}
	case bucket == "" && !hasBucket:
		return b, []report.Diagnostic{problemAt(where, "The S3 backend names no bucket",
			"Set TOFUBOT_STATE_BUCKET, or backend.bucket in "+config.FileName+", or bucket in this block.")}
	default:
		return b, []report.Diagnostic{problemAt(where, "Cannot work out the S3 backend's bucket and key",
			giveValues+", or leave them out of the block to have them completed.")}
	}
	b.Locks = stringAt(b.Settings, "use_lockfile") == "true"
	b.CannotLock = !b.LocksElsewhere() && !s.env.takes("use_lockfile")
	if len(unknown) > 0 {
		return b, []report.Diagnostic{problemAt(where, "Cannot work out the S3 backend's "+strings.Join(unknown, ", "),
			"tofubot needs these settings to reach the state as the tool does. "+giveValues+".")}
	}
	return b, nil
}

// backendBlock returns the backend's type, which is empty if nothing gives one, and its settings.
func (s *scope) backendBlock() (kind string, settings map[string]any, where hcl.Range) {
	block := s.module.backend
	if u := s.env.unit; u != nil && !s.env.prepared {
		where.Filename = path.Join(s.env.dir, "terragrunt.hcl")
		block = cmp.Or(generatedBackend(u), s.env.repo.module(s.env.dir).backend, block)
		kind, settings = u.Backend, u.BackendConfig
	}
	if block != nil {
		kind, settings = cmp.Or(kind, strings.Join(block.Labels, ""), block.Type), merged(s.settingsIn(block.Body), settings)
		where = cmp.Or(where, block.TypeRange)
	}
	return kind, settings, where
}

func generatedBackend(u *stack.Unit) *hclsyntax.Block {
	for _, name := range slices.Sorted(maps.Keys(u.Generated)) {
		if body, diagnostics := parse(name, []byte(u.Generated[name])); stack.IsCode(name, false) && !diagnostics.HasErrors() {
			if blocks := slices.Concat(nested(body.Blocks, "terraform", "backend"), nested(body.Blocks, "terraform", "cloud")); len(blocks) > 0 {
				return blocks[0]
			}
		}
	}
	return nil
}

// ownBackend returns the stack's backend setting.
func (e *environment) ownBackend() map[string]any {
	own := merged(e.own.Backend)
	for name, value := range own {
		if template, isText := value.(string); isText {
			own[name] = e.fill(template)
		}
	}
	maps.DeleteFunc(own, func(_ string, value any) bool { return value == nil })
	return own
}

// connectionVariables are those that stand for a setting of the S3 backend. The first that is set counts.
var connectionVariables = [][2]string{
	{"AWS_ACCESS_KEY_ID", "access_key"}, {"AWS_SECRET_ACCESS_KEY", "secret_key"}, {"AWS_SESSION_TOKEN", "token"}, {"AWS_PROFILE", "profile"},
	{"AWS_REGION", "region"}, {"AWS_DEFAULT_REGION", "region"}, {"AWS_CA_BUNDLE", "custom_ca_bundle"},
	{"AWS_ENDPOINT_URL_S3", "endpoint"}, {"AWS_S3_ENDPOINT", "endpoint"}, {"AWS_ENDPOINT_URL", "endpoint"},
	{"AWS_SHARED_CREDENTIALS_FILE", "shared_credentials_file"},
}

// addConnection has tofubot reach the state as the tool will, with the stack's own variables.
func (e *environment) addConnection(settings map[string]any) {
	for _, pair := range connectionVariables {
		if value := e.env[pair[0]]; value != "" && settings[pair[1]] == nil {
			settings[pair[1]] = value
		}
	}
}

func holdsUnknown(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), holdsUnknown)
	case []any:
		return slices.ContainsFunc(value, holdsUnknown)
	}
	return value == nil
}

// anchorFiles makes the backend's paths start at the stack's folder, where the tool runs.
func (s *scope) anchorFiles(settings map[string]any) {
	anchor := func(value any) any {
		if file, _ := value.(string); file != "" && !strings.ContainsAny(file[:1], "/~$") {
			return s.env.repo.abs(path.Join(s.stack, file))
		}
		return value
	}
	for _, name := range []string{"custom_ca_bundle", "shared_config_files", "shared_credentials_file", "shared_credentials_files"} {
		if files, isList := settings[name].([]any); isList {
			files = slices.Clone(files)
			for i := range files {
				files[i] = anchor(files[i])
			}
			settings[name] = files
		} else if settings[name] != nil {
			settings[name] = anchor(settings[name])
		}
	}
	const web, token = "assume_role_with_web_identity", "web_identity_token_file"
	if identity, _ := settings[web].(map[string]any); identity[token] != nil {
		settings[web] = merged(identity, map[string]any{token: anchor(identity[token])})
	}
}

// settingsIn leaves out what is null, and has nil for what is unknown.
func (s *scope) settingsIn(body *hclsyntax.Body) map[string]any {
	settings := map[string]any{}
	for name := range body.Attributes {
		if value := s.argument(body, name, nil); !value.IsNull() {
			settings[name] = setting(value)
		}
	}
	for _, block := range body.Blocks {
		settings[block.Type] = s.settingsIn(block.Body)
	}
	return settings
}

// setting is plain, less the fields that are null.
func setting(value cty.Value) any {
	if !hasFields(value) {
		return plain(value)
	}
	fields := map[string]any{}
	for name, field := range value.AsValueMap() {
		if !field.IsNull() {
			fields[name] = setting(field)
		}
	}
	return fields
}

func objectKey(settings map[string]any, workspace string) string {
	key := stringAt(settings, "key")
	if workspace == "" || workspace == "default" {
		return key
	}
	prefix := "env:"
	if settings["workspace_key_prefix"] != nil {
		prefix = stringAt(settings, "workspace_key_prefix")
	}
	return path.Join(prefix, workspace, key)
}
