package main

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// The runtime ends a panic, in any goroutine, just as it ends the process on this signal.
func TestACrashDoesNotExitWithTheCodeOfDrift(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	cmd := exec.Command(sure(binary())(t), "render", "-")
	cmd.Dir, cmd.Env, cmd.Stderr = t.TempDir(), []string{}, &log
	stdin := sure(cmd.StdinPipe())(t)
	must(t, cmd.Start())
	// More than a pipe holds, so that the command has begun to read.
	sure(stdin.Write([]byte(strings.Repeat(" ", 1<<20))))(t)
	must(t, cmd.Process.Signal(syscall.SIGSEGV))
	_ = cmd.Wait()
	if code := cmd.ProcessState.ExitCode(); code == 0 || code == 2 || !strings.Contains(log.String(), "goroutine") {
		t.Errorf("exit code %d:\n%s", code, &log)
	}
}
