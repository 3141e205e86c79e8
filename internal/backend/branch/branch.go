// Package branch keeps the ledgers as files on a protected branch. A push that must fast-forward is the swap.
package branch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/report"
)

const (
	suffix = ".json"
	// Each try that loses to another environment's job counts.
	tries, triesToRead = 8, 4
)

// Any other file, such as a CI file, is left out of the next commit.
var ledgerFile = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*\.json$`)

// Store is a backend.Store. It is safe for concurrent use, and needs its Close.
type Store struct {
	// Remote finds the repository.
	Remote func(context.Context) (git.Remote, error)
	// Guarded refuses a branch that Developers could write. It is asked before a ledger is believed or written.
	Guarded func(context.Context) error

	mu      sync.Mutex
	branch  *git.Branch
	guarded bool
	// tip and files are as last seen.
	tip   string
	files map[string]string
}

// Close removes what was fetched.
func (s *Store) Close() {
	if s.branch != nil {
		s.branch.Close()
	}
}

// Name says where an environment's ledger is.
func Name(environment string) string {
	return environment + suffix + " on the branch " + config.LedgerBranch
}

func (s *Store) version(environment string) string {
	if content, found := s.files[environment+suffix]; found {
		return report.ID(content)
	}
	return ""
}

func (s *Store) guard(ctx context.Context) (err error) {
	if !s.guarded {
		err = s.Guarded(ctx)
		s.guarded = err == nil
	}
	return err
}

func retry(ctx context.Context, times uint, try func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, try() }, backoff.WithMaxTries(times),
		backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.5, MaxInterval: 2 * time.Second}))
	return err
}

func (s *Store) fetch(ctx context.Context) error {
	if s.branch == nil {
		remote, err := s.Remote(ctx)
		if err != nil {
			return err
		}
		opened, err := remote.Branch(ctx, config.LedgerBranch)
		if err != nil {
			return err
		}
		s.branch = opened
	}
	return retry(ctx, triesToRead, func() error {
		tip, names, err := s.branch.Fetch(ctx)
		if err != nil || tip == s.tip && s.files != nil {
			return err
		}
		files := map[string]string{}
		for _, name := range names {
			if ledgerFile.MatchString(name) && err == nil {
				files[name], err = s.branch.Show(ctx, tip, name)
			}
		}
		if err == nil {
			s.tip, s.files = tip, files
		}
		return err
	})
}

// Read fetches the branch's tip.
func (s *Store) Read(ctx context.Context, environment string) (backend.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.fetch(ctx)
	o := backend.Object{Name: Name(environment), Public: true}
	if version := s.version(environment); err == nil && version != "" {
		o.Data, o.Version, err = []byte(s.files[environment+suffix]), version, s.guard(ctx)
	}
	return o, err
}

// Environments are those with a file at the tip.
func (s *Store) Environments(ctx context.Context) (names []string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err = s.fetch(ctx)
	for _, file := range slices.Sorted(maps.Keys(s.files)) {
		names = append(names, strings.TrimSuffix(file, suffix))
	}
	return names, err
}

// Swap builds on what other environments have pushed meanwhile.
func (s *Store) Swap(ctx context.Context, environment string, data []byte, version string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.guard(ctx)
	if err == nil && (s.files == nil || s.version(environment) != version) {
		err = s.fetch(ctx)
	}
	if err != nil {
		return "", err
	}
	written := report.ID(string(data))
	return written, retry(ctx, tries, func() error {
		if s.version(environment) != version {
			return backoff.Permanent(fmt.Errorf("%s: %w", Name(environment), backend.ErrConflict))
		}
		files := maps.Clone(s.files)
		files[environment+suffix] = string(data)
		tip, refusal := s.branch.Push(ctx, s.tip, files, "Update the ledger of "+environment+" [skip ci]")
		if refusal == nil {
			s.tip, s.files = tip, files
			return nil
		}
		// The push may have been taken, and its answer lost.
		if err := s.fetch(ctx); err != nil {
			return backoff.Permanent(errors.Join(refusal, err))
		} else if s.version(environment) == written {
			return nil
		}
		return fmt.Errorf("%w; see that Maintainers may push to %s, that git over HTTPS is allowed, and that no push rule refuses the commit", refusal, config.LedgerBranch)
	})
}
