package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/planner"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/state"
	"gitlab.com/tofubot/tofubot/internal/tofu"
)

// checkout is the repository at one commit, as this environment sees it.
type checkout struct {
	// commit is empty for the working tree. base is the branch's commit that it holds: commit itself,
	// unless a merge request was merged into it.
	commit, base string
	file         *config.File
	settings     config.Settings
	stacks       *stack.Set
	options      stack.Options
	// trusted is the branch's own checkout, where this one holds unmerged code in a job that can apply.
	trusted *checkout
}

func (j *job) branch(s config.Settings) string { return cmp.Or(s.Branch, j.env.DefaultBranch) }

// environments lists those of .tofubot.yml, or else the job's own.
func (j *job) environments(file *config.File) []string {
	if names := file.Environments(); len(names) > 0 {
		return names
	}
	return []string{j.env.Environment}
}

// settingsHere reads the settings of what is checked out.
func (j *job) settingsHere() (*config.File, config.Settings, error) {
	file, err := config.Load(j.repo.Root)
	if err != nil {
		return nil, config.Settings{}, err
	}
	settings, err := file.For(j.env.Environment)
	return file, settings, err
}

// read finds the settings and stacks of what is checked out. With trusted, the rules are that checkout's.
func (j *job) read(ctx context.Context, commit, base string, trusted *checkout) (c *checkout, err error) {
	c = &checkout{commit: commit, base: base, trusted: trusted}
	if c.file, c.settings, err = j.settingsHere(); err != nil {
		return nil, err
	}
	if trusted != nil {
		c.settings = c.settings.GovernedBy(trusted.settings)
	} else {
		j.isDefault = c.file.Default(j.env.Environment) == j.env.Environment
	}
	j.maskWith(c.settings.Masking)
	files, err := j.repo.Files(ctx)
	if err != nil {
		return nil, err
	}
	untracked, err := j.repo.Untracked(ctx)
	if err != nil {
		return nil, err
	}
	c.options = stack.Options{
		Environment: j.env.Environment, Config: c.file, Settings: c.settings, Bucket: j.env.StateBucket, Files: files, Untracked: untracked, Getenv: os.Getenv,
	}
	// Listing stacks needs no tool, and the planner reports a missing one.
	if tool, err := tofu.Find(ctx, j.env.Binary); err == nil {
		c.options.Terraform, c.options.Version = !tool.OpenTofu, tool.Version
	}
	c.stacks, err = stack.Discover(j.repo.Root, c.options)
	return c, err
}

// checkOut makes a commit of the environment's branch the working tree.
func (j *job) checkOut(ctx context.Context, commit string, trusted *checkout) (*checkout, error) {
	if err := j.repo.Checkout(ctx, commit); err != nil {
		return nil, err
	}
	return j.read(ctx, commit, commit, trusted)
}

// checkOutTip checks out a branch as it is now, and not as it was when the pipeline began.
func (j *job) checkOutTip(ctx context.Context, branch string) (*checkout, error) {
	tip, err := j.repo.FetchBranch(ctx, branch)
	if err != nil {
		return nil, err
	}
	return j.checkOut(ctx, tip, nil)
}

// checkOutProtected is checkOutTip for a job that runs on another branch than the environment's.
func (j *job) checkOutProtected(ctx context.Context, branch string) (*checkout, error) {
	if branch != j.env.Branch || !j.env.RefProtected {
		found, err := j.gitlab.Branch(ctx, branch)
		if err != nil {
			return nil, err
		}
		if !found.Protected {
			return nil, fmt.Errorf("%s is deployed from the branch %s, which is not protected; protect it", j.env.Environment, branch)
		}
	}
	return j.checkOutTip(ctx, branch)
}

// settingsAt returns an environment's settings at a commit, and false if it had no valid ones.
func (j *job) settingsAt(ctx context.Context, environment, commit string) (config.Settings, bool, error) {
	data, err := j.repo.Show(ctx, commit, config.FileName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return config.Settings{}, false, err
	}
	var settings config.Settings
	file, invalid := config.ParseFormer(data)
	if invalid == nil {
		settings, invalid = file.For(environment)
	}
	return settings, invalid == nil, nil
}

// export writes a commit's files to a temporary folder.
func (j *job) export(ctx context.Context, commit string) (dir string, remove func(), err error) {
	if dir, err = os.MkdirTemp("", "tofubot-"); err != nil {
		return "", nil, err
	}
	remove = func() { _ = os.RemoveAll(dir) }
	if err := j.repo.Export(ctx, commit, dir); err != nil {
		remove()
		return "", nil, err
	}
	return dir, remove, nil
}

// withPlanner lends work a planner for the checkout. o holds the options that depend on the command.
func (j *job) withPlanner(ctx context.Context, c *checkout, o planner.Options, work func(*planner.Planner) error) error {
	o.Root, o.Env, o.Settings, o.Secrets, o.Stores, o.Log = j.repo.Root, j.env, c.settings, j.secrets, &j.stores, j.stderr
	if c.trusted != nil && len(c.settings.Checks) > 0 {
		dir, remove, err := j.export(ctx, c.trusted.commit)
		if err != nil {
			return err
		}
		defer remove()
		o.ChecksDir = dir
	}
	p, err := planner.New(ctx, o)
	if err != nil {
		return err
	}
	return errors.Join(work(p), p.Close())
}

// formerStore reaches a state whose stack is not in the checkout, in the way that the ledger is reached.
func (j *job) formerStore(ctx context.Context, c *checkout, bucket string) (*state.Store, error) {
	store, err := j.ledgerStore(ctx, c)
	if errors.Is(err, errNoBucket) {
		return j.stores.For(bucket, nil)
	} else if err != nil {
		return nil, err
	}
	return store.In(bucket), nil
}

// inOrder returns the stacks with these paths, upstream first.
func (c *checkout) inOrder(paths []string) []*stack.Stack {
	return slices.DeleteFunc(slices.Clone(c.stacks.Stacks), func(s *stack.Stack) bool { return !slices.Contains(paths, s.Path) })
}

func pathsOf(stacks []*stack.Stack) []string {
	paths := make([]string, len(stacks))
	for i, s := range stacks {
		paths[i] = s.Path
	}
	return paths
}
