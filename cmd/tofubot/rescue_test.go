package main

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

var netKey = sandbox.Key(sandbox.Staging, "net")

// reviewed opens a merge request and plans it.
func reviewed(s *sandbox.Sandbox, change files) sandbox.MergeRequest {
	mr := s.Open(change)
	mr.Plan().Want(0)
	return mr
}

// refusingUploads makes the store refuse a state so many times, or for good if times is 0.
func refusingUploads(key string, times int) s3test.Fault {
	return s3test.Fault{Method: http.MethodPut, Suffix: key, Status: http.StatusForbidden, Times: times}
}

func rescued(r sandbox.Result) (paths []string) {
	for path := range r.Artifacts {
		if strings.HasPrefix(path, ".tofubot/rescue/") {
			paths = append(paths, path)
		}
	}
	return paths
}

func TestStateCopiesAreBounded(t *testing.T) {
	const folder = "tofubot/staging/copies/net/"
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "apply: {state_copies: 2}"}})
	first := s.Deploy(files{"net/main.tf": sandbox.Resource("a", "1")})
	wantList(t, "copies of no state", s.S3.Keys(folder))
	wantNoText(t, first.LastAnswer(), "is kept at")

	// Job ids sort the other way round.
	older, old := folder+"20200101T000000.000Z-job999999.tfstate", folder+"20200102T000000.000Z-job1000000.tfstate"
	s.S3.Put(older, []byte("{}"))
	s.S3.Put(old, []byte("{}"))
	before := string(s.S3.Get(netKey))
	second := s.Deploy(files{"net/main.tf": sandbox.Resource("a", "2")})
	address := only(t, regexp.MustCompile("s3://[^`]+").FindAllString(second.LastAnswer(), -1))
	key := strings.TrimPrefix(address, "s3://"+s.S3.Bucket+"/")
	wantList(t, "the copies", s.S3.Keys(folder), old, key)
	wantEqual(t, "the copy", string(s.S3.Get(key)), before)
}

func TestCase06UploadRefusedOnceIsPushedAgain(t *testing.T) {
	s := start(t)
	mr := reviewed(s, files{"net/main.tf": s.Journaled("router")})
	s.S3.Fail(refusingUploads(netKey, 1))
	pipeline := mr.Merge()
	failed := pipeline.Run().Want(1)
	wantResources(t, s, "net", "terraform_data.router")
	wantList(t, "rescued files", rescued(failed))
	wantText(t, only(t, mr.Answers()), "nothing is lost", "Retry the job")
	wantNoText(t, mr.LastAnswer(), "state push", "**Next:**")

	pipeline.Run().Want(0)
	wantText(t, mr.LastAnswer(), "already matches the code")
	wantList(t, "created", s.Journal(), "router")
}

func TestCase06UploadRefusedForGoodIsRestoredByThePrintedSteps(t *testing.T) {
	const stack, password = "réseau d'été", "made-by-the-apply-7Hq2"
	key := sandbox.Key(sandbox.Staging, stack)
	s := start(t)
	s.Deploy(files{stack + "/main.tf": sandbox.Resource("zone", "example.org")})
	secret := "resource \"terraform_data\" \"login\" {\n  input = sensitive(\"" + password + "\")\n}\n"
	mr := reviewed(s, files{stack + "/router.tf": s.Journaled("router") + secret})
	mend := s.S3.Fail(refusingUploads(key, 0))
	pipeline := mr.Merge()
	failed := pipeline.Run().Want(1)
	mend()
	result := only(t, mr.Answers())
	wantText(t, result, "could not be uploaded", only(t, rescued(failed)), "`TOFUBOT_TOKEN`", "Do not rotate", failed.URL, "/force-unlock")
	wantNoText(t, result, "Someone else", "Applied to")
	wantResources(t, s, stack, "terraform_data.zone")

	pipeline.Run().Want(1, "could not upload its state")
	person := operator{dir: s.Checkout(s.Main, failed.Artifacts), passphrase: s.Bot.Token}
	person.follow(t, s, fencedWith(t, result, "age --decrypt"))
	wantResources(t, s, stack, "terraform_data.zone", "terraform_data.router", "terraform_data.login")
	mr.Command("/apply").Want(1, "could not upload its state")

	mr.Command(regexp.MustCompile("/force-unlock[^`]+").FindString(result)).Want(0)
	pipeline.Run().Want(0)
	wantText(t, mr.LastAnswer(), "already matches the code")
	wantEqual(t, "the ledger's status", s.Ledger().Stacks[stack].Attempt.Status, report.Unchanged)
	wantList(t, "created", s.Journal(), "router")
	wantHidden(t, s, password)
}

