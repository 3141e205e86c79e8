package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/s3test"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

type measure = func() sandbox.Usage

// compare runs the measures in turn, and returns the median of each figure.
func compare(rounds int, measures ...measure) (medians []sandbox.Usage) {
	runs := make([][]sandbox.Usage, len(measures))
	for range rounds {
		for i, m := range measures {
			runs[i] = append(runs[i], m())
		}
	}
	for _, all := range runs {
		var wall, cpu []time.Duration
		var peak []int
		for _, u := range all {
			wall, cpu, peak = append(wall, u.Wall), append(cpu, u.CPU), append(peak, u.PeakKiB)
		}
		slices.Sort(wall)
		slices.Sort(cpu)
		slices.Sort(peak)
		medians = append(medians, sandbox.Usage{Wall: wall[rounds/2], CPU: cpu[rounds/2], PeakKiB: peak[rounds/2]})
	}
	return medians
}

// reportTime takes the work and its baseline, and maybe that baseline with tofubot's GOGC.
func reportTime(b *testing.B, target float64, u []sandbox.Usage) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(u[0].Wall.Seconds()/u[1].Wall.Seconds(), "ratio")
	b.ReportMetric(target, "target")
	b.ReportMetric(u[1].Wall.Seconds(), "baseline-s")
	if len(u) > 2 {
		b.ReportMetric(u[0].Wall.Seconds()/u[2].Wall.Seconds(), "to-same-GOGC")
	}
}

// reportGrowth is for ten times the work. The processor time and the memory are tofubot's own.
func reportGrowth(b *testing.B, u []sandbox.Usage) {
	reportTime(b, 12, u)
	b.ReportMetric(float64(u[0].CPU)/float64(u[1].CPU), "ratio-cpu")
	b.ReportMetric(float64(u[0].PeakKiB)/float64(u[1].PeakKiB), "ratio-memory")
}

// asComponent has a job start with `tofubot checkout`.
var asComponent = sandbox.BeforeScript(":")

// timed does not watch the job, which would take from its cores.
func timed(job *sandbox.Job) sandbox.Usage { return sandbox.Usage{Wall: job.Wait().Want(0).Took} }

func watched(job *sandbox.Job) sandbox.Usage {
	result, usage := job.Measure()
	result.Want(0)
	return usage
}

// proposed has a ledger, and a target that has moved on since the merge request began, so that its jobs must merge.
func proposed(s *sandbox.Sandbox, change files) sandbox.MergeRequest {
	mr := s.Open(change)
	s.Push(s.Main, files{"README.md": fmt.Sprint("After ", mr)}).Run().Want(0)
	return mr
}

func planJob(b *testing.B, mr sandbox.MergeRequest, how func(*sandbox.Job) sandbox.Usage, verdict string) measure {
	return func() sandbox.Usage {
		usage := how(mr.Pipeline().Start(asComponent))
		wantText(b, mr.LastPlan(), verdict)
		return usage
	}
}

var (
	bareInit, barePlan = []string{"init", "-input=false"}, []string{"plan", "-input=false", "-lock=false"}
	ourGOGC            = []string{"GOGC=400"}
)

// bare measures a program in a folder of a fresh clone. PeakKiB is the program's.
func bare(b *testing.B, s *sandbox.Sandbox, branch, program, dir string, variables []string, commands ...[]string) measure {
	path, err := testenv.Program(program)
	must(b, err)
	return func() (u sandbox.Usage) {
		clone := s.Checkout(branch)
		environ, err := testenv.Environ(b.TempDir())
		must(b, err)
		began := time.Now()
		for _, args := range commands {
			cmd := exec.Command(path, args...)
			cmd.Dir, cmd.Env = filepath.Join(clone, dir), slices.Concat(environ, s.S3.Environ(false), variables)
			if out, err := cmd.CombinedOutput(); err != nil {
				b.Fatalf("%v: %s", err, out)
			}
			u.PeakKiB = max(u.PeakKiB, int(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss))
		}
		u.Wall = time.Since(began)
		return u
	}
}

// delay slows each request to GitLab's API and to S3.
func delay(s *sandbox.Sandbox, by time.Duration) {
	s.GitLab.Inject(gitlabtest.Fault{Times: gitlabtest.Always, Delay: by})
	s.S3.Fail(s3test.Fault{Before: func() { time.Sleep(by) }})
}
