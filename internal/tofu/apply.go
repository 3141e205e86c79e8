package tofu

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"

	"gitlab.com/tofubot/tofubot/internal/report"
)

const (
	erroredFile = "errored.tfstate"
	// maxOutput bounds what is kept of the provisioners' output.
	maxOutput = 16 << 20
)

// ApplyOptions say how to apply.
type ApplyOptions struct {
	Lock        bool
	LockTimeout time.Duration
	// Progress is told of each step as it happens. Nothing but the address comes from the stack.
	Progress func(address, action, stage string, elapsed time.Duration)
}

// Applied is what an apply did.
type Applied struct {
	OK bool
	// Touched is set if the tool started on an object or wrote state.
	Touched     bool
	Locked      bool // someone else holds the state's lock
	Interrupted bool
	// Died is set if the tool ended in the middle of its work, so that the state may lack some of it.
	Died bool
	// KeptLock is set if the tool could not release its own lock. That alone fails no apply.
	KeptLock bool

	Done, Failed, Unfinished []string
	Diagnostics              []report.Diagnostic
	// Output holds what provisioners printed, by address.
	Output    map[string]*bytes.Buffer
	OutputCut bool
	// ErroredState is the state that the tool could not upload.
	ErroredState []byte
}

// Apply applies the plan that Plan made last.
func (s *Session) Apply(ctx context.Context, o ApplyOptions) Applied {
	options := []tfexec.ApplyOption{tfexec.DirOrPlan(s.file(planFile)), tfexec.Lock(o.Lock), tfexec.LockTimeout(o.LockTimeout.String())}
	if s.stack.NeedsVariables {
		for _, path := range s.varFiles {
			options = append(options, tfexec.VarFile(path))
		}
	}
	errored := filepath.Join(s.Dir, erroredFile)
	leftOver, _ := os.ReadFile(errored)

	t := tracker{
		Applied: Applied{Output: map[string]*bytes.Buffer{}}, progress: o.Progress,
		steps: map[string]int{}, running: map[string]int{}, failedAt: map[string]time.Time{},
	}
	t.out = newStream(t.read)
	err := s.run(ctx, "apply", t.out, func(ctx context.Context) error { return s.tf.ApplyJSON(ctx, t.out, options...) })
	if t.completed && wasSignalled(err) {
		err = nil // only the wrapper was
	}

	a := t.result()
	// The tool reports its errors only once it has saved the state.
	a.Died = a.Died || a.Touched && err != nil && !t.completed &&
		!slices.ContainsFunc(t.out.diagnostics, func(m *message) bool { return m.Level == "error" })
	a.Diagnostics = s.diagnostics("apply", t.out, err)
	a.KeptLock = slices.ContainsFunc(a.Diagnostics, isKeptLock)
	if a.Touched {
		a.Diagnostics = slices.DeleteFunc(a.Diagnostics, isKeptLock)
	}
	if saved, _ := os.ReadFile(errored); a.ErroredState == nil && len(saved) > 0 && !bytes.Equal(saved, leftOver) {
		a.ErroredState = saved
	}
	if s.stack.Backend.Type == "local" {
		a.Diagnostics = append(a.Diagnostics, failure(s.runner.tree.keep())...)
	}
	a.OK = a.ErroredState == nil && !slices.ContainsFunc(a.Diagnostics, func(d report.Diagnostic) bool { return d.Error })
	a.Touched = a.Touched || a.OK || a.ErroredState != nil
	a.Interrupted = !a.OK && (t.out.interrupted || ctx.Err() != nil)
	a.Locked = !a.Touched && slices.ContainsFunc(a.Diagnostics, isHeldLock)
	return a
}

// isHeldLock tells a lock that is taken from one that the key may not take, or the store cannot.
func isHeldLock(d report.Diagnostic) bool {
	return strings.Contains(d.Summary, "acquiring the state lock") &&
		(strings.Contains(d.Detail, "Lock Info:") || strings.Contains(d.Detail, "StatusCode: 412"))
}

func isKeptLock(d report.Diagnostic) bool {
	return strings.Contains(d.Summary, "releasing the state lock")
}

// tracker follows an apply's log.
type tracker struct {
	Applied
	out      *stream
	progress func(address, action, stage string, elapsed time.Duration)
	// steps counts what each address still needs. A replacement takes two.
	steps, running map[string]int
	failedAt       map[string]time.Time
	completed      bool
	outputSize     int
}

func (t *tracker) read(m *message) {
	address := m.Hook.Resource.Address
	if t.out.interrupted {
		// A runner that signals every process may end a provider just before the tool hears of it.
		for failed, at := range t.failedAt {
			if time.Since(at) < grace {
				t.Unfinished = append(t.Unfinished, failed)
			}
		}
		clear(t.failedAt)
	}
	switch m.Type {
	case "planned_change":
		t.steps[m.Change.Resource.Address] += map[string]int{"create": 1, "update": 1, "delete": 1, "replace": 2}[m.Change.Action]
	case "apply_start", "apply_progress", "apply_complete", "apply_errored":
		if m.Hook.Action != "read" && m.Hook.Action != "noop" {
			t.advance(m.Type, address)
		}
		if t.progress != nil {
			t.progress(address, m.Hook.Action, strings.TrimPrefix(m.Type, "apply_"), time.Duration(m.Hook.Seconds)*time.Second)
		}
	case "provision_progress":
		t.print(address, m.Hook.Output)
	case "change_summary":
		t.completed = strings.Contains(m.Text, " complete!")
	case "log":
		if len(m.State) > 0 {
			t.ErroredState = m.State
		}
	}
}

func (t *tracker) advance(event, address string) {
	switch event {
	case "apply_start":
		t.Touched = true
		t.running[address]++
	case "apply_complete":
		t.running[address]--
		if t.steps[address]--; t.steps[address] <= 0 {
			t.Done = append(t.Done, address)
		}
	case "apply_errored":
		t.running[address]--
		// What the interrupt cut short did not fail by itself, and the cloud may go on with it.
		if t.out.interrupted {
			t.Unfinished = append(t.Unfinished, address)
		} else {
			t.Failed, t.failedAt[address] = append(t.Failed, address), time.Now()
		}
	}
}

func (t *tracker) print(address, line string) {
	if t.outputSize += len(line) + 1; t.outputSize > maxOutput {
		t.OutputCut = true
		return
	}
	if t.Output[address] == nil {
		t.Output[address] = &bytes.Buffer{}
	}
	t.Output[address].WriteString(line + "\n")
}

func (t *tracker) result() Applied {
	maps.DeleteFunc(t.running, func(_ string, n int) bool { return n <= 0 })
	t.Died = len(t.running) > 0
	t.Unfinished = slices.AppendSeq(t.Unfinished, maps.Keys(t.running))
	for _, list := range []*[]string{&t.Done, &t.Failed, &t.Unfinished} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return t.Applied
}
