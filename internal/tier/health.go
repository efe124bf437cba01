package tier

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// logPause is the least time between two warnings, since an outage fails every partition at once.
const logPause = 10 * time.Second

// health is what has lately gone wrong.
type health struct {
	mu                 sync.Mutex
	unreachable, last  error
	failedAt, loggedAt time.Time
}

// fail counts a failure that will be tried again.
func (t *Tier) fail(counter *atomic.Int64, what string, err error) {
	if t.stopping.Err() != nil {
		return
	}
	counter.Add(1)
	h, failure := &t.health, fmt.Errorf("%s: %w", what, err)
	h.mu.Lock()
	h.last, h.failedAt = failure, time.Now()
	news := time.Since(h.loggedAt) >= logPause
	if news {
		h.loggedAt = h.failedAt
	}
	if h.mu.Unlock(); news {
		t.logger.Warn("A use of the object store has failed; trying again", "error", failure)
	}
}

func (t *Tier) noteProbe(err error) {
	h := &t.health
	h.mu.Lock()
	was := h.unreachable
	h.unreachable = err
	h.mu.Unlock()
	switch {
	case t.stopping.Err() != nil:
	case err != nil && was == nil:
		t.logger.Error("The object store cannot be used. Tiered topics stay on disk, and their history cannot be read", "error", err)
	case err == nil && was != nil:
		t.logger.Info("The object store can be used again")
	}
}

func (t *Tier) isReachable() bool {
	t.health.mu.Lock()
	defer t.health.mu.Unlock()
	return t.health.unreachable == nil && t.settings().IsOn()
}

// Status is why the store cannot be used, or else a failure that is too recent to have been retried, or else "ok". It
// is empty on a broker that neither has a store nor needs one.
func (t *Tier) Status() string {
	h := &t.health
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.unreachable != nil:
		return h.unreachable.Error()
	case h.last != nil && time.Since(h.failedAt) <= 2*max(t.settings().Interval, failurePause):
		return h.last.Error()
	case t.settings().IsOn():
		return "ok"
	default:
		return ""
	}
}
