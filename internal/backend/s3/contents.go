package s3

import (
	"context"
	"errors"

	"gitlab.com/tofubot/tofubot/internal/backend"
)

// Resources tells what the state at key manages. A state that cannot be read is an error, and
// never an empty one.
func (s *Store) Resources(ctx context.Context, key string) (backend.Contents, error) {
	object, err := s.readState(ctx, key)
	if err != nil {
		return backend.Contents{}, err
	}
	return backend.ContentsOf(s.Address(key), object.Data)
}

// readState gives no data for a missing object: to the tool, that and an empty one are the same.
func (s *Store) readState(ctx context.Context, key string) (Object, error) {
	object, err := s.Read(ctx, key)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return object, err
}
