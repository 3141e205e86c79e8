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
	u := &Units{ctx: ctx, files: files, environ: config.ChildEnviron(), configs: map[string]string{}, shared: map[string]string{}}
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
	var rendered map[string][]byte
	var both errgroup.Group
	both.Go(func() error {
		rendered = u.renderAll()
		return nil
	})
	both.Go(func() (err error) {
		u.listed, err = u.list(nil)
		return err
	})
	if err := both.Wait(); errors.Is(err, ErrMissing) {
		return nil, ErrMissing
	} else if err != nil {
		return nil, fmt.Errorf("terragrunt find, of release 1.0 or later, must list the units: %w", err)
	}
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(u.listed))) {
		for _, file := range u.listed[dir].Include {
			u.shared[u.inRepository(".", file)] = dir
		}
	}
	for dir, document := range rendered {
		u.units.Store(dir, sync.OnceValue(func() *stack.Unit { return u.unit(dir, u.listed[dir], document, nil) }))
	}
	return u, nil
}

func (u *Units) list(environ []string, options ...string) (map[string]listed, error) {
	out, err := u.ask(".", environ, append([]string{"find", "--json", "--dependencies", "--include", "--reading", "--no-hidden", "--no-filters-file"}, options...)...)
	var all []listed
	if err == nil { // what run_cmd prints comes first
		err = json.Unmarshal(out[max(bytes.LastIndex(out, []byte("[\n  {\n    \"type\"")), bytes.LastIndex(out, []byte("\n[")), 0):], &all)
	}
	byDir := map[string]listed{}
	for _, item := range all {
		byDir[item.Path] = item
	}
	return byDir, err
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
		item := u.listed[dir]
		if u.shared[u.configs[dir]] != "" || isStackFile(u.configs[dir]) {
			return u.unit(dir, item, nil, nil)
		}
		if len(env) > 0 { // they may choose the files that it reads
			if own, _ := u.list(environ, "--filter", "./"+dir); own[dir].Path != "" {
				item = own[dir]
			}
		}
		document, err := u.render(dir, environ)
		if err != nil && !errors.Is(err, ErrMissing) {
			if without, failure := u.renderWithoutOutputs(dir, item, environ); failure == nil {
				document, err = without, nil
			}
		}
		return u.unit(dir, item, document, err)
	}))
	return get.(func() *stack.Unit)() // nothing else is stored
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
