package s3

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"reflect"
	"slices"
	"sync"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
)

const stagingKey = "tofubot/staging/ledger.json"

func openLedger(t *testing.T, store *Store) *ledger.File {
	t.Helper()
	file, err := ledger.Open(t.Context(), ledgers{store}, "staging")
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func handle(t *testing.T, file *ledger.File, command int64) {
	t.Helper()
	if err := file.Update(t.Context(), func(l *ledger.Ledger) error { l.Commands = append(l.Commands, command); return nil }); err != nil {
		t.Error(err)
	}
}

func wantCommands(t *testing.T, file *ledger.File, want ...int64) {
	t.Helper()
	if got := slices.Sorted(slices.Values(file.Ledger().Commands)); !slices.Equal(got, want) {
		t.Errorf("got the commands %v, want %v", got, want)
	}
}

// The fixture stands for the ledgers in users' buckets. Never change it: add another for a new format.
func TestLedgerOfFormat1IsReadWhole(t *testing.T) {
	t.Parallel()
	store, server := startStore(t)
	fixture, err := os.ReadFile("testdata/ledger-1.json")
	if err != nil {
		t.Fatal(err)
	}
	server.Put(stagingKey, fixture)
	l := openLedger(t, store).Ledger()

	var stored, read any
	encoded, err := json.Marshal(l)
	encoded = bytes.ReplaceAll(encoded, []byte(`"old_inputs":true,`), nil) // all that the migration adds
	if err := errors.Join(err, json.Unmarshal(fixture, &stored), json.Unmarshal(encoded, &read)); err != nil || !reflect.DeepEqual(stored, read) {
		t.Errorf("the ledger was read as %s, %v", encoded, err)
	}
	for fact, holds := range map[string]bool{
		"app is applied":           l.Stacks["app"].Attempt.Status.Good() && !ledger.Status{Entry: l.Stacks["app"], Inputs: "a1"}.Due() && !l.Stacks["app"].Unfinished(),
		"!12 holds app":            slices.Equal(l.HeldBy(12), []string{"app"}),
		"!9 has released dns":      len(l.HeldBy(9)) == 0,
		"dns needs another plan":   ledger.Status{Entry: l.Stacks["dns"], Inputs: "n1"}.Due(),
		"db awaits its rescue":     l.Stacks["db"].Unfinished(),
		"net's apply has no end":   l.Stacks["net"].Unfinished(),
		"a command awaits a reply": l.Outbox[0].Origin.Command == 812,
	} {
		if !holds {
			t.Errorf("the ledger no longer says that %s", fact)
		}
	}
}

func TestALedgerThatCannotBeReadIsNeverAnEmptyOne(t *testing.T) {
	t.Parallel()
	store, server := startStore(t)
	for content, words := range map[string]string{
		`{"format":3,"stacks":{}}`:                "(format 3); upgrade tofubot",
		`{"stacks":["another shape"],"format":3}`: "(format 3); upgrade tofubot",
		`{"format":1,"stacks":{"ne`:               "damaged",
		`{"format":1,"stacks":[]}`:                "damaged",
		`{}`:                                      "damaged",
		``:                                        "damaged",
	} {
		server.Put(stagingKey, []byte(content))
		_, err := ledger.Open(t.Context(), ledgers{store}, "staging")
		wantErrorWith(t, err, words)
	}
	server.Delete(stagingKey)
	if l := openLedger(t, store).Ledger(); l.Format != 0 || l.Stacks == nil {
		t.Errorf("with no ledger: got %+v", l)
	}
	server.Fail(s3test.Fault{Status: http.StatusForbidden})
	_, err := ledger.Open(t.Context(), ledgers{store}, "staging")
	wantErrorWith(t, err, "403")
}

func TestUpdateLosesNoOtherWriteOnAnyStore(t *testing.T) {
	t.Parallel()
	for name, kind := range kindsOfStore {
		t.Run(name, func(t *testing.T) {
			store, server := startStore(t)
			server.SetConditions(kind.conditions)
			one, other := openLedger(t, store), openLedger(t, store)
			handle(t, one, 1)
			handle(t, other, 2)
			var stacks sync.WaitGroup
			for command := range int64(3) {
				stacks.Go(func() { handle(t, one, 3+command) })
			}
			stacks.Wait()
			wantCommands(t, openLedger(t, store), 1, 2, 3, 4, 5)
		})
	}
}

func TestUpdateTakesEffectOnceOrNotAtAll(t *testing.T) {
	t.Parallel()
	store, server := startStore(t)
	file := openLedger(t, store)
	server.Fail(s3test.Fault{Method: http.MethodPut, Suffix: stagingKey, Times: 1, Stored: true, Status: s3test.Disconnect})
	handle(t, file, 1)

	requests, refusal := len(server.Requests()), errors.New("no")
	for _, want := range []error{nil, refusal} {
		err := file.Update(t.Context(), func(l *ledger.Ledger) error {
			if want != nil {
				l.Stacks["net"] = ledger.Entry{Inputs: "new"}
			}
			return want
		})
		if !errors.Is(err, want) || len(server.Requests()) != requests {
			t.Errorf("got %v and %v, want %v and no request", err, server.Requests()[requests:], want)
		}
	}

	server.Fail(s3test.Fault{Method: http.MethodPut, Status: http.StatusForbidden})
	wantErrorWith(t, file.Update(t.Context(), func(l *ledger.Ledger) error { l.Commands = append(l.Commands, 2); return nil }), "write the ledger")
	wantCommands(t, file, 1)
	wantCommands(t, openLedger(t, store), 1)
	if stacks := file.Ledger().Stacks; len(stacks) > 0 {
		t.Errorf("a refused change left %v", stacks)
	}
}

func TestUpdateLeavesANewerFormatAlone(t *testing.T) {
	t.Parallel()
	const newer = `{"format":3}`
	store, server := startStore(t)
	file := openLedger(t, store)
	server.Put(stagingKey, []byte(newer))
	wantErrorWith(t, file.Update(t.Context(), func(*ledger.Ledger) error { return nil }), "upgrade tofubot")
	if got := string(server.Get(stagingKey)); got != newer {
		t.Errorf("the ledger became %s", got)
	}
}
