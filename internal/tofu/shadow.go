package tofu

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// LockFile is where a stack pins its providers.
const LockFile = ".terraform.lock.hcl"

var untouched = time.Unix(0, 0)

// maxCopied leaves out vendored providers and images.
const maxCopied = 16 << 20

// shadow mirrors a working tree as real folders that hold links to its files, so that what the tool
// adds lands in the mirror. Links to folders would not do: the tool resolves them in path.module.
// With copies, a command may also write over the files.
func shadow(source, dir string, copies bool) error {
	return filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) && path != source {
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
		case base == overrideFile || strings.HasPrefix(base, "~tofubot"): // another stack's, while it runs
			return nil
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
		if info, err := os.Stat(path); copies && err == nil && info.Mode().IsRegular() && info.Size() <= maxCopied && copyFile(path, mirror) == nil {
			return os.Chtimes(mirror, info.ModTime(), info.ModTime())
		}
		return os.Symlink(path, mirror)
	})
}

// mirror gives one stack a copy of its own.
func (t *tree) mirror(dir string) (*tree, error) {
	if err := shadow(t.dir, dir, true); err != nil {
		return nil, fmt.Errorf("give the stack a tree of its own: %w", err)
	}
	own, err := openTree(t.dir, dir)
	if err == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.mirrors = append(t.mirrors, own)
	}
	return own, err
}

// written lists the files of a shadow that are not as its source has them.
func (t *tree) written() (names []string, err error) {
	err = fs.WalkDir(t.root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name == workFolder {
			return fs.SkipDir
		} else if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if original, _ := os.Stat(filepath.Join(t.source, name)); err == nil && !info.ModTime().Equal(untouched) && (original == nil || !original.ModTime().Equal(info.ModTime())) {
			names = append(names, name)
		}
		return err
	})
	return names, err
}

// keep brings what the tool wrote in a shadow back to the working tree.
func (t *tree) keep() error {
	if !t.isShadow() {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	names, err := t.written()
	for _, name := range names {
		if err == nil && !t.ours[name] {
			err = copyFile(filepath.Join(t.dir, name), filepath.Join(t.source, name))
		}
	}
	return err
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
