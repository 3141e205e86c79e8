package sim

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/planner"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/reuse"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// Settings and Discover make a clone the job's checkout.Files.
func (c *clone) Settings() (*config.File, error) {
	return config.Parse([]byte(c.git.files(c.head)[settingsFile]))
}

func (c *clone) Discover(_ context.Context, sha string, o stack.Options) (*stack.Set, error) {
	var found stack.Found
	all := c.git.files(cmp.Or(sha, c.head)).stacks()
	for _, name := range sorted(all) {
		code := all[name]
		s := &stack.Stack{Name: code.dir, Dir: code.dir, Destroy: code.Destroy, Inputs: []stack.Input{{Kind: stack.Owned, Path: code.dir, Why: "is in its folder"}}}
		s.Backend = stack.Backend{Type: "s3", Bucket: o.Bucket, Key: code.key(o.Environment), Locks: true}
		if s.Addresses = []stack.Address{s.Backend.Address()}; code.upstream != "" {
			s.Reads = []stack.Address{{Bucket: o.Bucket, Key: defaultKey(o.Environment, code.upstream)}}
		}
		found.Stacks, found.Layout.Folders = append(found.Stacks, s), append(found.Layout.Folders, code.dir)
	}
	return stack.NewSet(found, o), nil
}

func (c *clone) Surroundings(_ context.Context, _ *checkout.Tree, names []string) (map[string]string, error) {
	hashes := map[string]string{}
	for _, name := range names {
		hashes[name] = "none"
	}
	return hashes, nil
}

// tool diffs two maps, and keeps the cloud apart from the state.
type tool struct {
	*run
	code    map[string]*code
	options planner.Options
	planned map[*planner.Plan]planFile
}

type planFile struct{ stored, refreshed, changes Things }

func address(name string) string {
	if isOutput(name) {
		return "output." + name
	}
	return "local_file." + name
}

func (t *tool) Close() error { return nil }

func (t *tool) Plan(ctx context.Context, stacks []*stack.Stack) (plans []*planner.Plan) {
	for _, s := range stacks {
		p := &planner.Plan{Stack: s, Report: report.Stack{Path: s.Name}}
		slot := t.options.Reuse.Open(s)
		slot.Look(ctx)
		if e, found := slot.Find("tool"); found {
			p.Report, p.StartsEmpty = e.Report, e.StartsEmpty
		} else if err := t.seam("store", Planning, func() { t.plan(p) }); ctx.Err() != nil {
			p.Report = report.Stack{Path: s.Name, Postponed: true, Findings: []report.Finding{report.Refuse(report.OutOfTime)}}
		} else if err != nil {
			p.Report, p.StartsEmpty = report.Failure(s.Name, err.Error()), false
		}
		if p.Report.Reused == nil {
			_ = slot.Keep("tool", reuse.Entry{Report: p.Report, StartsEmpty: p.StartsEmpty})
		}
		p.Report.Findings = append(p.Report.Findings, s.Findings...)
		plans = append(plans, p)
		time.Sleep(time.Second)
	}
	return plans
}

func (t *tool) plan(p *planner.Plan) {
	wanted := t.code[p.Stack.Name[:1]].wants(t.Environment, t.memory.State)
	if wanted == nil {
		p.Report = report.Failure(p.Stack.Name, "Unable to find remote state")
		return
	}
	key, f := report.NewKey(t.options.Env.PlanToken), planFile{stored: t.memory.State(p.Stack.Backend.Key)}
	f.refreshed = refreshed(f.stored, t.clouds[t.Environment])
	f.changes = f.refreshed.planTo(wanted)
	t.planned[p], p.Report.Key, p.StartsEmpty, p.SecretsBefore = f, key.ID(), len(f.stored.objects()) == 0, secret.Places{}
	for _, name := range sorted(f.changes) {
		c, text := changeOf(name, f.refreshed[name], f.changes[name]), fmt.Append(nil, name, " ", f.refreshed[name], " ", f.changes[name])
		c.Hash, c.Fingerprint = key.Sum(text), report.Key{}.Sum(text)
		if p.Report.Changes = append(p.Report.Changes, c); f.stored[name] != f.refreshed[name] {
			p.Report.Outside = append(p.Report.Outside, changeOf(name, f.stored[name], ""))
		}
	}
}

