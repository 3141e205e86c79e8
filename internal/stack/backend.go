package stack

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
)

const (
	s3    = "s3"
	local = "local"
)

// Backend says where a stack's state is.
type Backend struct {
	// Type is "s3", "local", "cloud" or any other backend's name.
	Type string
	// Add is set where the code has no backend block, and needs an override with an empty s3 one.
	Add    bool
	Bucket string
	Key    string // of the object, with the workspace's prefix
	// Pass holds the settings that the block lacks, for -backend-config.
	Pass map[string]any
	// Settings holds the block's known settings, and Pass.
	Settings map[string]any
	Locks    bool // use_lockfile
}

// LocksElsewhere reports whether the state's lock, if it has one, is not an object beside it in S3.
func (b Backend) LocksElsewhere() bool { return b.Type != "s3" || b.Settings["dynamodb_table"] != nil }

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

func (s *scope) backend() (Backend, []report.Diagnostic) {
	block := s.module.backend
	b := Backend{Type: s3, Add: block == nil}
	var written map[string]any
	if block != nil {
		b.Type, written = cmp.Or(strings.Join(block.Labels, ""), block.Type), s.settingsIn(block.Body)
	}
	_, hasBucket := written["bucket"]
	if _, hasKey := written["key"]; b.Type == s3 && (!hasBucket || !hasKey) {
		b.Pass = s.env.complete(s.stack, written)
	}
	b.Settings = merged(written, b.Pass)
	for name, value := range b.Settings {
		if value == nil {
			delete(b.Settings, name)
		}
	}
	if b.Type != s3 {
		return b, nil
	}
	bucket, key := stringAt(b.Settings, "bucket"), stringAt(b.Settings, "key")
	switch {
	case bucket != "" && key != "":
		b.Bucket, b.Key = bucket, objectKey(b.Settings, s.env.workspace())
		b.Locks = stringAt(b.Settings, "use_lockfile") == "true"
		return b, nil
	case block == nil:
		return Backend{Type: local}, nil
	case bucket == "" && !hasBucket:
		return b, []report.Diagnostic{problemAt(block.TypeRange, "The S3 backend names no bucket",
			"Set TOFUBOT_STATE_BUCKET, or backend.bucket in "+config.FileName+", or bucket in this block.")}
	}
	return b, []report.Diagnostic{problemAt(block.TypeRange, "Cannot work out the S3 backend's bucket and key",
		"Give the variables that they use a value in a var file, in TF_VAR_* or in "+config.FileName+
			", or leave them out of the block to have them completed.")}
}

// settingsIn leaves out what is null, and has nil for what is unknown.
func (s *scope) settingsIn(body *hclsyntax.Body) map[string]any {
	settings := map[string]any{}
	for name := range body.Attributes {
		if value := s.argument(body, name, nil); !value.IsNull() {
			settings[name] = plain(value)
		}
	}
	for _, block := range body.Blocks {
		settings[block.Type] = s.settingsIn(block.Body)
	}
	return settings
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

var (
	awsRegion   = regexp.MustCompile(`^(af|ap|ca|cn|eu|eusc|il|me|mx|sa|us)(-[a-z]+)+-\d+$`)
	awsEndpoint = regexp.MustCompile(`\.(amazonaws\.(com|com\.cn|eu)|api\.aws)(:\d+)?(/|$)`)

	// otherStores are what the tool needs for an S3 service that is not Amazon's.
	otherStores = map[string]any{
		"use_path_style": true, "skip_credentials_validation": true, "skip_region_validation": true,
		"skip_requesting_account_id": true, "skip_metadata_api_check": true, "skip_s3_checksum": true,
	}
	// twins are an old and a new name of one setting. The tool refuses to get both.
	twins = map[string]string{
		"use_path_style": "force_path_style", "force_path_style": "use_path_style",
		"endpoints": "endpoint", "endpoint": "endpoints",
	}
)

// complete returns the S3 settings that a block lacks.
func (e *environment) complete(stack string, written map[string]any) map[string]any {
	pass := map[string]any{}
	offer := func(settings map[string]any) {
		present := merged(pass, written)
		for name, value := range settings {
			_, has := present[name]
			if _, hasTwin := present[twins[name]]; !has && !hasTwin && value != nil && value != "" {
				pass[name] = value
			}
		}
	}
	key := cmp.Or(e.Settings.Stacks[stack].StateKey, stringAt(e.Settings.Backend, "key"), "{environment}/{stack}/terraform.tfstate")
	offer(map[string]any{
		"key":    path.Clean(e.fill(key, stack)),
		"bucket": cmp.Or(e.fill(stringAt(e.Settings.Backend, "bucket"), stack), e.Bucket),
	})
	offer(e.Settings.Backend)
	offer(map[string]any{"use_lockfile": true})

	settings := merged(pass, written)
	endpoint := e.endpoint(settings)
	region := cmp.Or(stringAt(settings, "region"), e.Getenv("AWS_REGION"), e.Getenv("AWS_DEFAULT_REGION"))
	// With no endpoint in sight, a wrapper script may still set one.
	if endpoint == "" && !awsRegion.MatchString(region) || endpoint != "" && !awsEndpoint.MatchString(endpoint) {
		offer(otherStores)
		if endpoint != "" && cmp.Or(region, stringAt(settings, "profile"), e.Getenv("AWS_PROFILE")) == "" {
			offer(map[string]any{"region": "us-east-1"}) // the tool insists on one, and such stores take this
		}
	}
	return pass
}

func (e *environment) endpoint(settings map[string]any) string {
	endpoints, _ := settings["endpoints"].(map[string]any)
	return cmp.Or(stringAt(endpoints, s3), stringAt(settings, "endpoint"),
		e.Getenv("AWS_ENDPOINT_URL_S3"), e.Getenv("AWS_S3_ENDPOINT"), e.Getenv("AWS_ENDPOINT_URL"))
}
