package sandbox

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Signal signals tofubot alone, as the Kubernetes executor does.
func (j *Job) Signal(signal syscall.Signal) *Job {
	j.signalled.Store(true)
	_ = j.cmd.Process.Signal(signal) // it may have ended by itself
	return j
}

// SignalAll signals every process of the job, the newest first, as the Docker executor does.
func (j *Job) SignalAll(signal syscall.Signal) *Job {
	if !j.Ended() {
		j.signalled.Store(true)
		j.s.check(j.signalAll(signal))
	}
	return j
}

// Kill ends every process of the job with no warning, as when the runner's machine is lost.
func (j *Job) Kill() *Job {
	if !j.Ended() {
		j.s.check(j.freeze())
	}
	return j.SignalAll(syscall.SIGKILL)
}

// freeze stops every process of the job, so that none can report another's death or start a new one.
func (j *Job) freeze() error {
	stopped := map[int]bool{}
	for {
		pids, err := j.processes()
		if pids = slices.DeleteFunc(pids, func(pid int) bool { return stopped[pid] }); len(pids) == 0 {
			return err
		}
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGSTOP) // it may have ended by itself
			stopped[pid] = true
		}
	}
}

func (j *Job) signalAll(signal syscall.Signal) error {
	pids, err := j.processes()
	for _, pid := range slices.Backward(pids) {
		_ = syscall.Kill(pid, signal) // it may have ended by itself
	}
	return err
}

// processes lists the job's session, and the descendants that have left it, in the order of their ids.
func (j *Job) processes() ([]int, error) {
	table, err := exec.Command("ps", "-A", "-o", "pid=", "-o", "ppid=").Output()
	if err != nil {
		return nil, fmt.Errorf("list processes with ps: %w", err)
	}
	var pids []int
	children := map[int][]int{}
	for line := range strings.Lines(string(table)) {
		var pid, parent int
		if _, err := fmt.Sscan(line, &pid, &parent); err != nil {
			return nil, fmt.Errorf("ps printed %q: %w", line, err)
		}
		if session, _ := unix.Getsid(pid); session == j.cmd.Process.Pid {
			pids = append(pids, pid)
		} else {
			children[parent] = append(children[parent], pid)
		}
	}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
	}
	slices.Sort(pids)
	return pids, nil
}
