package tofu

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
)

// Exec runs the tool with an operator's arguments and terminal, after an init. Any diagnostics say
// why it could not, or why the files that it wrote were not kept.
func (s *Session) Exec(ctx context.Context, args []string) (exitCode int, diagnostics []report.Diagnostic) {
	if s.stack.Unit != nil {
		return s.execUnit(ctx, args)
	}
	return s.exec(ctx, args)
}

func (s *Session) exec(ctx context.Context, args []string) (exitCode int, diagnostics []report.Diagnostic) {
	if diagnostics = s.Ready(ctx); len(diagnostics) > 0 {
		return 1, diagnostics
	}
	subcommand, at := "", slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	if at >= 0 {
		subcommand = args[at]
	}
	if subcommand == "init" {
		// An init before `init -upgrade` would fail on the very lock file that is to be mended.
		diagnostics = failure(s.prepareBackend())
		args = slices.Concat(args[:at+1], s.backendArguments(), args[at+1:])
	} else {
		_, err := config.ToolOptions(s.Getenv, "init")
		if diagnostics = refuseOptions(err); err == nil {
			diagnostics = s.init(ctx)
		}
	}
	if len(diagnostics) > 0 {
		return 1, diagnostics
	}
	// Subcommands differ in whether they take -var-file, but all load these.
	for _, path := range s.varFiles {
		s.links[automatic+filepath.Base(path)] = path
	}
	s.attached = true

	cmd := s.command(nil, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if terminal, err := os.Open("/dev/tty"); err == nil {
		// Ctrl-C reaches the tool without us.
		_ = terminal.Close()
		ctx = context.WithoutCancel(ctx)
	} else {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	}
	err := s.supervise(ctx, subcommand, nil, cmd)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		exitCode, err = max(exit.ExitCode(), 1), nil
	}
	if err = errors.Join(err, s.keep()); err != nil {
		return max(exitCode, 1), failure(err)
	}
	return exitCode, nil
}

// keep brings what the tool wrote back to the working tree, such as a lock file or a local state.
func (s *Session) keep() error {
	if s.tree != s.runner.tree {
		if err := s.tree.keep(); err != nil {
			return err
		}
	}
	return s.runner.tree.keep()
}
