// Package managed reaches the states that GitLab keeps.
package managed

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// lookPrefix starts the id of a lock that was only taken to see whether the state is free.
const lookPrefix = "tofubot-look-"

// State is a backend.State. It is not safe for concurrent use.
type State struct {
	Client gitlab.States
	Name   string
	// known is set once GitLab has a record of the state, which a look at its lock would otherwise create.
	known bool
}

func (s *State) Read(ctx context.Context) ([]byte, error) {
	data, known, err := s.Client.Read(ctx, s.Name)
	s.known = known && err == nil
	return data, err
}

// Resources reads the state.
func (s *State) Resources(ctx context.Context) (backend.Contents, error) {
	data, err := s.Read(ctx)
	if err != nil {
		return backend.Contents{}, err
	}
	return backend.ContentsOf("the state "+s.Name, data)
}

// Version reads the whole state, since GitLab tells nothing about one.
func (s *State) Version(ctx context.Context) (string, error) {
	data, err := s.Read(ctx)
	if len(data) == 0 {
		return "", err
	}
	return report.ID(string(data)), err
}

// Lock sees none with a token that may not lock.
func (s *State) Lock(ctx context.Context) (*backend.Lock, error) {
	if !s.known {
		if _, err := s.Read(ctx); !s.known {
			return nil, err
		}
	}
	lock, free, err := s.look(ctx)
	if free || errors.Is(err, backend.ErrDenied) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &lock, nil
}

// look takes the lock and gives it back, since GitLab shows a lock only to one who tries that. It also
// frees the lock of a look whose job was killed.
func (s *State) look(ctx context.Context) (lock backend.Lock, free bool, err error) {
	ctx = context.WithoutCancel(ctx)
	if lock, err = s.Client.Lock(ctx, s.Name, lookPrefix+rand.Text()); err != nil || !strings.HasPrefix(lock.ID, lookPrefix) {
		return lock, false, err
	}
	if err = s.Client.Unlock(ctx, s.Name, lock.ID); errors.Is(err, backend.ErrConflict) {
		err = nil
	}
	return lock, err == nil, err
}

// Unlock never forces another lock than id.
func (s *State) Unlock(ctx context.Context, id string) error {
	refusal := s.Client.Unlock(ctx, s.Name, id)
	if errors.Is(refusal, backend.ErrConflict) {
		// GitLab says the same of a state that is free.
		if _, free, _ := s.look(ctx); free {
			return nil
		}
	}
	return refusal
}
