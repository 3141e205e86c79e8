package tofu

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/stack/hcl"
)

// automatic starts the name of a var file that the tool loads by itself. A tilde sorts last.
const automatic = "~tofubot-"

// prepareVariables links each var file under a name that says its syntax: a CI variable's file has none.
func (s *Session) prepareVariables() error {
	for _, path := range s.varFiles {
		_ = os.Remove(path) // of an earlier reading
	}
	s.varFiles = nil
	for _, path := range s.stack.VarFiles {
		name := s.repositoryPath(path)
		if filepath.IsAbs(name) {
			name = filepath.Base(name) // GitLab names a variable's file after it
		} else {
			path = filepath.Join(s.tree.dir, name) // where the secret files are too
		}
		data, err := os.ReadFile(path)
		if err == nil {
			err = os.Symlink(path, s.addVarFile(name, hcl.IsJSONVarFile(name, data)))
		}
		if err != nil {
			return fmt.Errorf("read the var file %s: %w", name, err)
		}
	}
	if len(s.stack.Variables) == 0 {
		return nil
	}
	data, err := json.Marshal(s.stack.Variables)
	if err != nil {
		return fmt.Errorf("variables in %s: %w; give every map text keys", config.FileName, err)
	}
	return os.WriteFile(s.addVarFile(config.FileName, true), data, 0o600)
}

func (s *Session) addVarFile(name string, isJSON bool) (path string) {
	path = s.file(fmt.Sprintf("%04d.auto.tfvars", len(s.varFiles)))
	if isJSON {
		path += ".json"
	}
	s.varFiles, s.shownAs[path] = append(s.varFiles, path), name
	return path
}

// withVariables starts a command line with the subcommand, and the var files if it takes them.
func (s *Session) withVariables(subcommand string, args ...string) []string {
	line := []string{subcommand}
	if s.tool.takesVariables(subcommand) {
		for _, path := range s.varFiles {
			line = append(line, "-var-file="+path)
		}
	}
	return append(line, args...)
}

const plannedVariables = "planned.auto.tfvars.json"

// savePlannedVariables is for OpenTofu 1.8 and 1.9, whose apply may need variables to open the plan,
// and takes them only from automatic files.
func (s *Session) savePlannedVariables(document Document) error {
	tool, needed := s.tool, s.stack.NeedsVariables || s.Getenv("TF_ENCRYPTION") != ""
	if !needed || tool.takesVariables("apply") || !tool.takesVariables("init") || len(s.varFiles)+len(s.givenVariables()) == 0 {
		return nil
	}
	var plan struct {
		Variables map[string]struct{ Value json.RawMessage }
	}
	data, err := document.Bytes()
	if err == nil {
		err = json.Unmarshal(data, &plan)
	}
	if err != nil {
		return err
	}
	values := map[string]json.RawMessage{}
	for name, variable := range plan.Variables {
		values[name] = variable.Value
	}
	if data, err = json.Marshal(values); err != nil {
		return err
	}
	return os.WriteFile(s.file(plannedVariables), data, 0o600)
}
