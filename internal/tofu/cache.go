package tofu

import (
	"fmt"
	"os"
	"sync"
)

// cache guards the provider cache. An init unpacks a provider over the cached copy unless the
// stack's lock file vouches for that, so it may do neither while a provider runs nor beside another
// init. OpenTofu's own lock covers the unpacking, but not the other init's reading.
type cache struct {
	dir  string
	turn sync.RWMutex // among inits

	changed           *sync.Cond
	filling, inUseNow int
}

func newCache(dir string) (*cache, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, fmt.Errorf("make the provider cache: %w; set TF_PLUGIN_CACHE_DIR to a folder that can be written", err)
	}
	return &cache{dir: dir, changed: sync.NewCond(&sync.Mutex{})}, nil
}

func (c *cache) empty() bool {
	entries, _ := os.ReadDir(c.dir) // one that cannot be read offers nothing
	return len(entries) == 0
}

// read lets an init that cannot write the cache use it, beside others, until done is called.
func (c *cache) read() (done func()) {
	c.turn.RLock()
	return c.turn.RUnlock
}

// fill lets one init write the cache until done is called. While providers run it gives no folder: one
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
	c.turn.Lock()
	return c.dir, func() {
		c.turn.Unlock()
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
