package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// progressInterval leaves room below the half minute after which a quiet job looks stuck.
const progressInterval = 20 * time.Second

// The phases of a stack that no tool works on.
const waiting, done = "", "done"

// board tells the log, now and then, how far the job is.
type board struct {
	mu     sync.Mutex
	phases map[string]string
	stop   func()
}

func newBoard(expected []string, say func(string)) *board {
	b, stop, ticker := &board{phases: map[string]string{}}, make(chan struct{}), time.NewTicker(progressInterval)
	for _, name := range expected {
		b.phases[name] = waiting
	}
	var telling sync.WaitGroup
	telling.Go(func() {
		defer ticker.Stop()
		for {
			select {
			case <-stop:
				return
			case <-ticker.C:
				say(b.String())
			}
		}
	})
	b.stop = sync.OnceFunc(func() {
		close(stop)
		telling.Wait()
	})
	return b
}

func (b *board) set(stack, phase string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.phases[stack] = phase
}

func (b *board) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var finished, running, rest []string
	for _, name := range slices.Sorted(maps.Keys(b.phases)) {
		switch phase := b.phases[name]; phase {
		case done:
			finished = append(finished, name)
		case waiting:
			rest = append(rest, name)
		default:
			running = append(running, name+" "+phase)
		}
	}
	return "Progress: " + group(finished, "done") + "; " + group(running, "running") + "; " + group(rest, "waiting")
}

func group(names []string, word string) string {
	const most = 20
	text := fmt.Sprint(len(names), " ", word)
	if len(names) > most {
		names = append(names[:most:most], "…")
	}
	if len(names) > 0 {
		text += " (" + strings.Join(names, ", ") + ")"
	}
	return text
}
