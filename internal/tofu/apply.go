package tofu

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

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
	// Touched is set if the tool started on an object or an action, or wrote state.
	Touched     bool
	Locked      bool // someone else holds the state's lock
	Interrupted bool
	// Died is set if the tool ended in the middle of its work, so that the state may lack some of it.
	Died bool
	// KeptLock is set if the tool could not release its own lock. That alone fails no apply.
	KeptLock bool

	Done, Failed, Unfinished []string
	Diagnostics              []report.Diagnostic
	// Output holds what provisioners and actions printed, by address.
	Output    map[string]*bytes.Buffer
	OutputCut bool
	// ErroredState is the state that the tool could not upload.
	ErroredState []byte
}

// Apply applies the plan that Plan made last.
func (s *Session) Apply(ctx context.Context, o ApplyOptions) Applied {
	if s.stack.Unit != nil {
		return s.applyUnit(ctx, o)
	}
	return s.apply(ctx, o)
}

func (s *Session) apply(ctx context.Context, o ApplyOptions) Applied {
	args := s.withVariables("apply", "-json", "-input=false",
		s.unlessGiven("apply", "lock", strconv.FormatBool(o.Lock)), s.unlessGiven("apply", "lock-timeout", o.LockTimeout.String()), s.file(planFile))
	if _, err := os.Stat(s.file(plannedVariables)); err == nil {
		s.links[automatic+plannedVariables] = s.file(plannedVariables)
		defer delete(s.links, automatic+plannedVariables)
	}
	errored := filepath.Join(s.Dir, erroredFile)
	leftOver, _ := os.ReadFile(errored)

	t := tracker{
		Applied: Applied{Output: map[string]*bytes.Buffer{}}, progress: o.Progress,
		steps: map[string]int{}, running: map[string]int{}, failedAt: map[string]time.Time{},
	}
	t.out = newStream(t.read)
	err := s.run(ctx, t.out, args...)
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
		a.Diagnostics = append(a.Diagnostics, failure(s.keep())...)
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
		t.steps[m.Change.Resource.Address] += map[string]int{"create": 1, "update": 1, "delete": 1, "replace": 2}[m.Change.Action.verb]
	case "apply_start", "apply_progress", "apply_complete", "apply_errored":
		t.step(m, address, m.Hook.Action.verb, strings.TrimPrefix(m.Type, "apply_"))
	case "action_start", "action_complete", "action_errored":
		t.step(m, m.Hook.Action.address, "invoke", strings.TrimPrefix(m.Type, "action_"))
	case "provision_progress":
		t.print(address, m.Hook.Output)
	case "action_progress":
		t.print(m.Hook.Action.address, m.Hook.Message)
	case "change_summary":
		t.completed = strings.Contains(m.Text, " complete!")
	case "log":
		if len(m.State) > 0 {
			t.ErroredState = m.State
		}
	}
}

func (t *tracker) step(m *message, address, verb, stage string) {
	if verb != "read" && verb != "noop" {
		t.advance(stage, address)
	}
	if t.progress != nil {
		t.progress(address, verb, stage, time.Duration(m.Hook.Seconds)*time.Second)
	}
}

func (t *tracker) advance(stage, address string) {
	switch stage {
	case "start":
		t.Touched = true
		t.running[address]++
	case "complete":
		t.running[address]--
		if t.steps[address]--; t.steps[address] <= 0 {
			t.Done = append(t.Done, address)
		}
	case "errored":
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
	// One action may be invoked several times.
	t.Done = slices.DeleteFunc(t.Done, func(address string) bool { return slices.Contains(t.Failed, address) })
	for _, list := range []*[]string{&t.Done, &t.Failed, &t.Unfinished} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return t.Applied
}
