package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

const tries = 5

// File reads and writes one environment's ledger. It is safe for concurrent use.
type File struct {
	store       backend.Store
	environment string

	mu     sync.Mutex
	stacks []*stack.Stack
	stored backend.Object
	ledger Ledger
	// stale is set after a write that failed, since it may have been stored all the same.
	stale bool
}

// Open reads an environment's ledger.
func Open(ctx context.Context, store backend.Store, environment string) (*File, error) {
	f := &File{store: store, environment: environment}
	return f, f.read(ctx)
}

func (f *File) read(ctx context.Context) error {
	stored, err := f.store.Read(ctx, f.environment)
	if err != nil {
		return fmt.Errorf("read the ledger: %w", err)
	}
	ledger, err := decode(stored)
	if err != nil {
		return unreadableError{fmt.Errorf("the ledger %s: %w", stored.Name, err)}
	}
	ledger.Follow(f.stacks)
	f.stored, f.ledger, f.stale = stored, ledger, false
	return nil
}

type unreadableError struct{ error }

// OutOfReach reports whether a ledger is one that this job may not read, or cannot. Trying again would not help.
func OutOfReach(err error) bool {
	_, unreadable := errors.AsType[unreadableError](err)
	return unreadable || errors.Is(err, backend.ErrDenied)
}

func decode(stored backend.Object) (Ledger, error) {
	var l Ledger
	if stored.Version != "" || len(stored.Data) > 0 {
		err := json.Unmarshal(stored.Data, &l)
		if l.Format > report.Format {
			return l, fmt.Errorf("a newer tofubot wrote it (format %d); upgrade tofubot", l.Format)
		}
		if err != nil || l.Format < 1 {
			return l, errors.New("it is damaged; restore it, or delete it to start a new one (see the recovery page of the manual)")
		}
	}
	if l.Stacks == nil {
		l.Stacks = map[string]Entry{}
	}
	for name, e := range l.Stacks {
		if l.Format == 1 && e.Inputs != "" {
			e.OldInputs = true
			l.Stacks[name] = e
		}
	}
	return l, nil
}

// Follow has the entries go by the names of these stacks from now on.
func (f *File) Follow(stacks []*stack.Stack) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stacks, f.ledger.Stacks = stacks, maps.Clone(f.ledger.Stacks)
	f.ledger.Follow(stacks)
}

// Ledger returns the ledger as it was last read or written. Do not change it.
func (f *File) Ledger() Ledger {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ledger
}

// Update stores a transition. If another job wrote in between, it runs again on what that job wrote.
func (f *File) Update(ctx context.Context, transition func(*Ledger) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for try := 1; ; try++ {
		if f.stale {
			if err := f.read(ctx); err != nil {
				return err
			}
		}
		if err := f.write(ctx, transition); !errors.Is(err, backend.ErrConflict) || try == tries {
			return err
		}
	}
}

func (f *File) write(ctx context.Context, transition func(*Ledger) error) error {
	draft, err := decode(f.stored)
	if err != nil {
		return err
	}
	draft.Follow(f.stacks)
	if err := transition(&draft); err != nil {
		return err
	}
	if draft.Format = report.Format; f.stored.Public {
		draft.withhold()
	}
	data, err := json.MarshalIndent(draft, "", " ")
	if err != nil || bytes.Equal(data, f.stored.Data) {
		return err
	}
	version, err := f.store.Swap(ctx, f.environment, data, f.stored.Version)
	if f.stale = err != nil; f.stale {
		return fmt.Errorf("write the ledger: %w", err)
	}
	f.stored.Data, f.stored.Version, f.ledger = data, version, draft
	return nil
}
