package tofu

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"slices"
	"syscall"

	"gitlab.com/tofubot/tofubot/internal/config"
)

// command is the tool in the stack's folder, with the session's variables and then these.
func (s *Session) command(environ map[string]string, args ...string) *exec.Cmd {
	cmd := exec.Command(s.tool.Path, args...) // supervise interrupts it
	// A lazier collector saves the tool about a quarter of its time on large stacks.
	always := []string{"PWD=" + s.Dir, "TF_DATA_DIR=" + s.data, "CHECKPOINT_DISABLE=1", "GOGC=" + cmp.Or(s.Getenv("GOGC"), "400")}
	if limit := s.runner.MemoryLimit; limit > 0 && s.Getenv("GOMEMLIMIT") == "" {
		always = append(always, fmt.Sprint("GOMEMLIMIT=", limit))
	}
	cmd.Dir, cmd.Env = s.Dir, slices.Concat(config.Environ(s.environ), always, config.Environ(s.ours), config.Environ(environ))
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
	environ := map[string]string{"TF_IN_AUTOMATION": "1", "TF_LOG_PATH": s.logPath()}
	maps.Copy(environ, s.userOptions(subcommand))
	cmd := s.command(environ, args...)
	cmd.Stdout, cmd.Stderr = stdout, &out.stderr
	// In a group of its own, the tool does not get the signals that are meant for ours.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	endWithParent(cmd.SysProcAttr)
	return s.supervise(ctx, subcommand, out.acknowledged, cmd)
}
