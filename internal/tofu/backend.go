package tofu

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"gitlab.com/tofubot/tofubot/internal/backend/s3"
	"gitlab.com/tofubot/tofubot/internal/report"
)

const (
	// overrideFile sorts late, since the last override wins.
	overrideFile = "zz_tofubot_override.tf"
	backendFile  = "settings.tfbackend"
)

// lacksWorkspace asks the store, because init would create the workspace, or fail with a read-only
// key. In doubt the tool decides: a wrapper may give it credentials that the bot does not have.
func (s *Session) lacksWorkspace(ctx context.Context) bool {
	backend := s.stack.Backend
	if backend.Type != "s3" || s.stack.Workspace == "" || backend.Key == "" {
		return false
	}
	store, err := s3.Open(backend.Bucket, backend.Settings)
	if err != nil {
		return false
	}
	keys, err := store.List(ctx, backend.Key)
	return err == nil && !slices.Contains(keys, backend.Key)
}

// refuseMigration finds a local state that init would want to move into the backend. The tool would
// lock the remote state for that, and then advise -force-copy, which overwrites it.
func (s *Session) refuseMigration() []report.Diagnostic {
	if s.stack.Backend.Type == "local" {
		return nil
	}
	dir := os.DirFS(s.Dir)
	names, _ := fs.Glob(dir, "terraform.tfstate.d/*/terraform.tfstate")
	for _, name := range append(names, "terraform.tfstate") {
		var local struct {
			Resources []json.RawMessage          `json:"resources"`
			Outputs   map[string]json.RawMessage `json:"outputs"`
			Encrypted string                     `json:"encrypted_data"`
		}
		if data, _ := fs.ReadFile(dir, name); json.Unmarshal(data, &local) == nil && len(local.Resources)+len(local.Outputs)+len(local.Encrypted) > 0 {
			return []report.Diagnostic{{
				Error: true, Summary: "The stack has a remote backend, and its folder holds a local state", File: filepath.Join(s.stack.Dir, name),
				Detail: "tofubot never migrates state. Move the file out of the repository. If it is the current state, upload it with `tofubot exec -d STACK -- state push FILE`.",
			}}
		}
	}
	return nil
}

// backendArguments give init what prepareBackend wrote.
func (s *Session) backendArguments() []string {
	if s.newWorkspace || len(s.stack.Backend.Pass) > 0 {
		return []string{"-backend-config=" + s.file(backendFile)}
	}
	return nil
}

// prepareBackend writes the settings that the stack's own block lacks, and the block if there is none.
func (s *Session) prepareBackend() error {
	kind, settings := s.stack.Backend.Type, s.stack.Backend.Pass
	if s.newWorkspace {
		workspaces := s.file("workspaces")
		kind, settings = "local", map[string]any{"path": s.file("default.tfstate"), "workspace_dir": workspaces}
		if err := os.MkdirAll(filepath.Join(workspaces, filepath.Base(s.stack.Workspace)), 0o700); err != nil {
			return err
		}
	}
	delete(s.links, overrideFile)
	if s.newWorkspace || s.stack.Backend.Add {
		s.links[overrideFile] = s.file(overrideFile)
		if err := os.WriteFile(s.file(overrideFile), fmt.Appendf(nil, "terraform {\n  backend %q {}\n}\n", kind), 0o600); err != nil {
			return err
		}
	}
	file := hclwrite.NewEmptyFile()
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		var value ctyjson.SimpleJSONValue
		data, err := json.Marshal(settings[name])
		if err == nil {
			err = value.UnmarshalJSON(data)
		}
		if err != nil {
			return fmt.Errorf("the backend setting %s: %w", name, err)
		}
		file.Body().SetAttributeValue(name, value.Value)
	}
	return os.WriteFile(s.file(backendFile), file.Bytes(), 0o600)
}
