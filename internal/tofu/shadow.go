package tofu

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// LockFile is where a stack pins its providers.
const LockFile = ".terraform.lock.hcl"

var untouched = time.Unix(0, 0)

// shadow mirrors a working tree as real folders that hold links to its files, so that what the tool
// adds lands in the mirror. Links to folders would not do: the tool resolves them in path.module.
func shadow(source, dir string) error {
	return filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrPermission) {
			return nil
		} else if err != nil {
			return err
		}
		name, _ := filepath.Rel(source, path)
		mirror := filepath.Join(dir, name)
		switch base := entry.Name(); {
		case name == ".":
			return os.MkdirAll(mirror, 0o700)
		case entry.IsDir() && (base == ".terraform" || base == ".tofubot" || strings.HasPrefix(dir, path+"/")):
			return fs.SkipDir
		case entry.IsDir() && (base == ".git" || base == "node_modules"):
			if err := os.Symlink(path, mirror); err != nil {
				return err
			}
			return fs.SkipDir
		case entry.IsDir():
			return os.Mkdir(mirror, 0o700)
		case base == LockFile:
			// The tool writes this one. Its date tells keep whether it did.
			if err := copyFile(path, mirror); err != nil {
				return os.Symlink(path, mirror)
			}
			return os.Chtimes(mirror, untouched, untouched)
		case entry.Type() == fs.ModeSymlink:
			if target, _ := os.Readlink(path); !filepath.IsAbs(target) && filepath.IsLocal(filepath.Join(filepath.Dir(name), target)) {
				return os.Symlink(target, mirror)
			}
		}
		return os.Symlink(path, mirror)
	})
}

// keep brings what the tool wrote in a shadow back to the working tree.
func (t *tree) keep() error {
	if !t.isShadow() {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return fs.WalkDir(t.root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || t.ours[name] {
			return err
		}
		if info, err := entry.Info(); err != nil || info.ModTime().Equal(untouched) {
			return err
		}
		return copyFile(filepath.Join(t.dir, name), filepath.Join(t.source, name))
	})
}

func copyFile(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if old, err := os.ReadFile(to); err == nil && bytes.Equal(old, data) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return os.WriteFile(to, data, info.Mode().Perm())
}
