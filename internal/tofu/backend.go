package tofu

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"gitlab.com/tofubot/tofubot/internal/state"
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
	if backend.Type != "s3" || s.environ["TF_WORKSPACE"] == "default" || backend.Key == "" {
		return false
	}
	store, err := state.Open(backend.Bucket, backend.Settings)
	if err != nil {
		return false
	}
	keys, err := store.List(ctx, backend.Key)
	return err == nil && !slices.Contains(keys, backend.Key)
}

func (s *Session) passesBackend() bool { return s.newWorkspace || len(s.stack.Backend.Pass) > 0 }

// prepareBackend writes the settings that the stack's own block lacks, and the block if there is none.
func (s *Session) prepareBackend() error {
	kind, settings := "s3", s.stack.Backend.Pass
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
