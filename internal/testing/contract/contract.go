// Package contract holds what every backend.State and backend.Store must do.
package contract

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/backend"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want(t *testing.T, ok bool, format string, args ...any) {
	t.Helper()
	if !ok {
		t.Errorf(format, args...)
	}
}

// Store tries two jobs' stores of one empty place.
func Store(t *testing.T, one, other backend.Store) {
	ctx := t.Context()
	holds := func(s backend.Store, environment, data, version string) {
		t.Helper()
		o, err := s.Read(ctx, environment)
		want(t, err == nil && string(o.Data) == data && o.Version == version, "%s holds %q at %q (%v), want %q at %q", environment, o.Data, o.Version, err, data, version)
	}
	swap := func(s backend.Store, environment, data, version string) string {
		t.Helper()
		written, err := s.Swap(ctx, environment, []byte(data), version)
		must(t, err)
		want(t, written != "" && written != version, "the version after %q is %q", version, written)
		return written
	}
	conflicts := func(s backend.Store, version string) {
		t.Helper()
		_, err := s.Swap(ctx, "staging", []byte("late"), version)
		want(t, errors.Is(err, backend.ErrConflict), "a swap from %q gave %v, want a conflict", version, err)
	}
	holds(one, "staging", "", "")
	holds(other, "staging", "", "")
	conflicts(one, "0123")
	first := swap(one, "staging", "première\r\n", "")
	conflicts(other, "")
	holds(other, "staging", "première\r\n", first)

	production := swap(other, "eu.production", "other", "")
	second := swap(one, "staging", "second", first)
	conflicts(other, first)
	third := swap(other, "staging", "third", second)
	holds(one, "staging", "third", third)
	holds(one, "eu.production", "other", production)
	names, err := one.Environments(ctx)
	want(t, err == nil && slices.Equal(names, []string{"eu.production", "staging"}), "got the environments %q, %v", names, err)
}

// Tool stands for the tool at work on a state that is empty at first.
type Tool struct {
	// File makes a state with resources of these names. Default: StateFile.
	File  func(serial int, names ...string) []byte
	Write func(data []byte)
	Lock  func(id string)
}

// StateFile has a terraform_data for each name.
func StateFile(serial int, names ...string) []byte {
	var resources []any
	for _, name := range names {
		resources = append(resources, map[string]any{"mode": "managed", "type": "terraform_data", "name": name, "instances": []any{map[string]any{}}})
	}
	data, _ := json.Marshal(map[string]any{"version": 4, "serial": serial, "lineage": "one", "resources": resources})
	return data
}

// State tries one.
func State(t *testing.T, state backend.State, tool Tool) {
	ctx := t.Context()
	if tool.File == nil {
		tool.File = StateFile
	}
	versions := map[string]bool{}
	manages := func(count int) {
		t.Helper()
		c, err := state.Resources(ctx)
		want(t, err == nil && c.Exists == (count > 0) && len(c.Addresses) == count && slices.IsSorted(c.Addresses), "got %+v, %v; want %d resources", c, err, count)
		data, err := state.Read(ctx)
		want(t, err == nil && (len(data) > 0) == (count > 0), "read %q, %v", data, err)
		version, err := state.Version(ctx)
		again, _ := state.Version(ctx)
		want(t, err == nil && (version == "") == (count == 0) && !versions[version] && again == version, "got the version %q, %v, and then %q", version, err, again)
		versions[version] = true
	}
	lockedBy := func(id string) {
		t.Helper()
		lock, err := state.Lock(ctx)
		want(t, err == nil && (lock == nil && id == "" || lock != nil && lock.ID == id && lock.Who != "" && !lock.Created.IsZero()), "got the lock %+v, %v; want %q", lock, err, id)
	}
	manages(0)
	lockedBy("")
	tool.Write(tool.File(1, "a3", "a2"))
	manages(2)

	tool.Lock("theirs")
	lockedBy("theirs")
	err := state.Unlock(ctx, "earlier")
	want(t, errors.Is(err, backend.ErrConflict), "freeing another lock gave %v", err)
	lockedBy("theirs")
	for range 2 {
		must(t, state.Unlock(ctx, "theirs"))
		lockedBy("")
	}

	guard, taken, err := state.Guard(ctx, backend.GuardOptions{Environment: "staging", Stack: "a", CopyName: "1", Copies: 1})
	must(t, err)
	want(t, taken.Lock && taken.NoLocking == "", "got the precautions %+v", taken)
	guard.Stop()
	must(t, guard.Upload(ctx, tool.File(2, "a2", "a3", "a4")))
	manages(3)
	lockedBy("")
	folder, deleted, err := guard.DropPlainCopies(ctx)
	want(t, err == nil && deleted == nil, "the copies of a plain state in %s were dropped: %q, %v", folder, deleted, err)
}
