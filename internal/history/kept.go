package history

import (
	"context"
	"errors"

	"gitlab.com/tofubot/tofubot/internal/checkout"
	"gitlab.com/tofubot/tofubot/internal/gitlab"
	"gitlab.com/tofubot/tofubot/internal/keep"
)

// KeptBranch reads the branch of an earlier /keep, if there is one.
func (h *History) KeptBranch(ctx context.Context, name string, tree *checkout.Tree) (b keep.Branch, err error) {
	if _, err := h.job.GitLab.Branch(ctx, name); errors.Is(err, gitlab.ErrNotFound) {
		return b, nil
	} else if err != nil {
		return b, err
	}
	repo := h.trees.Repo
	if b.Head, err = repo.FetchBranch(ctx, name); err != nil {
		return b, err
	}
	base, err := repo.MergeBase(ctx, tree.Commit, b.Head)
	if err != nil {
		return b, err
	}
	commits, err := repo.History(ctx, base, b.Head)
	for _, commit := range commits {
		files := map[string][]byte{}
		for _, file := range commit.Changed {
			files[file], _ = repo.Show(ctx, commit.SHA, file) // what cannot be read fits no seal
		}
		b.Add(commit.Message, files)
	}
	if err == nil {
		var open bool
		if _, open, err = h.job.GitLab.Proposals.Find(ctx, name, tree.Branch); !open {
			b.Kept = nil
		}
	}
	return b, err
}

// Differing returns those of the files that a commit has otherwise, and says of each whether it has it at all.
func (h *History) Differing(ctx context.Context, commit string, files map[string][]byte) (differing []gitlab.File, err error) {
	held, err := h.trees.Repo.Tree(ctx, commit)
	for name, content := range files {
		var old []byte
		if held[name] != "" && err == nil {
			old, err = h.trees.Repo.Show(ctx, commit, name)
		}
		if string(old) != string(content) {
			differing = append(differing, gitlab.File{Path: name, Content: content, Exists: held[name] != ""})
		}
	}
	return differing, err
}
