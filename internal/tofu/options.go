package tofu

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// given returns the user's options for a subcommand. Init has refused those that are left out.
func given(subcommand string) []config.ToolOption {
	options, _ := config.ToolOptions(os.Getenv, subcommand)
	return options
}

// givenValue is the value of the user's last option of this name, or "".
func givenValue(subcommand, name string) (value string) {
	for _, option := range given(subcommand) {
		if option.Name == name {
			value = option.Value
		}
	}
	return value
}

// unlessGiven is an argument with the user's value, or else with ours.
func unlessGiven(subcommand, name, ours string) string {
	return "-" + name + "=" + cmp.Or(givenValue(subcommand, name), ours)
}

// userOptions gives a subcommand the user's options, and the plan's variables where it takes them. They
// stay in the environment, since any user of the machine can read a command line.
func (s *Session) userOptions(subcommand string) map[string]string {
	var options []config.ToolOption
	if subcommand != "show" { // which only tofubot runs
		options = slices.DeleteFunc(given(subcommand), func(o config.ToolOption) bool {
			return o.SetsVariables() && subcommand != "init" || o.Name == "backend-config" && s.newWorkspace
		})
	}
	if s.runner.Tool.takesVariables(subcommand) {
		options = append(options, givenVariables()...)
	}
	words := make([]string, len(options))
	for i, option := range options {
		words[i] = "'" + strings.ReplaceAll(option.String(), "'", `'"'"'`) + "'"
	}
	return map[string]string{"TF_CLI_ARGS": "", "TF_CLI_ARGS_" + subcommand: strings.Join(words, " ")}
}

func givenVariables() []config.ToolOption {
	return slices.DeleteFunc(given("plan"), func(o config.ToolOption) bool { return !o.SetsVariables() })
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
	dir := cmp.Or(os.Getenv("TF_DATA_DIR"), dataFolder)
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(s.Dir, dir)
	}
	selected, _ := os.ReadFile(filepath.Join(dir, "environment"))
	name := cmp.Or(strings.TrimSpace(string(selected)), "default")
	// With these backends init writes the file by itself.
	if name == "default" || name == s.stack.Workspace || os.Getenv("TF_WORKSPACE") != "" || s.stack.Backend.Type == "cloud" || s.stack.Backend.Type == "remote" {
		return nil
	}
	return []report.Diagnostic{{
		Error: true, Summary: "The workspace " + name + " was chosen with `workspace select`, which tofubot does not follow",
		Detail: "Set TF_WORKSPACE, or workspace in " + config.FileName + ".",
	}}
}

// Findings say where the tool's settings change what a plan means, or are not used.
func (s *Session) Findings() (findings []report.Finding) {
	if givenValue("plan", "refresh") == "false" && !s.runner.AlwaysRefresh {
		findings = append(findings, report.Find(report.Note, report.NotRefreshed))
	}
	if dir := os.Getenv("TF_DATA_DIR"); dir != "" && filepath.Clean(dir) != dataFolder {
		findings = append(findings, report.Find(report.Note, report.DataFolderUnused))
	}
	return findings
}
