package git

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
)

// Change is a file that differs between two trees.
type Change struct {
	Path    string
	From    string // the earlier path of a renamed file
	Deleted bool
}

// Paths lists the paths of changes, with both names of a rename.
func Paths(changes []Change) []string {
	paths := make([]string, 0, len(changes))
	for _, c := range changes {
		if paths = append(paths, c.Path); c.From != "" {
			paths = append(paths, c.From)
		}
	}
	return paths
}

// untracked leaves out what a run of the bot or the tool leaves behind.
var untracked = []string{
	"ls-files", "-z", "--others", "--exclude-standard",
	"--exclude=.terraform/", "--exclude=.terraform.lock.hcl", "--exclude=.tofubot/",
}

// Changed lists the files that differ between two commits. With no to, it compares from with the
// working tree, untracked files included.
func (r *Repo) Changed(ctx context.Context, from, to string) ([]Change, error) {
	revs := []string{from}
	if to != "" {
		revs = append(revs, to)
	}
	revs, err := r.commits(ctx, revs...)
	if err != nil {
		return nil, err
	}
	diff := []string{"diff", "-z", "--name-status", "--find-renames", "--ignore-submodules=untracked"}
	fields, err := r.fields(ctx, slices.Concat(diff, revs, []string{"--"})...)
	if err != nil {
		return nil, err
	}
	var changes []Change
	for len(fields) >= 2 {
		if status := fields[0][0]; status == 'R' {
			changes, fields = append(changes, Change{From: fields[1], Path: fields[2]}), fields[3:]
		} else {
			changes, fields = append(changes, Change{Path: fields[1], Deleted: status == 'D'}), fields[2:]
		}
	}
	if to == "" {
		fields, err = r.fields(ctx, untracked...)
		for _, path := range fields {
			changes = append(changes, Change{Path: path})
		}
	}
	return changes, err
}

// Uncommitted lists the files that are not as HEAD has them, also those that git ignores. It leaves out all that an init may be writing.
func (r *Repo) Uncommitted(ctx context.Context) ([]string, error) {
	return r.fields(ctx, "ls-files", "-z", "--others", "--modified", "--exclude=.terraform/", "--exclude=.tofubot*", "--exclude=*_tofubot_*",
		"--", ":(exclude,glob)**/.terraform.lock.hcl*")
}

// Dirty reports whether the working tree differs from HEAD.
func (r *Repo) Dirty(ctx context.Context) (bool, error) {
	changes, err := r.Changed(ctx, "HEAD", "")
	return len(changes) > 0, err
}

// Tree maps each path of a commit to a text that changes with the file's mode and content.
func (r *Repo) Tree(ctx context.Context, sha string) (map[string]string, error) {
	found, err := r.commits(ctx, sha)
	if err != nil {
		return nil, err
	}
	if tree, read := r.trees.Load(found[0]); read {
		return maps.Clone(tree.(map[string]string)), nil // nothing else is stored
	}
	entries, err := r.fields(ctx, "ls-tree", "-r", "-z", found[0])
	tree := make(map[string]string, len(entries))
	for _, entry := range entries {
		object, path, _ := strings.Cut(entry, "\t")
		tree[path] = object
	}
	if err == nil {
		r.trees.Store(found[0], maps.Clone(tree))
	}
	return tree, err
}

// Show returns a file of a commit, following symlinks. Only a missing file, never a missing commit,
// gives fs.ErrNotExist.
func (r *Repo) Show(ctx context.Context, sha, path string) ([]byte, error) {
	found, err := r.commits(ctx, sha)
	if err != nil {
		return nil, err
	}
	name := found[0] + ":" + path
	out, err := r.do(ctx, call{args: []string{"cat-file", "--batch=%(objecttype)", "--follow-symlinks"}, stdin: name + "\n"})
	switch kind, content, _ := strings.Cut(out, "\n"); {
	case err != nil:
		return nil, err
	case kind == "blob":
		return []byte(strings.TrimSuffix(content, "\n")), nil
	case kind == name+" missing":
		return nil, fmt.Errorf("%s at %.8s: %w", path, found[0], fs.ErrNotExist)
	}
	return nil, fmt.Errorf("%s at %.8s is a folder, or a link to no file of the repository; make it a file", path, found[0])
}
