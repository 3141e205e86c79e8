package main

import (
	"fmt"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// nonAWS holds what a complete block needs for a store that is not AWS.
const nonAWS = `
    use_path_style              = true
    skip_credentials_validation = true
    skip_region_validation      = true
    skip_requesting_account_id  = true
    skip_s3_checksum            = true
`

func s3Backend(bucket, key string) string {
	return fmt.Sprintf("terraform {\n  backend \"s3\" {\n    bucket = %q\n    key = %q\n    use_lockfile = true%s  }\n}\n", bucket, key, nonAWS)
}

func TestACompleteBackendIsUsedAsItIsAndHoldsTheLedger(t *testing.T) {
	s := start(t)
	s.Always(sandbox.Without("TOFUBOT_STATE_BUCKET"))
	s.Deploy(files{"net/main.tf": s3Backend(s.S3.Bucket, "legacy/net.tfstate") + resource("router", "1")})
	wantList(t, "the state", s.StateAt("legacy/net.tfstate").Addresses(), "terraform_data.router")
	wantEqual(t, "the ledger's key", s.Ledger().Stacks["net"].Key, "legacy/net.tfstate")

	mr := s.Open(files{
		"copy/main.tf":  s3Backend(s.S3.Bucket, "legacy/net.tfstate") + resource("other", "1"),
		"local/main.tf": resource("lost", "1"),
	})
	mr.Plan().Want(1)
	wantText(t, only(t, mr.Plans()), "legacy/net.tfstate", "local file")
	mr.Merge().Run().Want(1)
	mr.Command("/apply").Want(1)
	wantList(t, "the state", s.StateAt("legacy/net.tfstate").Addresses(), "terraform_data.router")
	wantNoText(t, mr.LastAnswer(), "✅")
}

func TestTwoEnvironmentsMayNotShareAState(t *testing.T) {
	s := start(t)
	mr := s.Open(files{"net/main.tf": s3Backend(s.S3.Bucket, "net.tfstate") + resource("router", "1")})
	mr.Plan().Want(0)
	mr.Plan(sandbox.Env("production")).Want(0)
	wantEqual(t, "plan comments", len(mr.Plans()), 2)
	pipeline := mr.Merge()
	pipeline.Run().Want(0)
	pipeline.Run(sandbox.Env("production")).Want(1, "The environment `staging` uses the same state")

	// A ledger that this release cannot read stops only its own environment.
	s.S3.Put(sandbox.LedgerKey("production"), []byte(`{"format":99}`))
	s.Deploy(files{"dns/main.tf": resource("zone", "1")})
}

func TestCase29ARenamedStackKeepsItsState(t *testing.T) {
	s := start(t)
	code := s.Journaled("router")
	s.Deploy(files{"net/main.tf": code})
	renamed := s.Open(files{"net": sandbox.Deleted, "network/main.tf": code})
	renamed.Plan().Want(1)
	wantText(t, only(t, renamed.Plans()), "`state_key`", "staging/net/terraform.tfstate")
	renamed.Merge().Run().Want(1, "`state_key`")
	renamed.Command("/apply").Want(1, "`state_key`")

	mended := s.Deploy(files{".tofubot.yml": "stacks:\n  network:\n    state_key: \"{environment}/net/terraform.tfstate\"\n"})
	wantList(t, "results of a plan with no changes", mended.Answers())
	wantText(t, renamed.LastAnswer(), "already matches the code")
	wantList(t, "created", s.Journal(), "router")
	wantText(t, s.Terminal(s.Checkout(s.Main), sandbox.Args("exec", "-d", "network", "--", "state", "list")).Want(0).Stdout(), "terraform_data.router")
	s.Drift().Want(0)
}

func TestCase10ADeletedStackCanBeDestroyed(t *testing.T) {
	s := start(t)
	code := s.CloudFile("disk", "data")
	s.Deploy(files{"old/main.tf": code})
	removal := s.Deploy(files{"old": sandbox.Deleted})
	wantText(t, only(t, removal.Plans()), "its resources still exist", "local_file.disk", "`destroy: true`")
	s.Drift().Want(2)
	wantText(t, only(t, s.GitLab.Issues()).Description, "its resources still exist")

	destroy := s.Deploy(files{"old/main.tf": code, ".tofubot.yml": "stacks:\n  old:\n    destroy: true\n"})
	wantText(t, only(t, destroy.Plans()), "1 to destroy")
	wantEqual(t, "the disk", s.ReadCloud("disk"), "")
	wantList(t, "plans once nothing is left", s.Deploy(files{"old": sandbox.Deleted, ".tofubot.yml": sandbox.Deleted}).Plans())
	wantEqual(t, "stacks in the ledger", len(s.Ledger().Stacks), 0)
	wantEqual(t, "the issue", only(t, s.GitLab.Issues()).State, "closed")
}
