package git

import (
	"context"
	"os"
	"path/filepath"
)

// Checkout makes the tracked files those of a commit, and detaches HEAD. Untracked files stay,
// unless the commit has a file in their place.
func (r *Repo) Checkout(ctx context.Context, sha string) error {
	found, err := r.commits(ctx, sha)
	if err == nil {
		err = r.checkout(ctx, found[0])
	}
	if err != nil {
		return err
	}
	return r.updateSubmodules(ctx)
}

func (r *Repo) checkout(ctx context.Context, sha string) error {
	_, err := r.run(ctx, "checkout", "--quiet", "--force", "--detach", sha, "--")
	return err
}

// updateSubmodules moves those that the runner has set up, which a checkout leaves at their old commits.
func (r *Repo) updateSubmodules(ctx context.Context) error {
	if _, err := os.Stat(filepath.Join(r.Root, ".gitmodules")); os.IsNotExist(err) {
		return nil
	}
	_, err := r.run(ctx, "submodule", "--quiet", "update", "--checkout", "--force", "--recursive")
	return err
}

// Merge merges head into tip and leaves the result checked out. Where one holds the other, the result
// is that one. After a conflict, tip is checked out and merged is empty.
func (r *Repo) Merge(ctx context.Context, tip, head string) (merged string, conflicts []string, err error) {
	pair, err := r.commits(ctx, tip, head)
	if err != nil {
		return "", nil, err
	}
	tip, head = pair[0], pair[1]
	base, err := r.mergeBase(ctx, tip, head)
	if err != nil {
		return "", nil, err
	}
	// Passing through head clears the untracked files that would be in the merge's way.
	if err := r.checkout(ctx, head); err != nil {
		return "", nil, err
	}
	if base == tip {
		return head, nil, r.updateSubmodules(ctx)
	}
	if err := r.checkout(ctx, tip); err != nil {
		return "", nil, err
	}
	if _, err := r.run(ctx, "merge", "--quiet", "--ff", "--no-edit", "--no-gpg-sign", "--no-verify-signatures",
		"--message", "Merge "+head, head); err != nil {
		conflicts, _ = r.fields(ctx, "diff", "-z", "--name-only", "--diff-filter=U")
		if len(conflicts) == 0 {
			return "", nil, err
		}
		return "", conflicts, r.checkout(ctx, tip)
	}
	if merged, err = r.Head(ctx); err != nil {
		return "", nil, err
	}
	return merged, nil, r.updateSubmodules(ctx)
}

// Export writes a commit's files into dir. Unlike git archive, it obeys no export-ignore.
func (r *Repo) Export(ctx context.Context, sha, dir string) error {
	found, err := r.commits(ctx, sha)
	if err != nil {
		return err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "tofubot-index-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	// With dir as the working tree, the .gitattributes that count are the commit's own.
	env := []string{"GIT_INDEX_FILE=" + filepath.Join(scratch, "index"), "GIT_WORK_TREE=" + dir}
	_, err = r.do(ctx, call{args: []string{"read-tree", "--reset", "-u", "--no-recurse-submodules", found[0]}, env: env})
	return err
}
