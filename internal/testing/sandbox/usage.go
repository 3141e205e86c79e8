package sandbox

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// Usage is what a job cost. CPU and PeakKiB are tofubot's own, without the programs that it runs.
type Usage struct {
	Wall, CPU time.Duration
	PeakKiB   int
}

// Measure is Wait for benchmarks, to be called right after Start. It reads Linux's /proc as the job
// runs, because the figures of a process that has ended include its children's.
func (j *Job) Measure() (Result, Usage) {
	var u Usage
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for !j.Ended() {
		u.sample(fmt.Sprint("/proc/", j.cmd.Process.Pid))
		select {
		case <-j.done:
		case <-ticker.C:
		}
	}
	u.Wall = j.Took
	return j.Wait(), u
}

// sample ignores errors: the process may end at any moment.
func (u *Usage) sample(process string) {
	status, _ := os.ReadFile(process + "/status")
	if _, peak, found := strings.Cut(string(status), "VmHWM:"); found {
		_, _ = fmt.Sscan(peak, &u.PeakKiB)
	}
	var cpu time.Duration
	threads, _ := os.ReadDir(process + "/task")
	for _, thread := range threads {
		var running time.Duration
		statistics, _ := os.ReadFile(process + "/task/" + thread.Name() + "/schedstat")
		_, _ = fmt.Sscan(string(statistics), &running)
		cpu += running
	}
	u.CPU = max(u.CPU, cpu)
}
