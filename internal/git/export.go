package git

import (
	"context"
	"os"
	"path/filepath"
)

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
