package drift

import (
	"os"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/change"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/openstack"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
)

var yesterday, today = time.Date(2026, 1, 1, 3, 10, 0, 0, time.UTC), time.Date(2026, 1, 2, 3, 10, 0, 0, time.UTC)

func TestDecide(t *testing.T) {
	issue := func(open, muted bool, fingerprint string) *Issue {
		return &Issue{Open: open, Muted: muted, State: report.IssueState{Format: report.Format, Fingerprint: fingerprint, FirstSeen: yesterday}}
	}
	upgraded := issue(false, true, "of format 1")
	upgraded.State.Format = 0
	for name, test := range map[string]struct {
		issue       *Issue
		fingerprint string
		want        Step
		firstSeen   time.Time
	}{
		"clean":                   {nil, "", Leave, today},
		"new":                     {nil, "a", Create, today},
		"unchanged":               {issue(true, false, "a"), "a", Leave, yesterday},
		"changed":                 {issue(true, true, "a"), "b", Change, yesterday},
		"gone":                    {issue(true, false, "a"), "", Close, yesterday},
		"closed while it stands":  {issue(false, false, "a"), "a", Reopen, yesterday},
		"closed and muted":        {issue(false, true, "a"), "a", Leave, yesterday},
		"muted, and changed":      {issue(false, true, "a"), "b", Reopen, yesterday},
		"muted, and upgraded":     {upgraded, "a", Leave, yesterday},
		"closed, and then gone":   {issue(false, false, "a"), "", ClearFingerprint, yesterday},
		"back after it was gone":  {issue(false, false, ""), "a", Reopen, today},
		"a person reopened it ok": {issue(true, false, ""), "", Leave, yesterday},
	} {
		if step, next := Decide(test.issue, "net", test.fingerprint, today); step != test.want || !next.FirstSeen.Equal(test.firstSeen) {
			t.Errorf("%s: got step %d, first seen %v", name, step, next.FirstSeen)
		}
	}
}

// Both plans were made on a real OpenStack, whose refresh turns null into [] in several resources.
func TestCase22RefreshNoiseIsNoDrift(t *testing.T) {
	for file, drifted := range map[string]bool{"noop.json": false, "drift.json": true} {
		data, err := os.ReadFile("testdata/" + file)
		if err != nil {
			t.Fatal(err)
		}
		plan, err := change.Parse(data)
		if err != nil || len(plan.Drift) == 0 {
			t.Fatalf("%s: no refresh in it: %v", file, err)
		}
		causes := Check{Stack: plan.Read(change.Options{Secrets: secret.New(secret.Rules{})}).Report()}.Causes()
		if drifted != (len(causes) == 1 && causes[0].Kind == report.ChangedOutside) || !drifted && len(causes) > 0 {
			t.Errorf("%s: got %v", file, causes)
		}
	}
}

func TestAStrayRuleIsDriftUnlessAnotherStackOwnsIt(t *testing.T) {
	stray := func(id string) Check {
		return Check{Stack: report.Stack{Findings: []report.Finding{report.Find(report.Warning, openstack.StrayRule, "id", id)}}}
	}
	checks := []Check{stray("ours"), stray("theirs"), {Stack: report.Stack{Owns: []string{"ours"}}}}
	DropOwned(checks)
	if checks[0].Fingerprint() != "" || checks[1].Fingerprint() == "" || checks[1].Fingerprint() == stray("other").Fingerprint() {
		t.Errorf("got %+v", checks)
	}
}

func TestOnlyWorkInProgressHidesDrift(t *testing.T) {
	killed := ledger.Entry{Attempt: ledger.Attempt{Status: report.Started, At: yesterday}}
	for name, test := range map[string]struct {
		entry   ledger.Entry
		running bool
		lock    *backend.Lock
		want    bool
	}{
		"applied earlier":          {entry: ledger.Entry{Attempt: ledger.Attempt{At: yesterday}}},
		"applied during the check": {entry: ledger.Entry{Attempt: ledger.Attempt{At: today.Add(time.Second)}}, want: true},
		"being applied":            {entry: killed, running: true, want: true},
		"a killed job's lock":      {entry: killed, lock: &backend.Lock{Created: today}},
		"an operator's lock":       {lock: &backend.Lock{Created: today}, want: true},
		"a forgotten lock":         {lock: &backend.Lock{Created: yesterday}},
	} {
		if Busy(ledger.Status{Entry: test.entry, Running: test.running}, test.lock, today) != test.want {
			t.Errorf("%s: want %v", name, test.want)
		}
	}
}
