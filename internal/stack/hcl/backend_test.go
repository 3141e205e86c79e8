package hcl_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/stack/hcl"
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
		"DynamoDB's lock":   {`dynamodb_table = "locks"`, "", aws, with(usual, settings{"use_lockfile": nil})},
		"the same, set":     {"", "backend: {dynamodb_table: locks}", aws, with(usual, settings{"use_lockfile": nil, "dynamodb_table": "locks"})},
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
		endpoints                  []any
	}{
		{a + s3Stack("b", `bucket = "one"; key = "b"`) + "-- c/main.tf --", "", "one", []any{nil, "http://rgw"}},
		{a + s3Stack("b", `bucket = "two"; key = "b"`), "", "", nil},
		{a + s3Stack("b", `bucket = "state"; key = "b"`), bucket, "state", []any{nil}},
		{a, bucket, "state", []any{"http://rgw"}},
		{a, bucket + " AWS_ENDPOINT_URL=http://other", "state", []any{nil}},
		{"-- c/main.tf --", "", "", nil},
		{"-- .tofubot.yml --\nbackend: {bucket: set, endpoint: http://set}", "", "set", []any{"http://set"}},
	} {
		place, found := discover(t, c.archive, strings.Fields(c.variables)...).LedgerPlace()
		equal(t, []any{found, place.Bucket, each(place, "endpoint")}, []any{c.bucket != "", c.bucket, c.endpoints})
	}
}

func each(place stack.LedgerPlace, setting string) (values []any) {
	for _, way := range place.Ways {
		values = append(values, way[setting])
	}
	return values
}

func TestTheLedgersSettingsDoNotFollowTheStacksNames(t *testing.T) {
	blocks := []string{`profile = "usual"`, `profile = "usual"; use_lockfile = false`, `profile = "a"`, `profile = "z"; encrypt = true`}
	for first := range blocks {
		archive := ""
		for i, name := range []string{"a", "b", "c", "d"} {
			archive += s3Stack(name, blocks[(first+i)%len(blocks)])
		}
		place, _ := discover(t, archive, bucket).LedgerPlace()
		equal(t, each(place, "profile"), []any{"usual", "z", "a"})
	}
}

func TestOnlySettingsThatTheToolKnowsAreAdded(t *testing.T) {
	const always = "bucket key region skip_credentials_validation skip_metadata_api_check skip_region_validation "
	for tool, want := range map[string]string{
		"tofu 1.10.0":     "use_lockfile use_path_style skip_requesting_account_id skip_s3_checksum",
		"tofu 1.9.1":      "use_path_style skip_requesting_account_id skip_s3_checksum",
		"tofu 1.6.0":      "use_path_style skip_requesting_account_id skip_s3_checksum",
		"terraform 1.9.8": "use_path_style skip_requesting_account_id skip_s3_checksum",
		"terraform 1.6.2": "use_path_style skip_requesting_account_id",
		"terraform 1.5.7": "force_path_style endpoint",
	} {
		root := write(t, "-- main.tf --")
		binary, version, _ := strings.Cut(tool, " ")
		o := options(t, root, bucket, "TOFUBOT_BINARY="+binary, "AWS_ENDPOINT_URL_S3=https://rgw.example")
		o.Version = version
		set, err := hcl.Discover(root, o)
		check(t, err)
		s := set.Get(".")
		equal(t, slices.Sorted(maps.Keys(s.Backend.Pass)), slices.Sorted(strings.FieldsSeq(always+want)))
		equal(t, len(s.Findings) == 1 && s.Findings[0].Kind == report.NoLocking, !strings.Contains(want, "use_lockfile"))
	}
}

func TestBackendConfigOptionsBeatTheBlock(t *testing.T) {
	const files = `-- app/old.tfbackend --
key = "from-${var.v}"
-- shared/old.json --
{"key": "from-json", "endpoints": {"s3": "http://json"}}
-- ../ci/settings --
key = "from-ci"
-- app/broken.hcl --
secret_key = hunter2 hunter2
`
	for arguments, want := range map[string]string{
		"-backend-config=key=old.tfstate":                                    "state old.tfstate <nil>",
		`-upgrade --backend-config "key=a b=c" -backend-config=bucket=other`: "other a b=c <nil>",
		"-backend-config=key=first -backend-config=old.tfbackend":            "state from-north <nil>",
		"-backend-config=../shared/old.json -backend-config=key=last":        "state last map[s3:http://json]",
		"-backend-config=$CI/settings":                                       "state from-ci <nil>",
		`-backend-config='endpoints={s3="http://pair",sts=null}'`:            "state block map[s3:http://pair]",
	} {
		b := discover(t, s3Stack("app", `key = "block"`)+files, bucket, "TF_VAR_v=north", "TF_CLI_ARGS_init="+arguments).Get("app").Backend
		equal(t, fmt.Sprint(b.Bucket, " ", b.Key, " ", b.Settings["endpoints"]), want)
		equal(t, b.Pass["key"], nil)
	}
	for arguments, want := range map[string]string{
		"-backend-config=absent.hcl": "app/absent.hcl", "-backend-config=broken.hcl": "app/broken.hcl:1: The file of -backend-config is not valid",
		`-backend-config="key=open`: "TF_CLI_ARGS_init cannot be split", "-backend-config=../../ci/settings": "leaves the repository",
	} {
		problem := broken(discover(t, s3Stack("app", "")+files, bucket, "TF_CLI_ARGS_init="+arguments).Get("app"))
		contains(t, problem, want)
		equal(t, strings.Contains(problem, "hunter2"), false)
	}

	set := discover(t, s3Stack("app", "")+files+"-- .tofubot.yml --\nenvironments: {staging: {}, production: {}}", bucket, "TF_CLI_ARGS_init=-backend-config=../shared/old.json")
	equal(t, len(set.Affected([]string{"shared/old.json"})["app"]), 1)
	equal(t, len(set.Get("app").Findings), 0) // production's options are out of sight, so no state is known to be shared
}

func TestTheBackendsIdentityIsKnownOrTheStackFails(t *testing.T) {
	contains(t, broken(discover(t, s3Stack("app", "assume_role = { role_arn = var.v }"), bucket).Get("app")), "Cannot work out the S3 backend's assume_role")

	root := write(t, s3Stack("app", `assume_role = { role_arn = "r", external_id = null }; shared_config_files = ["../aws.ini", "~/own"]; custom_ca_bundle = "ca.pem"`))
	s := discoverAt(t, root, bucket).Get("app")
	equal(t, broken(s), "")
	equal(t, []any{s.Backend.Settings["shared_config_files"], s.Backend.Settings["custom_ca_bundle"]}, []any{[]any{root + "/aws.ini", "~/own"}, root + "/app/ca.pem"})
}
