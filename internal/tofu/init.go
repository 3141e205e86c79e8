package tofu

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// Init installs the stack's modules and providers and configures its backend. It writes no state,
// and returns errors only: the warnings are about the lock file, or come again in the plan.
// A unit's init is part of its plan.
func (s *Session) Init(ctx context.Context) []report.Diagnostic {
	if s.stack.Unit != nil {
		return nil
	}
	return s.checkedInit(ctx)
}

func (s *Session) checkedInit(ctx context.Context) []report.Diagnostic {
	if errs := s.ready(ctx); len(errs) > 0 {
		return errs
	}
	if errs := append(refuseOptions(config.CheckToolOptions(s.Getenv)), s.refuseSelectedWorkspace()...); len(errs) > 0 {
		return errs
	}
	s.newWorkspace = s.lacksWorkspace(ctx)
	return s.init(ctx)
}

// NewWorkspace reports whether the stack's workspace has to be created before an apply.
func (s *Session) NewWorkspace() bool { return s.newWorkspace }

// CreateWorkspace moves the session from the stand-in to the real backend, where init creates the
// workspace. A plan file names its backend, so the stack must be planned again.
func (s *Session) CreateWorkspace(ctx context.Context) []report.Diagnostic {
	s.newWorkspace = false
	for _, file := range []string{filepath.Join(s.data, "terraform.tfstate"), s.file(planFile)} {
		if err := os.Remove(file); err != nil {
			return failure(err)
		}
	}
	// Init makes the first workspace by itself, and refuses any later one that does not exist.
	errs := s.init(ctx)
	if len(errs) == 0 {
		return nil
	}
	s.ours["TF_WORKSPACE"] = "default"
	failed := s.init(ctx)
	if delete(s.ours, "TF_WORKSPACE"); len(failed) > 0 {
		return errs
	}
	out := newStream(nil)
	return s.diagnostics("workspace new", out, s.run(ctx, out, slices.Concat([]string{"workspace"}, s.withVariables("new", "-no-color"), []string{s.stack.Workspace})...))
}

func (s *Session) init(ctx context.Context) []report.Diagnostic {
	if errs := s.refuseMigration(); len(errs) > 0 {
		return errs
	}
	if err := s.prepareBackend(); err != nil {
		return failure(err)
	}
	if s.initFromCache(ctx) {
		return nil
	}
	cacheDir, done := s.runner.cache.fill()
	defer done()
	defer s.tree.watch(filepath.Join(s.stack.Dir, LockFile))()
	return s.runInit(ctx, cacheDir)
}

// initFromCache succeeds where the lock file vouches for a cached copy of every provider. It takes the
// cache for a mirror, which the tool never writes and which needs no registry.
func (s *Session) initFromCache(ctx context.Context) bool {
	cache := s.runner.cache
	if _, err := os.Stat(filepath.Join(s.Dir, LockFile)); err != nil || cache.empty() {
		return false
	}
	if s.givenValue("init", "upgrade") == "true" || s.givenValue("init", "plugin-dir") != "" {
		return false // the user has chosen other providers than the cache may hold
	}
	defer cache.read()()
	return len(s.runInit(ctx, "", "-plugin-dir="+cache.dir, "-lockfile=readonly")) == 0
}

func (s *Session) runInit(ctx context.Context, cacheDir string, more ...string) []report.Diagnostic {
	// An empty value would let plugin_cache_dir from the user's configuration through.
	s.ours["TF_PLUGIN_CACHE_DIR"] = cmp.Or(cacheDir, s.private)
	args := slices.Concat(s.withVariables("init", "-input=false", "-no-color"), s.backendArguments(), more)
	if s.tool.atLeast("1.9") {
		args = append(args, "-json")
	}
	if errs := s.initWithJobToken(ctx, s.initOnce(ctx, args), args); len(errs) > 0 {
		return errs
	}
	return failure(s.linkData())
}

func (s *Session) initOnce(ctx context.Context, args []string) []report.Diagnostic {
	out := newStream(nil)
	if err := s.run(ctx, out, args...); err != nil {
		return slices.DeleteFunc(s.diagnostics("init", out, err), func(d report.Diagnostic) bool { return !d.Error })
	}
	return nil
}

// HasProvider reports whether Init installed a provider of this type.
func (s *Session) HasProvider(name string) bool {
	installed, _ := fs.Glob(os.DirFS(s.data), "providers/*/*/"+name)
	return len(installed) > 0
}

// Providers returns the versions that Init installed, by address.
func (s *Session) Providers() map[string]string {
	installed, _ := fs.Glob(os.DirFS(filepath.Join(s.data, "providers")), "*/*/*/*")
	versions := map[string]string{}
	for _, folder := range installed {
		versions[path.Dir(folder)] = path.Base(folder)
	}
	return versions
}

// linkData makes providers and downloaded modules appear under .terraform, as they do without the bot.
// A module's path.module would otherwise hold the private folder's name, and differ in every job.
func (s *Session) linkData() error {
	if s.data == filepath.Join(s.Dir, dataFolder) {
		return nil
	}
	for _, name := range []string{"modules", "providers"} {
		if _, err := os.Stat(filepath.Join(s.data, name)); err == nil {
			s.links[filepath.Join(dataFolder, name)] = filepath.Join(s.data, name)
		}
	}
	manifest := filepath.Join(s.data, "modules", "modules.json")
	data, err := os.ReadFile(manifest)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	prefix, _ := json.Marshal(s.data) // a string always encodes
	moved := bytes.ReplaceAll(data, bytes.TrimSuffix(prefix, []byte(`"`)), []byte(`"`+dataFolder))
	if err := os.WriteFile(manifest, moved, 0o600); err != nil {
		return fmt.Errorf("rewrite the list of modules: %w", err)
	}
	return nil
}
