package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

// patience only turns a hang into a failure with a log. No test relies on it.
const patience = 5 * time.Minute

// Job is a running tofubot.
type Job struct {
	gitlabtest.Job
	Dir string // the checkout

	s            *Sandbox
	args         []string
	allowedCodes []string
	cmd          *exec.Cmd
	log, stdout  output
	signalled    atomic.Bool
	done         chan struct{}
	began        time.Time
	// Took is the time from the start of its process to the end.
	Took time.Duration
}

// Result is a job that has ended.
type Result struct {
	*Job
	Code      int   // -1 if a signal ended it
	Artifacts Files // by path, such as .tofubot/plan.md
}

// environ is the run's whole environment, with its options applied over the given variables.
func (r *run) environ(given map[string]string) (environ []string) {
	clean, err := testenv.Environ(r.folder)
	r.s.check(err)
	variables := parseEnviron(clean)
	variables["GORACE"] = "atexit_sleep_ms=0"
	if tool := r.s.tool(); filepath.Base(tool) != "tofu" {
		variables["TOFUBOT_BINARY"] = tool
	}
	maps.Copy(variables, given)
	for _, change := range r.changes {
		change(variables)
	}
	for name, value := range variables {
		environ = append(environ, name+"="+value)
	}
	return environ
}

func (s *Sandbox) start(r *run, info gitlabtest.Job, given map[string]string) *Job {
	s.writeFiles(r.dir, r.untracked)
	j := &Job{Job: info, Dir: r.dir, s: s, args: r.args, cmd: exec.Command(s.binary, r.args...), done: make(chan struct{})}
	if r.beforeScript != "" {
		j.cmd = exec.Command("sh", append([]string{"-ec", r.runner + `"$0" checkout` + "\n" + r.beforeScript + "\n" + `exec "$0" "$@"`, s.binary}, r.args...)...)
	}
	if r.job != nil {
		j.cmd, j.allowedCodes = exec.Command("sh", "-ec", strings.Join(r.job.Script, "\n")), r.job.AllowedCodes
	}
	j.cmd.Env = r.environ(given)
	j.cmd.Dir, j.cmd.Stdin = r.dir, strings.NewReader(r.input)
	j.cmd.Stdout, j.cmd.Stderr = io.MultiWriter(&j.log, &j.stdout), &j.log
	j.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // tells this job's processes from all others
	j.cmd.WaitDelay = 5 * time.Second                      // an orphan may hold the log open
	j.began = time.Now()
	s.check(j.cmd.Start())
	go j.reap()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs = append(s.jobs, j)
	return j
}

func (j *Job) reap() {
	defer close(j.done)
	_ = j.cmd.Wait() // the exit code says it all
	j.Took = time.Since(j.began)
	status := "failed"
	switch {
	case j.signalled.Load():
		status = "canceled"
		_ = j.signalAll(syscall.SIGKILL) // as when the runner removes the container
	case j.Passed():
		status = "success"
	}
	j.s.GitLab.FinishJob(j.ID, status)
}

// Passed reports whether a job that has ended lets its pipeline go on.
func (j *Job) Passed() bool {
	return j.cmd.ProcessState.Success() || slices.Contains(j.allowedCodes, strconv.Itoa(j.cmd.ProcessState.ExitCode()))
}

// Log is all that the job has printed so far.
func (j *Job) Log() string { return j.log.String() }

// Stdout is the part of Log that went to standard output.
func (j *Job) Stdout() string { return j.stdout.String() }

// String is the command line and the log.
func (j *Job) String() string {
	return fmt.Sprintf("--- tofubot %s (job %d)\n%s", strings.Join(j.args, " "), j.ID, j.Log())
}

// Ended reports whether the job is over.
func (j *Job) Ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// Await waits until something is so, which it must be before the job ends.
func (j *Job) Await(reached func() bool) *Job {
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		over := j.Ended() || time.Now().After(deadline)
		if reached() {
			return j
		}
		if over {
			j.s.fail(fmt.Errorf("the job never got to the point that was awaited\n%s", j))
		}
	}
}

var crash = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|goroutine \d+ \[running\]:)$`)

// Wait waits for the job's end. A crash or a data race fails the sandbox, whatever exit code is expected.
func (j *Job) Wait() Result {
	select {
	case <-j.done:
	case <-time.After(patience):
		j.Signal(syscall.SIGQUIT) // makes it print where it is stuck
		time.Sleep(time.Second)
		j.s.fail(fmt.Errorf("the job hangs\n%s", j))
	}
	if crash.MatchString(j.Log()) {
		j.s.fail(fmt.Errorf("the job crashed\n%s", j))
	}
	result := Result{Job: j, Code: j.cmd.ProcessState.ExitCode(), Artifacts: Files{}}
	if result.Code >= 0 { // a killed job uploads nothing
		result.Artifacts = j.Outputs()
	}
	return result
}

// Plans are the files that the component keeps in a merge request's cache.
func (j *Job) Plans() Files {
	files := Files{}
	paths, _ := fs.Glob(os.DirFS(j.Dir), ".tofubot/plans/*")
	for _, path := range paths {
		content, err := os.ReadFile(filepath.Join(j.Dir, path))
		j.s.check(err)
		files[path] = string(content)
	}
	return files
}

// Outputs are the files that the component keeps as artifacts, as they are now.
func (j *Job) Outputs() Files {
	files := Files{}
	for _, pattern := range []string{"plan.md", "plan.txt", "report.json", "shards/*", "rescue/*"} {
		paths, _ := fs.Glob(os.DirFS(j.Dir), ".tofubot/"+pattern)
		for _, path := range paths {
			content, err := os.ReadFile(filepath.Join(j.Dir, path))
			j.s.check(err)
			files[path] = string(content)
		}
	}
	return files
}

// Want fails the sandbox unless the job exited with this code and its log holds all these texts.
func (r Result) Want(code int, texts ...string) Result {
	var problems []error
	if r.Code != code {
		problems = append(problems, fmt.Errorf("exit code %d, want %d", r.Code, code))
	}
	for _, text := range texts {
		if !strings.Contains(r.Log(), text) {
			problems = append(problems, fmt.Errorf("the log lacks %q", text))
		}
	}
	if problems != nil {
		r.s.fail(fmt.Errorf("%w\n%s", errors.Join(problems...), r.Job))
	}
	return r
}

// output can be read while the job writes it.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
