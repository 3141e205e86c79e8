package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

func (r *run) State(b stack.Backend) (backend.State, error) { return state{run: r, key: b.Key}, nil }

func (r *run) Former(_ context.Context, _ string, _ stack.LedgerPlace, at stack.Address) (backend.State, error) {
	return state{run: r, key: at.Key}, nil
}

func (r *run) Store(context.Context, string, stack.LedgerPlace) (backend.Store, error) {
	return store{r}, nil
}

type store struct{ *run }

func (l store) Read(_ context.Context, environment string) (o backend.Object, err error) {
	err = l.seam("store", Anything, func() { o = l.ledgers[environment] })
	return o, err
}

func (l store) Swap(_ context.Context, environment string, data []byte, version string) (string, error) {
	stored, conflict := backend.Object{Data: data, Version: hash(string(data))}, error(nil)
	err := l.seam("store", LedgerWrite, func() {
		if conflict = backend.ErrConflict; l.ledgers[environment].Version == version {
			l.ledgers[environment], conflict = stored, nil
		}
	})
	return stored.Version, errors.Join(err, conflict)
}

func (l store) Environments(context.Context) ([]string, error) {
	return sorted(l.ledgers), l.seam("store", Anything, nil)
}

// state is a backend.State, and its own Guard.
type state struct {
	backend.Opaque
	run *run
	key string
}

func (s state) Lock(context.Context) (lock *backend.Lock, err error) {
	if err := s.run.seam("store", Anything, func() { lock = s.run.locks[s.key] }); err != nil {
		return nil, err
	}
	return lock, nil
}

func (s state) Unlock(_ context.Context, id string) (conflict error) {
	err := s.run.seam("store", Locking, func() {
		if lock := s.run.locks[s.key]; lock != nil && lock.ID != id {
			conflict = backend.ErrConflict
		} else {
			delete(s.run.locks, s.key)
		}
	})
	return errors.Join(err, conflict)
}

func (s state) Read(context.Context) (data []byte, err error) {
	err = s.run.seam("store", Anything, func() {
		if things := s.run.states[s.key]; things != nil {
			data, _ = json.Marshal(things) // only texts
		}
	})
	return data, err
}

func (s state) Resources(context.Context) (c backend.Contents, err error) {
	err = s.run.seam("store", Anything, nil)
	c.Exists = s.run.states[s.key] != nil
	for _, name := range sorted(s.run.states[s.key].objects()) {
		c.Addresses = append(c.Addresses, address(name))
	}
	return c, err
}

func (s state) Version(context.Context) (version string, err error) {
	err = s.run.seam("store", Anything, func() {
		if things := s.run.states[s.key]; things != nil {
			version = hash(fmt.Sprint(things))
		}
	})
	return version, err
}

func (s state) Guard(context.Context, backend.GuardOptions) (backend.Guard, backend.Precautions, error) {
	return s, backend.Precautions{Lock: true}, s.run.seam("store", Anything, nil)
}

func (s state) Upload(_ context.Context, data []byte) error {
	var things Things
	return errors.Join(json.Unmarshal(data, &things), s.run.seam("store", StateWrite, func() { s.run.states[s.key] = things }))
}
