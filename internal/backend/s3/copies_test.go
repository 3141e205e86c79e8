package s3

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
)

func TestCopyKeepsTheNewestAndSparesOthers(t *testing.T) {
	t.Parallel()
	store, server := startStore(t)
	const folder = "tofubot/staging/copies/net"
	if address, err := store.Copy(t.Context(), "state", folder, "job-1", 2); address != "" || err != nil {
		t.Fatalf("with no state: got %q, %v", address, err)
	}
	for _, key := range []string{folder + "/0nested/job-01", folder + "work/job-01"} {
		server.Put(key, []byte("other"))
	}
	for job := 8; job <= 11; job++ {
		server.Put("state", fmt.Append(nil, job))
		address, err := store.Copy(t.Context(), "state", folder, fmt.Sprintf("job-%02d", job), 2)
		if got := server.Get(strings.TrimPrefix(address, "s3://tfstate/")); string(got) != fmt.Sprint(job) {
			t.Fatalf("%q holds %q, %v", address, got, err)
		}
	}
	var left []string
	for _, key := range server.Keys("tofubot/") {
		left = append(left, string(server.Get(key)))
	}
	if want := []string{"other", "10", "11", "other"}; !slices.Equal(left, want) {
		t.Errorf("left %q, want %q", left, want)
	}

	server.Fail(s3test.Fault{Method: http.MethodPut, Status: http.StatusForbidden})
	_, err := store.Copy(t.Context(), "state", folder, "job-12", 1)
	wantErrorWith(t, err, "HTTP 403")
	if got := len(server.Keys("tofubot/")); got != len(left) {
		t.Errorf("a failed copy pruned %d others", len(left)-got)
	}
}
