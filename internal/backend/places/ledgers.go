package places

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"gitlab.com/tofubot/tofubot/internal/backend"
)

// ledgers keeps each ledger where it is found, so that a first S3 stack does not start a second one.
type ledgers struct {
	// bucket is nil where there is none, and so is the branch.
	bucket         backend.Store
	branch         func() (backend.Store, error)
	bucketName     string
	startsOnBranch bool
	// homes holds the store of each ledger that was read.
	homes sync.Map
}

func (l *ledgers) Read(ctx context.Context, environment string) (backend.Object, error) {
	var inBucket, onBranch backend.Object
	var bucketErr error
	var reading sync.WaitGroup
	if l.bucket != nil {
		reading.Go(func() { inBucket, bucketErr = l.bucket.Read(ctx, environment) })
	}
	branch, err := l.branch()
	if branch != nil {
		onBranch, err = branch.Read(ctx, environment)
	}
	reading.Wait()
	switch err = cmp.Or(bucketErr, err); {
	case err != nil:
		return backend.Object{}, err
	case inBucket.Version != "" && onBranch.Version != "":
		return backend.Object{}, fmt.Errorf("%s has two: s3://%s/%s and %s; remove the one that was written earlier, or if they are equal, the one that you have moved away from",
			environment, l.bucketName, inBucket.Name, onBranch.Name)
	case onBranch.Version != "" || l.startsOnBranch:
		l.homes.Store(environment, branch)
		return onBranch, nil
	case l.bucket == nil:
		return backend.Object{}, backend.ErrNoPlace
	}
	l.homes.Store(environment, l.bucket)
	return inBucket, nil
}

func (l *ledgers) Swap(ctx context.Context, environment string, data []byte, version string) (string, error) {
	if _, read := l.homes.Load(environment); !read {
		if _, err := l.Read(ctx, environment); err != nil {
			return "", err
		}
	}
	home, _ := l.homes.Load(environment)
	return home.(backend.Store).Swap(ctx, environment, data, version) // nothing else is stored
}

func (l *ledgers) Environments(ctx context.Context) (names []string, err error) {
	branch, err := l.branch()
	for _, store := range []backend.Store{branch, l.bucket} {
		if store != nil && err == nil {
			var more []string
			more, err = store.Environments(ctx)
			names = append(names, more...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}
