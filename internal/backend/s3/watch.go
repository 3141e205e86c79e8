package s3

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"gitlab.com/tofubot/tofubot/internal/backend"
)

const (
	repushPatience = 90 * time.Second
	repushRefusals = 4 // waiting seldom cures a 403
)

// Watcher remembers which version of a state an apply last saw. The version from before the apply
// will not do, because the tool uploads snapshots as it goes; nor will serial numbers, because
// someone else's newer state can have a lower one.
type Watcher struct {
	store *Store
	key   string
	stop  func()

	started, stopped time.Time
	version          string
	locks            bool // the tool was seen holding a lock
}

// Watch starts watching the state at key. Call it just before the tool starts, and Stop as soon as
// the tool has ended.
func (s *Store) Watch(ctx context.Context, key string) (*Watcher, error) {
	version, err := s.version(ctx, key)
	if err != nil {
		return nil, err
	}
	w := &Watcher{store: s, key: key, version: version, started: time.Now()}
	// An interrupted tool goes on saving state after ctx has ended.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var polling sync.WaitGroup
	polling.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pollInterval):
				w.look(ctx)
			}
		}
	})
	w.stop = sync.OnceFunc(func() {
		w.stopped = time.Now()
		cancel()
		polling.Wait()
	})
	return w, nil
}

// look takes the current version for the tool's own if the tool still has the lock afterwards.
// Without locks it takes any, as the tool's next upload would have replaced that too.
func (w *Watcher) look(ctx context.Context) {
	version, err := w.store.version(ctx, w.key)
	if err != nil {
		return
	}
	lock, err := w.store.Lock(ctx, w.key)
	if err != nil {
		return
	}
	w.locks = w.locks || lock != nil
	if !w.locks || lock != nil && lock.Created.After(w.started) {
		w.version = version
	}
}

// Stop ends the watch. It may be called twice.
func (w *Watcher) Stop() { w.stop() }

// Repush uploads the state that the tool could not, with backoff. It gives backend.ErrConflict, and writes
// nothing, if the remote is no longer what the apply last saw or someone else has locked it.
func (w *Watcher) Repush(ctx context.Context, data []byte) error {
	w.Stop()
	file, err := backend.ParseState(data)
	if err != nil {
		return fmt.Errorf("the rescued state is %w", err)
	}
	if w.store.digests != "" {
		return errors.New("only the tool can upload a state whose digest is kept in DynamoDB")
	}
	refusals := 0
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		err := w.push(ctx, data, file.Encrypted != "")
		if Denied(err) {
			refusals++
		}
		if errors.Is(err, backend.ErrConflict) || errors.Is(err, backend.ErrUnencrypted) || refusals == repushRefusals {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithMaxElapsedTime(repushPatience))
	return err
}

func (w *Watcher) push(ctx context.Context, data []byte, encrypted bool) error {
	lock, err := w.store.Lock(ctx, w.key)
	if err != nil {
		return err
	}
	// The outage may have kept the tool from removing its own lock.
	if lock != nil && (lock.Created.Before(w.started) || lock.Created.After(w.stopped)) {
		return fmt.Errorf("%s is locked by %s: %w", w.store.Address(w.key), lock.Who, backend.ErrConflict)
	}
	remote, err := w.store.readState(ctx, w.key)
	if err != nil {
		return err
	}
	if stored, _ := backend.ParseState(remote.Data); stored.Encrypted != "" && !encrypted {
		return backend.ErrUnencrypted
	}
	_, err = w.store.Swap(ctx, w.key, data, w.version)
	return err
}
