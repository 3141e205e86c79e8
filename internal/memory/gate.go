package memory

import (
	"context"
	"sync"
	"time"
)

const (
	// firstGuess is a large provider and the tool. It stands until a stack has been seen from start to end.
	firstGuess = 512 << 20
	leastGuess = 64 << 20
	poll       = 100 * time.Millisecond
)

// Gate lets a stack start only if it, and all that run, can grow as large as any has been. One may always run.
type Gate struct {
	// Room is what the stacks may use together.
	Room int64

	free    func() int64
	atStart int64

	mu       sync.Mutex
	changed  chan struct{}
	running  int64
	largest  int64
	measured bool
	sampled  time.Time
}

// NewGate takes what is free now, less a fifth, for the stacks' room.
func NewGate(free func() int64) *Gate {
	atStart := free()
	return &Gate{Room: atStart / 5 * 4, free: free, atStart: atStart, changed: make(chan struct{})}
}

// Enter waits for room, or for the end of ctx. waited is called once if there is none at first.
// leave is told whether the stack did its whole work, and so shows what one needs.
func (g *Gate) Enter(ctx context.Context, waited func(running int64)) (leave func(whole bool)) {
	for first := true; ; first = false {
		g.mu.Lock()
		each, running, changed := max(g.largest, leastGuess), g.running, g.changed
		if !g.measured {
			each = max(each, firstGuess)
		}
		if running == 0 || each <= g.Room/(running+1) || ctx.Err() != nil {
			g.running++
			g.mu.Unlock()
			return g.watch()
		}
		g.mu.Unlock()
		if first {
			waited(running)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (g *Gate) watch() (leave func(bool)) {
	if g.atStart > 1<<60 {
		return func(bool) { g.leave(false) }
	}
	stop := make(chan struct{})
	go func() {
		for {
			select {
			case <-stop:
				return
			case <-time.After(poll):
				g.sample()
			}
		}
	}()
	return func(whole bool) {
		close(stop)
		g.leave(whole)
	}
}

func (g *Gate) sample() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.sampled) >= poll/2 && g.running > 0 {
		g.sampled, g.largest = time.Now(), max(g.largest, (g.atStart-g.free())/g.running)
	}
}

func (g *Gate) leave(whole bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running, g.measured = g.running-1, g.measured || whole && g.largest > 0
	close(g.changed)
	g.changed = make(chan struct{})
}
