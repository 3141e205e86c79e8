package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

const dsnWithPassword = `"connect app ${var.db_password} db"`

func app(code string) files { return files{"app/main.tf": code} }

// unmarkedVault is a data source whose result has no marks.
func unmarkedVault(s *sandbox.Sandbox, value string) string {
	s.WriteCloud("vault", `{"password":"`+value+`"}`)
	return fmt.Sprintf("data \"external\" \"vault\" { program = [\"cat\", %q] }\n", s.CloudPath("vault"))
}

func manyPasswords(count int) (string, sandbox.Option) {
	var pairs []string
	for i := range count {
		pairs = append(pairs, fmt.Sprintf(`"u%03d":"Hu5h-%03d"`, i, i))
	}
	return "variable \"passwords\" { type = map(string) }\n", sandbox.Var("TF_VAR_passwords", "{"+strings.Join(pairs, ",")+"}")
}

// planOfChange deploys one value and returns the plan for another.
func planOfChange(t *testing.T, before, after string) string {
	s := start(t)
	s.Deploy(app(holds("x", before)))
	return reviewed(s, app(holds("x", after))).LastPlan()
}

func TestTheOldValueOfAGuessedSecretStaysHidden(t *testing.T) {
	s := start(t)
	s.Deploy(app(unmarkedVault(s, "first-Hu5h") + holds("dsn", `"connect app ${data.external.vault.result.password} db"`)))
	unmarkedVault(s, "second-Hu5h")
	s.Drift().Want(2)
	wantHidden(t, s, "Hu5h")
}

func TestOldSecretsInATextWithOverFiftyStayHidden(t *testing.T) {
	s := start(t)
	variable, passwords := manyPasswords(51)
	s.Deploy(app(passwordVariable+variable+holds("db", `{ dsn = `+dsnWithPassword+`, users = join("\n", [for u, p in var.passwords : "${u} ${p}"]) }`)),
		password("first-Hu5h"), passwords)
	s.Open(app(passwordVariable + holds("db", `{ dsn = `+dsnWithPassword+` }`))).Plan(password("first-Hu5h")).Want(0)
	wantHidden(t, s, "Hu5h")
}

func TestOldSecretsPastTwoHundredPlacesStayHidden(t *testing.T) {
	s := start(t)
	variable, passwords := manyPasswords(201)
	s.Deploy(app(variable+holds("users", `[for u, p in var.passwords : "adduser ${u} ${p}"]`)), passwords)
	reviewed(s, app(holds("users", "[]")))
	wantHidden(t, s, "Hu5h")
}

func TestAnOldSecretStaysHiddenAfterStateMv(t *testing.T) {
	s := start(t)
	s.Deploy(app(passwordVariable+holds("a", dsnWithPassword)), password("first-Hu5h"))
	key := sandbox.Key("staging", "app")
	s.S3.Put(key, regexp.MustCompile(`"name": ?"a"`).ReplaceAll(s.S3.Get(key), []byte(`"name":"b"`)))
	reviewed(s, app(holds("b", `"socket"`)))
	wantHidden(t, s, "Hu5h")
}

func TestAModulesSensitiveOutputIsHiddenWhereItCameFrom(t *testing.T) {
	s := start(t)
	s.WriteCloud("login", "first-Hu5h")
	reviewed(s, files{
		"app/main.tf": "module \"m\" { source = \"./m\" }\n",
		"app/m/main.tf": fmt.Sprintf("data \"local_file\" \"f\" { filename = %q }\n", s.CloudPath("login")) +
			"output \"login\" {\n  sensitive = true\n  value = data.local_file.f.content\n}\n" + holds("in", `"login ${data.local_file.f.content}"`),
	})
	wantHidden(t, s, "Hu5h")
}

func TestAChecksumInsideATextIsHidden(t *testing.T) {
	s := start(t)
	s.Open(app(passwordVariable + holds("helm", `yamlencode({ "checksum/config" = sha256("pw ${var.db_password}") })`))).Plan(password("first-Hu5h")).Want(0)
	wantHidden(t, s, checksums("pw first-Hu5h")...)
}

func TestAChecksumBesideItsSecretIsHidden(t *testing.T) {
	s := start(t)
	s.Open(app(passwordVariable + holds("x", `{ cmd = `+dsnWithPassword+`, sum = sha1("a${var.db_password}") }`))).Plan(password("first-Hu5h")).Want(0)
	wantHidden(t, s, checksums("afirst-Hu5h")...)
}

