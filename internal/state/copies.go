package state

import (
	"context"
	"path"
	"slices"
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
	folder := path.Dir(saved)
	keys, _ := s.List(ctx, folder+"/")
	keys = slices.DeleteFunc(keys, func(key string) bool {
		// Deeper keys belong to a stack nested in this one.
		return key == saved || path.Dir(key) != folder
	})
	for _, key := range keys[:max(0, len(keys)-max(0, keep))] {
		if s.remove(ctx, key) != nil {
			return
		}
	}
}
