package audit

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/await"
)

const (
	laneBytes    = 8 << 20
	batchEntries = 512

	firstPause, longestPause = 20 * time.Millisecond, 2 * time.Second
	// stopTime is how long a stop waits for a sink, and abandonTime how long for one that was told to give up.
	stopTime, abandonTime = 2 * time.Second, 100 * time.Millisecond
)

// A lane is a share of a queue. Anyone can cause refusals, so they cannot take the room of changes either.
type lane int

const (
	changes lane = iota
	refusals
	routine
	lanes
)

func laneOf(kind auth.EventKind) lane {
	switch kind {
	case auth.Changed:
		return changes
	case auth.Denied, auth.LoginFailed:
		return refusals
	default:
		return routine
	}
}

// A sink takes some of the entries from the front, at least one unless it fails, and says how many.
type sink func(context.Context, []*entry) (taken int, err error)

// queue holds what one sink has yet to take, in order.
type queue struct {
	entries chan *entry // has room for all that the lanes admit
	used    [lanes]atomic.Int64
	waiting atomic.Int64
	written *metrics.Counter
	dropped []*metrics.Counter // by kind
	logger  *slog.Logger
}

func newQueue(name string, options Options) *queue {
	q := &queue{
		entries: make(chan *entry, lanes*laneBytes/entryOverhead),
		written: options.Metrics.NewCounter(fmt.Sprintf("klamm_audit_events_written_total{sink=%q}", name)),
		logger:  options.Logger.With("sink", name),
	}
	options.Metrics.NewGauge(fmt.Sprintf("klamm_audit_events_queued{sink=%q}", name),
		func() float64 { return float64(q.waiting.Load()) })
	for _, kind := range kindNames() {
		metric := fmt.Sprintf("klamm_audit_events_dropped_total{sink=%q,kind=%q}", name, kind)
		q.dropped = append(q.dropped, options.Metrics.NewCounter(metric))
	}
	return q
}

func (q *queue) add(e *entry) {
	used := &q.used[laneOf(e.Kind)]
	if used.Add(e.size()) > laneBytes {
		used.Add(-e.size())
		q.dropped[e.Kind].Inc()
		return
	}
	q.waiting.Add(1)
	q.entries <- e
}

// drainTo feeds a sink from a goroutine, which calls finish at its end. A sink that hangs is left behind by stop.
func (q *queue) drainTo(write sink, finish func() error) (stop func(context.Context)) {
	alive, giveUp := context.WithCancel(context.Background())
	stopping, done := make(chan struct{}), make(chan error, 1)
	go func() {
		q.drain(alive, stopping, write)
		done <- finish()
	}()
	return func(ctx context.Context) {
		close(stopping)
		ctx, cancel := context.WithTimeout(ctx, stopTime)
		defer cancel()
		context.AfterFunc(ctx, giveUp)
		var err error
		select {
		case err = <-done:
		case <-alive.Done():
			select {
			case err = <-done:
			case <-time.After(abandonTime):
			}
		}
		if left := q.waiting.Load(); left > 0 || err != nil {
			q.logger.Error("The end of the audit trail may be lost", "events", left, "error", err)
		}
	}
}

func (q *queue) drain(ctx context.Context, stopping <-chan struct{}, write sink) {
	var batch []*entry
	for pause := firstPause; ctx.Err() == nil; {
		if batch = q.fill(batch, stopping); len(batch) == 0 {
			return
		}
		taken, err := write(ctx, batch)
		for _, e := range batch[:taken] {
			q.used[laneOf(e.Kind)].Add(-e.size())
		}
		q.waiting.Add(-int64(taken))
		q.written.Add(taken)
		if batch = slices.Delete(batch, 0, taken); err == nil {
			pause = firstPause
		} else if await.Sleep(ctx, pause) {
			if pause = min(2*pause, longestPause); pause == longestPause { // an election is over sooner
				q.logger.Warn("Cannot write the audit trail; events are dropped once its queue is full", "error", err)
			}
		}
	}
}

// fill tops a batch up. It comes back empty only at a stop.
func (q *queue) fill(batch []*entry, stopping <-chan struct{}) []*entry {
	if len(batch) == 0 {
		select {
		case e := <-q.entries:
			batch = append(batch, e)
		case <-stopping:
		}
	}
	for len(batch) < batchEntries && len(q.entries) > 0 {
		batch = append(batch, <-q.entries)
	}
	return batch
}
