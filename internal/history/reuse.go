package history

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// Conditions returns what tells all that a stack's plan follows from, or nil where it cannot.
func (h *History) Conditions(ctx context.Context, t *checkout.Tree, l ledger.Ledger, names []string) func(context.Context, *stack.Stack) []string {
	onDisk := sync.OnceValue(func() map[string]string {
		files, _ := h.trees.OnDisk(ctx, t, names) // what is not known is planned
		return files
	})
	var versions sync.Map
	version := func(ctx context.Context, b stack.Backend) (string, error) {
		get, _ := versions.LoadOrStore(b.Address(), sync.OnceValues(func() (string, error) {
			state, err := h.States.Backends.State(b)
			if err != nil {
				return "", err
			}
			return state.Version(ctx)
		}))
		return get.(func() (string, error))() // nothing else is stored
	}
	return func(ctx context.Context, s *stack.Stack) []string {
		settings, e := t.Settings, l.Stacks[s.Name]
		settings.Stacks = map[string]config.Stack{s.Name: settings.Stacks[s.Name]}
		// A failed apply spends the reviews from before it, and the places of secrets decide what is hidden.
		known, err := json.Marshal([]any{settings, e.FailedAt, l.SecretsOf(s)})
		files := onDisk()
		if err != nil || files[s.Name] == "" {
			return nil
		}
		conditions := []string{files[s.Name], string(known)}
		for _, b := range slices.Concat([]stack.Backend{s.Backend}, s.Upstream()) {
			v, err := version(ctx, b)
			if err != nil {
				return nil
			}
			conditions = append(conditions, fmt.Sprint(b.Address(), b.State, v))
		}
		return conditions
	}
}
