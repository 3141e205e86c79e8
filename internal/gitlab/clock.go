package gitlab

import (
	"net/http"
	"sync"
	"time"
)

// clock knows between which bounds GitLab's clock is ahead of ours.
type clock struct {
	mu          sync.Mutex
	known       bool
	least, most time.Duration
}

// observe narrows the bounds. A Date header was written between sent and received, and is cut to a whole second.
func (c *clock) observe(header http.Header, sent, received time.Time) {
	date, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		return
	}
	least, most := date.Sub(received), date.Add(time.Second).Sub(sent)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known && least <= c.most && most >= c.least { // otherwise one of the clocks was set
		least, most = max(least, c.least), min(most, c.most)
	}
	c.known, c.least, c.most = true, least, most
}

// earliest is the least that GitLab's clock can have read at a local time.
func (c *clock) earliest(local time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return local.Add(c.least).Truncate(time.Millisecond)
}

// Now is the time by GitLab's clock, which dates the notes; a runner's may be minutes off.
// It is the local time until an answer from GitLab contradicts that.
func (c *session) Now() time.Time {
	c.clock.mu.Lock()
	defer c.clock.mu.Unlock()
	return time.Now().Add(min(max(0, c.clock.least), c.clock.most)).Round(0)
}
