package tofu

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// given returns the user's options for a subcommand. Init has refused those that are left out.
func (s *Session) given(subcommand string) []config.ToolOption {
	options, _ := config.ToolOptions(s.Getenv, subcommand)
	return options
}

// givenValue is the value of the user's last option of this name, or "".
func (s *Session) givenValue(subcommand, name string) (value string) {
	for _, option := range s.given(subcommand) {
		if option.Name == name {
			value = option.Value
		}
	}
	return value
}

// unlessGiven is an argument with the user's value, or else with ours.
func (s *Session) unlessGiven(subcommand, name, ours string) string {
	return "-" + name + "=" + cmp.Or(s.givenValue(subcommand, name), ours)
}

// userOptions gives a subcommand the user's options, and the plan's variables where it takes them. They
// stay in the environment, since any user of the machine can read a command line.
func (s *Session) userOptions(subcommand string) map[string]string {
	var options []config.ToolOption
	if subcommand != "show" { // which only tofubot runs
		options = slices.DeleteFunc(s.given(subcommand), func(o config.ToolOption) bool {
			return o.SetsVariables() && subcommand != "init" || o.Name == "backend-config" && s.newWorkspace
		})
	}
	if s.tool.takesVariables(subcommand) {
		options = append(options, s.givenVariables()...)
	}
	words := make([]string, len(options))
	for i, option := range options {
		words[i] = option.String()
	}
	return map[string]string{"TF_CLI_ARGS": "", "TF_CLI_ARGS_" + subcommand: text.ShellWords(words...)}
}

func (s *Session) givenVariables() []config.ToolOption {
	return slices.DeleteFunc(s.given("plan"), func(o config.ToolOption) bool { return !o.SetsVariables() })
}

// refuseOptions puts what is wrong with TF_CLI_ARGS* into words.
func refuseOptions(err error) []report.Diagnostic {
	if err == nil {
		return nil
	}
	return []report.Diagnostic{{Error: true, Summary: "The tool's options cannot be used", Detail: err.Error()}}
}

// refuseSelectedWorkspace finds a `workspace select` from before_script, whose choice is in a data folder
// that tofubot does not use. The plan would be of another state.
func (s *Session) refuseSelectedWorkspace() []report.Diagnostic {
	dir := cmp.Or(s.Getenv("TF_DATA_DIR"), dataFolder)
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(s.Dir, dir)
	}
	selected, _ := os.ReadFile(filepath.Join(dir, "environment"))
	name := cmp.Or(strings.TrimSpace(string(selected)), "default")
	// With these backends init writes the file by itself.
	if name == "default" || name == s.stack.Workspace || s.Getenv("TF_WORKSPACE") != "" || s.stack.Backend.Type == "cloud" || s.stack.Backend.Type == "remote" {
		return nil
	}
	return []report.Diagnostic{{
		Error: true, Summary: "The workspace " + name + " was chosen with `workspace select`, which tofubot does not follow",
		Detail: "Set TF_WORKSPACE, or workspace in " + config.FileName + ".",
	}}
}

// Findings say where the tool's settings change what a plan means, or are not used.
func (s *Session) Findings() (findings []report.Finding) {
	if s.givenValue("plan", "refresh") == "false" && !s.runner.AlwaysRefresh {
		findings = append(findings, report.Find(report.Note, report.NotRefreshed))
	}
	if pin := s.stack.Pin; pin.Version != "" && !s.tool.is(pin.Tool) {
		wanted := Tool{Version: pin.Version, OpenTofu: !pin.Terraform}
		findings = append(findings, report.Find(report.Warning, report.OtherVersion, "from", pin.From, "wanted", &wanted, "tool", s.tool, "same", wanted.OpenTofu == s.tool.OpenTofu))
	}
	if dir := s.Getenv("TF_DATA_DIR"); dir != "" && filepath.Clean(dir) != dataFolder {
		findings = append(findings, report.Find(report.Note, report.DataFolderUnused))
	}
	return findings
}
