package s3

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
)

func startStore(t *testing.T) (*Store, *s3test.Server) {
	t.Helper()
	server := s3test.Start()
	t.Cleanup(server.Close)
	store, err := Open(server.Bucket, server.Settings())
	if err != nil {
		t.Fatal(err)
	}
	return store, server
}

func wantErrorWith(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

var kindsOfStore = map[string]struct {
	conditions s3test.Conditions
	locking    Locking
}{
	"412":         {s3test.Honour, Honoured},
	"501":         {s3test.Reject, Rejected},
	"200":         {s3test.Ignore, Ignored},
	"no If-Match": {s3test.HonourCreatesOnly, Honoured},
}

func TestCase23ProbeTellsStoresApart(t *testing.T) {
	t.Parallel()
	for name, kind := range kindsOfStore {
		t.Run(name, func(t *testing.T) {
			store, server := startStore(t)
			server.SetConditions(kind.conditions)
			if got, err := store.Probe(t.Context(), "tofubot/staging"); got != kind.locking || err != nil {
				t.Fatalf("got %q, %v; want %q", got, err, kind.locking)
			}
			if left := server.Keys(""); left != nil {
				t.Errorf("the probe left %q", left)
			}
			requests := len(server.Requests())
			if got, _ := store.Probe(t.Context(), "tofubot/staging"); got != kind.locking || len(server.Requests()) != requests {
				t.Errorf("a second probe gave %q, or asked the store again", got)
			}
		})
	}
}

func TestProbeDrawsNoConclusionFromAFault(t *testing.T) {
	t.Parallel()
	for skip := range 4 {
		store, server := startStore(t)
		mend := server.Fail(s3test.Fault{Method: http.MethodPut, Skip: skip, Status: http.StatusForbidden})
		if got, err := store.Probe(t.Context(), "p"); got != "" || err == nil {
			t.Errorf("write %d refused: got %q, %v; want an error", skip, got, err)
		}
		mend()
		server.Fail(s3test.Fault{Method: http.MethodPut, Skip: skip, Times: 1, Status: http.StatusBadGateway, Stored: true})
		if got, err := store.abilities(t.Context(), "p"); got != (abilities{Honoured, true}) || err != nil {
			t.Errorf("answer %d lost: got %+v, %v", skip, got, err)
		}
	}
}

func TestSwapRefusesAStaleVersionOnEveryStore(t *testing.T) {
	t.Parallel()
	for name, kind := range kindsOfStore {
		t.Run(name, func(t *testing.T) {
			store, server := startStore(t)
			server.SetConditions(kind.conditions)
			swap := func(data, etag string, want error) string {
				t.Helper()
				etag, err := store.Swap(t.Context(), "a/ledger.json", []byte(data), etag)
				if !errors.Is(err, want) {
					t.Fatalf("writing %q: got %v, want %v", data, err, want)
				}
				return etag
			}
			one := swap("one", "", nil)
			swap("created twice", "", backend.ErrConflict)
			two := swap("two", one, nil)
			swap("stale", one, backend.ErrConflict)
			if got, err := store.Read(t.Context(), "a/ledger.json"); string(got.Data) != "two" || got.ETag != two {
				t.Errorf("read %q at %q, %v; want two at %q", got.Data, got.ETag, err, two)
			}

			server.Fail(s3test.Fault{Method: http.MethodPut, Times: 1, Status: s3test.Disconnect, Stored: true})
			four := swap("four", swap("its answer is lost", two, nil), nil)
			server.Delete("a/ledger.json")
			swap("deleted meanwhile", four, backend.ErrConflict)
		})
	}
}

func TestOneOfManySwapsWins(t *testing.T) {
	t.Parallel()
	store, _ := startStore(t)
	var wins atomic.Int32
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			if _, err := store.Swap(t.Context(), "k", fmt.Append(nil, i), ""); err == nil {
				wins.Add(1)
			}
		})
	}
	writers.Wait()
	if wins.Load() != 1 {
		t.Errorf("%d writers won", wins.Load())
	}
}

func TestOnlyAMissingKeyIsNotFound(t *testing.T) {
	t.Parallel()
	store, server := startStore(t)
	if _, err := store.Read(t.Context(), "absent"); !errors.Is(err, ErrNotFound) {
		t.Errorf("a missing key gave %v", err)
	}
	other, err := Open("misspelt", server.Settings())
	if err != nil {
		t.Fatal(err)
	}
	_, err = other.Resources(t.Context(), "absent")
	wantErrorWith(t, err, "create the bucket")

	server.Fail(s3test.Fault{Suffix: "broken", Status: http.StatusInternalServerError})
	before := len(server.Requests())
	_, err = store.Resources(t.Context(), "broken")
	wantErrorWith(t, err, "read s3://tfstate/broken: Internal Server Error (HTTP 500")
	if tries := len(server.Requests()) - before; tries != attempts {
		t.Errorf("tried %d times, want %d", tries, attempts)
	}
}

func TestListGivesEveryKeyOrAnError(t *testing.T) {
	t.Parallel()
	store, server := startStore(t)
	want := []string{"env/a réseau+1/terraform.tfstate"}
	if err := store.Write(t.Context(), want[0], []byte("{}")); err != nil {
		t.Fatal(err)
	}
	for i := range 1001 { // more than a page
		want = append(want, fmt.Sprintf("env/b%04d", i))
		server.Put(want[i+1], nil)
	}
	server.Put("other", nil)
	if got, err := store.List(t.Context(), "env/"); !slices.Equal(got, want) {
		t.Errorf("got %d keys from %q, %v; want %d", len(got), got[:min(1, len(got))], err, len(want))
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := store.List(ctx, "env/"); err == nil {
		t.Error("a cancelled listing passed for an empty one")
	}
}
