package git

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// Commit is one step in the history of a branch.
type Commit struct {
	SHA     string
	Parents []string
	Message string
	// Changed lists the paths that differ from the first parent, with both names of a rename.
	Changed []string
}

// MergeBase returns the best common ancestor of two commits.
func (r *Repo) MergeBase(ctx context.Context, a, b string) (string, error) {
	pair, err := r.commits(ctx, a, b)
	if err != nil {
		return "", err
	}
	bases, err := r.mergeBases(ctx, pair[0], pair[1])
	if err != nil {
		return "", err
	}
	return bases[0], nil
}

func (r *Repo) mergeBases(ctx context.Context, a, b string) ([]string, error) {
	if err := r.deepen(ctx, a+"..."+b); err != nil {
		return nil, err
	}
	bases, err := r.line(ctx, "merge-base", "--all", a, b)
	if saidNo(err) {
		return nil, fmt.Errorf("the commits %.8s and %.8s share no history; start the branch from its target", a, b)
	}
	return strings.Fields(bases), err
}

// IsAncestor reports whether b is a, or descends from it. An unknown commit is related to none.
func (r *Repo) IsAncestor(ctx context.Context, a, b string) (bool, error) {
	pair, err := r.commits(ctx, a, b)
	if errors.Is(err, ErrUnknown) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	question := []string{"merge-base", "--is-ancestor", pair[0], pair[1]}
	if _, err = r.run(ctx, question...); saidNo(err) && r.shallow() {
		if err := r.deepen(ctx, pair[0]+"..."+pair[1]); err != nil {
			return false, err
		}
		_, err = r.run(ctx, question...)
	}
	if saidNo(err) {
		return false, nil
	}
	return err == nil, err
}

// History follows first parents from to back to from, which it leaves out, and returns the oldest
// commit first. With no from it goes back to the root.
func (r *Repo) History(ctx context.Context, from, to string) ([]Commit, error) {
	if from == "" {
		tip, err := r.commits(ctx, to)
		if err == nil {
			err = r.unshallow(ctx, tip...)
		}
		if err != nil {
			return nil, err
		}
		return r.log(ctx, tip[0])
	}
	pair, err := r.commits(ctx, from, to)
	if err != nil {
		return nil, err
	}
	from, to = pair[0], pair[1]
	if err := r.deepen(ctx, from+"..."+to); err != nil {
		return nil, err
	}
	commits, err := r.log(ctx, from+".."+to)
	if err != nil || len(commits) == 0 || !r.shallow() || len(commits[0].Parents) > 0 && commits[0].Parents[0] == from {
		return commits, err
	}
	// from lies off the line of first parents, so the edge may hide that it already holds some of them.
	if err := r.unshallow(ctx, from, to); err != nil {
		return nil, err
	}
	return r.log(ctx, from+".."+to)
}

func (r *Repo) log(ctx context.Context, revs string) ([]Commit, error) {
	// No path is empty, so an empty field starts a commit.
	fields, err := r.fields(ctx, "log", "-z", "--format=%x00%H%x00%P%x00%B", "--encoding=UTF-8", "--no-show-signature",
		"--first-parent", "--reverse", "--root", "--diff-merges=first-parent", "--name-only", "--no-renames",
		"--ignore-submodules=none", revs, "--")
	var commits []Commit
	for len(fields) >= 4 {
		c := Commit{SHA: fields[1], Parents: strings.Fields(fields[2]), Message: strings.TrimRight(fields[3], "\n")}
		for fields = fields[4:]; len(fields) > 0 && fields[0] != ""; fields = fields[1:] {
			c.Changed = append(c.Changed, fields[0])
		}
		if len(c.Changed) > 0 {
			c.Changed[0] = strings.TrimPrefix(c.Changed[0], "\n")
		}
		commits = append(commits, c)
	}
	return commits, err
}
