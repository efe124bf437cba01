package segstore

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	// minBackoff keeps a log.cleaner.backoff.ms of 0 from taking a core.
	minBackoff = 10 * time.Millisecond
	// A log that cannot be cleaned is left alone for a time that doubles between these.
	minSetback = 15 * time.Second
	maxSetback = 15 * time.Minute
)

// cleaner compacts a store's logs. One goroutine chooses them, and each cleaning has another while it runs.
type cleaner struct {
	store    *Store
	allowed  atomic.Bool
	throttle await.Throttle
	changed  chan struct{} // the settings have

	starting   sync.Once
	stopping   context.Context
	stop       context.CancelFunc
	background sync.WaitGroup

	// These are the chooser's.
	running  map[*Log]bool
	setbacks map[*Log]setback
	finished chan outcome

	passes, failures, bytesRead, bytesWritten, dirtyBytes, uncleanable atomic.Int64
}

type setback struct {
	pause time.Duration
	until time.Time
}

type outcome struct {
	log *Log
	err error
}

func newCleaner(store *Store) *cleaner {
	c := &cleaner{
		store: store, changed: make(chan struct{}, 1),
		running: map[*Log]bool{}, setbacks: map[*Log]setback{}, finished: make(chan outcome),
	}
	c.stopping, c.stop = context.WithCancel(context.Background())
	return c
}

// AllowCompaction says whether every broker can copy a log with gaps. Nothing is cleaned before that.
func (s *Store) AllowCompaction(allowed bool) {
	c := s.cleaner
	if c.allowed.Store(allowed); allowed {
		c.starting.Do(func() { c.background.Go(c.run) })
	}
}

// CleanerStats is the work of compaction since the store was opened.
type CleanerStats struct {
	Passes, Failures, BytesRead, BytesWritten int64
	// DirtyBytes could be cleaned at the last look. Uncleanable is how many logs failed at their last attempt.
	DirtyBytes, Uncleanable int64
}

// CleanerStats returns the current figures.
func (s *Store) CleanerStats() CleanerStats {
	c := s.cleaner
	return CleanerStats{
		Passes: c.passes.Load(), Failures: c.failures.Load(), BytesRead: c.bytesRead.Load(),
		BytesWritten: c.bytesWritten.Load(), DirtyBytes: c.dirtyBytes.Load(), Uncleanable: c.uncleanable.Load(),
	}
}

func (c *cleaner) settings() *config.Cleaner { return &c.store.settings.Load().Cleaner }

func (c *cleaner) isOn() bool {
	return c.stopping.Err() == nil && c.allowed.Load() && c.settings().Enabled
}

func (c *cleaner) close() {
	c.stop()
	c.background.Wait()
}

// run looks for work after each backoff. A thread that comes free takes the neediest log of the last look.
func (c *cleaner) run() {
	backoff := func() time.Duration { return max(minBackoff, c.settings().Backoff) }
	timer := time.NewTimer(backoff())
	defer timer.Stop()
	var queue []*Log
	for {
		select {
		case <-c.stopping.Done():
			return
		case done := <-c.finished:
			c.settle(done)
		case <-c.changed:
			timer.Reset(backoff())
		case <-timer.C:
			queue = c.choose()
			timer.Reset(backoff())
		}
		for ; len(queue) > 0 && len(c.running) < c.settings().Threads; queue = queue[1:] {
			c.start(queue[0])
		}
	}
}

// choose returns the logs that are due, the neediest first.
func (c *cleaner) choose() []*Log {
	now, urgency, dirty := time.Now(), map[*Log]float64{}, int64(0)
	expiryMillis := c.store.clock.now().UnixMilli()
	maps.DeleteFunc(c.setbacks, func(log *Log, _ setback) bool { return !c.mayClean(log) })
	for _, log := range c.store.Logs() {
		if !c.mayClean(log) {
			continue
		}
		need := log.assess(expiryMillis)
		if dirty += need.dirtyBytes; (need.due || need.rolls) && !c.running[log] && !now.Before(c.setbacks[log].until) {
			urgency[log] = need.urgency
		}
	}
	c.dirtyBytes.Store(dirty)
	c.uncleanable.Store(int64(len(c.setbacks)))
	return slices.SortedFunc(maps.Keys(urgency), func(a, b *Log) int { return cmp.Compare(urgency[b], urgency[a]) })
}

// mayClean turns false to cancel a cleaning. A log that is being moved must hold still: the copy could otherwise get a
// record and miss its tombstone.
func (c *cleaner) mayClean(l *Log) bool {
	settings, successor := l.settings.Load(), l.successor.Load()
	return settings != nil && settings.Compact && c.isOn() && l.Err() == nil && !l.IsFuture() &&
		(successor == nil || successor.isRemoved())
}

func (c *cleaner) start(log *Log) {
	c.running[log] = true
	c.background.Go(func() {
		err := (&cleaning{cleaner: c, log: log}).run()
		if !c.mayClean(log) {
			err = errCancelled
		}
		select {
		case c.finished <- outcome{log, err}:
		case <-c.stopping.Done():
		}
	})
}

func (c *cleaner) settle(done outcome) {
	if delete(c.running, done.log); done.err == nil || errors.Is(done.err, errCancelled) {
		delete(c.setbacks, done.log)
	} else {
		pause := min(maxSetback, max(minSetback, 2*c.setbacks[done.log].pause))
		c.setbacks[done.log] = setback{pause, time.Now().Add(pause)}
		c.failures.Add(1)
		c.store.logger.Warn("Cannot compact a partition; trying again later",
			"partition", done.log.String(), "after", pause, "error", done.err)
	}
	c.uncleanable.Store(int64(len(c.setbacks)))
}
