package s3

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
)

func stateWithSerial(serial int) []byte {
	return fmt.Appendf(nil, `{"version":4,"lineage":"l","serial":%d}`, serial)
}

func putLock(server *s3test.Server, id string) {
	data, _ := json.Marshal(backend.Lock{ID: id, Who: id + "@host", Created: time.Now()})
	server.Put("state.tflock", data)
}

func TestRepushOnlyOverWhatTheApplySaw(t *testing.T) {
	t.Parallel()
	rescued := stateWithSerial(9)
	type step func(*s3test.Server, func())
	snapshot := func(s *s3test.Server, poll func()) {
		putLock(s, "tool")
		s.Put("state", stateWithSerial(2))
		poll()
		s.Delete("state.tflock")
	}
	outsider := func(s *s3test.Server, _ func()) { s.Put("state", stateWithSerial(3)) }
	refuse := func(times int) step {
		return func(s *s3test.Server, _ func()) {
			s.Fail(s3test.Fault{Method: http.MethodPut, Suffix: "state", Times: times, Status: http.StatusForbidden})
		}
	}
	for name, test := range map[string]struct {
		during, after step
		failure       string
	}{
		"nothing happened":            {},
		"the tool saved a snapshot":   {during: snapshot},
		"it did so with no lock":      {during: func(s *s3test.Server, poll func()) { outsider(s, nil); poll() }},
		"the tool left its lock":      {during: func(s *s3test.Server, _ func()) { putLock(s, "tool") }},
		"the store recovers":          {after: refuse(2)},
		"the store keeps refusing":    {after: refuse(0), failure: "HTTP 403"},
		"a newer state, low serial":   {during: snapshot, after: outsider, failure: "someone else"},
		"a write after the unlock":    {during: func(s *s3test.Server, poll func()) { snapshot(s, poll); outsider(s, nil); poll() }, failure: "someone else"},
		"someone else has the lock":   {after: func(s *s3test.Server, _ func()) { putLock(s, "operator") }, failure: "locked by operator@host"},
		"the stored one is encrypted": {during: func(s *s3test.Server, poll func()) { s.Put("state", []byte(`{"encrypted_data":"eA=="}`)); poll() }, failure: "not encrypted"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store, server := startStore(t)
			server.Put("state", stateWithSerial(1))
			// With no poller of its own, so that the test says when it looks.
			w := &Watcher{store: store, key: "state", started: time.Now(), stop: func() {}}
			poll := func() { w.look(t.Context()) }
			poll()
			if test.during != nil {
				test.during(server, poll)
			}
			w.stopped = time.Now()
			if test.after != nil {
				test.after(server, nil)
			}
			want := server.Get("state")
			if err := w.Repush(t.Context(), rescued); test.failure != "" {
				wantErrorWith(t, err, test.failure)
			} else if want = rescued; err != nil {
				t.Error(err)
			}
			if got := server.Get("state"); !bytes.Equal(got, want) {
				t.Errorf("the store holds %s, want %s", got, want)
			}
		})
	}
}

func TestWatchFollowsSnapshotsAndRefusesACutState(t *testing.T) {
	t.Parallel()
	store, server := startStore(t)
	w, err := store.Watch(t.Context(), "state")
	if err != nil {
		t.Fatal(err)
	}
	putLock(server, "tool")
	server.Put("state", stateWithSerial(1))
	looked := make(chan struct{})
	server.Fail(s3test.Fault{Method: http.MethodHead, Skip: 1, Times: 1, Before: func() { close(looked) }})
	<-looked // a second look has begun, so one has ended
	w.Stop()

	if err := w.Repush(t.Context(), stateWithSerial(2)[:20]); !errors.Is(err, backend.ErrNotState) {
		t.Errorf("a state cut short gave %v", err)
	}
	if err := w.Repush(t.Context(), stateWithSerial(2)); err != nil || !bytes.Equal(server.Get("state"), stateWithSerial(2)) {
		t.Errorf("got %v, and the store holds %s", err, server.Get("state"))
	}
}

func TestWaitForLockAndUnlock(t *testing.T) {
	t.Parallel()
	store, server := startStore(t)
	putLock(server, "first")
	if lock, err := backend.WaitForLock(t.Context(), state{store, stack.Backend{Key: "state"}}, 10*time.Millisecond); lock == nil || lock.ID != "first" {
		t.Errorf("a held lock: got %+v, %v", lock, err)
	}
	if err := store.Unlock(t.Context(), "state", "other"); !errors.Is(err, backend.ErrConflict) || server.Get("state.tflock") == nil {
		t.Errorf("unlocking under another id gave %v", err)
	}
	server.Fail(s3test.Fault{Skip: 1, Times: 1, Before: func() { server.Delete("state.tflock") }})
	if lock, err := backend.WaitForLock(t.Context(), state{store, stack.Backend{Key: "state"}}, time.Minute); lock != nil || err != nil {
		t.Errorf("a lock freed meanwhile: got %+v, %v", lock, err)
	}

	server.Put("state.tflock", []byte("damaged"))
	lock, err := store.Lock(t.Context(), "state")
	if lock == nil {
		t.Fatalf("a damaged lock passed for none: %v", err)
	}
	for range 2 {
		if err := store.Unlock(t.Context(), "state", lock.ID); err != nil || server.Get("state.tflock") != nil {
			t.Errorf("a damaged lock was not freed: %v", err)
		}
	}
}
