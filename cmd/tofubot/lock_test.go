package main

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func TestCase16ALockFailsTheJobAndNamesItsHolder(t *testing.T) {
	const holder = "ana@laptop"
	s := start(t, sandbox.Options{Files: files{".tofubot.yml": "apply: {lock_timeout: 1s}"}})
	s.Lock(netKey, holder)
	mr := reviewed(s, files{"net/main.tf": s.Journaled("router")})
	pipeline := mr.Merge()
	pipeline.Run().Want(1)
	wantText(t, only(t, mr.Answers()), "Not applied", "No job of tofubot holds it", "`/force-unlock -d net`")
	if !regexp.MustCompile("locked by `" + holder + "` for `[0-9m]+s`").MatchString(mr.LastAnswer()) {
		t.Errorf("no holder and age in:\n%s", mr.LastAnswer())
	}

	// A lock that is taken between the plan and the apply stops the tool itself.
	s.S3.Delete(netKey + ".tflock")
	s.S3.Fail(s3test.Fault{Method: http.MethodPut, Suffix: ".tflock", Times: 1, Before: func() { s.Lock(netKey, holder) }})
	pipeline.Run().Want(1, "locked by `"+holder+"`")
	wantEqual(t, "unfinished", s.Ledger().Stacks["net"].Unfinished(), false)

	early := mr.Comment(s.Maintainer, "/force-unlock -d net")
	s.Lock(netKey, "ben@desk")
	early.Run().Want(1, "locked after your comment")
	mr.Command("/force-unlock -d net").Want(0, "The lock of `ben@desk` is removed")
	mr.Command("/force-unlock -d net").Want(0, "has no lock")
	wantList(t, "created under a lock", s.Journal())

	// Nothing was touched, so the review still stands.
	pipeline.Run().Want(0)
	wantList(t, "created", s.Journal(), "router")
}

func TestALockThatIsFreedInTimeIsWaitedFor(t *testing.T) {
	s := start(t)
	mr := reviewed(s, files{"net/main.tf": s.Journaled("router")})
	s.Lock(netKey, "ana@laptop")
	s.S3.Fail(s3test.Fault{Method: http.MethodGet, Suffix: ".tflock", Skip: 1, Times: 1, Before: func() { s.S3.Delete(netKey + ".tflock") }})
	mr.Merge().Run().Want(0)
	wantText(t, only(t, mr.Answers()), "Applied to `staging`")
}

// The fault sweep has the store refuse only once, after which the job frees the lock itself.
func TestALockThatCannotBeReleasedIsNoFailedApply(t *testing.T) {
	s := start(t)
	mr := reviewed(s, files{"net/main.tf": s.Journaled("router")})
	mend := s.S3.Fail(s3test.Fault{Method: http.MethodDelete, Suffix: ".tflock", Status: http.StatusForbidden})
	mr.Merge().Run().Want(0)
	wantText(t, only(t, mr.Answers()), "Applied to `staging`", "could not release the state's lock", "`/force-unlock -d net`")
	wantResources(t, s, "net", "terraform_data.router")

	mend()
	mr.Command("/force-unlock -d net").Want(0)
	wantEqual(t, "locked", s.Locked(netKey), false)
}

func TestCase23NoLockIsClaimedWhereTheStoreHasNone(t *testing.T) {
	t.Parallel()
	for says, store := range map[string]s3test.Conditions{"honours": s3test.Honour, "rejects": s3test.Reject, "ignores": s3test.Ignore} {
		t.Run(says, func(t *testing.T) {
			s := start(t)
			s.S3.SetConditions(store)
			result := only(t, s.Deploy(files{"net/main.tf": s.Journaled("router")}).Answers())
			wantText(t, result, "Applied to `staging`")
			wantEqual(t, "a warning", strings.Contains(result, "The state is not locked"), store != s3test.Honour)
			if store != s3test.Honour {
				wantText(t, result, "the store "+says+" conditional writes", "resource group")
			}
			wantResources(t, s, "net", "terraform_data.router")
			wantList(t, "objects", s.S3.Keys(""), netKey, sandbox.LedgerKey(sandbox.Staging))
		})
	}
}
