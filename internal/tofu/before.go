package tofu

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/text"
)

// Before runs the stack's commands in one shell, takes over what they export, and reads the stack again.
// It returns the files that they wrote, also if they failed.
func (s *Session) Before(ctx context.Context) (written []string, errs []report.Diagnostic) {
	if len(s.stack.Before) == 0 {
		return nil, nil
	}
	first, last := s.file("first.env"), s.file("last.env")
	// The variables that are not exported may have been printed all the same.
	tell := "env -0 >" + text.ShellWords(last) + `; (set +e; for name in $(set | sed -n 's/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/\1/p'); do export "$name"; done; env -0) >` +
		text.ShellWords(s.file("all.env")) + " 2>/dev/null"
	script := []string{"env -0 >" + text.ShellWords(first), "trap " + text.ShellWords(tell) + " EXIT"}
	for _, command := range s.stack.Before {
		script = append(script, "eval "+text.ShellWords(command))
	}
	// A command's own trap replaces ours.
	script = append(script, tell)
	cmd := exec.CommandContext(ctx, "/bin/sh", "-ec", strings.Join(script, "\n"))
	cmd.Dir, cmd.Env = s.Dir, append(config.Environ(s.environ), "PWD="+s.Dir, "STACK="+s.stack.Name, "STACK_DIR="+s.stack.Dir)
	cmd.Stdout, cmd.Stderr = &s.printed, &s.printed
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err := cmd.Run()

	if was, is := readEnviron(first), readEnviron(last); len(is) > 0 {
		maps.DeleteFunc(s.environ, func(name, _ string) bool { return was[name] != "" && is[name] == "" })
		for name, value := range is {
			if value != was[name] && !slices.Contains([]string{"PWD", "OLDPWD", "SHLVL", "_"}, name) {
				s.environ[name] = value
			}
		}
	}
	if s.stack.Unit == nil { // a unit is read once Terragrunt has run too
		s.stack = s.stack.As(s.reread())
	}
	names, listErr := s.tree.written()
	for _, name := range names {
		written = append(written, filepath.Join(s.tree.dir, name))
		s.tree.ours[name] = true
	}
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) { // which is for a process that it left behind
		return written, []report.Diagnostic{{Error: true, Summary: "The stack's before commands failed: " + err.Error(), Detail: s.TakePrinted(), File: config.FileName}}
	}
	return written, failure(listErr)
}

func readEnviron(file string) map[string]string {
	data, _ := os.ReadFile(file) // a shell that was killed leaves none
	return config.Variables(strings.Split(string(data), "\x00"))
}
