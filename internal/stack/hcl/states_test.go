package hcl_test

import (
	"fmt"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/report"
)

func reader(dir, bucket, key string) string {
	return fmt.Sprintf("-- %s/read.tf --\ndata \"terraform_remote_state\" \"x\" {\nbackend = \"s3\"\nconfig = { bucket = %s, key = %s }\n}\n", dir, bucket, key)
}

func TestOrder(t *testing.T) {
	set := discover(t, reader("app", "data.x.y.bucket", `"${var.environment}/db/terraform.tfstate"`)+`
-- app/main.tf --
variable "environment" {}
-- db/main.tf --
module "look" {
  source = "../modules/look"
  names  = ["network", "db"]
}
-- modules/look/main.tf --
variable "names" {}
data "terraform_remote_state" "x" {
  for_each = toset(var.names)
  backend  = "s3"
  config   = { bucket = "state", key = "staging/${each.key}/terraform.tfstate", region = aws.x.y }
}
-- network/main.tf --
-- by-path/main.tf --
data "terraform_remote_state" "x" {
  backend = "local"
  config  = { path = "${path.module}/../network/terraform.tfstate" }
}
-- after/main.tf --
-- skipped/main.tf --
-- .tofubot.yml --
variables: {environment: staging}
exclude: [skipped]
stacks:
  after: {depends_on: [./app, skipped]}
`+reader("alone", `"another-bucket"`, `"staging/db/terraform.tfstate"`), bucket)
	equal(t, paths(set), "network,db,app,after,alone,by-path")
	equal(t, set.Get("after").DependsOn, []string{"app"})
	equal(t, broken(set.Get("after")), "")
	equal(t, set.Dependents("network"), []string{"db", "app", "after", "by-path"})
	equal(t, set.Dependents("db", "app"), []string{"after"})
}

func TestACircleBreaksOnlyItsStacks(t *testing.T) {
	code := reader("b", `"state"`, `"staging/c/terraform.tfstate"`) + "\n-- a/main.tf --\n-- c/main.tf --\n-- d/main.tf --\n-- e/main.tf --\n-- .tofubot.yml --\n"
	set := discover(t, code+"stacks: {a: {depends_on: [b]}, c: {depends_on: [b, d]}, e: {depends_on: [e]}}", bucket)
	equal(t, paths(set), "d,b,c,a,e")
	equal(t, broken(set.Get("a"))+broken(set.Get("d")), "")
	contains(t, broken(set.Get("b")), "circle: b needs c needs b: If b can be applied before c, add independent_of: [c]")
	contains(t, broken(set.Get("c")), "take that out of its depends_on")
	contains(t, broken(set.Get("e")), "e needs e")

	set = discover(t, code+"stacks: {b: {independent_of: [c]}, c: {depends_on: [b]}, d: {independent_of: [typo]}}", bucket)
	equal(t, broken(set.Get("b"))+broken(set.Get("c")), "")
	equal(t, set.Readers("b"), []string{"c"})
	contains(t, broken(set.Get("d")), `independent_of names "typo"`)
}

func TestAStacksOwnSettingsDecideItsStateAndItsInputs(t *testing.T) {
	set := discover(t, s3Stack("app", "bucket = \"b\"\nkey = \"app\"")+`
-- app/eu.tfvars --
-- gcs/main.tf --
terraform {
  backend "gcs" { bucket = "b" }
}
-- new/main.tf --
-- .terraform-version --
1.9.0
-- new/.opentofu-version --
1.10.0
-- .tofubot.yml --
workspace: all
var_files: ["{dir}/{stack}.tfvars"]
stacks:
  eu: {dir: ./app/, workspace: default, backend: {key: "{environment}/{stack}"}, env: {AWS_ACCESS_KEY_ID: $EU_KEY}}
  us: {dir: app, workspace: us}
  same: {dir: app, workspace: us, env: {A: "$UNSET ${OTHER:-x}"}}
  g1: {dir: gcs, backend: {prefix: one}}
  g2: {dir: gcs, backend: {prefix: two}}
  named: {dir: new, workspace: default}
`, bucket, "EU_KEY=k")
	equal(t, paths(set), "eu,g1,g2,named,same,us")
	for name, state := range map[string]string{"eu": "s3://b/staging/eu", "us": "s3://b/env:/us/app", "named": "s3://state/staging/named/terraform.tfstate"} {
		equal(t, set.Get(name).Backend.String(), state)
	}
	equal(t, set.Get("eu").Backend.Settings["access_key"], any("k"))
	equal(t, set.Get("g1").Backend.Pass, map[string]any{"prefix": "one"})
	equal(t, len(set.Get("g1").Findings), 0)
	equal(t, set.Get("us").Findings[0].Kind, report.SharedState)
	contains(t, broken(set.Get("same")), "this job lacks: UNSET:")
	equal(t, set.Get("named").Pin.From, "new/.opentofu-version")
	equal(t, len(set.Get("eu").VarFiles)-len(set.Get("us").VarFiles), 1)
	affects(t, set, map[string]string{".terraform-version": "eu,g1,g2,same,us", "gcs/main.tf": "g1,g2"})
}

