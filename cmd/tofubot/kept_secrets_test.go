package main

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

const passwordVariable = "variable \"db_password\" {}\n"

func password(value string) sandbox.Option { return sandbox.Var("TF_VAR_db_password", value) }

func checksums(text string) (all []string) {
	a, b, c, d := md5.Sum([]byte(text)), sha1.Sum([]byte(text)), sha256.Sum256([]byte(text)), sha512.Sum512([]byte(text))
	for _, sum := range [][]byte{a[:], b[:], c[:], d[:]} {
		all = append(all, hex.EncodeToString(sum), base64.RawStdEncoding.EncodeToString(sum))
	}
	return all
}

func TestAnotherStacksSensitiveOutputIsHidden(t *testing.T) {
	s := start(t)
	db := func(value string) files {
		return files{"db/main.tf": "output \"login\" {\n  sensitive = true\n  value = " + value + "\n}\n" + output("host", `"db.example.org"`)}
	}
	s.WriteCloud("login", "first-Hu5h")
	s.Deploy(db(s.CloudData("login")))
	const outputs = "data.terraform_remote_state.up.outputs"
	mr := s.Deploy(files{"app/main.tf": reads(s, "db") + holds("dsn", `"${`+outputs+`.host} as ${`+outputs+`.login}"`) + output("copy", outputs+".login")})
	wantText(t, only(t, mr.Plans()), `"db.example.org as (secret)"`)

	s.WriteCloud("login", "second-Hu5h")
	rotation := reviewed(s, db("trimspace("+s.CloudData("login")+")"))
	rotation.Merge().Run().Want(3, "`db` was applied")
	rotation.Command("/apply").Want(0)
	wantEqual(t, "the value", s.State("app").Input("dsn"), any("db.example.org as second-Hu5h"))

	s.Open(files{"app/broken.tf": output("number", "tonumber("+outputs+".login)")}).Plan().Want(1, "cannot convert")
	wantHidden(t, s, "Hu5h")
}

func TestASecretThatOnlyTheApplyJobHas(t *testing.T) {
	s := start(t)
	s.GitLab.SetVariable(gitlabtest.Variable{Key: "TF_VAR_db_password", Value: "real-Hu5h", Protected: true})
	code := func(size string) files {
		return files{"app/main.tf": "variable \"db_password\" { default = \"changeme\" }\nlocals { dsn = \"connect app ${var.db_password} db\" }\n" +
			holds("dsn", "local.dsn") + holds("reader", "terraform_data.dsn.output") + output("read", "terraform_data.dsn.output") +
			holds("server", `{ size = "`+size+`", user_data = base64encode("#!/bin/sh\nlogin ${var.db_password}\n"), env = [{ dsn = local.dsn }] }`)}
	}
	wantText(t, only(t, s.Deploy(code("small")).Plans()), "`db_password`", "its default")
	mr := s.Deploy(code("large"))
	wantText(t, only(t, mr.Plans()), "`db_password`", "is not the one in the state", "applies the rest", "connect app (secret) db")
	wantText(t, only(t, mr.Answers()), "1 updated")
	wantEqual(t, "the value", s.State("app").Input("dsn"), any("connect app real-Hu5h db"))

	// A rotation that only the apply job sees was shown as a change of the secret, and is applied.
	s.GitLab.SetVariable(gitlabtest.Variable{Key: "TF_VAR_db_password", Value: "rotated-Hu5h", Protected: true})
	s.Deploy(code("huge"))
	wantEqual(t, "the value", s.State("app").Input("dsn"), any("connect app rotated-Hu5h db"))
	wantHidden(t, s, "Hu5h", base64.StdEncoding.EncodeToString([]byte("#!/bin/sh\nlogin real-Hu5h\n")))
}

func TestEncodedSecretsAreHiddenAndTheRestIsShown(t *testing.T) {
	s := start(t)
	code := func(step string) files {
		return files{"app/main.tf": passwordVariable + `
locals {
  script = "#!/bin/sh\n` + step + `\nlogin ${var.db_password}\n"
  config = "#cloud-config\n${yamlencode({ write_files = [{ encoding = "b64", content = base64encode(local.script), path = "/run/login" }] })}"
}
resource "terraform_data" "keyed" { for_each = toset([var.db_password]) }
` + holds("init", "base64gzip(local.config)") + holds("yaml", "yamlencode({ login = var.db_password })") +
			holds("indented", `"key: |\n    ${indent(4, var.db_password)}"`) + holds("url", "urlencode(jsonencode([var.db_password]))")}
	}
	const planned, applied = "Hu5h \"one\" ${a}\nHu5h two\\", "Hu5h three\n<Hu5h> four, and longer"
	mr := s.Open(code("echo one"))
	mr.Plan(password(planned)).Want(0)
	mr.Merge().Run(password(applied)).Want(0)
	next := s.Deploy(code("echo two"), password(applied))
	wantText(t, only(t, mr.Plans()), "#cloud-config", "/run/login", "echo one", "login (secret)")
	wantText(t, only(t, next.Plans()), "-         echo one\n+         echo two\n")
	wantHidden(t, s, "Hu5h", "H4sI", base64.StdEncoding.EncodeToString([]byte("#!/bin/sh")))
}

