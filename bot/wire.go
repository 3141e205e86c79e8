package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"gitlab.com/tofubot/tofubot/internal/apply"
	"gitlab.com/tofubot/tofubot/internal/backend/places"
	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/history"
	"gitlab.com/tofubot/tofubot/internal/job"
	"gitlab.com/tofubot/tofubot/internal/keep"
	"gitlab.com/tofubot/tofubot/internal/ledger"
	"gitlab.com/tofubot/tofubot/internal/openstack"
	"gitlab.com/tofubot/tofubot/internal/planner"
	"gitlab.com/tofubot/tofubot/internal/publish"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/rescue"
	"gitlab.com/tofubot/tofubot/internal/seam"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/stack/hcl"
	"gitlab.com/tofubot/tofubot/internal/text"
	"gitlab.com/tofubot/tofubot/internal/tofu"
)

// bot holds the parts that the commands are made of. Nothing changes it once it is wired.
type bot struct {
	*job.Job
	world   seam.World
	trees   *checkout.Reader
	history *history.History
	publish *publish.Publisher
}

// access says which of GitLab's tokens a command needs.
type access int

const (
	noToken access = iota
	planToken
	bothTokens
	// ownToken is the protected one, which a drift check outside CI can do without.
	ownToken
	// tokensIfSet is for a step that runs before the job's own, which may be what sets them.
	tokensIfSet
)

// run wires the real world for a command, gives it a context that no signal ends, so that it can always
// report, and masks its error.
func run(stop context.Context, dir string, stdout, stderr io.Writer, a access, command func(context.Context, *bot) error) error {
	ctx := context.WithoutCancel(stop)
	world, end, err := realWorld(ctx, dir, stdout, stderr)
	if err != nil {
		return err
	}
	defer end()
	if a != tokensIfSet {
		// The tool is asked for its version while the job talks to GitLab and git. The answer is kept.
		go func() { _, _ = tofu.Find(ctx, world.Env.Binary) }()
	}
	return runIn(stop, world, a, command)
}

func runIn(stop context.Context, world seam.World, a access, command func(context.Context, *bot) error) error {
	ctx := context.WithoutCancel(stop)
	if deadline, ok := world.Env.Deadline(time.Now()); ok {
		var cancel context.CancelFunc
		stop, cancel = context.WithDeadline(stop, deadline)
		defer cancel()
	}
	b, err := wire(ctx, stop, world, a)
	if err == nil {
		err = command(ctx, b)
	}
	if err == nil || errors.Is(err, ErrDrift) || publish.OnlyPaused(err) {
		return err
	}
	return errors.New(b.Secrets.Hide(err.Error()))
}

func realWorld(ctx context.Context, dir string, stdout, stderr io.Writer) (w seam.World, end func(), err error) {
	w = seam.World{Stdout: cmp.Or(stdout, io.Discard), Stderr: cmp.Or(stderr, io.Discard), Credentials: credentials, Together: together}
	if w.Env, err = loadEnv(ctx); err != nil {
		return w, nil, err
	}
	repo, err := git.Open(ctx, cmp.Or(dir, w.Env.ProjectDir, "."))
	if err != nil {
		return w, nil, err
	}
	stores, disk := places.New(w.Env), &checkout.Disk{Repo: repo, Binary: w.Env.Binary, Getenv: os.Getenv}
	w.Env.Environment = cmp.Or(w.Env.Environment, lenientSettings(disk).Environment())
	w.Root, w.Repo, w.Files, w.Backends, w.Artifacts, w.Vault = repo.Root, repo, disk, stores, publish.Folder(repo.Root), rescue.Folder(repo.Root)
	w.Payload = func() ([]byte, error) { return text.ReadFile(w.Env.Payload, maxPayload) }
	w.Committed = func(files []string, secrets *secret.Set) []report.Finding {
		return hcl.Committed(repo.Root, files, secrets)
	}
	w.NewPlanner = func(ctx context.Context, t *checkout.Tree, o planner.Options) (_ apply.Planner, err error) {
		if o.Root = repo.Root; t.Trusted != nil && len(t.Settings.Checks) > 0 {
			if o.ChecksDir, err = disk.Export(ctx, t.Trusted.Commit); err != nil {
				return nil, err
			}
		}
		return planner.New(ctx, o)
	}
	w.Keep = func(ctx context.Context, s *stack.Stack, all *stack.Set, o planner.Options, r keep.Request) (keep.Result, error) {
		o.Root = repo.Root
		tool, err := planner.New(ctx, o)
		if err != nil {
			return keep.Result{}, err
		}
		result, err := tool.Keep(ctx, s, all, r)
		return result, errors.Join(err, tool.Close())
	}
	return w, func() {
		disk.Close()
		stores.Close()
	}, nil
}

func together(steps ...func() error) error {
	errs := make([]error, len(steps))
	var running sync.WaitGroup
	for i, step := range steps {
		running.Go(func() { errs[i] = step() })
	}
	running.Wait()
	return cmp.Or(errs...)
}

const maxPayload = 25 << 20 // GitLab's limit on a webhook's body

