package stack_test

import (
	"maps"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/stack"
)

const bucket = "TOFUBOT_STATE_BUCKET=state"

// s3Stack is a stack whose backend block holds the settings, which ";" separates.
func s3Stack(dir, settings string) string {
	return "-- " + dir + "/main.tf --\nvariable \"v\" {}\nterraform {\nbackend \"s3\" {\n" + strings.ReplaceAll(settings, ";", "\n") + "\n}\n}\n"
}

func TestBackendIsCompleted(t *testing.T) {
	type settings = map[string]any
	const aws, key = "AWS_REGION=eu-west-1", "staging/app/terraform.tfstate"
	usual := settings{"bucket": "state", "key": key, "use_lockfile": true}
	with := func(base, more settings) settings {
		all := maps.Clone(base)
		maps.Copy(all, more)
		maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
		return all
	}
	other := with(usual, settings{
		"use_path_style": true, "skip_credentials_validation": true, "skip_region_validation": true,
		"skip_requesting_account_id": true, "skip_metadata_api_check": true, "skip_s3_checksum": true,
	})
	for name, c := range map[string]struct {
		block, config, variables string
		pass                     settings
	}{
		"complete":          {`bucket = "b"; key = "k"`, "{backend: {region: r}, stacks: {app: {state_key: x}}}", "", nil},
		"AWS":               {"", "", aws, usual},
		"AWS endpoint":      {"", "", aws + " AWS_ENDPOINT_URL_S3=https://s3.eu-west-1.amazonaws.com", usual},
		"other endpoint":    {"", "", aws + " AWS_ENDPOINT_URL=https://rgw.example", other},
		"block's endpoint":  {`endpoints = { s3 = "https://rgw.example" }`, "backend: {endpoint: x}", aws, other},
		"no region":         {"", "", "AWS_ENDPOINT_URL_S3=https://rgw.example", with(other, settings{"region": "us-east-1"})},
		"wrapper sets all":  {"", "", "", other},
		"OpenStack region":  {"", "", "AWS_REGION=eqiad1-r", other},
		"old path style":    {"force_path_style = true", "", "", with(other, settings{"use_path_style": nil})},
		"block wins":        {`bucket = "b"; use_lockfile = false`, "backend: {bucket: c, use_lockfile: true}", aws, settings{"key": key}},
		"unknown is there":  {"use_lockfile = var.v", "", aws, with(usual, settings{"use_lockfile": nil})},
		"null is not there": {"key = null", "", aws, usual},
		"settings": {"", `{backend: {bucket: "b-{environment}", use_lockfile: false}, stacks: {app: {state_key: "old/{environment}.tfstate"}}}`, aws,
			settings{"bucket": "b-staging", "key": "old/staging.tfstate", "use_lockfile": false}},
	} {
		t.Run(name, func(t *testing.T) {
			s := discover(t, s3Stack("app", c.block)+"-- .tofubot.yml --\n"+c.config, append(strings.Fields(c.variables), bucket)...).Get("app")
			equal(t, s.Backend.Pass, c.pass)
			equal(t, s.Backend.Locks, c.pass["use_lockfile"] == true)
			equal(t, s.Backend.Add, false)
			equal(t, broken(s), "")
		})
	}
}

func TestWhereTheStateIs(t *testing.T) {
	for _, c := range []struct{ archive, variables, want string }{
		{"-- main.tf --", "", "local  "},
		{"-- main.tf --", bucket, "add s3 state staging/terraform.tfstate"},
		{"-- a b/é/main.tf --", bucket + " TOFUBOT_ENVIRONMENT=production", "add s3 state production/a b/é/terraform.tfstate"},
		{"-- main.tf --\nterraform {\nbackend \"local\" {}\n}", bucket, "local  "},
		{"-- main.tf --\nterraform {\ncloud {}\n}", bucket, "cloud  "},
		{`-- main.tf.json --` + "\n" + `{"terraform": [{"backend": {"s3": {"bucket": "b", "key": "k"}}}]}`, bucket, "s3 b k"},
		{s3Stack(".", `bucket = "b-${var.v}"; key = "k"`), "TF_VAR_v=north", "s3 b-north k"},
		{s3Stack(".", `key = "k"`) + "-- .tofubot.yml --\nworkspace: blue", bucket, "s3 state env:/blue/k"},
		{s3Stack(".", `key = "k"; workspace_key_prefix = "w"`), bucket + " TF_WORKSPACE=blue", "s3 state w/blue/k"},
	} {
		b := discover(t, c.archive, strings.Fields(c.variables)...).Stacks[0].Backend
		equal(t, map[bool]string{true: "add "}[b.Add]+b.Type+" "+b.Bucket+" "+b.Key, c.want)
	}
	contains(t, broken(discover(t, s3Stack(".", "")).Get(".")), "main.tf:3: The S3 backend names no bucket: Set TOFUBOT_STATE_BUCKET")
	contains(t, broken(discover(t, s3Stack(".", "key = var.v"), bucket).Get(".")), "Cannot work out")
}

func TestTheLedgersBucket(t *testing.T) {
	a := s3Stack("a", `bucket = "one"; key = "a"; endpoint = "http://rgw"`)
	for _, c := range []struct {
		archive, variables, bucket string
		endpoint                   any
	}{
		{a + s3Stack("b", `bucket = "one"; key = "b"`) + "-- c/main.tf --", "", "one", "http://rgw"},
		{a + s3Stack("b", `bucket = "two"; key = "b"`), "", "", nil},
		{a, bucket, "state", "http://rgw"},
		{a, bucket + " AWS_ENDPOINT_URL=http://other", "state", nil},
		{"-- c/main.tf --", "", "", nil},
		{"-- .tofubot.yml --\nbackend: {bucket: set, endpoint: http://set}", "", "set", "http://set"},
	} {
		b, found := discover(t, c.archive, strings.Fields(c.variables)...).Bucket()
		equal(t, []any{found, b.Bucket, b.Settings["endpoint"]}, []any{c.bucket != "", c.bucket, c.endpoint})
	}
	b, _ := discover(t, a).Bucket()
	equal(t, b, stack.Backend{Type: "s3", Bucket: "one", Settings: map[string]any{"bucket": "one", "endpoint": "http://rgw"}})
}
