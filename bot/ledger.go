package bot

import (
	"context"
	"errors"
	"maps"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/state"
)

var errNoBucket = errors.New("the ledger has no place, because the stacks do not all name one S3 bucket; set TOFUBOT_STATE_BUCKET")

// ledgerBucket is the branch's choice, so that a merge request cannot bring a ledger of its own.
func (c *checkout) ledgerBucket() (stack.LedgerPlace, bool) {
	if c.trusted != nil {
		if backend, ok := c.trusted.stacks.Bucket(); ok {
			return backend, true
		}
	}
	return c.stacks.Bucket()
}

func (j *job) ledgerStore(ctx context.Context, c *checkout) (*state.Store, error) {
	place, ok := c.ledgerBucket()
	if !ok {
		return nil, errNoBucket
	}
	return j.stores.ForLedger(ctx, j.env.Environment, place.Bucket, place.Ways)
}

func (j *job) openBook(ctx context.Context, c *checkout, environment string) (*state.Book, error) {
	store, err := j.ledgerStore(ctx, c)
	if err != nil {
		return nil, err
	}
	return state.OpenBook(ctx, store, environment)
}

// ledgerForPlans returns an empty ledger with its error. A plan does without it: the job that applies reads it again.
func (j *job) ledgerForPlans(ctx context.Context, c *checkout) (state.Ledger, error) {
	book, err := j.openBook(ctx, c, j.env.Environment)
	if err == nil {
		return book.Ledger(), nil
	}
	if !errors.Is(err, errNoBucket) {
		j.logf("Holds, and the places of old secrets, are not known: %v", err)
	}
	return state.Ledger{}, err
}

// holder asks GitLab what became of a hold's merge request, since no event tells us.
func (j *job) holder(ctx context.Context, h state.Hold, commit string) (holder gate.Holder, err error) {
	if h.MergeRequest == 0 || j.gitlab == nil {
		return holder, nil
	}
	mr, err := j.gitlab.MergeRequest(ctx, h.MergeRequest)
	if errors.Is(err, gitlab.ErrNotFound) {
		return gate.Holder{Closed: true}, nil
	}
	if holder.Closed = mr.State == "closed"; err == nil && mr.State == "merged" {
		holder.Landed, err = j.repo.IsAncestor(ctx, mr.Landed, commit)
	}
	return holder, err
}

// track brings the ledger up to the tip, for every stack that needs no apply, and returns where each
// stack stands. Where there is no ledger, it starts one at the commit start, or earlier.
func (j *job) track(ctx context.Context, tip *checkout, book *state.Book, start string) (*survey, error) {
	ledger := book.Ledger()
	ledger.Stacks = maps.Clone(ledger.Stacks)
	if ledger.Format == 0 {
		if err := j.startLedger(ctx, tip, &ledger, start); err != nil {
			return nil, err
		}
	}
	s, err := j.survey(ctx, tip, ledger)
	if err != nil {
		return nil, err
	}
	read := book.Ledger()
	return s, book.Update(ctx, func(l *state.Ledger) error {
		if (l.Format == 0) != (read.Format == 0) || l.Commit != read.Commit {
			return errors.New("another job moved the ledger in the meantime; retry this job, and give the jobs that can apply one resource group")
		}
		l.Start, l.Commit = ledger.Start, tip.commit
		for path, e := range ledger.Stacks {
			orphaned := slices.ContainsFunc(s.orphans, func(o gate.Orphan) bool { return o.Path == path })
			if _, known := l.Stacks[path]; !known {
				l.Stacks[path] = e
			}
			if s.stacks[path] == nil && !orphaned && e.Hold.MergeRequest == 0 && !e.Unfinished() {
				delete(l.Stacks, path)
			}
		}
		for path, p := range s.stacks {
			if l.Stacks[path].Attempt.ID == p.entry.Attempt.ID {
				l.Stacks[path] = p.entry
			}
		}
		return nil
	})
}

// otherLedgers returns the ledgers that other environments keep in the same bucket. A key may be limited
// to its own environment's objects, and another environment may run a newer release.
func (j *job) otherLedgers(ctx context.Context, c *checkout) (map[string]state.Ledger, error) {
	store, err := j.ledgerStore(ctx, c)
	if err != nil {
		return nil, err
	}
	names, err := store.Environments(ctx)
	if err != nil && !state.OutOfReach(err) {
		return nil, err
	}
	ledgers := map[string]state.Ledger{}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == j.env.Environment }) {
		book, err := state.OpenBook(ctx, store, name)
		if err != nil && !state.OutOfReach(err) {
			return nil, err
		}
		ledgers[name] = book.Ledger()
	}
	return ledgers, nil
}
