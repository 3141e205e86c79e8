package tofu

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/terraform-exec/tfexec"

	"gitlab.com/tofubot/tofubot/internal/report"
)

// Init installs the stack's modules and providers and configures its backend. It writes no state,
// and returns errors only: the warnings are about the lock file, or come again in the plan.
func (s *Session) Init(ctx context.Context) []report.Diagnostic {
	s.newWorkspace = s.lacksWorkspace(ctx)
	return s.init(ctx)
}

// NewWorkspace reports whether the stack's workspace has to be created before an apply.
func (s *Session) NewWorkspace() bool { return s.newWorkspace }

// CreateWorkspace moves the session from the stand-in to the real backend, where init creates the
// workspace. A plan file names its backend, so the stack must be planned again.
func (s *Session) CreateWorkspace(ctx context.Context) []report.Diagnostic {
	s.newWorkspace = false
	for _, name := range []string{"data/terraform.tfstate", planFile} {
		if err := os.Remove(s.file(name)); err != nil {
			return failure(err)
		}
	}
	return s.init(ctx)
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
	defer s.runner.tree.watch(filepath.Join(s.stack.Path, lockFile))()
	return s.runInit(ctx, cacheDir)
}

// initFromCache succeeds where the lock file vouches for a cached copy of every provider. It takes the
// cache for a mirror, which the tool never writes and which needs no registry.
func (s *Session) initFromCache(ctx context.Context) bool {
	cache := s.runner.cache
	if _, err := os.Stat(filepath.Join(s.Dir, lockFile)); err != nil || cache.empty() {
		return false
	}
	defer cache.read()()
	usual := maps.Clone(s.environ)
	defer func() { s.environ = usual }()
	s.addArguments("init", "-plugin-dir="+cache.dir, "-lockfile=readonly")
	return len(s.runInit(ctx, "")) == 0
}

func (s *Session) runInit(ctx context.Context, cacheDir string) []report.Diagnostic {
	// An empty value would let plugin_cache_dir from the user's configuration through.
	s.environ["TF_PLUGIN_CACHE_DIR"] = cmp.Or(cacheDir, s.private)
	var options []tfexec.InitOption
	if s.passesBackend() {
		options = append(options, tfexec.BackendConfig(s.file(backendFile)))
	}
	out := newStream(nil)
	err := s.run(ctx, "init", out, func(ctx context.Context) error {
		if s.runner.Tool.atLeast("1.9") {
			return s.tf.InitJSON(ctx, out, options...)
		}
		return s.tf.Init(ctx, options...)
	})
	if err == nil {
		return failure(s.linkModules())
	}
	return slices.DeleteFunc(s.diagnostics("init", out, err), func(d report.Diagnostic) bool { return !d.Error })
}

// HasProvider reports whether Init installed a provider of this type.
func (s *Session) HasProvider(name string) bool {
	installed, _ := fs.Glob(os.DirFS(s.file("data")), "providers/*/*/"+name)
	return len(installed) > 0
}

// linkModules makes downloaded modules appear under .terraform, as they do without the bot. Their
// path.module would otherwise hold the private folder's name, and differ in every job.
func (s *Session) linkModules() error {
	manifest := s.file("data/modules/modules.json")
	data, err := os.ReadFile(manifest)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	prefix, _ := json.Marshal(s.file("data")) // a string always encodes
	moved := bytes.ReplaceAll(data, bytes.TrimSuffix(prefix, []byte(`"`)), []byte(`".terraform`))
	if bytes.Equal(moved, data) {
		return nil
	}
	s.links[".terraform"] = s.file("data")
	if err := os.WriteFile(manifest, moved, 0o600); err != nil {
		return fmt.Errorf("rewrite the list of modules: %w", err)
	}
	return nil
}
