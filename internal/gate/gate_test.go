package gate

import (
	"crypto/sha256"
	"slices"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

func minute(n int) time.Time { return time.Date(2026, 1, 1, 12, n, 0, 0, time.UTC) }

// plan creates each address, or deletes it if it starts with a minus.
func plan(addresses ...string) report.Stack {
	s := report.Stack{Path: "net", Terms: report.Terms{Key: "key"}}
	for _, a := range addresses {
		c := report.Change{Address: a, Action: report.Create, Compared: report.Compared{Hash: sha256.Sum256([]byte(a))}}
		if a[0] == '-' {
			c.Address, c.Action = a[1:], report.Delete
		}
		s.Changes = append(s.Changes, c)
	}
	return s
}

func record(commit string, at int, addresses ...string) report.Record {
	return *report.NewRecord(commit, minute(at), plan(addresses...))
}

func merged(iid int64, records ...report.Record) ledger.Merge {
	return ledger.Merge{Commit: "merge", MergeRequest: iid, Head: "head", MergedAt: minute(10), Records: records}
}

func refusalsOf(r Review, plan *report.Stack) []report.Refusal {
	_, refusals := r.Compare(plan)
	return refusals
}

func wantKinds(t *testing.T, name string, refusals []report.Refusal, want ...report.Kind) {
	t.Helper()
	var got []report.Kind
	for _, r := range refusals {
		got = append(got, r.Kind)
	}
	if want = slices.DeleteFunc(want, func(k report.Kind) bool { return k == "" }); !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", name, got, want)
	}
}

func TestAfterMerge(t *testing.T) {
	a, b := merged(1, record("head", 1, "a")), merged(2, record("head", 2, "b"))
	fresh := record("head", 1, "a")
	fresh.Fresh = true
	for name, test := range map[string]struct {
		merges []ledger.Merge
		entry  ledger.Entry
		plan   report.Stack
		want   report.Kind
	}{
		"as reviewed":               {merges: []ledger.Merge{a}, plan: plan("a")},
		"two add up":                {merges: []ledger.Merge{a, b}, plan: plan("b", "a")},
		"the newest showed both":    {merges: []ledger.Merge{merged(1), merged(2, record("head", 2, "a", "b"))}, plan: plan("a", "b")},
		"no changes need no record": {merges: []ledger.Merge{{Commit: "pushed"}}, plan: plan()},
		"one was applied earlier":   {merges: []ledger.Merge{b, a}, entry: ledger.Entry{Hold: ledger.Hold{MergeRequest: 1, Head: "head"}}, plan: plan("b")},
		"a subset":                  {merges: []ledger.Merge{merged(1, record("head", 1, "green", "-blue"))}, plan: plan("-blue"), want: report.PlanDiffers},
		"only the older record":     {merges: []ledger.Merge{a, b}, plan: plan("a"), want: report.PlanDiffers},
		"a replaced plan":           {merges: []ledger.Merge{merged(1, record("head", 1, "a"), record("head", 2, "b"))}, plan: plan("a"), want: report.PlanDiffers},
		"the newest has no record":  {merges: []ledger.Merge{a, merged(2)}, plan: plan("a"), want: report.NoRecord},
		"not the final head":        {merges: []ledger.Merge{merged(1, record("old", 1, "a"))}, plan: plan("a"), want: report.NoRecord},
		"posted after the merge":    {merges: []ledger.Merge{merged(1, record("head", 11, "a"))}, plan: plan("a"), want: report.NoRecord},
		"posted after a refusal":    {merges: []ledger.Merge{merged(1, fresh)}, plan: plan("a"), want: report.NoRecord},
		"a direct push before":      {merges: []ledger.Merge{{Commit: "pushed"}, a}, plan: plan("a"), want: report.DirectPush},
		"a failed apply since":      {merges: []ledger.Merge{a}, entry: ledger.Entry{FailedAt: minute(12)}, plan: plan("a"), want: report.PartlyApplied},
		"a closed holder":           {entry: ledger.Entry{Hold: ledger.Hold{MergeRequest: 7}}, plan: plan("-a"), want: report.UndoesUnmerged},
	} {
		wantKinds(t, name, refusalsOf(AfterMerge("net", test.entry, test.merges), &test.plan), test.want)
	}
}

func TestForCommand(t *testing.T) {
	for name, test := range map[string]struct {
		records []report.Record
		want    report.Kind
	}{
		"it stood":             {records: []report.Record{record("head", 1, "b"), record("head", 2, "a")}},
		"shown again later":    {records: []report.Record{record("head", 1, "a"), record("head", 9, "a")}},
		"posted later":         {records: []report.Record{record("head", 9, "a")}, want: report.PlanAfterCommand},
		"changed later":        {records: []report.Record{record("head", 1, "a"), record("head", 9, "b")}, want: report.PlanAfterCommand},
		"of another head":      {records: []report.Record{record("old", 1, "a")}, want: report.NothingShown},
		"another plan stood":   {records: []report.Record{record("head", 1, "a"), record("head", 2, "b")}, want: report.PlanDiffers},
		"an empty plan stood ": {records: []report.Record{record("head", 1)}, want: report.PlanDiffers},
	} {
		wantKinds(t, name, refusalsOf(ForCommand("net", ledger.Entry{}, "head", minute(5), test.records), new(plan("a"))), test.want)
	}
}

