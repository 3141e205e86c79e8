package tofu

import (
	"fmt"
	"os"
	"sync"
)

// cache guards the provider cache. An init unpacks a provider over the cached copy unless the
// stack's lock file vouches for that, so no init may use the cache while a provider in it runs.
type cache struct {
	dir      string
	parallel bool // the tool keeps inits apart by itself
	turn     sync.Mutex

	changed           *sync.Cond
	filling, inUseNow int
}

func newCache(dir string, parallel bool) (*cache, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, fmt.Errorf("make the provider cache: %w; set TF_PLUGIN_CACHE_DIR to a folder that can be written", err)
	}
	return &cache{dir: dir, parallel: parallel, changed: sync.NewCond(&sync.Mutex{})}, nil
}

// fill lets an init use the cache until done is called. While providers run it gives no folder: one
// more download costs less than waiting for another stack's apply.
func (c *cache) fill() (dir string, done func()) {
	c.changed.L.Lock()
	busy := c.inUseNow > 0
	if !busy {
		c.filling++
	}
	c.changed.L.Unlock()
	if busy {
		return "", func() {}
	}
	if !c.parallel {
		c.turn.Lock()
	}
	return c.dir, func() {
		if !c.parallel {
			c.turn.Unlock()
		}
		c.leave(&c.filling)
	}
}

// use waits until no init writes the cache, and keeps inits out of it until done is called.
func (c *cache) use() (done func()) {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	for c.filling > 0 {
		c.changed.Wait()
	}
	c.inUseNow++
	return func() { c.leave(&c.inUseNow) }
}

func (c *cache) leave(count *int) {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	*count--
	c.changed.Broadcast()
}