func TestStacksThatShareAState(t *testing.T) {
	set := discover(t, s3Stack("a", `key = "staging/b/terraform.tfstate"`)+"-- b/main.tf --\n-- c/main.tf --", bucket)
	shared := report.Refuse(report.SharedState, "state", "s3://state/staging/b/terraform.tfstate")
	equal(t, set.Get("a").Findings, []report.Finding{shared.Listing([]string{"b"})})
	equal(t, set.Get("b").Findings, []report.Finding{shared.Listing([]string{"a"})})
	equal(t, set.Get("c").Findings, nil)
}

func TestEnvironmentsThatShareAState(t *testing.T) {
	fixed, variable := s3Stack("app", `bucket = "state"; key = "k"`), s3Stack("app", `bucket = "state"; key = var.v`)
	for name, c := range map[string]struct{ code, staging, production, variable, with string }{
		"fixed key":        {fixed, "", "", "", "app"},
		"default key":      {s3Stack("app", ""), "", "", "", ""},
		"fixed state_key":  {s3Stack("app", ""), "stacks: {app: {state_key: k}}", "stacks: {app: {state_key: k}}", "", "app"},
		"workspace":        {fixed, "", "workspace: production", "", ""},
		"store":            {fixed, "store: one", "store: two", "", ""},
		"bucket":           {s3Stack("app", `key = "k"`), "", "backend: {bucket: other}", "", ""},
		"left out":         {fixed, "", "exclude: [app]", "", ""},
		"copied folder":    {fixed + s3Stack("copy", `key = "k"`), "include: [app]", "include: [copy]", "", "copy"},
		"equal variables":  {variable, "variables: {v: k}", "variables: {v: k}", "", "app"},
		"other variables":  {variable, "variables: {v: k}", "variables: {v: p}", "", ""},
		"scoped variable":  {variable, "", "", "TF_VAR_v=k", ""},
		"scoped var file":  {variable + "-- ../ci/v --\nv = \"k\"\n", "var_files: [$V]", "var_files: [$V]", "V=$CI/v", ""},
		"scoped workspace": {fixed, "", "", "TF_WORKSPACE=w", ""},
	} {
		t.Run(name, func(t *testing.T) {
			settings := fmt.Sprintf("-- .tofubot.yml --\nenvironments: {staging: {%s}, production: {%s}}", c.staging, c.production)
			var want []report.Finding
			if c.with != "" {
				want = append(want, report.Refuse(report.SharedAcross, "state", "s3://state/k", "environment", "production", "stack", c.with))
			}
			s := discover(t, c.code+settings, bucket, c.variable).Get("app")
			equal(t, s.Findings, want)
			equal(t, broken(s), "")
		})
	}
}

func TestReadingAnotherEnvironment(t *testing.T) {
	const listed = "environments: {staging: , production: {stacks: {db: {state_key: live}}}}"
	for _, c := range []struct{ key, settings, environment string }{
		{"live", listed, "production"},
		{"prod/db/terraform.tfstate", "", "prod"},
		{"staging/db/terraform.tfstate", listed, ""},
		{"other-team/dns.tfstate", listed, ""},
	} {
		var want []report.Finding
		if c.environment != "" {
			want = append(want, report.Find(report.Warning, report.ReadsOtherState, "environment", c.environment, "state", "s3://state/"+c.key))
		}
		set := discover(t, reader("app", `"state"`, `"`+c.key+`"`)+"-- db/main.tf --\n-- .tofubot.yml --\n"+c.settings, bucket)
		equal(t, set.Get("app").Findings, want)
	}
}
