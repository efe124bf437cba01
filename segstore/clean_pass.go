package segstore

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/disk"
)

// cleanStepBytes is how much a cleaning reads or writes between looks at the throttle, and at whether it is cancelled.
const cleanStepBytes = 256 << 10

var (
	errCancelled = errors.New("the cleaning has been cancelled")
	errMapFull   = errors.New("the key map is full")
	errNoMemory  = errors.New("cannot get memory for log.cleaner.dedupe.buffer.size")
	errTooLarge  = errors.New("a segment would be too large once its batches are compressed again")
)

// cleaning compacts one log. Each pass maps as many of the dirty keys as fit, and rewrites the log up to the last.
type cleaning struct {
	cleaner *cleaner
	log     *Log
	need

	sieve  batch.Sieve
	source *bufio.Reader
	buffer batch.View
	output []byte
	unpaid int64

	// These are the current pass's. Its map covers the offsets below mapped.
	keys            *keyMap
	mapped, waiting int64
}

func (c *cleaning) run() error {
	err := c.clean()
	if errors.Is(err, errCancelled) || errors.Is(err, errNoMemory) || errors.Is(err, errTooLarge) {
		return err
	}
	return c.log.judgeOwn(err)
}

func (c *cleaning) clean() (err error) {
	l, began := c.log, time.Now()
	if !c.cleaner.mayClean(l) {
		return errCancelled
	}
	if c.need, err = l.plan(l.ExpiryTime().UnixMilli()); err != nil || !c.due {
		return err
	}
	if err := l.record(c.limit); err != nil {
		return err
	}
	before, _ := l.Size()
	c.source, c.buffer = bufio.NewReaderSize(nil, int(min(cleanStepBytes, before))), make(batch.View, batch.HeaderSize)
	passes := 0
	for ; c.mapped < c.limit; passes++ {
		if err := c.pass(); err != nil {
			return err
		}
	}
	after, _ := l.Size()
	l.dir.store.logger.Info("Compacted a partition", "partition", l.String(), "offset", c.limit, "passes", passes,
		"before", before, "after", after, "took", time.Since(began))
	return nil
}

func (c *cleaning) pass() error {
	l, settings := c.log, c.cleaner.settings()
	cleaned := l.Compaction().Cleaned
	c.keys, c.waiting = newKeyMap(settings.BufferBytes/int64(max(1, settings.Threads)), c.limit-cleaned), -1
	defer c.keys.release()
	if err := c.mapKeys(cleaned); err != nil {
		return err
	}
	if err := c.rewriteAll(); err != nil {
		return err
	}
	if err := l.unlinkReplaced(); err != nil {
		return err
	}
	if err := l.amend(func(state *compaction) {
		state.Reach, state.Waiting, state.Swap = max(state.Reach, c.limit), c.waiting, nil
		state.notePass(c.mapped, l.settings.Load().DeleteRetentionMillis, time.Now().UnixMilli())
	}); err != nil {
		return err
	}
	c.cleaner.passes.Add(1)
	l.notify()
	return nil
}

// mapKeys fills the map from an offset on, and sets how far it has got. That may be the middle of a batch.
func (c *cleaning) mapKeys(from int64) error {
	c.mapped = c.limit
	aborts := abortWindow{log: c.log}
	var stopped error
	put := func(record batch.Keyed) bool {
		if stopped == nil && record.Key != nil && record.Offset >= from {
			var fits bool
			if fits, stopped = c.keys.put(record.Key, record.Offset); !fits && stopped == nil {
				c.mapped, stopped = record.Offset, errMapFull
			}
		}
		return true
	}
	visit := func(b batch.View) error {
		if b.IsControl() || b.NextOffset() <= from {
			return nil
		}
		if aborted, err := aborts.covers(b); aborted || err != nil {
			return err
		}
		if _, err := c.filter(b, put); err != nil {
			return err
		}
		return stopped
	}
	for _, s := range c.log.between(0, c.limit) {
		if s.end <= from {
			continue
		}
		switch err := c.read(s, visit); {
		case errors.Is(err, errMapFull):
			return nil
		case err != nil && !errors.Is(err, disk.ErrRetired): // or else retention has taken it
			return err
		}
	}
	return nil
}

// rewriteAll goes in the order of the log, so that a record is gone before whatever has overridden it can go.
func (c *cleaning) rewriteAll() error {
	for rest := c.log.between(0, c.mapped); ; {
		group := firstGroup(rest, c.log.settings.Load())
		if len(group) == 0 {
			return nil
		}
		switch err := c.rewrite(group); {
		case err == nil:
			rest = rest[len(group):]
		case errors.Is(err, disk.ErrRetired): // retention has taken some of them
			rest = c.log.between(group[0].base, c.mapped)
		default:
			return err
		}
	}
}

func (c *cleaning) filter(b batch.View, keep func(batch.Keyed) bool) (batch.View, error) {
	kept, err := c.sieve.Filter(b, keep)
	if err != nil {
		err = fmt.Errorf("the batch at offset %d of %s is %w: %w", b.BaseOffset(), c.log, disk.ErrCorrupt, err)
	}
	return kept, err
}

// read shows a function each batch of a sealed segment, which it may change.
func (c *cleaning) read(s *segment, visit func(batch.View) error) error {
	file, err := s.file.Pin()
	if err != nil {
		c.log.Suspect(s.base)
		return err
	}
	defer file.Release()
	c.source.Reset(io.NewSectionReader(file, 0, s.size))
	suspected := s.base
	c.buffer, err = readSealed(s, c.source, c.buffer, func(b batch.View) error {
		c.cleaner.bytesRead.Add(int64(len(b)))
		if flaw := c.log.checkEpoch(b); flaw != nil {
			return fmt.Errorf("%s is %w: %w", s.file.Path(), disk.ErrCorrupt, flaw)
		}
		suspected = b.BaseOffset()
		if err := c.pay(len(b)); err != nil {
			return err
		}
		return visit(b)
	})
	if errors.Is(err, disk.ErrCorrupt) {
		c.log.Suspect(suspected)
	}
	return err
}

// pay counts bytes against log.cleaner.io.max.bytes.per.second, and ends a cleaning that has been cancelled.
func (c *cleaning) pay(bytes int) error {
	if c.unpaid += int64(bytes); c.unpaid < cleanStepBytes {
		return nil
	}
	return c.settle()
}

func (c *cleaning) settle() error {
	cleaner := c.cleaner
	err := cleaner.throttle.Pay(cleaner.stopping, c.unpaid, func() int64 {
		if rate := cleaner.settings().BytesPerSecond; rate < math.MaxInt64 && cleaner.mayClean(c.log) {
			return max(1, int64(rate))
		}
		return math.MaxInt64
	})
	if c.unpaid = 0; err != nil || !cleaner.mayClean(c.log) {
		return errCancelled
	}
	return nil
}
