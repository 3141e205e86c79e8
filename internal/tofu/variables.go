package tofu

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/text"
)

const maxVarFile = 64 << 20

// prepareVariables makes clean private copies of the var files. The tool cannot read UTF-16, and
// keeps the carriage returns in a heredoc.
func (s *Session) prepareVariables() error {
	for _, path := range s.stack.VarFiles {
		name := s.repositoryPath(path)
		if filepath.IsAbs(name) {
			name = filepath.Base(name) // GitLab names a variable's file after it
		}
		data, err := text.ReadFile(path, maxVarFile)
		if err != nil {
			return fmt.Errorf("read the var file %s: %w", name, err)
		}
		if err := s.addVarFile(name, data); err != nil {
			return err
		}
	}
	if len(s.stack.Variables) > 0 {
		data, err := json.Marshal(s.stack.Variables)
		if err != nil {
			return fmt.Errorf("variables in %s: %w; give every map text keys", config.FileName, err)
		}
		if err := s.addVarFile(config.FileName, data); err != nil {
			return err
		}
	}
	return s.cleanAutomaticVarFiles()
}

func (s *Session) addVarFile(name string, data []byte) error {
	path := s.file(fmt.Sprintf("%04d.auto.tfvars", len(s.varFiles)))
	// A CI variable's file has no extension to tell the two syntaxes apart.
	if strings.HasSuffix(name, ".json") || bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		path += ".json"
	}
	s.varFiles, s.shownAs[path] = append(s.varFiles, path), name
	return os.WriteFile(path, data, 0o600)
}

// cleanAutomaticVarFiles cleans, in place, the files that the tool loads without being asked.
func (s *Session) cleanAutomaticVarFiles() error {
	entries, err := os.ReadDir(s.Dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if name := strings.TrimSuffix(entry.Name(), ".json"); name != "terraform.tfvars" && !strings.HasSuffix(name, ".auto.tfvars") {
			continue
		}
		saved, err := os.ReadFile(filepath.Join(s.Dir, entry.Name()))
		if err != nil {
			continue // the tool reports it
		}
		if clean, err := text.Decode(saved); err == nil && !bytes.Equal(clean, saved) {
			if err := s.runner.tree.replace(filepath.Join(s.stack.Path, entry.Name()), clean); err != nil {
				return err
			}
		}
	}
	return nil
}

// passVariablesEarly gives the var files to a subcommand that takes them only in OpenTofu.
func (s *Session) passVariablesEarly(subcommand string) {
	if s.runner.Tool.evaluatesEarly() {
		for _, path := range s.varFiles {
			s.addArguments(subcommand, "-var-file="+path)
		}
	}
}