func TestGuardrails(t *testing.T) {
	rules := config.Guardrails{Protect: []string{"openstack_blockstorage_volume_v3.*", "module.db", "x.one"}}
	for address, protected := range map[string]bool{
		"-openstack_blockstorage_volume_v3.data":                 true,
		`-module.app["a"].openstack_blockstorage_volume_v3.data`: true,
		"-module.db.x.y":       true,
		"-module.db[0].x.y":    true,
		"-x.one[3]":            true,
		"-module.(secret).x.y": true,
		"-x.one_more":          false,
		"-module.dbx.x.y":      false,
		"module.db.x.y":        false,
	} {
		if got := len(Guardrails(plan(address), rules)) > 0; got != protected {
			t.Errorf("%s: protected is %v", address, got)
		}
	}
	renamed := report.Stack{Changes: []report.Change{{Address: "x.two", MovedFrom: "x.one", Action: report.Replace}}}
	wantKinds(t, "moved and replaced", Guardrails(renamed, rules), report.Protected)
	wiped := report.Stack{Changes: []report.Change{{Address: "x.one", Action: report.Update, Harm: "wipes"}}}
	wantKinds(t, "hidden harm", Guardrails(wiped, rules), report.Protected)
	wantKinds(t, "at the cap", Guardrails(plan("-a", "b"), config.Guardrails{MaxDestroy: new(1)}))
	wantKinds(t, "a cap of none", Guardrails(plan("-a"), config.Guardrails{MaxDestroy: new(0)}), report.TooManyDestroyed)
	wantKinds(t, "by default", Guardrails(plan("-a", "-b"), config.Guardrails{}))
}

func TestApprovalsCountOncePerOtherUserAfterThePush(t *testing.T) {
	mr := OpenRequest{Author: 1, PushedAt: minute(5), Approvals: []Approval{{1, minute(6)}, {2, minute(4)}, {3, time.Time{}}, {4, minute(6)}, {4, minute(7)}}}
	wantKinds(t, "one needed", Ready(mr, config.Apply{BeforeMerge: true, Approvals: 1}))
	wantKinds(t, "two needed", Ready(mr, config.Apply{BeforeMerge: true, Approvals: 2}), report.TooFewApprovals)
}

func TestMoved(t *testing.T) {
	at := stack.Address{Bucket: "states", Key: "old"}
	old := ledger.Orphan{Name: "old", State: at, Contents: backend.Contents{Addresses: []string{"a", "b", "c"}}}
	wantKinds(t, "the same resources", Moved(plan("a", "b"), true, []ledger.Orphan{old}), report.StateMoved)
	wantKinds(t, "one shared name", Moved(plan("a", "x"), true, []ledger.Orphan{old}))
	wantKinds(t, "the state was copied", Moved(plan("a", "b"), false, []ledger.Orphan{old}))
	wantKinds(t, "renamed, with encrypted state", Moved(plan("x"), true, []ledger.Orphan{{Name: "old", State: at, RenamedTo: "net"}}), report.StateMoved)
	wantKinds(t, "its key changed", Moved(plan("x"), true, []ledger.Orphan{{Name: "net", State: stack.Address{Backend: stack.GitLab, Key: "old"}}}), report.StateMoved)
}

func TestOnlyALookUpAwaitsItsUpstream(t *testing.T) {
	for summary, waits := range map[string]bool{"Unable to find remote state": true, "Reference to undeclared resource": false} {
		failed := report.Failure("app", summary)
		AwaitUpstream(&failed, []string{"net"}, map[string]report.Stack{"net": plan("a")})
		if failed.Postponed != waits || failed.Failed == waits {
			t.Errorf("%s: got %+v", summary, failed)
		}
	}
	failed := report.Failure("app", "Unable to find remote state")
	if AwaitUpstream(&failed, []string{"net"}, map[string]report.Stack{"net": plan("-a")}); !failed.Failed {
		t.Error("it waits for an upstream that creates nothing")
	}
}

func TestAPlanMayHoldAMergeThatIsAppliedSince(t *testing.T) {
	shown := record("head", 2, "a", "b")
	shown.Started = minute(1)
	for name, test := range map[string]struct {
		appliedAt int
		want      report.Kind
	}{"after the plan began": {appliedAt: 3}, "before it": {want: report.PlanDiffers}} {
		e := ledger.Entry{Applies: []ledger.Apply{{At: minute(test.appliedAt), Shares: []report.Digest{plan("a").Digest()}}}}
		wantKinds(t, name, refusalsOf(AfterMerge("net", e, []ledger.Merge{merged(2, shown)}), new(plan("b"))), test.want)
	}
}

func TestACommandCoversNoLaterPush(t *testing.T) {
	wantKinds(t, "pushed before", MayRun(OpenRequest{Head: "a", PushedHead: "a", PushedAt: minute(1)}, minute(2)))
	wantKinds(t, "pushed after", MayRun(OpenRequest{Head: "a", PushedHead: "a", PushedAt: minute(3)}, minute(2)), report.PushedSince)
	wantKinds(t, "not yet listed", MayRun(OpenRequest{Head: "b", PushedHead: "a", PushedAt: minute(1)}, minute(2)), report.PushedSince)
}

func TestWhoMayCommand(t *testing.T) {
	wantKinds(t, "a Maintainer", MayCommand(Commenter{AccessLevel: 40}, "maintainer"))
	wantKinds(t, "a Developer", MayCommand(Commenter{AccessLevel: 30}, "maintainer"), report.RoleTooLow)
	wantKinds(t, "edited", MayCommand(Commenter{AccessLevel: 40, MaybeEdited: true}, "maintainer"), report.CommandEdited)
	wantKinds(t, "stale", MayCommand(Commenter{AccessLevel: 40, Now: time.Time{}.Add(25 * time.Hour)}, "maintainer"), report.CommandTooOld)
}
