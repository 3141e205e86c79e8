// Package checkout puts the tree that a job plans in place, and reads a commit's settings and stacks.
package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// Repo is what *git.Repo has.
type Repo interface {
	Head(ctx context.Context) (string, error)
	Resolve(ctx context.Context, rev string) (string, error)
	Ensure(ctx context.Context, commit string) error
	FetchBranch(ctx context.Context, name string) (string, error)
	FetchMergeRequest(ctx context.Context, iid int64) (string, error)
	DefaultBranch(ctx context.Context) (string, error)
	Checkout(ctx context.Context, commit string) error
	Dirty(ctx context.Context) (bool, error)
	Merge(ctx context.Context, tip, head string) (merged string, conflicts []string, err error)
	MergeBase(ctx context.Context, a, b string) (string, error)
	IsAncestor(ctx context.Context, a, b string) (bool, error)
	History(ctx context.Context, from, to string) ([]git.Commit, error)
	Changed(ctx context.Context, from, to string) ([]git.Change, error)
	Tree(ctx context.Context, commit string) (map[string]string, error)
	Show(ctx context.Context, commit, path string) ([]byte, error)
	Remember(ctx context.Context, note string) error
	Recall(ctx context.Context) (string, error)
}

// Files reads what is not in git's objects.
type Files interface {
	// Settings reads those of the working tree.
	Settings() (*config.File, error)
	// Discover finds the stacks of a commit, or with none of the working tree.
	Discover(ctx context.Context, commit string, o stack.Options) (*stack.Set, error)
	// Surroundings returns, by stack, a hash of what its plan may read that no commit holds: files and variables.
	// A stack is left out if that is too much.
	Surroundings(ctx context.Context, t *Tree, names []string) (map[string]string, error)
}

// Tree is the repository at one commit, as one environment sees it.
type Tree struct {
	// Commit is empty for a working tree with edits. Base is the branch's commit that it holds: Commit
	// itself, unless a merge request was merged into it.
	Commit, Base string
	// Branch is the one that the environment is deployed from.
	Branch   string
	File     *config.File
	Settings config.Settings
	Stacks   *stack.Set
	// Trusted is the branch's own tree, where this one holds unmerged code in a job that can apply.
	Trusted *Tree

	environment string
	// inPlace is set for the working tree.
	inPlace bool
}

// LedgerPlace is the branch's choice, so that a merge request cannot bring a ledger of its own.
func (t *Tree) LedgerPlace() stack.LedgerPlace {
	if t.Trusted != nil {
		if place, ok := t.Trusted.Stacks.LedgerPlace(); ok {
			return place
		}
	}
	place, _ := t.Stacks.LedgerPlace()
	return place
}

// Reader reads one job's repository. It is not safe for concurrent use.
type Reader struct {
	Repo  Repo
	Files Files
	Env   config.Env

	// tips holds the branches as this job first saw them, and placed the commit that it has put in place.
	tips   map[string]string
	placed string
	merged struct {
		of     [2]string
		commit string
	}
}

// Branch returns the one that an environment with these settings is deployed from.
func (r *Reader) Branch(s config.Settings) string { return cmp.Or(s.Branch, r.Env.DefaultBranch) }

// Open puts a commit in place and reads it. With trusted, the rules are that tree's.
func (r *Reader) Open(ctx context.Context, commit, base string, trusted *Tree) (*Tree, error) {
	if err := r.Place(ctx, commit); err != nil {
		return nil, err
	}
	return r.Here(ctx, commit, base, trusted)
}

// Here reads the working tree as it is.
func (r *Reader) Here(ctx context.Context, commit, base string, trusted *Tree) (*Tree, error) {
	file, err := r.Files.Settings()
	if err != nil {
		return nil, err
	}
	return r.read(ctx, &Tree{Commit: commit, Base: base, File: file, Trusted: trusted, environment: r.Env.Environment, inPlace: true})
}

// At reads a commit of the branch, and leaves the working tree alone.
func (r *Reader) At(ctx context.Context, commit string) (*Tree, error) {
	return r.Preview(ctx, commit, commit, nil)
}

// Preview reads what Open would, and leaves the working tree alone.
func (r *Reader) Preview(ctx context.Context, commit, base string, trusted *Tree) (*Tree, error) {
	file, err := r.FileAt(ctx, commit, config.Parse)
	if err != nil {
		return nil, err
	}
	return r.read(ctx, &Tree{Commit: commit, Base: base, File: file, Trusted: trusted, environment: r.Env.Environment})
}

