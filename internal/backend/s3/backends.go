package s3

import (
	"context"
	"fmt"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// State opens a stack's state. That of any other backend is opaque.
func (s *Stores) State(b stack.Backend) (backend.State, error) {
	if b.Key == "" {
		return backend.Opaque{}, nil
	}
	store, err := s.For(b.Bucket, b.Settings)
	return state{store, b}, err
}

// Store opens the bucket of an environment's ledger.
func (s *Stores) Store(ctx context.Context, environment string, place stack.LedgerPlace) (backend.Store, error) {
	store, err := s.ForLedger(ctx, environment, place.Bucket, place.Ways)
	return ledgers{store}, err
}

// Former opens a state whose stack is gone.
func (s *Stores) Former(ctx context.Context, environment string, place stack.LedgerPlace, at stack.Address) (backend.State, error) {
	b := stack.Backend{Bucket: at.Bucket, Key: at.Key}
	if place.Bucket == "" {
		return s.State(b)
	}
	store, err := s.ForLedger(ctx, environment, place.Bucket, place.Ways)
	if err != nil {
		return nil, err
	}
	return state{store.In(at.Bucket), b}, nil
}

// ledgers is a bucket as a backend.Store.
type ledgers struct{ *Store }

func ledgerKey(environment string) string { return Folder(environment) + "ledger.json" }

func (l ledgers) Read(ctx context.Context, environment string) (backend.Object, error) {
	found, _ := l.found.LoadAndDelete(ledgerKey(environment))
	object, read := found.(Object)
	var err error
	if !read {
		object, err = l.readState(ctx, ledgerKey(environment))
	}
	return backend.Object{Data: object.Data, Version: object.ETag, Name: ledgerKey(environment)}, err
}

func (l ledgers) Swap(ctx context.Context, environment string, data []byte, version string) (string, error) {
	return l.Store.Swap(ctx, ledgerKey(environment), data, version)
}

type state struct {
	store *Store
	stack.Backend
}

func (s state) Lock(ctx context.Context) (*backend.Lock, error) { return s.store.Lock(ctx, s.Key) }

func (s state) Unlock(ctx context.Context, id string) error { return s.store.Unlock(ctx, s.Key, id) }

func (s state) Read(ctx context.Context) ([]byte, error) {
	object, err := s.store.readState(ctx, s.Key)
	return object.Data, err
}

func (s state) Resources(ctx context.Context) (backend.Contents, error) {
	return s.store.Resources(ctx, s.Key)
}

func (s state) Version(ctx context.Context) (string, error) { return s.store.version(ctx, s.Key) }

func (s state) Guard(ctx context.Context, o backend.GuardOptions) (backend.Guard, backend.Precautions, error) {
	p := backend.Precautions{Lock: true}
	// Also with no lock: a store that refuses the stack's settings must do so before anything is made.
	switch locking, err := s.store.Probe(ctx, Folder(o.Environment)); {
	case err != nil:
		return nil, p, fmt.Errorf("try a write to the state's bucket: %w", err)
	case s.CannotLock, !s.Locks && s.LocksElsewhere(): // the plan tells of the first
	case !s.Locks:
		p.NoLocking = "off"
	case locking != Honoured:
		p.Lock, p.NoLocking = locking == Ignored, string(locking)
	}
	g := guard{state: s, copies: CopiesFolder(o.Environment, o.Stack)}
	var err error
	if p.Copy, err = s.store.Copy(ctx, s.Key, g.copies, o.CopyName, o.Copies); err != nil {
		return nil, p, fmt.Errorf("copy the state: %w", err)
	}
	g.Watcher, err = s.store.Watch(ctx, s.Key)
	return g, p, err
}

type guard struct {
	*Watcher
	state  state
	copies string
}

func (g guard) Upload(ctx context.Context, data []byte) error { return g.Repush(ctx, data) }

func (g guard) UploadByHand(file string, encrypted bool) string {
	// OpenTofu's "state push" cannot read a state that OpenTofu has encrypted.
	if !encrypted {
		return ""
	}
	return g.store.UploadByHand(file, g.key)
}

func (g guard) DropPlainCopies(ctx context.Context) (folder string, deleted []string, err error) {
	// Where the store does not answer, the next apply looks again.
	if stored, _ := g.state.Resources(ctx); stored.Encrypted {
		deleted, err = g.store.DeletePlainCopies(ctx, g.copies)
	}
	return g.store.Address(g.copies), deleted, err
}
