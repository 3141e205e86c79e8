package bot

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"gitlab.com/tofubot/tofubot/internal/openstack"
	"gitlab.com/tofubot/tofubot/internal/setup"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/state"
)

const doctorReachS3 = "Export the environment's AWS_* variables, and see that this machine can reach the store."

// checkState uses the credentials of whoever runs doctor, and then the key that the project gives to plans.
func (d *doctor) checkState(ctx context.Context, c *checkout) {
	place, _ := c.ledgerBucket()
	store, err := d.ledgerStore(ctx, c)
	if err == nil {
		_, err = state.OpenBook(ctx, store, d.env.Environment)
	}
	if err != nil {
		d.add(doctorFailure("S3", err, doctorReachS3))
		return
	}
	d.add(setup.Pass("S3", store.Address(state.Folder(d.env.Environment))+" can be read"), d.checkLocking(ctx, store))
	for _, s := range c.stacks.Stacks {
		if s.Backend.Type == "s3" && len(s.Broken) == 0 {
			d.add(d.checkStackState(ctx, s)...)
		}
	}
	d.add(d.checkPlanKey(ctx, place)...)
}

func (d *doctor) checkLocking(ctx context.Context, store *state.Store) setup.Check {
	const (
		name    = "S3 locking"
		careful = "Applies in CI still run one at a time. Run none by hand meanwhile, or move to a store with conditional writes."
	)
	switch locking, err := store.Probe(ctx, state.Folder(d.env.Environment)); {
	case state.Denied(err):
		return setup.Warn(name, "not checked, since this key cannot write", "Run doctor with the key that applies.")
	case err != nil:
		return doctorFailure(name, err, doctorReachS3)
	case locking == state.Rejected:
		return setup.Warn(name, "the store rejects conditional writes, so states cannot be locked", careful)
	case locking == state.Ignored:
		return setup.Warn(name, "the store ignores conditional writes, so a lock keeps nobody out", careful)
	}
	return setup.Pass(name, "this key can write, and the store honours conditional writes")
}

func (d *doctor) checkStackState(ctx context.Context, s *stack.Stack) []setup.Check {
	name := "State of " + s.Path
	var lock *state.Lock
	store, err := d.stores.For(s.Backend.Bucket, s.Backend.Settings)
	if err == nil {
		lock, err = store.Lock(ctx, s.Backend.Key)
	}
	switch {
	case err != nil:
		return []setup.Check{doctorFailure(name, err, doctorReachS3)}
	case lock != nil:
		return []setup.Check{setup.Warn(name, fmt.Sprintf("locked by %s since %s", lock.Who, lock.Created.UTC().Format(time.RFC3339)),
			"If nothing is applying it, comment /force-unlock -d "+s.Path+".")}
	case !s.Backend.Locks && !s.Backend.LocksElsewhere() && !s.Backend.CannotLock:
		return []setup.Check{setup.Warn(name, "its backend takes no lock", "Add use_lockfile = true to the backend block.")}
	}
	return nil
}

// checkPlanKey tries the key that merge requests get, since only the store knows whether it is read-only.
func (d *doctor) checkPlanKey(ctx context.Context, place stack.LedgerPlace) []setup.Check {
	const name = "S3 key of plans"
	scope := setup.PlanScope(d.env.Environment)
	id, _ := d.project.Variable("AWS_ACCESS_KEY_ID", scope, false)
	secret, _ := d.project.Variable("AWS_SECRET_ACCESS_KEY", scope, false)
	if id.Text() == "" || secret.Text() == "" {
		return nil // it comes from a group, an ID token or the runner
	}
	var ways []map[string]any
	for _, way := range place.Ways {
		way = maps.Clone(way)
		way["access_key"], way["secret_key"] = id.Text(), secret.Text()
		ways = append(ways, way)
	}
	store, err := d.stores.ForLedger(ctx, d.env.Environment, place.Bucket, ways)
	if err == nil {
		_, err = state.OpenBook(ctx, store, d.env.Environment)
	}
	if err == nil {
		if _, err = store.Probe(ctx, state.Folder(d.env.Environment)); state.Denied(err) {
			return []setup.Check{setup.Pass(name, "it can read, and cannot write")}
		}
	}
	if err != nil {
		return []setup.Check{setup.Fail(name, err.Error(), "Give "+scope+" a key that can list and read the bucket.")}
	}
	return []setup.Check{setup.Fail(name, secret.String()+" can write to the bucket, so any Developer can change the states and the ledger",
		"Give "+scope+" a key that can only list and read.")}
}

// checkOpenStack tries each different set of provider blocks, or else the OS_* variables.
func (d *doctor) checkOpenStack(ctx context.Context, c *checkout) {
	inspector, tried := openstack.NewInspector(os.Getenv), map[string]bool{}
	diagnose := func(dir string, providers map[string]openstack.Provider) {
		for _, secret := range openstack.SecretsIn(os.Getenv, dir) {
			d.secrets.AddInput("", secret, true)
		}
		for _, found := range inspector.Diagnose(ctx, dir, providers) {
			check := setup.Fail(found.Name, found.Detail, found.Fix)
			if found.OK {
				check.Status = setup.Passed
			} else if found.Optional {
				check.Status = setup.Warned
			}
			d.add(check)
		}
	}
	for _, s := range c.stacks.Stacks {
		providers := map[string]openstack.Provider{}
		for key, provider := range s.Providers("openstack") {
			providers[key] = openstack.Provider(provider)
		}
		if key := fmt.Sprint(providers); len(providers) > 0 && !tried[key] {
			tried[key] = true
			diagnose(filepath.Join(d.repo.Root, s.Path), providers)
		}
	}
	if len(tried) == 0 {
		diagnose(d.repo.Root, nil)
	}
}
