package checkout

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

// IsCode reports whether either tool would load the file, or it makes a Terragrunt unit.
func IsCode(file string) bool { return file != "" && (stack.IsCode(file, false) || stack.IsUnit(file)) }

// formerSettings returns an environment's settings at an earlier commit, and false if it had no valid ones.
func (r *Reader) formerSettings(ctx context.Context, environment, commit string) (settings config.Settings, valid bool, err error) {
	file, err := r.FileAt(ctx, commit, config.ParseFormer)
	if Invalid(err) {
		return settings, false, nil
	} else if err != nil {
		return settings, false, err
	}
	settings, invalid := file.For(environment)
	return settings, invalid == nil, nil
}

// Affected returns the stacks that a change affects, with the reasons. before is the commit it was made
// on, or empty for the first; after is its result, or empty for the tree.
func (r *Reader) Affected(ctx context.Context, t *Tree, before, after string, changed []string) (map[string][]string, error) {
	reasons := t.Stacks.Affected(changed)
	if before != "" && slices.Contains(changed, config.OwnCIFile) {
		if installs, err := r.lacksJobs(ctx, t, before); err != nil {
			return nil, err
		} else if installs {
			for _, s := range t.Stacks.Stacks {
				reasons[s.Name] = append(reasons[s.Name], config.OwnCIFile+" gives it its first jobs")
			}
		}
	}
	if !slices.Contains(changed, config.FileName) || before == "" {
		return reasons, nil
	}
	old, valid, err := r.formerSettings(ctx, t.environment, before)
	current := t.Settings
	if err == nil && after != "" {
		current, _, err = r.formerSettings(ctx, t.environment, after)
	}
	if err != nil {
		return nil, err
	}
	for _, s := range t.Stacks.Stacks {
		_, was := old.Stacks[s.Name]
		_, is := current.Stacks[s.Name]
		added := !was && !old.Selects(s.Dir) && (is || current.Selects(s.Dir))
		// Until the settings say which folders an environment has, those that name one are refused.
		placed := len(old.Include)+len(old.Exclude) == 0 && len(current.Include)+len(current.Exclude) > 0 && stack.NamedEnvironments([]string{s.Dir})[s.Dir].Name != ""
		if !valid || added || placed || stack.Fingerprint(old, s.Name) != stack.Fingerprint(current, s.Name) {
			reasons[s.Name] = append(reasons[s.Name], "its settings in "+config.FileName+" changed")
		}
	}
	return reasons, nil
}

// lacksJobs tells an install from an upgrade, which makes no stack due.
func (r *Reader) lacksJobs(ctx context.Context, t *Tree, commit string) (bool, error) {
	for _, file := range []string{config.OwnCIFile, cmp.Or(t.Stacks.Layout.CIFile, config.ProjectCIFile)} {
		content, err := r.Repo.Show(ctx, commit, file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) || bytes.Contains(content, []byte("tofubot")) {
			return false, err
		}
	}
	return true, nil
}

// Concerns reports whether a head that cannot be merged into a tree has anything to do with any stack.
func (r *Reader) Concerns(ctx context.Context, t *Tree, head string) (bool, error) {
	base, err := r.Repo.MergeBase(ctx, t.Commit, head)
	if err != nil {
		return false, err
	}
	changes, err := r.Repo.Changed(ctx, base, head)
	if err != nil {
		return false, err
	}
	affected, err := r.Affected(ctx, t, base, head, git.Paths(changes))
	return len(affected) > 0 || slices.ContainsFunc(git.Paths(changes), IsCode), err
}

// CommitsByStack returns those of the commits that affect each stack.
func (r *Reader) CommitsByStack(ctx context.Context, t *Tree, commits []git.Commit) (map[string][]git.Commit, error) {
	byStack := map[string][]git.Commit{}
	for _, commit := range commits {
		parent := ""
		if len(commit.Parents) > 0 {
			parent = commit.Parents[0]
		}
		affected, err := r.Affected(ctx, t, parent, commit.SHA, commit.Changed)
		if err != nil {
			return nil, err
		}
		for name := range affected {
			byStack[name] = append(byStack[name], commit)
		}
	}
	return byStack, nil
}

// FormerStacks returns the stacks of an earlier commit, if changes since may have removed one, or with anyEdit changed one.
func (r *Reader) FormerStacks(ctx context.Context, t *Tree, commit string, changes []git.Change, anyEdit bool) ([]*stack.Stack, error) {
	mayRemove := func(change git.Change) bool {
		return change.Path == config.FileName || IsCode(change.From) || (change.Deleted || anyEdit) && IsCode(change.Path)
	}
	if !slices.ContainsFunc(changes, mayRemove) {
		return nil, nil
	}
	settings, valid, err := r.formerSettings(ctx, t.environment, commit)
	if err != nil || !valid {
		return nil, err
	}
	set, err := r.discover(ctx, commit, t, settings)
	if err != nil {
		return nil, err
	}
	return set.Stacks, nil
}

// Had reports whether an earlier commit had a stack, under its name or a former one, as far as its files and settings show.
func (r *Reader) Had(ctx context.Context, t *Tree, commit string, s *stack.Stack, formerNames []string) (bool, error) {
	folders, err := r.foldersWithCode(ctx, commit)
	if err != nil || s.Name == s.Dir && folders[s.Dir] {
		return err == nil, err
	}
	names := append([]string{s.Name}, formerNames...)
	settings, valid, err := r.formerSettings(ctx, t.environment, commit)
	return slices.ContainsFunc(names, func(name string) bool { return folders[settings.DirOf(name)] }) || !valid && folders[s.Dir], err
}

// foldersWithCode returns those of a commit.
func (r *Reader) foldersWithCode(ctx context.Context, commit string) (map[string]bool, error) {
	folders := map[string]bool{}
	files, err := r.Repo.Tree(ctx, commit)
	for file := range files {
		if IsCode(file) {
			folders[path.Dir(file)] = true
		}
	}
	return folders, err
}

// RenamedTo is one of three signs of a moved stack, so a commit that is gone is no error.
func (r *Reader) RenamedTo(ctx context.Context, dir, from, to string) string {
	changes, _ := r.Repo.Changed(ctx, from, to)
	moves := map[string]int{}
	files := 0
	for _, change := range changes {
		if IsCode(change.From) && path.Dir(change.From) == dir {
			moves[path.Dir(change.Path)]++
			files++
		} else if change.Deleted && IsCode(change.Path) && path.Dir(change.Path) == dir {
			files++
		}
	}
	for target, moved := range moves {
		// Unrelated stacks share a versions.tf.
		if 2*moved > files {
			return target
		}
	}
	return ""
}
