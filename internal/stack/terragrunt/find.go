package terragrunt

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/stack"
)

const (
	patience = 10 * time.Minute
	// noTool stands in for the tool, so that parsing reads no state and needs no credentials.
	noTool = "#!/bin/sh\ncase $1 in *version) echo 'OpenTofu v1.11.5' ;; output) echo '{}' ;; esac\n"
)

// IsUnit reports whether a file of the repository makes its folder a unit.
func IsUnit(file string) bool { return stack.IsUnit(file) && !stack.IsHidden(path.Dir(file)) }

// listed is an item of `terragrunt find`.
type listed struct {
	Path                  string
	Include               map[string]string
	Dependencies, Reading []string
}

// Units are those of one tree.
type Units struct {
	ctx     context.Context
	root    string
	files   []string
	environ []string
	// configs holds each folder's own file, and shared says of those that others read by whom.
	configs, shared map[string]string
	listed          map[string]listed
	units           sync.Map
	scans           sync.Map
}

// Find reads the units below root, which holds these files of the clone at repository.
func Find(ctx context.Context, root, repository string, files []string) (*Units, error) {
	u := &Units{ctx: ctx, files: files, environ: config.ChildEnviron(), configs: map[string]string{}, shared: map[string]string{}, listed: map[string]listed{}}
	var err error
	if u.root, err = filepath.EvalSymlinks(root); err != nil {
		return nil, err
	}
	if root != repository { // for get_repo_root()
		u.environ = append(u.environ, "GIT_DIR="+filepath.Join(repository, ".git"), "GIT_WORK_TREE="+u.root)
	}
	for _, file := range slices.Backward(files) {
		if _, err := os.Stat(filepath.Join(root, file)); err == nil && IsUnit(file) {
			u.configs[path.Dir(file)] = file
		}
	}
	var all []listed
	var rendered map[string][]byte
	var both errgroup.Group
	both.Go(func() error {
		rendered = u.renderAll()
		return nil
	})
	both.Go(func() error {
		out, err := u.ask(".", nil, "find", "--json", "--dependencies", "--include", "--reading", "--no-hidden", "--no-filters-file")
		if err != nil {
			return err
		}
		// What run_cmd prints comes first.
		return json.Unmarshal(out[max(bytes.LastIndex(out, []byte("\n[")), 0):], &all)
	})
	if err := both.Wait(); errors.Is(err, ErrMissing) {
		return nil, ErrMissing
	} else if err != nil {
		return nil, fmt.Errorf("terragrunt find, of release 1.0 or later, must list the units: %w", err)
	}
	for _, item := range all {
		u.listed[item.Path] = item
		for _, file := range item.Include {
			u.shared[u.inRepository(".", file)] = item.Path
		}
	}
	for dir, document := range rendered {
		u.units.Store(dir, sync.OnceValue(func() *stack.Unit { return u.unit(dir, document, nil) }))
	}
	return u, nil
}

// Dirs lists the folders that have a Terragrunt file.
func (u *Units) Dirs() []string { return slices.Sorted(maps.Keys(u.configs)) }

// Get returns the unit in a folder as it is with some more variables, or nil.
func (u *Units) Get(dir string, env map[string]string) *stack.Unit {
	if u.configs[dir] == "" {
		return nil
	}
	environ := config.Environ(env)
	get, _ := u.units.LoadOrStore(strings.Join(append([]string{dir}, environ...), "\x00"), sync.OnceValue(func() *stack.Unit {
		if u.shared[u.configs[dir]] != "" || isStackFile(u.configs[dir]) {
			return u.unit(dir, nil, nil)
		}
		// Alone, a unit that failed among the others says why.
		out, err := u.ask(dir, environ, "render", "--json")
		return u.unit(dir, out[max(bytes.LastIndex(out, []byte(`{"dependencies":`)), 0):], err)
	}))
	return get.(func() *stack.Unit)() // nothing else is stored
}

// renderAll returns what it can, by folder. Only the place of a file says which unit it is of.
func (u *Units) renderAll() map[string][]byte {
	name := fmt.Sprintf(".tofubot-%d.json", os.Getpid())
	_, _ = u.ask(".", nil, "render", "--all", "--json", "--write", "--out", name, "--queue-ignore-errors", "--queue-ignore-dag-order", "--no-filters-file")
	rendered := map[string][]byte{}
	for dir := range u.configs {
		if data, err := os.ReadFile(filepath.Join(u.root, dir, name)); err == nil {
			rendered[dir] = data
		}
	}
	// It also takes the units that git ignores, and the files hold their inputs.
	_ = filepath.WalkDir(u.root, func(file string, entry os.DirEntry, err error) error {
		if err == nil && entry.Name() == name {
			_ = os.Remove(file)
		} else if err == nil && entry.IsDir() && (entry.Name() == ".git" || stack.IsScratch(entry.Name())) {
			return filepath.SkipDir
		}
		return nil
	})
	return rendered
}

func (u *Units) ask(dir string, environ []string, args ...string) ([]byte, error) {
	private, err := os.MkdirTemp("", "tofubot-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(private)
	tool := filepath.Join(private, "tofu")
	if err := WriteScript(tool, noTool); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(u.ctx, patience)
	defer cancel()
	// With no place to put a source, it fetches none to read a dependency's outputs.
	cmd := Command(ctx, filepath.Join(u.root, dir), tool, slices.Concat(u.environ, environ, []string{"TG_DOWNLOAD_DIR=" + os.DevNull + "/none"}), args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if said := strings.TrimSpace(strings.ReplaceAll(stderr.String(), u.root+"/", "")); err != nil && said != "" {
		err = errors.New(said)
	}
	return out, err
}

// WriteScript writes a program that can be run at once. A child that was forked meanwhile would hold it open.
func WriteScript(file, script string) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(file, []byte(script), 0o700)
}

// inRepository turns a path as seen from a folder into one from the root, or "" if it leaves that.
func (u *Units) inRepository(dir, name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(u.root, dir, name)
	}
	if name, err := filepath.Rel(u.root, name); err == nil && filepath.IsLocal(name) {
		return name
	}
	return ""
}
