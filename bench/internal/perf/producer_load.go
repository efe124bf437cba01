package perf

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/cli/client"
)

const (
	abortTimeout = 2 * time.Second
	// franz-go starts a goroutine for each record that finds its buffer full, so the sender lets it drain a little first.
	roomCheckRecords = 1024
	roomPause        = 2 * time.Millisecond
)

// A producerLoad sends the records of one run.
type producerLoad struct {
	flags         *producerFlags
	cluster       *client.Client
	key, value    field
	transactional bool

	delivery *client.Delivery
	stats    *producerStats
	slots    sync.Pool
	// transactionStart is zero outside a transaction.
	transactionStart time.Time
}

// A slot is a record with all that it needs until it is acknowledged. Slots are reused, callback included,
// so that sending allocates nothing.
type slot struct {
	record     kgo.Record
	index      int64
	sent       time.Time
	settle     func(*kgo.Record, error)
	key, value [maxDigits]byte
}

func (l *producerLoad) newSlot() any {
	s := &slot{}
	s.settle = func(record *kgo.Record, err error) {
		if err == nil {
			l.stats.add(s.index, len(record.Value), s.sent)
		}
		l.delivery.Settle(record, err)
		l.slots.Put(s)
	}
	return s
}

// prepare does what must not count towards the run's time.
func (l *producerLoad) prepare(ctx context.Context) error {
	if _, err := l.cluster.PartitionsForWriting(ctx, l.flags.topic); err != nil || !l.transactional {
		return err
	}
	if err := l.cluster.Ask(ctx, func(ctx context.Context) error {
		_, _, err := l.cluster.ProducerID(ctx)
		return err
	}); err != nil {
		return fmt.Errorf("cannot start transactions: %w", client.ExplainNoTransactions(err))
	}
	return nil
}

func (l *producerLoad) run(ctx context.Context, progress io.Writer) (producerResult, error) {
	l.slots.New = l.newSlot
	l.delivery = l.cluster.StartDelivery(ctx)
	defer l.delivery.Stop()
	l.stats = newProducerStats(progress, l.flags.warmup, millis(l.flags.intervalMillis))
	err := l.sendAll(l.delivery.Context())
	if err == nil {
		err = l.complete(ctx)
	}
	result := l.stats.result()
	if err != nil && l.transactional {
		l.abort(ctx)
	}
	return result, err
}

// abort spares read_committed consumers the wait for an open transaction to time out, which is all that happens if
// it fails.
func (l *producerLoad) abort(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	if l.cluster.AbortBufferedRecords(ctx) == nil {
		_ = l.cluster.EndTransaction(ctx, kgo.TryAbort)
	}
}

func (l *producerLoad) sendAll(ctx context.Context) error {
	start := time.Now()
	for index := range l.flags.records {
		if index%roomCheckRecords == 0 && l.bufferNearlyFull() {
			time.Sleep(roomPause)
		}
		now := l.pace(ctx, start, index)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if l.transactional {
			var err error
			if now, err = l.keepTransaction(ctx, now); err != nil {
				return err
			}
		}
		if index == l.flags.warmup {
			l.stats.startSteadyState(now)
		}
		s := l.slots.Get().(*slot)
		s.index, s.sent = index, now
		s.record = kgo.Record{
			Topic: l.flags.topic, Timestamp: now, Key: l.key(index, s.key[:0]), Value: l.value(index, s.value[:0]),
		}
		l.cluster.Produce(ctx, &s.record, s.settle)
	}
	return nil
}

func (l *producerLoad) bufferNearlyFull() bool {
	nearly := func(used int64, limit any) bool { return used > l.cluster.OptValue(limit).(int64)/8*7 }
	return nearly(l.cluster.BufferedProduceRecords(), kgo.MaxBufferedRecords) ||
		nearly(l.cluster.BufferedProduceBytes(), kgo.MaxBufferedBytes)
}

// pace waits until the record with this index is due, and returns the time. A sender that is late catches up.
func (l *producerLoad) pace(ctx context.Context, start time.Time, index int64) time.Time {
	now := time.Now()
	if l.flags.throughput < 0 {
		return now
	}
	early := time.Duration(float64(index)/l.flags.throughput*float64(time.Second)) - now.Sub(start)
	if early <= 0 {
		return now
	}
	select {
	case <-time.After(early):
	case <-ctx.Done():
	}
	return time.Now()
}

// keepTransaction makes sure that a transaction is open and not too old, and returns the time.
func (l *producerLoad) keepTransaction(ctx context.Context, now time.Time) (time.Time, error) {
	if !l.transactionStart.IsZero() {
		if now.Sub(l.transactionStart) < millis(l.flags.transactionMillis) {
			return now, nil
		}
		if err := l.complete(ctx); err != nil {
			return now, err
		}
	}
	if err := l.cluster.BeginTransaction(); err != nil {
		return now, fmt.Errorf("beginning a transaction: %w", err)
	}
	l.transactionStart = time.Now()
	return l.transactionStart, nil
}

// complete waits for the records sent so far, and commits their transaction if they have one.
func (l *producerLoad) complete(ctx context.Context) error {
	if err := l.delivery.Flush(); err != nil || !l.transactional {
		return err
	}
	err := l.cluster.Ask(ctx, func(ctx context.Context) error { return l.cluster.EndTransaction(ctx, kgo.TryCommit) })
	if err != nil {
		return fmt.Errorf("committing a transaction: %w", err)
	}
	return nil
}
