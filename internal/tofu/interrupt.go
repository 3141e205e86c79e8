package tofu

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	// grace is how long the tool gets to say that the runner has interrupted it too. A second
	// interrupt would make it drop the objects that it is working on.
	grace = 3 * time.Second
	// patience is how long a wrapper gets to start the tool before it is taken for the tool.
	patience = grace + 2*time.Second
	poll     = 50 * time.Millisecond
)

// supervise runs a command, and sees that the tool is interrupted once if ctx ends.
func (s *Session) supervise(ctx context.Context, subcommand string, acknowledged <-chan struct{}, cmd *exec.Cmd) error {
	unlink, err := s.link()
	defer unlink()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	ended, watched := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(watched)
		select {
		case <-ended:
		case <-ctx.Done():
			s.interrupt(cmd.Process, subcommand, acknowledged, ended)
		}
	}()
	err = cmd.Wait()
	// A wrapper that the runner killed leaves the tool behind, still saving the state.
	for wasSignalled(err) && s.findTool(subcommand) != 0 {
		time.Sleep(poll)
	}
	close(ended)
	<-watched
	return err
}

func wasSignalled(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && (!exit.Exited() || exit.ExitCode() > 128)
}

func (s *Session) interrupt(child *os.Process, subcommand string, acknowledged, ended <-chan struct{}) {
	began, previous, askedChild := time.Now(), 0, false
	_, noProc := os.Stat("/proc/self/environ")
	for wait := grace; ; wait = poll {
		select {
		case <-acknowledged:
			return
		case <-ended:
			return
		case <-time.After(wait):
		}
		// It must be found twice: for a moment, a child that the tool forks looks just like it.
		pid := s.findTool(subcommand)
		if pid != 0 && pid == previous {
			_ = syscall.Kill(pid, syscall.SIGINT) // it may just have ended
			return
		}
		// The tool may run where it cannot be seen, in a container or as another user.
		if previous = pid; pid == 0 && !askedChild && (noProc != nil || time.Since(began) > patience) {
			askedChild = child.Signal(syscall.SIGINT) == nil
		}
	}
}

// findTool returns the process that runs the subcommand for this session, or 0. Where a launcher
// has the same arguments, that is the one which has not started another.
func (s *Session) findTool(subcommand string) int {
	entries, _ := os.ReadDir("/proc")
	var candidates, parents []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && s.isTool(pid, subcommand) {
			candidates, parents = append(candidates, pid), append(parents, ancestors(pid)...)
		}
	}
	for _, pid := range candidates {
		if !slices.Contains(parents, pid) {
			return pid
		}
	}
	return 0
}

func (s *Session) isTool(pid int, subcommand string) bool {
	line := string(procFile(pid, "cmdline"))
	// A script's first argument is its own name, so no wrapper script passes this.
	words := slices.DeleteFunc(strings.Split(line, "\x00"), func(word string) bool { return strings.HasPrefix(word, "-") })
	if len(words) < 2 || words[1] != subcommand {
		return false
	}
	// A provisioner inherits the environment, and may run an apply of its own.
	if (subcommand == "plan" || subcommand == "apply") && !s.attached && !strings.Contains(line, s.file(planFile)) {
		return false
	}
	return bytes.Contains(procFile(pid, "environ"), []byte("TF_DATA_DIR="+s.data+"\x00"))
}

func ancestors(pid int) (found []int) {
	for pid > 1 {
		_, rest, _ := strings.Cut(string(procFile(pid, "status")), "\nPPid:")
		parent, _, _ := strings.Cut(rest, "\n")
		pid, _ = strconv.Atoi(strings.TrimSpace(parent))
		found = append(found, pid)
	}
	return found
}

// procFile is empty for a process that has ended or is another user's.
func procFile(pid int, name string) []byte {
	data, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), name))
	return data
}