// As returns a tree as another environment sees it.
func (r *Reader) As(ctx context.Context, t *Tree, environment string) (*Tree, error) {
	view := Tree{Commit: t.Commit, Base: t.Base, File: cmp.Or(t.Trusted, t).File, environment: environment, inPlace: t.inPlace}
	return r.read(ctx, &view)
}

func (r *Reader) read(ctx context.Context, t *Tree) (_ *Tree, err error) {
	if t.Settings, err = t.File.For(t.environment); err != nil {
		return nil, err
	}
	if t.Trusted != nil {
		t.Settings = t.Settings.GovernedBy(t.Trusted.Settings)
	}
	commit := t.Commit
	if t.Branch = r.Branch(t.Settings); t.inPlace {
		commit = ""
	}
	t.Stacks, err = r.discover(ctx, commit, t, t.Settings)
	return t, err
}

func (r *Reader) discover(ctx context.Context, commit string, t *Tree, settings config.Settings) (*stack.Set, error) {
	return r.Files.Discover(ctx, commit, stack.Options{Environment: t.environment, Config: t.File, Settings: settings, Bucket: r.Env.StateBucket, Project: r.Env.OwnProject()})
}

type invalidError struct{ error }

// Invalid reports whether an error is a mistake in a commit's settings.
func Invalid(err error) bool {
	_, invalid := errors.AsType[invalidError](err)
	return invalid
}

// FileAt reads the settings file of a commit.
func (r *Reader) FileAt(ctx context.Context, commit string, parse func([]byte) (*config.File, error)) (*config.File, error) {
	data, err := r.Repo.Show(ctx, commit, config.FileName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	file, err := parse(data)
	if err != nil {
		return nil, invalidError{err}
	}
	return file, nil
}

// SettingsAt returns the environment's settings at a commit.
func (r *Reader) SettingsAt(ctx context.Context, commit string) (*config.File, config.Settings, error) {
	file, err := r.FileAt(ctx, commit, config.Parse)
	if err != nil {
		return nil, config.Settings{}, err
	}
	settings, err := file.For(r.Env.Environment)
	if err != nil {
		return nil, settings, invalidError{err}
	}
	return file, settings, nil
}

// WorkingTree reads a person's files as they are. Its Base is empty if there is nothing to compare them with.
func (r *Reader) WorkingTree(ctx context.Context, against string) (*Tree, error) {
	t, err := r.Here(ctx, "", "", nil)
	if err != nil {
		return nil, err
	}
	revision := against
	if against == "" {
		branch, _ := r.Repo.DefaultBranch(ctx)
		revision = "origin/" + cmp.Or(t.Branch, branch)
	}
	tip, err := r.Repo.Resolve(ctx, revision)
	if err != nil && against == "" {
		return t, nil
	}
	if err != nil {
		return nil, fmt.Errorf("--base: %w", err)
	}
	head, err := r.Repo.Head(ctx)
	if err == nil {
		t.Base, err = r.Repo.MergeBase(ctx, tip, head)
	}
	return t, err
}

// Inputs returns the hash of each stack's inputs.
func (r *Reader) Inputs(ctx context.Context, t *Tree) (map[string]string, error) {
	files, err := r.Repo.Tree(ctx, t.Commit)
	return t.Stacks.InputsHashes(files), err
}

// OnDisk returns, for some stacks of the working tree, a hash of all the files and variables that their plans follow from.
func (r *Reader) OnDisk(ctx context.Context, t *Tree, names []string) (map[string]string, error) {
	files, err := r.Repo.Tree(ctx, t.Commit)
	if err != nil {
		return nil, err
	}
	// A check may read any file of the branch, such as its policies.
	var forChecks []string
	if len(t.Settings.Checks) > 0 {
		forChecks = append(forChecks, t.Base)
		for _, file := range slices.Sorted(maps.Keys(files)) {
			if file != config.FileName && !t.Stacks.Claimed(file) {
				forChecks = append(forChecks, file, files[file])
			}
		}
	}
	hashes, err := r.Files.Surroundings(ctx, t, names)
	inputs, unclaimed := t.Stacks.InputsHashes(files, names...), report.ID(forChecks...)
	for name, around := range hashes {
		hashes[name] = report.ID(inputs[name], unclaimed, around)
	}
	return hashes, err
}
