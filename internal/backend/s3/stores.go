package s3

import (
	"context"
	"fmt"
	"maps"
	"path"
	"strings"
	"sync"
)

const rootFolder = "tofubot/"

// Folder is where the bot keeps an environment's own objects.
func Folder(environment string) string { return rootFolder + environment + "/" }

// CopiesFolder is where the copies of a stack's state go.
func CopiesFolder(environment, stack string) string {
	return path.Join(Folder(environment), "copies", stack)
}

// Stores gives the stacks that connect alike one Store, so that it is probed once. The zero value is ready.
type Stores struct {
	mu   sync.Mutex
	open map[string]*Store
	// located holds what ForLedger has found.
	located sync.Map
}

// For returns the store of a bucket, reached with an S3 backend's arguments.
func (s *Stores) For(bucket string, backend map[string]any) (*Store, error) {
	connection := maps.Clone(backend)
	delete(connection, "key")
	id := fmt.Sprint(bucket, connection)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[id] == nil {
		store, err := Open(bucket, backend)
		if err != nil {
			return nil, err
		}
		if s.open == nil {
			s.open = map[string]*Store{}
		}
		s.open[id] = store
	}
	return s.open[id], nil
}

// Environments lists the environments that keep objects in the bucket.
func (s *Store) Environments(ctx context.Context) ([]string, error) {
	keys, err := s.list(ctx, rootFolder, "/")
	var names []string
	for _, key := range keys {
		if strings.HasSuffix(key, "/") && key != rootFolder {
			names = append(names, path.Base(key))
		}
	}
	return names, err
}
