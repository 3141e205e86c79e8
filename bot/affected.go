package bot

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/gate"
	"gitlab.com/tofubot/tofubot/internal/git"
	"gitlab.com/tofubot/tofubot/internal/stack"
	"gitlab.com/tofubot/tofubot/internal/state"
)

func isOpenTofuFile(file string) bool { return path.Ext(strings.TrimSuffix(file, ".json")) == ".tofu" }

func isConfiguration(file string) bool {
	return isOpenTofuFile(file) || path.Ext(strings.TrimSuffix(file, ".json")) == ".tf"
}

// affected returns the stacks that a change affects, with the reasons. before is the commit it was made
// on, or empty for the first; after is its result, or empty for the checkout.
func (j *job) affected(ctx context.Context, c *checkout, before, after string, changed []string) (map[string][]string, error) {
	reasons := c.stacks.Affected(changed)
	if !slices.Contains(changed, config.FileName) || before == "" {
		return reasons, nil
	}
	old, valid, err := j.settingsAt(ctx, c.options.Environment, before)
	current := c.settings
	if err == nil && after != "" {
		current, _, err = j.settingsAt(ctx, c.options.Environment, after)
	}
	if err != nil {
		return nil, err
	}
	for _, s := range c.stacks.Stacks {
		_, was := old.Stacks[s.Path]
		_, is := current.Stacks[s.Path]
		added := !was && !old.Selects(s.Path) && (is || current.Selects(s.Path))
		if !valid || added || stack.Fingerprint(old, s.Path) != stack.Fingerprint(current, s.Path) {
			reasons[s.Path] = append(reasons[s.Path], "its settings in "+config.FileName+" changed")
		}
	}
	return reasons, nil
}

// formerStacks returns where the stacks of an earlier commit kept their state, if changes may have removed one.
func (j *job) formerStacks(ctx context.Context, c *checkout, commit string, changes []git.Change) (map[string]state.Entry, error) {
	mayRemove := func(change git.Change) bool {
		return change.Path == config.FileName || isConfiguration(change.From) || change.Deleted && isConfiguration(change.Path)
	}
	former := map[string]state.Entry{}
	if !slices.ContainsFunc(changes, mayRemove) {
		return former, nil
	}
	settings, valid, err := j.settingsAt(ctx, c.options.Environment, commit)
	if err != nil || !valid {
		return former, err
	}
	tree, err := j.repo.Tree(ctx, commit)
	if err != nil {
		return nil, err
	}
	dir, remove, err := j.export(ctx, commit)
	if err != nil {
		return nil, err
	}
	defer remove()
	options := c.options
	options.Settings, options.Files = settings, slices.Sorted(maps.Keys(tree))
	// A commit whose stacks form a cycle was never applied, and the change that mends it must get through.
	if set, invalid := stack.Discover(dir, options); invalid == nil {
		for _, s := range set.Stacks {
			former[s.Path] = state.Entry{Bucket: s.Backend.Bucket, Key: s.Backend.Key, Commit: commit}
		}
	}
	return former, nil
}

// orphans returns those of the entries' states that hold resources, and that no stack of the checkout uses.
func (j *job) orphans(ctx context.Context, c *checkout, entries map[string]state.Entry) ([]gate.Orphan, error) {
	used := map[[2]string]bool{}
	for _, s := range c.stacks.Stacks {
		used[[2]string{s.Backend.Bucket, s.Backend.Key}] = true
	}
	var found []gate.Orphan
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		e, current := entries[name], c.stacks.Get(name)
		if e.Bucket == "" || e.Key == "" || used[[2]string{e.Bucket, e.Key}] || current != nil && len(current.Broken) > 0 {
			continue
		}
		store, err := j.formerStore(ctx, c, e.Bucket)
		if err != nil {
			return nil, err
		}
		o := gate.Orphan{Path: name, Bucket: e.Bucket, Key: e.Key}
		if o.Contents, err = store.Resources(ctx, e.Key); err != nil {
			return nil, err
		}
		if o.Contents.Encrypted || len(o.Contents.Addresses) > 0 {
			o.RenamedTo = j.renamedTo(ctx, name, e.Commit, c.commit)
			found = append(found, o)
		}
	}
	return found, nil
}

// renamedTo is one of three signs of a moved stack, so a commit that is gone is no error.
func (j *job) renamedTo(ctx context.Context, dir, from, to string) string {
	changes, _ := j.repo.Changed(ctx, from, to)
	moves := map[string]int{}
	files := 0
	for _, change := range changes {
		if isConfiguration(change.From) && path.Dir(change.From) == dir {
			moves[path.Dir(change.Path)]++
			files++
		} else if change.Deleted && isConfiguration(change.Path) && path.Dir(change.Path) == dir {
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
