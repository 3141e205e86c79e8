package git

import (
	"context"
	"os"
	"strings"
)

// Merge returns the commit that merges head into tip, or else the files that conflict. Where one holds
// the other, the result is that one. It is the same commit each time, and the working tree is not touched.
func (r *Repo) Merge(ctx context.Context, tip, head string) (merged string, conflicts []string, err error) {
	// An earlier command of the job may have made it.
	if found, err := r.lookUp(ctx, tip, head, "HEAD^1", "HEAD^2", "HEAD^3", "HEAD"); err != nil {
		return "", nil, err
	} else if found[3] != "" && found[0] == found[2] && found[1] == found[3] && found[4] == "" {
		return found[5], nil, nil
	}
	pair, err := r.commits(ctx, tip, head)
	if err != nil {
		return "", nil, err
	}
	tip, head = pair[0], pair[1]
	bases, err := r.mergeBases(ctx, tip, head)
	switch {
	case err != nil || bases[0] == tip:
		return head, nil, err
	case bases[0] == head:
		return tip, nil, nil
	}
	dir, err := os.MkdirTemp("", "tofubot-merge-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(dir)
	if len(bases) == 1 {
		if merged = r.mergeApart(ctx, dir+"/index", bases[0], tip, head); merged != "" {
			return merged, nil, nil
		}
	}
	// With no files in it, none can look edited because .gitattributes has changed since it was committed.
	if _, err := r.run(ctx, "worktree", "add", "--quiet", "--force", "--detach", "--no-checkout", dir, tip); err != nil {
		return "", nil, err
	}
	defer func() { _, _ = r.run(ctx, "worktree", "remove", "--force", dir) }()
	side := &Repo{Root: dir}
	if _, err := side.run(ctx, "read-tree", tip); err != nil {
		return "", nil, err
	}
	// A filter that before_script has set up, such as git-crypt's, would not find its key from there.
	filters, _ := r.fields(ctx, "config", "-z", "--name-only", "--get-regexp", `^filter\.`)
	var noFilters []string
	for _, setting := range filters {
		noFilters = append(noFilters, "-c", setting+"=")
	}
	if _, err := side.do(ctx, call{
		settings: noFilters,
		args:     []string{"merge", "--quiet", "--no-ff", "--no-edit", "--no-gpg-sign", "--no-verify-signatures", "--no-autostash", "--message", "Merge " + head, head},
		env:      fixedDate,
	}); err != nil {
		if conflicts, _ = side.fields(ctx, "diff", "-z", "--name-only", "--diff-filter=U"); len(conflicts) == 0 {
			return "", nil, err
		}
		return "", conflicts, nil
	}
	merged, err = side.Head(ctx)
	return merged, nil, err
}

var fixedDate = []string{"GIT_AUTHOR_DATE=2000-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2000-01-01T00:00:00Z"}

// mergeApart needs no worktree. It gives "" unless the two sides have only added and edited different files.
func (r *Repo) mergeApart(ctx context.Context, index, base, tip, head string) (merged string) {
	defer os.Remove(index)
	env := append([]string{"GIT_INDEX_FILE=" + index}, fixedDate...)
	if _, err := r.do(ctx, call{args: []string{"read-tree", "-i", "-m", "--trivial", base, tip, head}, env: env}); err != nil {
		return ""
	}
	tree, err := r.do(ctx, call{args: []string{"write-tree"}, env: env})
	if err == nil {
		merged, _ = r.do(ctx, call{args: []string{"commit-tree", "--no-gpg-sign", "-p", tip, "-p", head, "-m", "Merge " + head, strings.TrimSpace(tree)}, env: env})
	}
	if merged = strings.TrimSpace(merged); merged != "" {
		r.known.Store(merged, true)
	}
	return merged
}
