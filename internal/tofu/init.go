package tofu

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/stack"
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
	if errs := s.Ready(ctx); len(errs) > 0 {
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
	lockFile, _ := os.ReadFile(filepath.Join(s.Dir, LockFile))
	if s.unit == nil { // in Terragrunt's copy it must stay
		defer s.tree.watch(filepath.Join(s.stack.Dir, LockFile))()
	}
	errs := s.install(ctx, lockFile)
	now, _ := os.ReadFile(filepath.Join(s.Dir, LockFile))
	s.pinned = bytes.Equal(now, lockFile) && (now == nil || s.stack.Source != nil && s.stack.Committed(LockFile)) && s.givenValue("init", "upgrade") != "true"
	return errs
}

// install runs init in the cheapest way that gives the providers which the bare tool would get.
func (s *Session) install(ctx context.Context, lockFile []byte) (errs []report.Diagnostic) {
	if s.initFromCache(ctx, lockFile) {
		return nil
	} else if s.stack.Needs == "" && lockFile == nil {
		return s.initWithCache(ctx, nil)
	}
	cache, done := s.runner.cache, false
	completed := cache.first(s.stack.Needs+"\x00"+string(lockFile), func() []byte {
		done, errs = true, s.initWithCache(ctx, lockFile)
		completed, _ := os.ReadFile(filepath.Join(s.Dir, LockFile))
		return completed
	})
	if done {
		return errs
	}
	// A lock file from another platform vouches for nothing here, until an init has checked the archives and added to it.
	if lockFile != nil && completed != nil && s.givenValue("init", "lockfile") == "" && os.WriteFile(filepath.Join(s.Dir, LockFile), completed, 0o644) == nil {
		if lockFile = completed; s.initFromCache(ctx, lockFile) {
			return nil
		}
	}
	return s.initWithCache(ctx, lockFile)
}

// initFromCache succeeds where the lock file vouches for a cached copy of every provider. It takes the
// cache for a mirror, which the tool never writes and which needs no registry.
func (s *Session) initFromCache(ctx context.Context, lockFile []byte) bool {
	mirrors := s.runner.cache.mirrors()
	if lockFile == nil || mirrors == nil || s.givenValue("init", "upgrade") == "true" || s.givenValue("init", "plugin-dir") != "" {
		return false // the user may have chosen other providers than the cache holds
	}
	s.ours["TF_PLUGIN_CACHE_DIR"] = s.private // an empty value would let plugin_cache_dir from the user's configuration through
	return len(s.runInit(ctx, append(mirrors, "-lockfile=readonly")...)) == 0
}

func (s *Session) initWithCache(ctx context.Context, lockFile []byte) []report.Diagnostic {
	dir, err := s.runner.cache.lend(lockFile)
	if err != nil {
		return failure(err)
	}
	// It only spares the download. Versions are chosen as ever, and each linked package is vouched for or this job's own.
	s.ours["TF_PLUGIN_CACHE_DIR"], s.ours[trustsCache] = dir, "1"
	defer delete(s.ours, trustsCache)
	errs := s.runInit(ctx)
	if len(errs) == 0 {
		s.runner.cache.collect(dir)
	}
	return errs
}

const trustsCache = "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE"

func (s *Session) runInit(ctx context.Context, more ...string) []report.Diagnostic {
	args := slices.Concat(s.withVariables("init", "-input=false", "-no-color"), s.backendArguments(), more)
	if s.tool.atLeast("1.9") {
		args = append(args, "-json")
	}
	if errs := s.initWithJobToken(ctx, s.initOnce(ctx, args), args); len(errs) > 0 {
		return errs
	}
	return failure(s.linkData())
}

// Installed is a hash of the providers' versions and the modules that init has fetched. It is empty if the
// stack's own files settle all that.
func (s *Session) Installed() (string, error) {
	entries, _ := os.ReadDir(filepath.Join(s.data, "modules")) // there is none without modules
	parts := []string{fmt.Sprint(s.Providers())}
	for _, entry := range entries {
		if entry.Name() == "modules.json" {
			continue
		}
		dir, err := filepath.EvalSymlinks(filepath.Join(s.data, "modules", entry.Name()))
		if err == nil {
			err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
				if err == nil && entry.Name() == ".git" && entry.IsDir() {
					return fs.SkipDir
				} else if err == nil && entry.Type().IsRegular() {
					var data []byte
					data, err = os.ReadFile(filepath.Join(dir, name))
					if parts = append(parts, report.ID(name, string(data))); stack.IsCode(name, false) && readsOthersFiles(data) {
						return errors.New(name + " may read a file outside its module")
					}
				}
				return err
			})
		}
		if err != nil {
			return "", err
		}
	}
	if s.pinned && len(parts) == 1 {
		return "", nil
	}
	return report.ID(parts...), nil
}

var (
	readsFile = regexp.MustCompile(`\b(?:file\w*|templatefile)\(\s*[^,)]*|data\s+"(?:local|archive)_\w*file"`)
	ownFile   = regexp.MustCompile(`^\w+\(\s*(?:"\$\{path\.module\}(?:/[\w-][\w.-]*)*"|path\.module)\s*$`)
)

func readsOthersFiles(code []byte) bool {
	return slices.ContainsFunc(readsFile.FindAll(code, -1), func(use []byte) bool { return !ownFile.Match(use) })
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
