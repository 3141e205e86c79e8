package state

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"gitlab.com/tofubot/tofubot/internal/report"
)

const ledgerTries = 5

// Book reads and writes one environment's ledger. It is safe for concurrent use.
type Book struct {
	store *Store
	key   string

	mu     sync.Mutex
	stored Object
	ledger Ledger
}

// OpenBook reads an environment's ledger. Where there is none, its Format is 0.
func OpenBook(ctx context.Context, store *Store, environment string) (*Book, error) {
	b := &Book{store: store, key: Folder(environment) + "ledger.json"}
	return b, b.read(ctx)
}

func (b *Book) read(ctx context.Context) error {
	stored, err := b.store.Read(ctx, b.key)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return fmt.Errorf("read the ledger: %w", err)
	}
	ledger, err := decodeLedger(stored)
	if err != nil {
		return unreadableError{fmt.Errorf("the ledger %s: %w", b.key, err)}
	}
	b.stored, b.ledger = stored, ledger
	return nil
}

type unreadableError struct{ error }

// OutOfReach reports whether a ledger is one that this job may not read, or cannot. Trying again would not help.
func OutOfReach(err error) bool {
	_, unreadable := errors.AsType[unreadableError](err)
	return unreadable || answerIn(err).StatusCode == http.StatusForbidden
}

func decodeLedger(stored Object) (Ledger, error) {
	var l Ledger
	if stored.ETag != "" || len(stored.Data) > 0 {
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
	for path, e := range l.Stacks {
		if l.Format == 1 && e.Inputs != "" {
			e.OldInputs = true
			l.Stacks[path] = e
		}
	}
	return l, nil
}

// Ledger returns the ledger as it was last read or written. Do not change it.
func (b *Book) Ledger() Ledger {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ledger
}

// Update stores a change. If another job wrote in between, change runs again on what that job wrote.
func (b *Book) Update(ctx context.Context, change func(*Ledger) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for try := 1; ; try++ {
		err := b.write(ctx, change)
		if !errors.Is(err, ErrConflict) || try == ledgerTries {
			return err
		}
		if err := b.read(ctx); err != nil {
			return err
		}
	}
}

func (b *Book) write(ctx context.Context, change func(*Ledger) error) error {
	draft, err := decodeLedger(b.stored)
	if err != nil {
		return err
	}
	if err := change(&draft); err != nil {
		return err
	}
	draft.Format = report.Format
	data, err := json.MarshalIndent(draft, "", " ")
	if err != nil || bytes.Equal(data, b.stored.Data) {
		return err
	}
	etag, err := b.store.Swap(ctx, b.key, data, b.stored.ETag)
	if err != nil {
		return fmt.Errorf("write the ledger: %w", err)
	}
	b.stored, b.ledger = Object{Data: data, ETag: etag}, draft
	return nil
}
