package ledger

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/thread"
)

var netState = stack.Address{Bucket: "states", Key: "net"}

func applied() Ledger {
	return Ledger{Format: 2, Commit: "old", Stacks: map[string]Entry{"net": {Bucket: "states", Key: "net", Commit: "old", Inputs: "1"}}}
}

func TestWhatIsDue(t *testing.T) {
	merge := Merge{Commit: "new", MergeRequest: 1, Head: "head"}
	for name, test := range map[string]struct {
		hold           Hold
		facts          StackFacts
		due, leftAlone bool
		unapplied      int
	}{
		"nothing changed":                    {facts: StackFacts{Inputs: "1"}},
		"a merge":                            {facts: StackFacts{Inputs: "2", Merges: []Merge{merge}}, due: true, unapplied: 1},
		"a revert that the ledger misses":    {facts: StackFacts{Inputs: "1", Merges: []Merge{merge}}, due: true, unapplied: 1},
		"a merge that was applied early":     {hold: Hold{MergeRequest: 1, Head: "head"}, facts: StackFacts{Inputs: "1", Merges: []Merge{merge}}},
		"another head than was applied":      {hold: Hold{MergeRequest: 1, Head: "older"}, facts: StackFacts{Inputs: "1", Merges: []Merge{merge}}, due: true, unapplied: 1},
		"a holder that took its change back": {hold: Hold{MergeRequest: 1}, facts: StackFacts{Inputs: "0", Holder: Holder{Merge: &merge}}, due: true, unapplied: 1},
		"a late pipeline":                    {facts: StackFacts{Inputs: "0", Line: Later}, due: true, leftAlone: true},
		"a newer apply that failed":          {facts: StackFacts{Inputs: "0", BegunLater: true}, due: true, leftAlone: true},
		"a force push, and a merge":          {facts: StackFacts{Inputs: "0", Line: Rewritten, Merges: []Merge{merge}}, due: true, unapplied: 2},
		"a force push with the same code":    {facts: StackFacts{Inputs: "1", Line: Rewritten, Merges: []Merge{merge}}},
	} {
		l := applied()
		l.edit("net", func(e *Entry) { e.Hold = test.hold })
		s := Assess(l, Facts{Commit: "new", Stacks: map[string]StackFacts{"net": test.facts}})["net"]
		if s.Due() != test.due || s.NewerApplied != test.leftAlone || len(s.Unapplied) != test.unapplied {
			t.Errorf("%s: got %+v", name, s)
		}
	}
}

func work(l Ledger) Work {
	return Work{Stack: "net", Status: Status{Entry: l.Stacks["net"], Inputs: "2", Commit: "new"}, State: netState, Threads: []thread.Ref{{IID: 1}}, At: time.Unix(100, 0)}
}

func begin(t *testing.T, l *Ledger, w Work) {
	t.Helper()
	if err := l.Begin(w, report.Outcome{ID: "try", Status: report.Started}, Apply{}, nil, nil); err != nil || !l.Stacks["net"].Unfinished() {
		t.Fatalf("got %+v, %v", l.Stacks["net"], err)
	}
}

func TestHowAnAttemptEnds(t *testing.T) {
	for name, test := range map[string]struct {
		status             report.Status
		lost               Loss
		inputs             string
		unfinished, failed bool
		toTell             int
	}{
		"applied":              {status: report.Applied, inputs: "2", toTell: 1},
		"not begun":            {status: report.Waiting, inputs: "1"},
		"failed":               {status: report.Failed, failed: true, toTell: 1},
		"its state is rescued": {status: report.Failed, lost: Loss{Rescue: "file"}, failed: true, unfinished: true, toTell: 1},
		"the tool died":        {status: report.Failed, lost: Loss{ToolDied: true}, failed: true, unfinished: true, toTell: 1},
	} {
		l := applied()
		w := work(l)
		begin(t, &l, w)
		l.Finish(w, "try", report.Outcome{ID: "try", Status: test.status}, Seen{Secrets: secret.Places{}}, test.lost)
		if e := l.Stacks["net"]; e.Inputs != test.inputs || e.Unfinished() != test.unfinished || e.FailedAt.IsZero() == test.failed || len(l.Outbox) != test.toTell {
			t.Errorf("%s: got %+v, and %d results to tell", name, e, len(l.Outbox))
		}
	}
}

func TestTwoJobsCannotBeginFromOneReading(t *testing.T) {
	l := applied()
	w := work(l)
	begin(t, &l, w)
	if err := l.Begin(w, report.Outcome{ID: "other", Status: report.Started}, Apply{}, nil, nil); !errors.Is(err, ErrOvertaken) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheLatestCommandsAreKept(t *testing.T) {
	l := applied()
	for command := range int64(keptCommands + 1) {
		w := work(l)
		w.Origin.Command = command + 1
		begin(t, &l, w)
	}
	if l.Handled(1) || !l.Handled(2) || !l.Handled(keptCommands+1) {
		t.Errorf("got %v", l.Commands)
	}
}

func TestAnEntryFollowsItsState(t *testing.T) {
	renamed := []*stack.Stack{{Name: "network", Backend: stack.Backend{Bucket: "states", Key: "net"}}}
	for name, test := range map[string]struct {
		stacks []*stack.Stack
		own    *Entry
		want   []string
	}{
		"renamed":                     {stacks: renamed, want: []string{"network"}},
		"given its state later":       {stacks: renamed, own: &Entry{Key: "network"}, want: []string{"network"}},
		"applied with another state":  {stacks: renamed, own: &Entry{Key: "network", Inputs: "9"}, want: []string{"net", "network"}},
		"renamed without its state":   {stacks: []*stack.Stack{{Name: "network", Backend: stack.Backend{Bucket: "states", Key: "network"}}}, want: []string{"net"}},
		"a second stack on its state": {stacks: append([]*stack.Stack{{Name: "net"}}, renamed...), want: []string{"net"}},
	} {
		l := applied()
		if test.own != nil {
			l.Stacks["network"] = *test.own
		}
		l.Follow(test.stacks)
		if got := slices.Sorted(maps.Keys(l.Stacks)); !slices.Equal(got, test.want) || l.Stacks[got[0]].Inputs != "1" {
			t.Errorf("%s: got %+v", name, l.Stacks)
		}
	}
}
