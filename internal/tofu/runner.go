package tofu

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"gitlab.com/tofubot/tofubot/internal/config"
)

// Runner holds what the stacks of one job share: the files and the provider cache.
type Runner struct {
	// Private is a folder that only this user can read. Close removes it.
	Private string
	// Secrets holds the content of the secret files.
	Secrets []string
	// Complete may add variables for the tool, given a stack's, and write files for it in a private folder.
	Complete func(getenv func(string) string, private string, add map[string]string) error
	// MemoryLimit is where the tool starts to collect its garbage early, in bytes. 0 is none.
	MemoryLimit int64
	// AlwaysRefresh is for a drift check, which would see nothing under -refresh=false.
	AlwaysRefresh bool

	env   config.Env
	tree  *tree
	cache *cache
}

// NewRunner prepares the repository at root. files maps its paths to the variables that hold them.
func NewRunner(root string, env config.Env, files map[string]string) (_ *Runner, err error) {
	r := &Runner{env: env}
	if r.Private, err = os.MkdirTemp("", "tofubot-"); err != nil {
		return nil, fmt.Errorf("make a private folder: %w; set TMPDIR to a folder that can be written", err)
	}
	if err := r.prepare(root, env.InCI(), files); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Runner) prepare(root string, inCI bool, files map[string]string) (err error) {
	if r.Private, err = physical(r.Private); err != nil {
		return err
	}
	if root, err = physical(root); err != nil {
		return err
	}
	dir := root
	if !inCI {
		dir = filepath.Join(r.Private, "tree", filepath.Base(root))
		if err := shadow(root, dir, false); err != nil {
			return fmt.Errorf("mirror the working tree: %w", err)
		}
	}
	if r.tree, err = openTree(root, dir); err != nil {
		return err
	}
	if r.cache, err = newCache(r.cacheDir(inCI), r.Private); err != nil {
		return err
	}
	r.Secrets, err = r.tree.placeSecrets(files)
	return err
}

// physical spells a path as the tool will, in path.cwd and in its messages.
func physical(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return path, err
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return path, err
	}
	return resolved, nil
}

func (r *Runner) cacheDir(inCI bool) string {
	if dir := os.Getenv("TF_PLUGIN_CACHE_DIR"); filepath.IsAbs(dir) {
		return dir
	} else if dir != "" {
		return filepath.Join(r.tree.source, dir)
	}
	if inCI {
		return filepath.Join(r.tree.source, ".tofubot", "providers")
	}
	if dir, err := os.UserCacheDir(); err == nil {
		return filepath.Join(dir, "tofubot", "providers")
	}
	// A systemd unit may have no home.
	return filepath.Join(r.Private, "providers")
}

// Checkout is the repository's folder as the tool sees it.
func (r *Runner) Checkout() string { return r.tree.dir }

// Close puts back the files that were replaced, and removes the plans and all else that is private.
func (r *Runner) Close() error {
	var err error
	if r.tree != nil {
		err = errors.Join(r.tree.close(), os.RemoveAll(filepath.Join(r.tree.dir, workFolder)))
	}
	if r.cache != nil {
		err = errors.Join(err, r.cache.close())
	}
	return errors.Join(err, os.RemoveAll(r.Private))
}
