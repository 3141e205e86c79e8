package history

import (
	"context"
	"errors"
	"maps"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/keep"
)

// KeptBranch finds the branch for an issue's /keep. It passes over one that has people's commits and no open merge request.
func (h *History) KeptBranch(ctx context.Context, issue int64, tree *checkout.Tree) (keep.Branch, error) {
	for n := 1; ; n++ {
		b, err := h.readBranch(ctx, keep.BranchOf(issue, n), tree)
		if err != nil || b.Head == "" {
			return b, err
		}
		if _, open, err := h.job.GitLab.Proposals.Find(ctx, b.Name, tree.Branch); open || err != nil {
			return b, err
		} else if !b.Shared {
			return keep.Branch{Name: b.Name, Head: b.Head}, nil
		}
	}
}

func (h *History) readBranch(ctx context.Context, name string, tree *checkout.Tree) (b keep.Branch, err error) {
	repo := h.trees.Repo
	b.Name = name
	if _, err := h.job.GitLab.Branch(ctx, name); errors.Is(err, gitlab.ErrNotFound) {
		return b, nil
	} else if err != nil {
		return b, err
	}
	if b.Head, err = repo.FetchBranch(ctx, name); err != nil {
		return b, err
	}
	base, err := repo.MergeBase(ctx, tree.Commit, b.Head)
	if err != nil {
		return b, err
	}
	commits, err := repo.History(ctx, base, b.Head)
	for _, commit := range commits {
		changes := make([]keep.FileChange, len(commit.Changed))
		for i, file := range commit.Changed {
			// A file that one side lacks is empty there. Any other failure fits no seal.
			changes[i].Path = file
			changes[i].Old, _ = repo.Show(ctx, commit.Parents[0], file)
			changes[i].New, _ = repo.Show(ctx, commit.SHA, file)
		}
		b.Add(commit.Message, changes)
	}
	if err != nil || !b.Shared {
		return b, err
	}
	since, err := repo.Changed(ctx, base, tree.Commit)
	for _, c := range since {
		b.Theirs = append(b.Theirs, c.Path)
	}
	return b, err
}

// ChangesTo returns what it takes to give a commit these files.
func (h *History) ChangesTo(ctx context.Context, commit string, files map[string][]byte) (changes []keep.FileChange, err error) {
	held, err := h.trees.Repo.Tree(ctx, commit)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		c := keep.FileChange{Path: name, New: files[name]}
		if held[name] != "" && err == nil {
			c.Old, err = h.trees.Repo.Show(ctx, commit, name)
			c.Old = append([]byte{}, c.Old...)
		}
		if c.Old == nil || string(c.Old) != string(c.New) {
			changes = append(changes, c)
		}
	}
	return changes, err
}
