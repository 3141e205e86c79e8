package tofu

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/mod/sumdb/dirhash"
)

// cache holds the providers. An init may unpack a provider over the copy that another process reads, even
// under OpenTofu's own lock. So no init writes here: each gets a folder of links, and what it adds there is
// moved to fresh. What is in fresh never changes, and joins the lasting cache when the job ends.
type cache struct {
	lasting, work, fresh string

	// downloading is held by the first init of each set of needs, so that no provider is fetched twice.
	downloading sync.Mutex
	firsts      sync.Map
	hashes      sync.Map
}

// packages matches HOST/NAMESPACE/TYPE/VERSION/PLATFORM.
const packages = "*/*/*/*/*"

func newCache(lasting, private string) (*cache, error) {
	if err := os.MkdirAll(lasting, 0o750); err != nil {
		return nil, fmt.Errorf("make the provider cache: %w; set TF_PLUGIN_CACHE_DIR to a folder that can be written", err)
	}
	// Only on the same file system can a folder be moved there.
	work, err := os.MkdirTemp(filepath.Dir(lasting), ".tofubot-")
	if err != nil {
		work = filepath.Join(private, "cache")
	}
	c := &cache{lasting: lasting, work: work, fresh: filepath.Join(work, "fresh")}
	return c, os.MkdirAll(c.fresh, 0o750)
}

func packagesIn(dir string) []string {
	names, _ := fs.Glob(os.DirFS(dir), packages) // one that cannot be read offers nothing
	var folders []string
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.IsDir() {
			folders = append(folders, name)
		}
	}
	return folders
}

// mirrors are the options that make an init take all its providers from the cache, with no registry.
func (c *cache) mirrors() (options []string) {
	for _, dir := range []string{c.fresh, c.lasting} {
		if len(packagesIn(dir)) > 0 {
			options = append(options, "-plugin-dir="+dir)
		}
	}
	return options
}

// first runs install alone if it is the first with these needs. Otherwise it waits for the first, and returns what that did.
func (c *cache) first(needs string, install func() (lockFile []byte)) (lockFile []byte) {
	once, _ := c.firsts.LoadOrStore(needs, sync.OnceValue(func() []byte {
		c.downloading.Lock()
		defer c.downloading.Unlock()
		return install()
	}))
	return once.(func() []byte)() // nothing else is stored
}

// lend returns a plugin cache for one init, with links to the packages that it will not write over: those
// that its lock file vouches for, or with no such file those that this job has fetched.
func (c *cache) lend(lockFile []byte) (dir string, err error) {
	if dir, err = os.MkdirTemp(c.work, "init-"); err != nil {
		return "", err
	}
	for _, from := range []string{c.fresh, c.lasting} {
		for _, name := range packagesIn(from) {
			if lockFile == nil && from == c.fresh || c.vouches(lockFile, from, name) {
				_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o750)
				_ = os.Symlink(filepath.Join(from, name), filepath.Join(dir, name)) // without it, the init fetches its own
			}
		}
	}
	return dir, nil
}

func (c *cache) vouches(lockFile []byte, from, name string) bool {
	parts := strings.Split(name, "/")
	if lock := string(lockFile); !strings.Contains(lock, strings.Join(parts[:3], "/")+`"`) || !strings.Contains(lock, `"`+parts[3]+`"`) {
		return false
	}
	hash, _ := c.hashes.LoadOrStore(filepath.Join(from, name), sync.OnceValue(func() string {
		dir, _ := filepath.EvalSymlinks(filepath.Join(from, name))
		sum, _ := dirhash.HashDir(dir, "", dirhash.Hash1)
		return `"` + sum + `"`
	}))
	return hash.(func() string)() != `""` && strings.Contains(string(lockFile), hash.(func() string)()) // nothing else is stored
}

// collect takes over what an init has fetched. The init's links stay good.
func (c *cache) collect(dir string) {
	for _, name := range packagesIn(dir) {
		from, to := filepath.Join(dir, name), filepath.Join(c.fresh, name)
		if target, _ := os.Readlink(from); target == filepath.Join(c.lasting, name) {
			continue
		}
		if _, err := os.Lstat(to); errors.Is(err, fs.ErrNotExist) && os.MkdirAll(filepath.Dir(to), 0o750) == nil && os.Rename(from, to) == nil {
			_ = os.Symlink(to, from) // the tool says so if it is missing
		}
	}
}

// close keeps what the job has fetched, in the place of any damaged copy. No provider runs any more.
func (c *cache) close() error {
	for i, name := range packagesIn(c.fresh) {
		to := filepath.Join(c.lasting, name)
		if os.MkdirAll(filepath.Dir(to), 0o750) == nil {
			_ = os.Rename(to, filepath.Join(c.work, fmt.Sprint("old-", i)))
			_ = os.Rename(filepath.Join(c.fresh, name), to) // a cache that lacks it only costs time
		}
	}
	return os.RemoveAll(c.work)
}
