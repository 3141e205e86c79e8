package managed

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/text"
)

const uploadPatience = 90 * time.Second

type guard struct {
	*State
	before []byte
	// since is when the apply began by GitLab's clock, which dates the locks, and began is that by ours.
	since, began time.Time
	took         time.Duration
}

// Guard makes no copy, since GitLab keeps every version.
func (s *State) Guard(ctx context.Context, _ backend.GuardOptions) (backend.Guard, backend.Precautions, error) {
	g, p := &guard{State: s, began: time.Now()}, backend.Precautions{Lock: true}
	lock, free, err := s.look(ctx)
	if errors.Is(err, backend.ErrDenied) {
		err = fmt.Errorf("GitLab does not let this job write the state %s; a job has the role of the user who started it, so have a Maintainer "+
			"retry it or comment /apply, and where the state has a protection rule, do not set TF_HTTP_PASSWORD", s.Name)
	}
	if g.since = lock.Created; !free {
		g.since = s.Client.Now()
	}
	if err == nil {
		g.before, err = s.Read(ctx)
	}
	if file, invalid := backend.ParseState(g.before); invalid == nil {
		p.Copy = fmt.Sprintf("%s/versions/%d", s.Client.URL(s.Name), file.Serial)
	}
	return g, p, err
}

func (g *guard) Stop() {
	if g.took == 0 {
		g.took = time.Since(g.began)
	}
}

func (g *guard) Upload(ctx context.Context, data []byte) error {
	g.Stop()
	rescued, err := backend.ParseState(data)
	if err != nil {
		return fmt.Errorf("the rescued state is %w", err)
	}
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		err := g.upload(ctx, data, rescued)
		if err != nil && !gitlab.Passing(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithMaxElapsedTime(uploadPatience))
	return err
}

func (g *guard) upload(ctx context.Context, data []byte, rescued backend.StateFile) error {
	lock, free, err := g.look(ctx)
	switch {
	case err != nil:
		return err
	case free:
		lock.ID = ""
	// The outage may have kept the tool from removing its own lock.
	case lock.Created.Before(g.since) || lock.Created.After(g.since.Add(g.took)):
		return fmt.Errorf("the state %s is locked by %s: %w", g.Name, lock.Who, backend.ErrConflict)
	}
	stored, err := g.Read(ctx)
	if err != nil || sameJSON(stored, data) {
		return err
	}
	if err := g.mayReplace(stored, rescued); err != nil {
		return err
	}
	refusal := g.Client.Write(ctx, g.Name, lock.ID, data)
	// An answer may be lost, and GitLab takes a low serial that it then never serves.
	if stored, err = g.Read(ctx); err != nil || sameJSON(stored, data) {
		return err
	} else if refusal == nil {
		refusal = fmt.Errorf("the state %s: %w", g.Name, backend.ErrConflict)
	}
	return refusal
}

// mayReplace allows for the versions that the tool stores as it goes. They are older, and hold nothing that the apply did not know of.
func (g *guard) mayReplace(stored []byte, rescued backend.StateFile) error {
	now, _ := backend.ParseState(stored) // none is as good as an empty one
	if now.Encrypted != "" && rescued.Encrypted == "" {
		return backend.ErrUnencrypted
	}
	before, _ := backend.ParseState(g.before)
	known := slices.Sorted(slices.Values(slices.Concat(before.Addresses(), rescued.Addresses())))
	foreign := slices.ContainsFunc(now.Addresses(), func(address string) bool {
		_, found := slices.BinarySearch(known, address)
		return !found
	})
	if !bytes.Equal(stored, g.before) && (foreign || now.Lineage != rescued.Lineage || now.Serial >= rescued.Serial) {
		return fmt.Errorf("the state %s: %w", g.Name, backend.ErrConflict)
	}
	return nil
}

func sameJSON(a, b []byte) bool {
	var first, second any
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}

// UploadByHand frees the failed apply's lock, and gives the file a serial above all others, or GitLab would never serve it.
func (g *guard) UploadByHand(file string, _ bool) string {
	return fmt.Sprintf(`state=%s
gitlab() { curl --silent --show-error --fail --header "PRIVATE-TOKEN: $TF_HTTP_PASSWORD" "$@"; }
gitlab --request DELETE "$state/lock"
gitlab "$state" | jq --slurp --slurpfile new %s '$new[0] + {serial: ((.[0].serial // 0) + 1)}' | gitlab --header "Content-Type: application/json" --data-binary @- "$state"`,
		text.ShellWord(g.Client.URL(g.Name)), file)
}

// DropPlainCopies tells of the plain versions once. They are GitLab's history, which is not tofubot's to delete.
func (g *guard) DropPlainCopies(ctx context.Context) (folder string, deleted []string, err error) {
	if before, invalid := backend.ParseState(g.before); invalid == nil && before.Encrypted == "" {
		if stored, _ := g.Resources(ctx); stored.Encrypted {
			err = fmt.Errorf("GitLab keeps the versions up to %d as they were; delete each with DELETE", before.Serial)
		}
	}
	return g.Client.URL(g.Name) + "/versions/", nil, err
}
