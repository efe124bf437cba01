package opa

import (
	"sync"
	"time"
)

// maxCachedNameBytes bounds the cache's memory. The agent is asked about a longer name each time.
const maxCachedNameBytes = 1024

// cache holds the agent's answers, up to a limit.
type cache struct {
	limit   int
	mu      sync.RWMutex
	entries map[question]answer
}

type answer struct {
	allowed bool
	expires time.Duration // since the authorizer's start
}

func (c *cache) get(q question, now time.Duration) (allowed, known bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	entry := c.entries[q]
	known = now < entry.expires
	return known && entry.allowed, known
}

// put makes room by dropping an entry at random, which spares every hit the write that an order of use would need.
func (c *cache) put(q question, entry answer) {
	if len(q.action.Name) > maxCachedNameBytes {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries[q] = entry
	if len(c.entries) > c.limit {
		for victim := range c.entries {
			delete(c.entries, victim)
			break
		}
	}
}
