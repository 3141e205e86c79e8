package s3

import (
	"context"
	"path"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/backend"
)

// Copy saves the state at key as folder/name and returns its address, or "" if there is no state
// yet. Names must sort by time: the last keep in folder remain, and always this one.
func (s *Store) Copy(ctx context.Context, key, folder, name string, keep int) (string, error) {
	object, err := s.readState(ctx, key)
	if len(object.Data) == 0 {
		return "", err
	}
	saved := path.Join(folder, name)
	if err := s.Write(ctx, saved, object.Data); err != nil {
		return "", err
	}
	s.prune(ctx, saved, keep-1)
	return s.Address(saved), nil
}

// prune deletes all but the newest keep of the other copies beside saved. What it fails to delete
// does no harm, and goes next time.
func (s *Store) prune(ctx context.Context, saved string, keep int) {
	keys, _ := s.copies(ctx, path.Dir(saved))
	keys = slices.DeleteFunc(keys, func(key string) bool { return key == saved })
	for _, key := range keys[:max(0, len(keys)-max(0, keep))] {
		if s.remove(ctx, key) != nil {
			return
		}
	}
}

// copies lists those in folder, oldest first. Deeper keys belong to a stack nested in this one.
func (s *Store) copies(ctx context.Context, folder string) ([]string, error) {
	keys, err := s.list(ctx, folder+"/", "/")
	return slices.DeleteFunc(keys, func(key string) bool { return strings.HasSuffix(key, "/") }), err
}

// DeletePlainCopies deletes the copies in folder that are not encrypted states, and returns their addresses.
func (s *Store) DeletePlainCopies(ctx context.Context, folder string) (deleted []string, err error) {
	keys, err := s.copies(ctx, folder)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		object, err := s.readState(ctx, key)
		if err != nil {
			return deleted, err
		}
		if file, _ := backend.ParseState(object.Data); file.Encrypted != "" {
			continue
		}
		if err := s.remove(ctx, key); err != nil {
			return deleted, err
		}
		deleted = append(deleted, s.Address(key))
	}
	return deleted, nil
}
