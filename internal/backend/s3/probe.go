package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"path"

	"gitlab.com/tofubot/tofubot/internal/backend"
)

// Locking is what a store does with the conditional write that the tool's lock relies on.
type Locking string

// Only a store that honours it can lock.
const (
	Honoured Locking = "honoured"
	Rejected Locking = "rejected" // it answers 501, so the tool fails when it tries to lock
	Ignored  Locking = "ignored"  // it overwrites, so the tool believes in a lock that excludes nobody
)

type abilities struct {
	locking Locking
	swap    bool // If-Match works too
}

// Probe finds out by experiment, with an object of its own under prefix, whether the store can
// lock. It needs a key that may write. An answer is remembered; an error is not.
func (s *Store) Probe(ctx context.Context, prefix string) (Locking, error) {
	can, err := s.abilities(ctx, prefix)
	return can.locking, err
}

func (s *Store) abilities(ctx context.Context, prefix string) (abilities, error) {
	s.probing.Lock()
	defer s.probing.Unlock()
	if s.probed == nil {
		key := path.Join(prefix, "probe-"+rand.Text())
		can, err := s.experiment(ctx, key)
		_ = s.remove(context.WithoutCancel(ctx), key) // a few stray bytes are no reason to stop an apply
		if err != nil {
			return abilities{}, err
		}
		s.probed = &can
	}
	return *s.probed, nil
}

func (s *Store) experiment(ctx context.Context, key string) (abilities, error) {
	// Each write has the same content, so a retry after a lost answer finds the same version.
	try := func(version string) (string, error) { return s.put(ctx, key, []byte("{}"), &version) }

	version, err := try("")
	if errors.Is(err, backend.ErrConflict) {
		version, err = s.version(ctx, key)
	}
	if err != nil {
		return abilities{locking: Rejected}, unlessUnsupported(err)
	}
	if _, err = try(""); err == nil {
		return abilities{locking: Ignored}, nil
	} else if !errors.Is(err, backend.ErrConflict) {
		return abilities{locking: Rejected}, unlessUnsupported(err)
	}

	// Some stores that can lock ignore If-Match, or fail it whatever the version.
	can := abilities{locking: Honoured}
	if _, err = try("00000000000000000000000000000000"); !errors.Is(err, backend.ErrConflict) {
		return can, unlessUnsupported(err)
	}
	if _, err = try(version); errors.Is(err, backend.ErrConflict) {
		return can, nil
	}
	can.swap = err == nil
	return can, unlessUnsupported(err)
}

func unlessUnsupported(err error) error {
	if answer := answerIn(err); answer.StatusCode == http.StatusNotImplemented || answer.Code == "NotImplemented" {
		return nil
	}
	return err
}
