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
)

func (e *environment) workspace() string {
	if name := cmp.Or(e.Settings.Workspace, e.Getenv("TF_WORKSPACE")); name != "default" {
		return name
	}
	return ""
}

func (e *environment) workspaceValue() cty.Value {
	if e.foreign && e.workspace() != e.Settings.Workspace {
		return cty.UnknownVal(cty.String)
	}
	return cty.StringVal(cmp.Or(e.workspace(), "default"))
}

func (s *scope) backend() (stack.Backend, []report.Diagnostic) {
	block := s.module.backend
	b := stack.Backend{Type: s3, Add: block == nil}
	var written map[string]any
	var where hcl.Range
	if block != nil {
		b.Type, written, where = cmp.Or(strings.Join(block.Labels, ""), block.Type), s.settingsIn(block.Body), block.TypeRange
	}
	given, problems := s.backendConfig()
	written = merged(written, given)
	_, hasBucket := written["bucket"]
	if _, hasKey := written["key"]; b.Type == s3 && (b.Add || !hasBucket || !hasKey) {
		b.Pass = s.env.complete(s.stack, written)
	}
	b.Settings = merged(written, b.Pass)
	unknown := slices.DeleteFunc(slices.Clone(stack.ConnectionSettings), func(name string) bool {
		value, set := b.Settings[name]
		return !set || !holdsUnknown(value)
	})
	maps.DeleteFunc(b.Settings, func(_ string, value any) bool { return value == nil })
	b.MayBeInGitLab = b.Type == "http" && (stringAt(written, "address") == "" || strings.Contains(stringAt(written, "address"), "/terraform/state/"))
	if b.State = s.env.otherState(b, written); b.Type != s3 || len(problems) > 0 {
		return b, problems
	}
	s.anchorFiles(b.Settings)
	const giveValues = "Give the variables that they use a value in a var file, in TF_VAR_*, in TOFUBOT_ENV_FILE or in " + config.FileName
	switch bucket, key := stringAt(b.Settings, "bucket"), stringAt(b.Settings, "key"); {
	case bucket != "" && key != "":
		b.Bucket, b.Key = bucket, objectKey(b.Settings, s.env.workspace())
	case block == nil:
		return stack.Backend{Type: local}, nil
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
