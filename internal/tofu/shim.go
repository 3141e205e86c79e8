package tofu

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"gitlab.com/tofubot/tofubot/internal/config"
)

// writeShim writes the script that terraform-exec takes for the tool. That library refuses to set
// most TF_* variables, and starts the tool once more for each stack only to ask for its version.
func (s *Session) writeShim() error {
	var script strings.Builder
	fmt.Fprintf(&script, "#!/bin/sh\nif [ \"$*\" = 'version -json' ]; then\n\techo '{\"terraform_version\":\"%s\"}'\n\texit\nfi\n", s.runner.Tool.Version)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, config.Prefix) && isShellName(name) {
			fmt.Fprintf(&script, "unset %s\n", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.environ)) {
		fmt.Fprintf(&script, "export %s=%s\n", name, quote(s.environ[name]))
	}
	// A lazier collector saves the tool about a quarter of its time on large stacks.
	script.WriteString("export GOGC=\"${GOGC:-400}\"\n")
	fmt.Fprintf(&script, "echo $$ >%s\nexec %s \"$@\"\n", quote(s.file("pid")), quote(s.runner.Tool.Path))

	// A process forked while the file is open would keep it "busy", and so impossible to run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(s.file("shim"), []byte(script.String()), 0o700)
}

func isShellName(name string) bool {
	return strings.Trim(strings.ToUpper(name), "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
}

// quote makes one word of s, for the shell and for TF_CLI_ARGS.
func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'"'"'`) + "'" }

// addArguments gives a subcommand arguments that terraform-exec has no option for, after the user's own.
func (s *Session) addArguments(subcommand string, args ...string) {
	name := "TF_CLI_ARGS_" + subcommand
	line, begun := s.environ[name]
	if !begun {
		line = os.Getenv(name)
	}
	for _, arg := range args {
		line += " " + quote(arg)
	}
	s.environ[name] = strings.TrimSpace(line)
}