// loadEnv reads the variables. Those of TOFUBOT_ENV_FILE go into the process's environment first, since
// that is where the tool, git and the clouds' libraries look.
func loadEnv(ctx context.Context) (config.Env, error) {
	if file := os.Getenv("TOFUBOT_ENV_FILE"); file != "" {
		variables, err := config.ReadEnvFile(file, os.Environ())
		for name, value := range variables {
			err = errors.Join(err, os.Setenv(name, value))
		}
		if err != nil {
			return config.Env{}, fmt.Errorf("TOFUBOT_ENV_FILE %s: %w", file, err)
		}
	}
	return config.ParseEnv(ctx, os.LookupEnv)
}

func credentials(rules secret.Rules) []string {
	return append(secret.Credentials(os.Environ(), rules), openstack.Secrets(os.Getenv)...)
}

// lenientSettings takes a file with mistakes for none: each command reports them in its own way.
func lenientSettings(files checkout.Files) *config.File {
	file, err := files.Settings()
	if err != nil {
		file, _ = config.Parse(nil)
	}
	return file
}

// wire returns a bot that can at least mask, even with an error.
func wire(ctx, stop context.Context, w seam.World, a access) (b *bot, err error) {
	trees := &checkout.Reader{Repo: w.Repo, Files: w.Files, Env: w.Env}
	if w.Env.ServerVersion != "" {
		err = config.RequireGitLab(w.Env.ServerVersion)
	}
	if err == nil && a != noToken {
		err = trees.LeaveJobsBranch(ctx)
	}
	file := lenientSettings(w.Files)
	// The working tree may be a merge request's, so it can only add to what the job's own log hides.
	settings, _ := file.For(w.Env.Environment)
	rules := secret.Rules{Names: settings.Masking.Names, Patterns: settings.Masking.Patterns}
	j := &job.Job{
		Env: trees.Env, IsDefault: file.Default(w.Env.Environment) == w.Env.Environment, Stop: stop,
		Secrets: secret.New(rules, w.Credentials(rules)...), Stdout: w.Stdout, Stderr: w.Stderr, Together: w.Together,
	}
	if err == nil {
		j.GitLab, j.PlanBot, err = connect(w, a)
	}
	if err == nil && j.GitLab != nil && j.Env.DefaultBranch == "" {
		var project gitlab.Project
		project, err = j.GitLab.Project(ctx)
		j.Env.DefaultBranch = project.DefaultBranch
	}
	trees.Env = j.Env
	b = &bot{Job: j, world: w, trees: trees}
	b.history = history.New(j, b.trees, &history.States{Job: j, Trees: b.trees, Backends: w.Backends})
	b.publish = &publish.Publisher{Job: j, Artifacts: w.Artifacts, History: b.history}
	return b, err
}

func connect(w seam.World, a access) (own, planBot *gitlab.Client, err error) {
	env := w.Env
	client := func(token, variable string, required ...string) (*gitlab.Client, error) {
		if err := env.Require(append(required, variable, "CI_API_V4_URL", "CI_PROJECT_ID")...); err != nil {
			return nil, err
		}
		return gitlab.New(gitlab.Options{URL: env.GitLabURL(), Token: token, TokenName: variable, Project: env.Project(), CAFile: env.CAFile, Transport: w.Transport})
	}
	if a == tokensIfSet && env.Token != "" && env.PlanToken != "" && env.MergeRequest == 0 && env.RefProtected {
		a = bothTokens
	}
	switch {
	case a == planToken:
		own, err = client(env.PlanToken, "TOFUBOT_PLAN_TOKEN", "CI_COMMIT_SHA", "CI_DEFAULT_BRANCH", "CI_MERGE_REQUEST_IID")
		return own, own, err
	case a == ownToken && (env.InCI() || env.Token != ""):
		own, err = client(env.Token, "TOFUBOT_TOKEN")
	case a == bothTokens && env.InCI() && (env.MergeRequest != 0 || !env.RefProtected):
		err = errors.New("this command runs only in a pipeline of a protected branch; protect the branch, and check the job's rules")
	case a == bothTokens:
		own, err = client(env.Token, "TOFUBOT_TOKEN", "GITLAB_CI", "TOFUBOT_PLAN_TOKEN", "CI_COMMIT_SHA", "CI_COMMIT_BRANCH", "CI_DEFAULT_BRANCH", "CI_JOB_ID")
		if err == nil {
			planBot, err = client(env.PlanToken, "TOFUBOT_PLAN_TOKEN")
		}
	}
	return own, planBot, err
}

// plannerOptions adds to a command's own those that follow from the job and the tree.
func (b *bot) plannerOptions(t *checkout.Tree, o planner.Options) planner.Options {
	rules := secret.Rules(t.Settings.Masking)
	o.Env, o.Settings, o.Secrets, o.Log = b.Env, t.Settings, secret.New(rules, b.world.Credentials(rules)...), b.Stderr
	o.Backends, o.SeveralEnvironments = b.world.Backends, len(t.File.EnvironmentsOr(b.Env.Environment)) > 1
	return o
}

// plan plans some stacks of the working tree, with a ledger that does not change meanwhile.
func (b *bot) plan(ctx, stop context.Context, t *checkout.Tree, stacks []*stack.Stack, l ledger.Ledger, o planner.Options) ([]*planner.Plan, error) {
	if len(stacks) == 0 {
		return nil, nil
	}
	o.Ledger = func() ledger.Ledger { return l }
	tool, err := b.world.NewPlanner(ctx, t, b.plannerOptions(t, o))
	if err != nil {
		return nil, err
	}
	return tool.Plan(stop, stacks), tool.Close()
}
