package s3

import (
	"maps"
	"net/http"
	"slices"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
)

func TestTheLedgerStaysWhereItIsWhateverANewStackBrings(t *testing.T) {
	t.Parallel()
	const key = "tofubot/staging/ledger.json"
	_, home := startStore(t)
	_, other := startStore(t)
	_, down := startStore(t)
	down.Fail(s3test.Fault{Status: http.StatusForbidden})
	home.Fail(s3test.Fault{Method: http.MethodPut, Status: http.StatusForbidden, Match: func(r s3test.Request) bool {
		return r.Header.Get("X-Amz-Server-Side-Encryption") != "AES256"
	}})
	with := func(changes map[string]any) map[string]any {
		settings := home.Settings()
		maps.Copy(settings, changes)
		return settings
	}
	good := with(map[string]any{"encrypt": true})
	locate := func(ways ...map[string]any) (*Store, error) {
		return new(Stores).ForLedger(t.Context(), "staging", home.Bucket, ways)
	}
	for name, newcomer := range map[string]map[string]any{
		"no encryption": home.Settings(), "another store": other.Settings(), "a store that refuses": down.Settings(),
		"an unknown key": with(map[string]any{"access_key": "other"}), "a key that only reads": with(map[string]any{"access_key": home.ReadOnly.ID, "encrypt": true}),
		"invalid settings": with(map[string]any{"custom_ca_bundle": "/absent"}),
	} {
		for _, ways := range [][]map[string]any{{newcomer, good}, {good, newcomer}} {
			home.Put(key, []byte("old"))
			store, err := locate(ways...)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			old, _ := store.Read(t.Context(), key)
			if _, err := store.Swap(t.Context(), key, []byte("new"), old.ETag); err != nil || string(home.Get(key)) != "new" || other.Keys("") != nil {
				t.Errorf("%s: got %v, the ledger %q, and elsewhere %q", name, err, home.Get(key), other.Keys(""))
			}
		}
	}

	other.Put(key, []byte("another"))
	_, err := locate(good, other.Settings())
	wantErrorWith(t, err, "each holds a ledger")
	home.Delete(key)
	_, err = locate(good, down.Settings())
	wantErrorWith(t, err, "find the ledger") // it may be in the store that refuses

	store, err := locate(home.Settings(), with(map[string]any{"access_key": "other"}), good)
	if err == nil {
		_, err = store.Swap(t.Context(), key, []byte("first"), "")
	}
	if err != nil || !slices.Equal(home.Keys(""), []string{key}) {
		t.Errorf("a first ledger: got %v and %q", err, home.Keys(""))
	}
}
