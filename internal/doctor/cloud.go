package doctor

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/backend/s3"
	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/openstack"
	"gitlab.com/tofubot/tofubot/internal/setup"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

const reachS3 = "Export the environment's AWS_* variables, and see that this machine can reach the store."

// checkState uses the credentials of whoever runs doctor, and then the key that the project gives to plans.
func (d *doctor) checkState(ctx context.Context, c *checkout.Tree) {
	d.checkStatesInGitLab(ctx, c)
	place := c.LedgerPlace()
	if place.OnBranch {
		d.add(d.checkLedgerBranch(ctx, place))
		return
	}
	store, err := d.readLedger(ctx, place)
	if err != nil {
		d.add(failure("S3", err, reachS3))
		return
	}
	d.add(setup.Pass("S3", store.Address(s3.Folder(d.Env.Environment))+" can be read"), d.checkLocking(ctx, store))
	for _, s := range c.Stacks.Stacks {
		if s.Backend.Type == "s3" && len(s.Broken) == 0 {
			d.add(d.checkStackState(ctx, s)...)
		}
	}
	d.add(d.checkPlanKey(ctx, place)...)
}

// readLedger returns the bucket that it has read the ledger from.
func (d *doctor) readLedger(ctx context.Context, place stack.LedgerPlace) (*s3.Store, error) {
	if place.Bucket == "" {
		return nil, backend.ErrNoPlace
	}
	if err := d.openLedger(ctx, place); err != nil {
		return nil, err
	}
	return d.places.S3.ForLedger(ctx, d.Env.Environment, place.Bucket, place.Ways)
}

func (d *doctor) openLedger(ctx context.Context, place stack.LedgerPlace) error {
	store, err := d.places.Store(ctx, d.Env.Environment, place)
	if err == nil {
		_, err = ledger.Open(ctx, store, d.Env.Environment)
	}
	return err
}

func (d *doctor) checkLocking(ctx context.Context, store *s3.Store) setup.Check {
	const (
		name    = "S3 locking"
		careful = "Applies in CI still run one at a time. Run none by hand meanwhile, or move to a store with conditional writes."
	)
	switch locking, err := store.Probe(ctx, s3.Folder(d.Env.Environment)); {
	case s3.Denied(err):
		return setup.Warn(name, "not checked, since this key cannot write", "Run doctor with the key that applies.")
	case err != nil:
		return failure(name, err, reachS3)
	case locking == s3.Rejected:
		return setup.Warn(name, "the store rejects conditional writes, so states cannot be locked", careful)
	case locking == s3.Ignored:
		return setup.Warn(name, "the store ignores conditional writes, so a lock keeps nobody out", careful)
	}
	return setup.Pass(name, "this key can write, and the store honours conditional writes")
}

func (d *doctor) checkStackState(ctx context.Context, s *stack.Stack) []setup.Check {
	name := "State of " + s.Name
	var lock *backend.Lock
	store, err := d.places.S3.For(s.Backend.Bucket, s.Backend.Settings)
	if err == nil {
		lock, err = store.Lock(ctx, s.Backend.Key)
	}
	switch {
	case err != nil:
		return []setup.Check{failure(name, err, reachS3)}
	case lock != nil:
		return []setup.Check{setup.Warn(name, fmt.Sprintf("locked by %s since %s", lock.Who, lock.Created.UTC().Format(time.RFC3339)),
			"If nothing is applying it, comment /force-unlock -d "+s.Name+".")}
	case !s.Backend.Locks && !s.Backend.LocksElsewhere() && !s.Backend.CannotLock:
		return []setup.Check{setup.Warn(name, "its backend takes no lock", "Add use_lockfile = true to the backend block.")}
	}
	return nil
}

// checkPlanKey tries the key that merge requests get, since only the store knows whether it is read-only.
func (d *doctor) checkPlanKey(ctx context.Context, place stack.LedgerPlace) []setup.Check {
	const name = "S3 key of plans"
	scope := setup.PlanScope(d.Env.Environment)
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
	store, err := d.readLedger(ctx, stack.LedgerPlace{Bucket: place.Bucket, Ways: ways})
	if err == nil {
		if _, err = store.Probe(ctx, s3.Folder(d.Env.Environment)); s3.Denied(err) {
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
func (d *doctor) checkOpenStack(ctx context.Context, c *checkout.Tree) {
	inspector, tried := openstack.NewInspector(d.Disk.Getenv), map[string]bool{}
	diagnose := func(dir string, providers map[string]openstack.Provider) {
		for _, secret := range openstack.SecretsIn(d.Disk.Getenv, dir) {
			d.Secrets.AddInput("", secret, true)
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
	for _, s := range c.Stacks.Stacks {
		providers := map[string]openstack.Provider{}
		for key, provider := range s.Providers("openstack") {
			providers[key] = openstack.Provider(provider)
		}
		if key := fmt.Sprint(providers); len(providers) > 0 && !tried[key] {
			tried[key] = true
			diagnose(filepath.Join(d.Disk.Repo.Root, s.Dir), providers)
		}
	}
	if len(tried) == 0 {
		diagnose(d.Disk.Repo.Root, nil)
	}
}
