package s3

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend"
)

const (
	lockSuffix   = ".tflock"
	pollInterval = time.Second
)

// Lock is the lock on the state at key, or nil if it is free.
func (s *Store) Lock(ctx context.Context, key string) (*backend.Lock, error) {
	object, err := s.Read(ctx, key+lockSuffix)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var lock backend.Lock
	if json.Unmarshal(object.Data, &lock) != nil {
		// A damaged lock stops the tool all the same, so it must be possible to report and free it.
		lock = backend.Lock{ID: object.ETag, Who: "unknown"}
	}
	return &lock, nil
}

// Unlock frees the state at key, unless a lock other than id holds it by now (backend.ErrConflict).
func (s *Store) Unlock(ctx context.Context, key, id string) error {
	lock, err := s.Lock(ctx, key)
	if lock == nil {
		return err
	}
	if lock.ID != id {
		return s.explain("unlock", key, backend.ErrConflict)
	}
	return s.remove(ctx, key+lockSuffix)
}
