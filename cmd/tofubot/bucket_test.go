package main

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func leastPolicy(t *testing.T) string {
	return strings.Join(fencedWith(t, manualPage(t, "bucket.md"), `"Statement"`), "\n")
}

func leastGrants(t *testing.T, s *sandbox.Sandbox) []s3test.Grant {
	return s3test.Grants(leastPolicy(t), map[string]s3test.Key{
		"arn:aws:iam::ACCOUNT:user/staging-plan": s.S3.ReadOnly, "arn:aws:iam::ACCOUNT:user/staging-apply": s.S3.ReadWrite,
	})
}

func TestTheManualsPolicyIsEnoughAndHasNothingToSpare(t *testing.T) {
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "apply: {state_copies: 1}"}})
	grants := leastGrants(t, s)
	s.S3.AllowOnly(grants)
	s.S3.Put(sandbox.LedgerKey("production"), []byte(`{"format":1}`))
	for _, size := range []string{"1", "2"} {
		s.Deploy(files{"net/main.tf": sandbox.Resource("size", size)})
	}
	s.Lock(netKey, "ana@laptop")
	mr := reviewed(s, files{"net/main.tf": sandbox.Resource("size", "3")})
	mr.Command("/force-unlock -d net").Want(0, "is removed")
	mr.Command("/apply").Want(0)
	mr.Merge().Run().Want(0)
	s.Drift().Want(0)
	wantEqual(t, "the size", s.State("net").Input("size"), "3")
	wantEqual(t, "objects besides the state and two ledgers", len(s.S3.Keys(""))-3, 1)

	requests := s.S3.Requests()
	for _, r := range requests {
		if r.Status == http.StatusForbidden {
			t.Errorf("refused: %s %s", r.Method, r.Key)
		}
	}
	for _, grant := range grants {
		if !slices.ContainsFunc(requests, grant.Allows) {
			t.Errorf("never used: %+v", grant)
		}
	}
}

func TestAWriteKeyThatIsTooNarrowIsToldWhatItLacks(t *testing.T) {
	s := start(t)
	pipeline := reviewed(s, files{"net/main.tf": s.Journaled("router")}).Merge()
	for want, lacks := range map[string]func(s3test.Grant) bool{
		"lacks s3:GetObject on arn:aws:s3:::tfstate/tofubot/staging/ledger.json": func(g s3test.Grant) bool { return strings.Contains(g.Resource, "tofubot/") },
		"lacks s3:PutObject on arn:aws:s3:::tfstate/tofubot/staging/":            func(g s3test.Grant) bool { return g.Action == "s3:PutObject" },
		"lacks s3:ListBucket on arn:aws:s3:::tfstate":                            func(g s3test.Grant) bool { return g.Action == "s3:ListBucket" },
	} {
		mend := s.S3.AllowOnly(slices.DeleteFunc(leastGrants(t, s), lacks))
		pipeline.Run().Want(1, "whose id ends in 0001 "+want)
		mend()
	}
	s.S3.AllowOnly(leastGrants(t, s))
	pipeline.Run().Want(0)
	wantList(t, "created", s.Journal(), "router")
}

func TestANewStackThatTheBucketRefusesFailsAlone(t *testing.T) {
	s := start(t)
	s.S3.Fail(s3test.Fault{Method: http.MethodPut, Status: http.StatusForbidden, Match: func(r s3test.Request) bool {
		return r.Header.Get("X-Amz-Server-Side-Encryption") == ""
	}})
	const encrypted = "terraform {\n  backend \"s3\" {\n    encrypt = true\n  }\n}\n"
	s.Deploy(files{"net/main.tf": encrypted + s.Journaled("router")})

	// The two come first by name, and outnumber the one that works.
	mr := reviewed(s, files{"app/main.tf": s.Journaled("app"), "db/main.tf": s.Journaled("db"), "net/more.tf": s.Journaled("port")})
	mr.Merge().Run().Want(1, "the bucket demands encrypt = true")
	wantList(t, "created", s.Journal(), "router", "port")

	mended := reviewed(s, files{"app/backend.tf": encrypted, "db": sandbox.Deleted})
	mended.Merge().Run().Want(0)
	wantList(t, "created", s.Journal(), "router", "port", "app")
}

func TestBackendConfigInTheToolsVariableNamesTheState(t *testing.T) {
	t.Parallel()
	for name, option := range map[string]string{"a pair": "key=old/net.tfstate", "a file": "old.tfbackend"} {
		t.Run(name, func(t *testing.T) {
			const key = "old/net.tfstate"
			s := start(t)
			s.Deploy(files{"net/main.tf": s.Journaled("router"), "net/backend.tf": s3Backend(s.S3.Bucket, key)})
			s.SetVariable("TF_CLI_ARGS_init", "-backend-config="+option)
			s.Deploy(files{"net/backend.tf": "terraform {\n  backend \"s3\" {}\n}\n", "net/old.tfbackend": `key = "` + key + `"`, "net/more.tf": s.Journaled("port")})
			wantList(t, "created", s.Journal(), "router", "port")
			wantList(t, "the state", s.StateAt(key).Addresses(), "terraform_data.port", "terraform_data.router")
			wantList(t, "states at the usual key", s.S3.Keys("staging/"))
			wantText(t, string(s.S3.Get(only(t, s.S3.Keys("tofubot/staging/copies/")))), "router")
			s.Drift().Want(0)
		})
	}
}

func TestPlainCopiesGoOnceTheStateIsEncrypted(t *testing.T) {
	const folder = "tofubot/staging/copies/net/"
	s := start(t)
	s.Always(sandbox.Var("TOFUBOT_BINARY", "tofu"), sandbox.Var("TF_VAR_phrase", "sixteen or more letters"))
	s.Deploy(files{"net/main.tf": sandbox.Resource("size", "1")})
	s.Deploy(files{"net/main.tf": sandbox.Resource("size", "2")})
	s.S3.Put(folder+"nested/plain.tfstate", s.S3.Get(netKey))

	mend := s.S3.Fail(s3test.Fault{Method: http.MethodDelete, Suffix: ".tfstate", Status: http.StatusForbidden})
	refused := s.Deploy(files{"net/encryption.tf": encryptedWith("fallback { method = method.unencrypted.none }")})
	wantText(t, refused.LastAnswer(), "plain copies of it may be left", "lacks s3:DeleteObject")
	mend()

	next := s.Deploy(files{"net/main.tf": sandbox.Resource("size", "4")})
	wantText(t, next.LastAnswer(), "plain copies under", "were deleted")
	left := s.S3.Keys(folder)
	wantList(t, "copies", left, strings.TrimPrefix(copyAddress.FindString(strings.ReplaceAll(next.LastAnswer(), "/copies/net`", "")), "s3://tfstate/"), folder+"nested/plain.tfstate")
	wantText(t, string(s.S3.Get(left[0])), "encrypted_data")
}
