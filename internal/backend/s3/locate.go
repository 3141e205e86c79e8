package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/sync/errgroup"
)

// ForLedger returns the store of an environment's ledger, given the S3 backends' ways to reach its bucket,
// the preferred one first. The ledger stays where it is found, and any way that works there serves. So a
// new stack with wrong settings can neither move it nor lock the others out.
func (s *Stores) ForLedger(ctx context.Context, environment, bucket string, ways []map[string]any) (*Store, error) {
	if len(ways) == 1 {
		return s.For(bucket, ways[0])
	}
	id := fmt.Sprint(environment, bucket, ways)
	if store, known := s.located.Load(id); known {
		return store.(*Store), nil // nothing else is stored
	}
	looks := make([]look, len(ways))
	var looking errgroup.Group
	looking.SetLimit(8)
	for i, way := range ways {
		looking.Go(func() error {
			l := &looks[i]
			if l.store, l.err = s.For(bucket, way); l.err == nil {
				l.ledger, l.err = l.store.Read(ctx, ledgerKey(environment))
			}
			return nil
		})
	}
	_ = looking.Wait() // the errors are in the looks
	working, err := choose(looks)
	if err != nil {
		return nil, fmt.Errorf("find the ledger: %w", err)
	}
	store := working[0].In(bucket)
	store.others = working[1:]
	// The search has read it, for the first that asks.
	if at := slices.IndexFunc(looks, func(l look) bool { return l.store == working[0] }); at >= 0 {
		store.found.Store(ledgerKey(environment), looks[at].ledger)
	}
	s.located.Store(id, store)
	return store, nil
}

// look is what one way to the bucket showed of the ledger.
type look struct {
	store  *Store // nil where the settings are not valid
	ledger Object
	err    error
}

func (l look) service() string { return aws.ToString(l.store.client.Options().BaseEndpoint) }

// choose returns the stores that reach the ledger, or else the place for a new one.
func choose(looks []look) ([]*Store, error) {
	with := func(err error) []look {
		return slices.DeleteFunc(slices.Clone(looks), func(l look) bool { return !errors.Is(l.err, err) })
	}
	found, absent := with(nil), with(ErrNotFound)
	var stores []*Store
	for _, l := range found {
		if l.service() != found[0].service() && !bytes.Equal(l.ledger.Data, found[0].ledger.Data) {
			return nil, fmt.Errorf("the stacks reach two stores with a bucket %s, and each holds a ledger (%q and %q); delete the one that is out of date",
				l.store.bucket, found[0].service(), l.service())
		}
		stores = append(stores, l.store)
	}
	if stores != nil {
		return stores, nil
	}
	for _, l := range looks {
		if answerIn(l.err).Code == "NoSuchBucket" {
			continue
		}
		// A store that could not be asked may hold the ledger.
		if l.store == nil || !slices.ContainsFunc(absent, func(a look) bool { return a.service() == l.service() }) {
			return nil, l.err
		}
		if errors.Is(l.err, ErrNotFound) && l.service() == absent[0].service() {
			stores = append(stores, l.store)
		}
	}
	if stores == nil {
		return nil, looks[0].err
	}
	return stores, nil
}

// refusesSettings reports whether a write failed for who sent it or how, so that other settings may succeed.
func refusesSettings(err error) bool {
	return slices.Contains([]int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotImplemented}, answerIn(err).StatusCode)
}
