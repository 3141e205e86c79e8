package tofu

import (
	"bytes"
	"context"
	"io"
	"maps"
	"os"
	"os/exec"
	"syscall"

	"gitlab.com/tofubot/tofubot/internal/config"
)

// command is the tool in the stack's folder, with the session's variables and then these.
func (s *Session) command(environ map[string]string, args ...string) *exec.Cmd {
	cmd := exec.Command(s.runner.Tool.Path, args...) // supervise interrupts it
	cmd.Dir, cmd.Env = s.Dir, config.ChildEnviron("PWD="+s.Dir)
	// A lazier collector saves the tool about a quarter of its time on large stacks.
	if os.Getenv("GOGC") == "" {
		cmd.Env = append(cmd.Env, "GOGC=400")
	}
	all := maps.Clone(s.environ)
	maps.Copy(all, environ)
	for name, value := range all {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// run runs one subcommand to its end, and gives its output to out. If ctx ends first, the tool is
// interrupted once and waited for.
func (s *Session) run(ctx context.Context, out *stream, args ...string) error {
	return s.runInto(ctx, out, out, args...)
}

// output runs a subcommand that prints a document. out gets only its errors.
func (s *Session) output(ctx context.Context, out *stream, args ...string) ([]byte, error) {
	var printed bytes.Buffer
	err := s.runInto(ctx, &printed, out, args...)
	return printed.Bytes(), err
}

func (s *Session) runInto(ctx context.Context, stdout io.Writer, out *stream, args ...string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	subcommand := args[0]
	if subcommand != "init" {
		defer s.runner.cache.use()()
	}
	environ := map[string]string{"TF_IN_AUTOMATION": "1", "TF_LOG_PATH": s.logPath()}
	maps.Copy(environ, s.userOptions(subcommand))
	cmd := s.command(environ, args...)
	cmd.Stdout, cmd.Stderr = stdout, &out.stderr
	// In a group of its own, the tool does not get the signals that are meant for ours.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	endWithParent(cmd.SysProcAttr)
	return s.supervise(ctx, subcommand, out.acknowledged, cmd)
}