func TestCase06ANewerStateIsNeverOverwritten(t *testing.T) {
	const newer = `{"version":4,"serial":0,"lineage":"someone-else","resources":[]}`
	s := start(t)
	mr := reviewed(s, files{"net/main.tf": s.Journaled("router")})
	s.S3.Fail(refusingUploads(netKey, 1))
	s.S3.Fail(s3test.Fault{Method: http.MethodPut, Suffix: netKey, Times: 1, Before: func() { s.S3.Put(netKey, []byte(newer)) }})
	failed := mr.Merge().Run().Want(1)
	wantEqual(t, "the stored state", string(s.S3.Get(netKey)), newer)
	wantText(t, only(t, mr.Answers()), "Someone else has written the state since", only(t, rescued(failed)))
}

func TestCase06AStateThatFitsNowhereElseGoesToTheLogEncrypted(t *testing.T) {
	s := start(t)
	mr := reviewed(s, files{"net/main.tf": s.Journaled("router")})
	mend := s.S3.Fail(refusingUploads(netKey, 0))
	failed := mr.Merge().Run(sandbox.Untracked(files{".tofubot/rescue": "in the way"})).Want(1, "neither uploaded nor written")
	mend()
	wantNoText(t, failed.Log(), "lineage")

	_, logged, _ := strings.Cut(failed.Log(), "in base64:\n")
	sealed, err := base64.StdEncoding.DecodeString(strings.Fields(logged)[0])
	if err != nil {
		t.Fatal(err)
	}
	file := regexp.MustCompile("Decode it into `(.*?)`").FindStringSubmatch(mr.LastAnswer())[1]
	person := operator{dir: s.Checkout(s.Main, files{file: string(sealed)}), passphrase: s.Bot.Token}
	person.follow(t, s, fencedWith(t, mr.LastAnswer(), "age --decrypt"))
	wantResources(t, s, "net", "terraform_data.router")
}

// encryptedWith has the state and the plan encrypted by var.phrase. stateSettings are further lines of the state block.
func encryptedWith(stateSettings string) string {
	return `variable "phrase" { sensitive = true }
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase    = var.phrase
      iterations    = 200000
      hash_function = "sha256"
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    method "unencrypted" "none" {}
    state {
      method = method.aes_gcm.m
      ` + stateSettings + `
    }
    plan {
      method   = method.aes_gcm.m
      enforced = true
    }
  }
}
`
}

func TestCase26EncryptedStateIsPlannedAppliedRescuedAndChecked(t *testing.T) {
	const passphrase, rescuePassphrase = "sixteen or more letters, é", "another phrase, for the artifact"
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "var_files: [$KEYS]"}})
	// Only OpenTofu encrypts, whichever tool the other tests use.
	s.Always(sandbox.Var("TOFUBOT_BINARY", "tofu"), sandbox.FileVar("KEYS", `phrase = "`+passphrase+`"`))
	s.WriteCloud("size", "small")
	server := "resource \"terraform_data\" \"server\" {\n  input = " + s.CloudData("size") + "\n}\n"
	first := s.Deploy(files{"net/main.tf": encryptedWith("enforced = true") + server})
	wantText(t, first.LastPlan(), "terraform_data.server", `"small"`)
	wantText(t, first.LastAnswer(), "Applied to `staging`")

	s.WriteCloud("size", "large")
	s.Drift().Want(2)
	wantText(t, only(t, s.GitLab.Issues()).Description, `"small" → "large"`)

	issue := s.Issue(only(t, s.GitLab.Issues()).IID)
	mend := s.S3.Fail(refusingUploads(netKey, 0))
	failed := issue.Command("/apply", sandbox.Var("TOFUBOT_RESCUE_PASSPHRASE", rescuePassphrase)).Want(1, "`TOFUBOT_RESCUE_PASSPHRASE`")
	mend()
	person := operator{dir: s.Checkout(s.Main, failed.Artifacts), passphrase: rescuePassphrase}
	person.follow(t, s, fencedWith(t, issue.LastAnswer(), "age --decrypt"))
	issue.Command("/force-unlock -d net").Want(0)
	s.Drift().Want(0)

	for _, key := range []string{netKey, only(t, s.S3.Keys("tofubot/staging/copies/"))} {
		wantText(t, string(s.S3.Get(key)), "encrypted_data")
		wantNoText(t, string(s.S3.Get(key)), "terraform_data")
	}
	wantHidden(t, s, passphrase, rescuePassphrase)
}

func TestDamagedLedgerStopsAppliesAndADeletedOneStartsAgain(t *testing.T) {
	key := sandbox.LedgerKey(sandbox.Staging)
	s := start(t)
	s.S3.Put(key, []byte(`{"format":1,"stacks":{"ne`))
	unplanned := s.Open(files{"net/main.tf": s.Journaled("router")})
	unplanned.Merge().Run().Want(1, key, "damaged")
	wantText(t, only(t, unplanned.Answers()), "damaged")
	wantList(t, "objects", s.S3.Keys(""), key)

	s.S3.Delete(key)
	reviewed(s, files{"dns/main.tf": s.Journaled("zone")}).Merge().Run().Want(0, "Partly applied")
	wantText(t, unplanned.LastAnswer(), "nobody has reviewed this one", "terraform_data.router")
	unplanned.Command("/apply").Want(0)
	wantList(t, "created", s.Journal(), "zone", "router")
}