func TestChecksumsOfSecretsAreHidden(t *testing.T) {
	s := start(t)
	code := func(name string) files {
		file := func(resource, content string) string {
			return "resource \"local_sensitive_file\" \"" + resource + "\" {\n  filename = \"" + s.CloudPath(resource+name) + "\"\n  content = " + content + "\n}\n"
		}
		return files{"app/main.tf": passwordVariable + file("whole", "var.db_password") + file("part", `"pw=${var.db_password}\n"`) +
			holds("sums"+name, "[sha256(var.db_password), base64sha512(var.db_password)]") + holds("salted"+name, `sha1("web${var.db_password}")`)}
	}
	s.Deploy(code("a"), password("first-Hu5h"))
	s.Deploy(code("b"), password("second-Hu5h"))
	for _, value := range []string{"first-Hu5h", "second-Hu5h"} {
		wantHidden(t, s, checksums(value)...)
		wantHidden(t, s, checksums("pw="+value+"\n")...)
		wantHidden(t, s, checksums("web"+value)...)
	}
}

func TestAnOldSecretStaysHidden(t *testing.T) {
	t.Parallel()
	const dsn = `"connect app ${var.db_password} db"`
	const script = `base64encode("#!/bin/sh\necho kept\nlogin ${var.db_password}\n")`
	for name, c := range map[string]struct {
		code    string
		options []sandbox.Option
	}{
		"its variable is removed": {code: holds("dsn", `"connect app by socket"`) + holds("init", `base64encode("#!/bin/sh\necho kept\n")`)},
		"its resources are gone":  {code: resource("other", "1")},
		"rotated, moved and edited": {
			passwordVariable + holds("url", `"pg://${var.db_password}@host"`) + "moved {\n  from = terraform_data.dsn\n  to = terraform_data.url\n}\n" + holds("boot", script),
			[]sandbox.Option{password("second-Hu5h")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.Deploy(files{"app/main.tf": passwordVariable + holds("dsn", dsn) + holds("init", script)}, password("first-Hu5h"))
			mr := s.Deploy(files{"app/main.tf": c.code}, c.options...)
			wantText(t, only(t, mr.Plans()), `"connect app (secret) db"`, "login (secret)")
			wantHidden(t, s, "Hu5h")
		})
	}
}

func TestOldValuesAreHiddenWhereTheLedgerCannotBeRead(t *testing.T) {
	s := start(t)
	s.Deploy(files{"app/main.tf": passwordVariable + holds("dsn", `"connect app ${var.db_password} db"`)}, password("first-Hu5h"))
	mr := s.Open(files{"app/main.tf": holds("dsn", `"connect app db"`)})
	mend := s.S3.Fail(s3test.Fault{Method: http.MethodGet, Suffix: "ledger.json", Status: http.StatusForbidden})
	mr.Plan().Want(0)
	wantText(t, only(t, mr.Plans()), `"connect app (secret) db"`, "may have been secret")
	mend()
	mr.Merge().Run().Want(0)
	wantHidden(t, s, "Hu5h")
}

func TestTheLogHoldsOnlyALinkToAConfidentialIssue(t *testing.T) {
	s := start(t, sandbox.Options{GitLab: gitlabtest.Options{Public: true}})
	s.Deploy(files{"app/main.tf": s.CloudFile("banner", "welcome")})
	s.RemoveCloud("banner")
	first, again := s.Drift().Want(2), s.Drift().Want(2)
	issue := only(t, s.GitLab.Issues())
	wantText(t, issue.Description, "local_file.banner", "welcome")
	applied := s.Issue(issue.IID).Command("/apply").Want(0)
	pushed := s.Push(s.Main, files{"app/main.tf": s.CloudFile("banner", "welcome back")}).Run().Want(3)
	for _, result := range []sandbox.Result{first, again, applied, pushed} {
		wantText(t, result.Log(), "/issues/1")
		wantNoText(t, result.Log(), "banner", "welcome", "Changed outside")
	}
}
