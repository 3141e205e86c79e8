package state

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

const (
	lockSuffix   = ".tflock"
	pollInterval = time.Second
)

// Lock is what the tool writes beside a state while it works on it.
type Lock struct {
	ID, Who, Operation string
	Created            time.Time
}

// Lock is the lock on the state at key, or nil if it is free.
func (s *Store) Lock(ctx context.Context, key string) (*Lock, error) {
	object, err := s.Read(ctx, key+lockSuffix)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var lock Lock
	if json.Unmarshal(object.Data, &lock) != nil {
		// A damaged lock stops the tool all the same, so it must be possible to report and free it.
		lock = Lock{ID: object.ETag, Who: "unknown"}
	}
	return &lock, nil
}

// WaitForLock waits until the state at key is free, for at most patience. It returns the lock that
// is still held by then, or nil.
func (s *Store) WaitForLock(ctx context.Context, key string, patience time.Duration) (*Lock, error) {
	for deadline := time.Now().Add(patience); ; {
		lock, err := s.Lock(ctx, key)
		if lock == nil || !time.Now().Before(deadline) {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return lock, ctx.Err()
		case <-time.After(min(pollInterval, time.Until(deadline))):
		}
	}
}

// Unlock frees the state at key, unless a lock other than id holds it by now (ErrConflict).
func (s *Store) Unlock(ctx context.Context, key, id string) error {
	lock, err := s.Lock(ctx, key)
	if lock == nil {
		return err
	}
	if lock.ID != id {
		return s.explain("unlock", key, ErrConflict)
	}
	return s.remove(ctx, key+lockSuffix)
}