func TestTheChecksumsOfATextWithAGuessedSecretAreHidden(t *testing.T) {
	s := start(t)
	vault := unmarkedVault(s, "first-Hu5h")
	s.Deploy(app(vault + fmt.Sprintf("resource \"local_file\" \"f\" {\n  filename = %q\n", s.CloudPath("f")) +
		"  content = \"password=${data.external.vault.result.password}\"\n}\n"))
	reviewed(s, app(vault))
	wantHidden(t, s, checksums("password=first-Hu5h")...)
}

func TestAChecksumThatAnotherStacksSecretGoesIntoIsHidden(t *testing.T) {
	s := start(t)
	s.Deploy(files{"db/main.tf": passwordVariable + "output \"o\" {\n  sensitive = true\n  value = var.db_password\n}\n"}, password("first-Hu5h"))
	reviewed(s, app(reads(s, "db")+holds("x", `sha256(jsonencode({ login = data.terraform_remote_state.up.outputs.o }))`)))
	wantHidden(t, s, checksums(`{"login":"first-Hu5h"}`)...)
}

func TestALineWhoseHiddenPartChangesIsNotShownAsUnchanged(t *testing.T) {
	plan := planOfChange(t, `"#!/bin/sh\necho one\ncurl https://x/?token=$T&env=staging\n"`, `"#!/bin/sh\necho two\ncurl https://x/?token=$T&env=production\n"`)
	if !regexp.MustCompile(`(?m)^[+~] +curl`).MatchString(plan) {
		t.Errorf("the curl line changes, and is not marked:\n%s", plan)
	}
}

func TestTheBranchThatAnOIDCPolicyTrustsIsShown(t *testing.T) {
	policy := func(sub string) string {
		return `jsonencode({ Condition = { StringLike = { "token.actions.githubusercontent.com:sub" = "` + sub + `" } } })`
	}
	wantText(t, planOfChange(t, policy("repo:org/app:ref:refs/heads/main"), policy("repo:org/*")), "repo:org/*")
}

func TestTheARNThatAContainerReadsIsShown(t *testing.T) {
	task := func(name string) string {
		return `jsonencode([{ secrets = [{ name = "DB_PASSWORD", valueFrom = "arn:aws:ssm:eu-west-1:1:parameter/` + name + `" }] }])`
	}
	wantText(t, planOfChange(t, task("staging"), task("production")), "parameter/production")
}

func TestASecretsNameInYAMLIsShown(t *testing.T) {
	volume := func(name string) string {
		return `yamlencode({ volumes = [{ secret = { secretName = "` + name + `" } }] })`
	}
	wantText(t, planOfChange(t, volume("cert-staging"), volume("cert-production")), "cert-production")
}

func TestADescriptionThatStartsWithBasicIsShown(t *testing.T) {
	s := start(t)
	wantText(t, reviewed(s, app(holds("x", `"Basic infrastructure alerts"`))).LastPlan(), "Basic infrastructure alerts")
}

func TestAnInstanceWithNoSecretShowsItsOldValue(t *testing.T) {
	s := start(t)
	code := func(port string) files {
		return app(passwordVariable + "resource \"terraform_data\" \"m\" {\n  for_each = { a = " + dsnWithPassword + ", b = \"port " + port + " open\" }\n  input = each.value\n}\n")
	}
	s.Deploy(code("443"), password("first-Hu5h"))
	mr := s.Open(code("22"))
	mr.Plan(password("first-Hu5h")).Want(0)
	wantText(t, mr.LastPlan(), "port 443 open")
}

func TestACommitBesideASecretIsShownAsAnOldValue(t *testing.T) {
	s := start(t)
	code := func(commit string) files {
		return app(passwordVariable + holds("vm", `{ commit = "`+commit+`", pw = var.db_password }`))
	}
	const old = "7692c3ad3540bb803c020b3aee66cd8887123234"
	s.Deploy(code(old), password("first-Hu5h"))
	mr := s.Open(code("3fc4ccfe745870e2c0d99f71f30ff0656c8dedd4"))
	mr.Plan(password("first-Hu5h")).Want(0)
	wantText(t, mr.LastPlan(), old)
}

func TestAnUnchangedSecretIsNotSaidToDiffer(t *testing.T) {
	s := start(t)
	code := func(size string) files {
		return app(passwordVariable + holds("trigger", `sha256("size `+size+` ${var.db_password}")`))
	}
	s.Deploy(code("small"), password("first-Hu5h"))
	mr := s.Open(code("large"))
	mr.Plan(password("first-Hu5h")).Want(0)
	wantNoText(t, mr.LastPlan(), "is not the one in the state")
}
