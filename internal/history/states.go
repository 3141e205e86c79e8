package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/job"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// States reads the ledgers, and the states that stacks have left behind.
type States struct {
	Job      *job.Job
	Trees    *checkout.Reader
	Backends backend.Backends
}

func (s *States) store(ctx context.Context, t *checkout.Tree) (backend.Store, error) {
	return s.Backends.Store(ctx, s.Job.Env.Environment, t.LedgerPlace())
}

// OpenLedger reads the environment's, with the names that the stacks have on the branch.
func (s *States) OpenLedger(ctx context.Context, t *checkout.Tree) (*ledger.File, error) {
	store, err := s.store(ctx, t)
	if err != nil {
		return nil, err
	}
	file, err := ledger.Open(ctx, store, s.Job.Env.Environment)
	file.Follow(cmp.Or(t.Trusted, t).Stacks.Stacks)
	return file, err
}

// refuseLedgerLeftBehind is for a tree that names no bucket. A new ledger would know nothing of the one in its former stacks' bucket.
func (s *States) refuseLedgerLeftBehind(ctx context.Context, former []*stack.Stack) error {
	at := slices.IndexFunc(former, func(s *stack.Stack) bool { return s.Backend.Bucket != "" })
	if at < 0 {
		return nil
	}
	b := former[at].Backend
	store, err := s.Backends.Store(ctx, s.Job.Env.Environment, stack.LedgerPlace{Bucket: b.Bucket, Ways: []map[string]any{b.Settings}})
	var found backend.Object
	if err == nil {
		found, err = store.Read(ctx, s.Job.Env.Environment)
	}
	switch {
	case errors.Is(err, backend.ErrGone):
	case err != nil:
		return fmt.Errorf("look for a ledger in the bucket that the stacks had: %w", err)
	case found.Version != "" && !found.Public:
		return fmt.Errorf("the ledger is in the bucket %s, which no stack names any more; set TOFUBOT_STATE_BUCKET to it as an unprotected variable, "+
			"or move the ledger as the manual's page on states in GitLab says", b.Bucket)
	}
	return nil
}

// LedgerForPlans returns an empty ledger with its error. A plan does without it: the job that applies reads it again.
func (s *States) LedgerForPlans(ctx context.Context, t *checkout.Tree) (ledger.Ledger, error) {
	file, err := s.OpenLedger(ctx, t)
	if err == nil {
		file.Follow(t.Stacks.Stacks)
		return file.Ledger(), nil
	}
	if !errors.Is(err, backend.ErrNoPlace) {
		s.Job.Logf("Holds, and the places of old secrets, are not known: %v", err)
	}
	return ledger.Ledger{}, err
}

// OtherLedgers returns those that other environments keep in the same store. A key may be limited to its
// own environment's objects, and another environment may run a newer release.
func (s *States) OtherLedgers(ctx context.Context, t *checkout.Tree) (map[string]ledger.Ledger, error) {
	store, err := s.store(ctx, t)
	if err != nil {
		return nil, err
	}
	names, err := store.Environments(ctx)
	if err != nil && !ledger.OutOfReach(err) {
		return nil, err
	}
	ledgers := map[string]ledger.Ledger{}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == s.Job.Env.Environment }) {
		file, err := ledger.Open(ctx, store, name)
		if err != nil && !ledger.OutOfReach(err) {
			return nil, err
		}
		ledgers[name] = file.Ledger()
	}
	return ledgers, nil
}

// Of opens the state that a stack's last apply worked on. The tree need not have the stack.
func (s *States) Of(ctx context.Context, t *checkout.Tree, name string, e ledger.Entry) (backend.State, error) {
	if current := t.Stacks.Get(name); current != nil && (e.Key == "" || e.State() == current.Backend.Address()) {
		return s.Backends.State(current.Backend)
	} else if current != nil && current.Backend.Key != "" && e.Backend == "" {
		b := current.Backend
		b.Bucket, b.Key = e.Bucket, e.Key
		return s.Backends.State(b)
	}
	return s.former(ctx, t, e.State())
}

func (s *States) former(ctx context.Context, t *checkout.Tree, at stack.Address) (backend.State, error) {
	if !at.Visible() {
		return backend.Opaque{}, nil
	}
	return s.Backends.Former(ctx, s.Job.Env.Environment, t.LedgerPlace(), at)
}

// Orphans returns those of the entries' states that hold resources, and that no stack of the tree uses.
func (s *States) Orphans(ctx context.Context, t *checkout.Tree, entries map[string]ledger.Entry) ([]ledger.Orphan, error) {
	used := map[stack.Address]bool{}
	for _, current := range t.Stacks.Stacks {
		used[current.Backend.Address()] = true
	}
	var found []ledger.Orphan
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		e, current := entries[name], t.Stacks.Get(name)
		if e.Key == "" || used[e.State()] || current != nil && len(current.Broken) > 0 {
			continue
		}
		o := ledger.Orphan{Name: name, State: e.State(), Commit: e.Commit, Unmerged: e.Hold.MergeRequest}
		// Only the tool can look into another backend. A stack that is still there may have had its state migrated.
		if !o.State.Visible() {
			if current == nil && !e.Empty {
				found = append(found, o)
			}
			continue
		}
		state, err := s.former(ctx, t, o.State)
		if err == nil {
			o.Contents, err = state.Resources(ctx)
		}
		switch {
		case errors.Is(err, backend.ErrGone), errors.Is(err, backend.ErrDenied) && current == nil:
			o.Unreadable = s.Job.Secrets.Hide(err.Error())
		case err != nil:
			return nil, err
		case !o.Contents.Encrypted && len(o.Contents.Addresses) == 0:
			continue
		}
		for i, address := range o.Contents.Addresses {
			o.Contents.Addresses[i] = s.Job.Secrets.Hide(address)
		}
		o.RenamedTo = s.Trees.RenamedTo(ctx, name, e.Commit, t.Commit)
		found = append(found, o)
	}
	return found, nil
}