func changeOf(name, from, to string) report.Change {
	c := report.Change{Address: address(name), Block: address(name), Output: isOutput(name), Action: report.Replace}
	line := report.Line{Op: report.Changed, Key: "content", Old: strconv.Quote(from), Text: strconv.Quote(to)}
	switch {
	case from == "":
		c.Action, line.Op, line.Old = report.Create, report.Added, ""
	case to == "":
		c.Action, line.Op, line.Old, line.Text = report.Delete, report.Removed, "", line.Old
	case c.Output:
		c.Action = report.Update
	}
	c.Lines = []report.Line{line}
	return c
}

func (t *tool) Apply(ctx context.Context, p *planner.Plan, _ planner.ApplyOptions) (r planner.Result) {
	key, f := p.Stack.Backend.Key, t.planned[p]
	lock := &backend.Lock{ID: hash(t.URL, key), Who: "runner"}
	err := t.seam("store", Locking, func() {
		if r.Locked = t.locks[key] != nil; !r.Locked {
			lock.Created, t.locks[key] = time.Now(), lock
		}
	})
	if r.Interrupted = ctx.Err() != nil; err != nil || r.Locked {
		r.Locked, r.Diagnostics = t.locks[key] != nil, failure("Error acquiring the state lock")
		return r
	}
	if !maps.Equal(t.states[key], f.stored) {
		r.Diagnostics = failure("Saved plan is stale")
	} else if !r.Interrupted {
		t.apply(ctx, key, f, &r)
	}
	if r.KeptLock = t.seam("store", Locking, func() { delete(t.locks, key) }) != nil; r.KeptLock {
		r.Diagnostics = append(r.Diagnostics, failure("Error releasing the state lock")...)
	}
	return r
}

func (t *tool) apply(ctx context.Context, key string, f planFile, r *planner.Result) {
	state := maps.Clone(f.refreshed)
	for _, name := range sorted(f.changes) {
		time.Sleep(time.Second)
		if r.Interrupted = ctx.Err() != nil; r.Interrupted {
			break
		}
		done := false
		r.Touched = true
		// A provider asks again for an answer that it has lost.
		_ = t.seam("cloud", CloudWrite, func() {
			if done = !t.refused[[2]string{t.Environment, name}] || f.changes[name] == ""; done {
				t.change(t.Environment, state, name, f.changes[name])
			}
		})
		if done {
			r.Done = append(r.Done, address(name))
		} else {
			r.Diagnostics = append(r.Diagnostics, failure("The cloud refuses "+name)...)
		}
	}
	r.OK, r.Secrets, r.Empty = len(r.Done) == len(f.changes), secret.Places{}, len(state.objects()) == 0
	if err := t.seam("store", StateWrite, func() { t.states[key] = state }); errors.Is(err, errRefused) {
		r.OK, r.Touched, r.Diagnostics = false, true, append(r.Diagnostics, failure("Failed to save state")...)
		r.ErroredState, _ = json.Marshal(state) // plain text
		t.Repairs = append(t.Repairs, func() { t.importAll(key, f.changes) })
	}
}

// importAll has a state agree with the cloud about the objects of a plan.
func (t *tool) importAll(key string, plan Things) {
	state := Things{}
	maps.Copy(state, t.states[key])
	for name := range plan.objects() {
		state.set(name, t.clouds[t.Environment][name])
	}
	t.states[key] = state
}

func failure(summary string) []report.Diagnostic {
	return []report.Diagnostic{{Error: true, Summary: summary}}
}
