package hcl

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gitlab.com/tofubot/tofubot/internal/stack"
)

// maxFileSize is the limit for one file of code or of variables.
const maxFileSize = 16 << 20

var errOutside = errors.New("the path leaves the repository; keep what it names inside")

type listing struct {
	root string
	// original is the checkout that root is a mirror of, if it is one.
	original     string
	terraform    bool
	files        []string
	folders      []string            // those with code, but for hidden ones; sorted
	links        map[string][]string // by target, the symlinks to it
	versionFiles []string            // sorted
}

// repository reads a checkout, each part of it once. Its paths are from the root, with slashes.
type repository struct {
	listing
	// otherTool is the repository as the tool that is not the job's reads it.
	otherTool func() *repository

	modules  memo[*module]
	varFiles memo[*varFile]
	globs    memo[[]string]
	takes    memo[bool]
}

type memo[V any] struct{ results sync.Map }

func (m *memo[V]) get(key string, compute func() V) V {
	result, ok := m.results.Load(key)
	if !ok {
		result, _ = m.results.LoadOrStore(key, sync.OnceValue(compute))
	}
	return result.(func() V)() // nothing else is stored
}

func openRepository(root string, files []string, terraform bool) (*repository, error) {
	root, err := filepath.Abs(root)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err == nil && files == nil {
		files, err = listFiles(root)
	}
	if err != nil {
		return nil, fmt.Errorf("read the repository: %w", err)
	}
	r := &repository{listing: listing{root: root, terraform: terraform, files: files, links: map[string][]string{}}}
	r.otherTool = sync.OnceValue(func() *repository {
		other := &repository{listing: r.listing}
		other.terraform = !terraform
		return other
	})
	targets, present := make([]string, len(files)), make([]bool, len(files))
	inParallel(len(files), func(i int) {
		var err error
		targets[i], err = os.Readlink(r.abs(files[i]))
		present[i] = !errors.Is(err, fs.ErrNotExist) // git still lists a file whose deletion is not staged
	})
	for i, file := range files {
		dir := path.Dir(file)
		if present[i] && r.isCode(path.Base(file)) && !stack.IsHidden(dir) {
			r.folders = append(r.folders, dir)
		}
		if present[i] && strings.HasSuffix(file, "-version") {
			r.versionFiles = append(r.versionFiles, file)
		}
		if target, inside := r.locate(dir, targets[i]); targets[i] != "" && inside {
			r.links[target] = append(r.links[target], file)
		}
	}
	slices.Sort(r.versionFiles)
	slices.Sort(r.folders)
	r.folders = slices.Compact(r.folders)
	return r, nil
}

func (r *repository) readBy(terraform bool) *repository {
	if terraform == r.terraform {
		return r
	}
	return r.otherTool()
}

// copyAt is for the same files, and maybe more, in another place.
func (r *repository) copyAt(root string) *repository {
	other := &repository{listing: r.listing}
	other.root, other.original = root, r.root
	return other
}

func listFiles(root string) ([]string, error) {
	var files []string
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !entry.IsDir():
			files = append(files, name)
		case entry.Name() == ".git" || stack.IsScratch(name):
			return fs.SkipDir
		}
		return nil
	})
	return files, err
}

func (r *repository) isCode(name string) bool { return stack.IsCode(name, r.terraform) }

func (r *repository) allLinked(files []string) bool {
	return len(files) > 0 && !slices.ContainsFunc(files, func(file string) bool { return r.links[file] == nil })
}

func (r *repository) abs(name string) string { return filepath.Join(r.root, filepath.FromSlash(name)) }

// absolute is abs for a path that may be absolute already.
func (r *repository) absolute(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return r.abs(name)
}

// locate turns a path as seen from dir into one from the root, without looking at any file.
func (r *repository) locate(dir, name string) (located string, inside bool) {
	if !filepath.IsAbs(name) {
		name = path.Join(dir, name)
	} else if relative, err := filepath.Rel(r.root, name); err == nil {
		name = filepath.ToSlash(relative)
	}
	return name, filepath.IsLocal(name)
}

// resolve follows the symlinks in a path. One that does not exist stays as it is.
func (r *repository) resolve(name string) (string, error) {
	if !filepath.IsLocal(name) {
		return "", errOutside
	}
	if _, known := slices.BinarySearch(r.folders, name); known { // git lists nothing below a link
		return name, nil
	}
	target, err := filepath.EvalSymlinks(r.abs(name))
	if errors.Is(err, fs.ErrNotExist) {
		return name, nil
	} else if err != nil {
		return "", withoutPath(err)
	}
	if name, inside := r.locate(".", target); inside {
		return name, nil
	} else if r.original != "" && strings.HasPrefix(target, r.original+"/") {
		return strings.TrimPrefix(target, r.original+"/"), nil
	}
	return "", errOutside
}

// read returns a file of the repository.
func (r *repository) read(name string) ([]byte, error) {
	name, err := r.resolve(name)
	if err != nil {
		return nil, err
	}
	return readFile(r.abs(name))
}

// readFile never opens a pipe or a device, which could block or never end.
func readFile(file string) ([]byte, error) {
	switch info, err := os.Stat(file); {
	case err != nil:
		return nil, withoutPath(err)
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a plain file")
	case info.Size() > maxFileSize:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB; split it", maxFileSize>>20)
	}
	data, err := os.ReadFile(file)
	return data, withoutPath(err)
}

// withoutPath keeps the checkout's place, and a variable's value taken for a path, out of messages.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
