package load

import (
	"context"
	"fmt"
	"math"
	"os"
	"sort"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// consumer is one consumer's connection to one leader. It follows the ends of its partitions, one fetch at a time.
type consumer struct {
	*fetcher
	group int

	// With traced, arrivals notes how far each partition had come at what time.
	traced   bool
	arrivals [][]arrival // like partitions

	positions []atomic.Int64 // offsets, for the goroutine that commits them
	received  atomic.Int64
	goal      atomic.Int64 // the records to receive in all, once the producers have finished
}

type arrival struct {
	end int64
	at  time.Duration
}

func newConsumer(f *fetcher, group int, traced bool) *consumer {
	c := &consumer{
		fetcher: f, group: group, traced: traced,
		arrivals: make([][]arrival, len(f.offsets)), positions: make([]atomic.Int64, len(f.offsets)),
	}
	for slot, offset := range f.offsets {
		c.positions[slot].Store(offset)
	}
	c.goal.Store(math.MaxInt64)
	return c
}

func (c *consumer) caughtUp() bool { return c.received.Load() >= c.goal.Load() }

// stopAt ends follow once that many records have come, even if a fetch is waiting for more.
func (c *consumer) stopAt(records int64) {
	if c.goal.Store(records); c.caughtUp() {
		c.close()
	}
}

func (c *consumer) follow(ctx context.Context, start time.Time) error {
	visit := func(slot int, data []byte) error { return c.take(slot, data, start) }
	progress := time.Now()
	for !c.caughtUp() && ctx.Err() == nil {
		before := c.received.Load()
		if _, err := c.roundTrip(min(fetchWait, c.timeout/2), visit); err != nil && !c.caughtUp() {
			return c.blame(err)
		}
		if now := time.Now(); c.received.Load() > before || c.goal.Load() == math.MaxInt64 {
			progress = now
		} else if now.Sub(progress) > c.timeout {
			return fmt.Errorf("%d acknowledged records reach no consumer: %w",
				c.goal.Load()-before, c.blame(os.ErrDeadlineExceeded))
		}
	}
	return ctx.Err()
}

func (c *consumer) take(slot int, data []byte, start time.Time) error {
	from := c.offsets[slot]
	for b, rest := cutBatch(data); b != nil; b, rest = cutBatch(rest) {
		if b.BaseOffset() != c.offsets[slot] {
			return fmt.Errorf("partition %d gave offset %d for %d", c.partitions[slot], b.BaseOffset(), c.offsets[slot])
		}
		c.offsets[slot] = b.NextOffset()
	}
	if end := c.offsets[slot]; end > from {
		if c.traced {
			c.arrivals[slot] = append(c.arrivals[slot], arrival{end, time.Since(start)})
		}
		c.positions[slot].Store(end)
		c.received.Add(end - from)
	}
	return nil
}

// recordLatencies matches each partition's sends with their arrivals. Both were timed on this host's clock.
func (c *consumer) recordLatencies(h *hdrhistogram.Histogram, sends map[int32][]send) error {
	for slot, partition := range c.partitions {
		arrivals := c.arrivals[slot]
		for _, sent := range sends[partition] {
			i := sort.Search(len(arrivals), func(i int) bool { return arrivals[i].end > sent.offset })
			if i == len(arrivals) {
				return c.blame(fmt.Errorf("offset %d of partition %d never arrived", sent.offset, partition))
			}
			record(h, arrivals[i].at-sent.due)
		}
	}
	return nil
}
