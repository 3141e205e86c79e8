package checkout

import (
	"context"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/stack/hcl"
	"gitlab.com/tofubot/tofubot/internal/stack/terragrunt"
	"gitlab.com/tofubot/tofubot/internal/tofu"
)

// Disk is the Files of a real clone.
type Disk struct {
	Repo   *git.Repo
	Binary string
	Getenv func(string) string

	exports map[string]string
	units   map[string]stack.Units
}

// Settings reads those of the working tree.
func (d *Disk) Settings() (*config.File, error) { return config.Load(d.Repo.Root) }

// Discover finds the stacks of a commit, or with none of the working tree.
func (d *Disk) Discover(ctx context.Context, commit string, o stack.Options) (*stack.Set, error) {
	root, err := d.Repo.Root, error(nil)
	if commit == "" {
		var listing git.Listing
		listing, err = d.Repo.List(ctx)
		o.Files, o.Uncommitted, o.Missing = listing.Files, listing.Uncommitted, listing.Missing
	} else if root, err = d.Export(ctx, commit); err == nil {
		var files map[string]string
		files, err = d.Repo.Tree(ctx, commit)
		o.Files = slices.AppendSeq([]string{}, maps.Keys(files))
		slices.Sort(o.Files)
	}
	if err != nil {
		return nil, err
	}
	// Listing stacks needs no tool, and the planner reports a missing one.
	o.Probe = func(binary string) stack.Tool {
		if binary != d.Binary {
			binary = tofu.Program(root, binary)
		}
		if tool, err := tofu.Find(ctx, binary); err == nil {
			return stack.Tool{Terraform: !tool.OpenTofu, Version: tool.Version}
		}
		return stack.Tool{Terraform: strings.Contains(path.Base(binary), "terraform")}
	}
	o.Binary, o.Tenv, o.Getenv = d.Binary, tofu.HasTenv(), d.Getenv
	o.Terraform = strings.Contains(path.Base(d.Binary), "terraform")
	if o.Units, err = d.unitsIn(ctx, root, o); err != nil {
		return nil, err
	}
	return hcl.Discover(root, o)
}

// unitsIn asks Terragrunt once for each tree, and only if the environment has some of its files.
func (d *Disk) unitsIn(ctx context.Context, root string, o stack.Options) (stack.Units, error) {
	if !slices.ContainsFunc(o.Files, func(file string) bool { return terragrunt.IsUnit(file) && o.Settings.Selects(path.Dir(file)) }) {
		return nil, nil
	}
	if d.units[root] == nil {
		units, err := terragrunt.Find(ctx, root, d.Repo.Root, o.Files)
		if err != nil {
			return nil, err
		}
		if d.units == nil {
			d.units = map[string]stack.Units{}
		}
		d.units[root] = units
	}
	return d.units[root], nil
}

// Export returns a folder with a commit's files, which lasts until Close.
func (d *Disk) Export(ctx context.Context, commit string) (string, error) {
	if dir := d.exports[commit]; dir != "" {
		return dir, nil
	}
	dir, err := os.MkdirTemp("", "tofubot-")
	if err != nil {
		return "", err
	}
	if d.exports == nil {
		d.exports = map[string]string{}
	}
	d.exports[commit] = dir
	return dir, d.Repo.Export(ctx, commit, dir)
}

// Close removes the exported folders.
func (d *Disk) Close() {
	for _, dir := range d.exports {
		_ = os.RemoveAll(dir) // they hold only what is committed
	}
}
