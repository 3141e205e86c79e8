// Package planner turns stacks into masked reports, and applies the plans behind them.
package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"gitlab.com/tofubot/tofubot/internal/backend"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/memory"
	"gitlab.com/tofubot/tofubot/internal/openstack"
	"gitlab.com/tofubot/tofubot/internal/reuse"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/tofu"
)

// Options say what to plan in, and how.
type Options struct {
	Root     string
	Env      config.Env
	Settings config.Settings
	// SeveralEnvironments is set if the code may serve others than this job's.
	SeveralEnvironments bool
	// ChecksDir is where checks run. Default: Root.
	ChecksDir string
	// Secrets holds the job's credentials. Each stack gets a child of it.
	Secrets *secret.Set
	Log     io.Writer
	// Drift marks more noise, looks for drift in OpenStack, and runs no checks.
	Drift bool
	// Backends reach the stacks' states, and those that they read. It may be nil.
	Backends backend.Backends
	// Ledger returns the ledger as it stands. Default: an empty one.
	Ledger func() ledger.Ledger
	// Applies is set in a job that may apply, whose plans say where their states hold secrets.
	Applies bool
	// SecretVariables holds, by stack, those that the reviewed plans left out of their digests.
	SecretVariables map[string][]string
	// Reuse holds the plans of the merge request's earlier pushes. It is nil in every job that may apply.
	Reuse *reuse.Plans
	// Expected names the stacks that the job may come to, for its progress.
	Expected []string
	// Confidential reports whether nothing of a stack's plan may be in the log. Default: no stack's.
	Confidential func(stack string) bool
}

// Planner plans the stacks of one checkout. Different stacks may be planned and applied side by side.
type Planner struct {
	options Options
	runner  *tofu.Runner
	cloud   *cloud
	log     *logger
	board   *board
	memory  *memory.Gate
	// keeps is set once plans are to say what differs.
	keeps bool
}

// New writes the secret files. Close removes them, so it comes before the next checkout.
func New(ctx context.Context, o Options) (*Planner, error) {
	o.ChecksDir = cmp.Or(o.ChecksDir, o.Root)
	runner, err := tofu.NewRunner(o.Root, o.Env, o.Settings.Files)
	if err != nil {
		return nil, err
	}
	runner.AlwaysRefresh = o.Drift
	p := &Planner{options: o, runner: runner, log: &logger{out: cmp.Or(o.Log, io.Discard), sections: o.Env.InCI()}}
	p.cloud, p.board = newCloud(ctx, runner, o), newBoard(o.Expected, func(line string) { p.log.line(printable(o.Secrets, line, maxDetail)) })
	p.memory = memory.NewGate(func() int64 { return memory.Free(os.DirFS("/")) })
	// The rest is for the providers.
	runner.MemoryLimit = p.memory.Room / 2
	return p, nil
}

// Close removes the plan files and the secret files, and puts back what they replaced.
func (p *Planner) Close() error {
	p.board.stop()
	p.cloud.close()
	return p.runner.Close()
}

// Plan plans the stacks side by side, and returns their plans in the same order. A stack that fails
// says so in its report. When ctx ends the tool is interrupted, and the rest are postponed.
func (p *Planner) Plan(ctx context.Context, stacks []*stack.Stack) []*Plan {
	plans := make([]*Plan, len(stacks))
	for i, s := range stacks {
		plans[i] = &Plan{Stack: s, planner: p}
		p.board.set(s.Name, waiting)
	}
	SideBySide(p.options.Settings, len(plans), func(i int) {
		end := plans[i].begin(ctx, "planning")
		plans[i].initialise(ctx)
		plans[i].finish(ctx)
		end()
	})
	p.cloud.inspect(ctx, plans)
	return plans
}

// begin waits until there is memory for the stack's tool.
func (p *Plan) begin(ctx context.Context, phase string) (end func()) {
	leave := p.planner.memory.Enter(ctx, func(running int64) {
		p.progress(fmt.Sprintf("waiting for memory, with %d stacks at work in %d MiB", running, p.planner.memory.Room>>20))
	})
	p.planner.board.set(p.Stack.Name, phase)
	return func() {
		p.planner.board.set(p.Stack.Name, done)
		leave(p.Report.Planned() && p.Report.Reused == nil)
	}
}

// SideBySide works on n stacks, as many at once as the settings allow.
func SideBySide(settings config.Settings, n int, work func(i int)) {
	var group errgroup.Group
	group.SetLimit(max(settings.Parallelism, 1))
	for i := range n {
		group.Go(func() error {
			work(i)
			return nil
		})
	}
	_ = group.Wait() // failures are in the reports
}

// secretsOf returns what is secret about a stack before it is planned.
func (p *Planner) secretsOf(s *stack.Stack) *secret.Set {
	secrets := p.options.Secrets.Child()
	for _, value := range openstack.SecretsIn(config.Over(os.Getenv, s.Env), filepath.Join(p.runner.Checkout(), s.Dir)) {
		secrets.Add(value, secret.Origin{Kind: secret.Known})
	}
	for _, content := range p.runner.Secrets {
		secrets.Add(content, secret.Origin{Kind: secret.Given})
	}
	secrets.AddEnvironment(s.Env)
	s.Secrets(secrets)
	return secrets
}

// placesOf returns where the ledger says that a stack's state holds secrets, or nil.
func (p *Planner) placesOf(s *stack.Stack) secret.Places {
	if p.options.Ledger == nil {
		return nil
	}
	return p.options.Ledger().SecretsOf(s)
}

// Exec runs the tool on the operator's terminal, with the stack's backend and variables. What the
// tool prints there is not masked.
func (p *Planner) Exec(ctx context.Context, s *stack.Stack, args []string) (exitCode int, err error) {
	plan := &Plan{Stack: s, planner: p}
	exitCode, diagnostics := 1, plan.open(ctx)
	if len(diagnostics) == 0 {
		plan.logPrinted()
		exitCode, diagnostics = plan.session.Exec(ctx, args)
		plan.learn()
	}
	if len(diagnostics) > 0 {
		return exitCode, errors.New(s.Name + ":\n" + describe(maskDiagnostics(plan.secrets, diagnostics)))
	}
	return exitCode, nil
}
