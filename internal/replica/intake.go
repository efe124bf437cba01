package replica

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/klamm-io/klamm/netio"
)

const intakeReadBytes = 256 << 10

var errLeaderSilent = errors.New("the leader has gone silent")

// intake is one connection of a link. Its reader takes in records and acknowledges them itself, which spares each
// commit a hand-over; a goroutine subscribes, pings, and reports syncs and deletions.
type intake struct {
	*link
	line netio.Line
	// sending is held to write. It is a channel because the holder may wait for the network.
	sending chan struct{}

	slots map[uint32]*following // guarded by link.mu
	// heard counts reads twice, so that it is odd while the reader is busy with the disk or a throttle.
	heard atomic.Int64

	// These are the reader's. It keeps holding sending while a part of the acknowledgements has left.
	acks    netio.Output
	holding bool
	copied  int // of the records of the next message
}

func newIntake(l *link, line netio.Line) *intake {
	return &intake{link: l, line: line, sending: make(chan struct{}, 1), slots: map[uint32]*following{}}
}

func (in *intake) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return in.receive(ctx) })
	group.Go(func() error { return in.report(ctx) })
	<-ctx.Done()
	in.line.Abort(context.Cause(ctx))
	return group.Wait()
}

func (in *intake) write(messages []byte) error {
	if len(messages) == 0 {
		return nil
	}
	in.sending <- struct{}{}
	defer func() { <-in.sending }()
	_, err := in.line.Send(&netio.Output{Bytes: messages}, true)
	return err
}

func (in *intake) report(ctx context.Context) error {
	run := in.manager.run
	out := message{kind: kindGreet, number: run.ID, position: position{end: run.Epoch}}.appendTo(nil)
	pings := time.NewTicker(pingInterval)
	defer pings.Stop()
	// A write that the network has swallowed must not outlast the silence.
	stuck := time.AfterFunc(silenceLimit, func() { in.line.Abort(errLeaderSilent) })
	defer stuck.Stop()
	for heard, silence := int64(0), time.Duration(0); silence < silenceLimit; out = out[:0] {
		for _, watch := range in.watcher.Collect() {
			out = in.describe(watch.Tag.(*following), out)
		}
		if err := in.write(out); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-in.wake:
		case <-pings.C:
			if now := in.heard.Load(); now != heard || now%2 == 1 {
				heard, silence = now, 0
			}
			silence += pingInterval
			stuck.Reset(silenceLimit)
			if err := in.write(message{kind: kindPing}.appendTo(out[:0])); err != nil {
				return err
			}
		}
	}
	return errLeaderSilent
}

// describe appends whatever the leader needs to hear of a partition that has been marked.
func (in *intake) describe(f *following, out []byte) []byte {
	in.mu.Lock()
	defer in.mu.Unlock()
	// The log is looked at first: if the partition still follows this leader afterwards, the records are its.
	log := f.partition.Log()
	at, lastEpoch := positionOf(log), log.LastEpoch()
	if f.abandoned != 0 {
		out, f.abandoned = message{kind: kindUnsubscribe, slot: f.abandoned}.appendTo(out), 0
	}
	switch {
	case !f.current():
		if in.slots[f.slot] == f {
			delete(in.slots, f.slot)
			out = message{kind: kindUnsubscribe, slot: f.slot}.appendTo(out)
		}
	case f.slot != 0:
		out = message{kind: kindAcknowledge, slot: f.slot, position: at}.appendTo(out)
		out = f.reportCleaned(log, out)
	case !f.waiting && log.Err() == nil:
		in.lastSlot++
		f.slot, in.slots[in.lastSlot] = in.lastSlot, f
		out = message{kindSubscribe, f.slot, f.leaderEpoch, at}.appendTo(out)
		out = subject{f.partition.id, lastEpoch}.appendTo(out)
		f.reported = 0
		out = f.reportCleaned(log, out)
	}
	return out
}

func (in *intake) receive(ctx context.Context) error {
	defer in.letGo()
	return in.line.Pump(intakeReadBytes, func(data []byte, mayBlock bool) (used, wanted int, err error) {
		return in.take(ctx, data, mayBlock)
	})
}

func (in *intake) take(ctx context.Context, data []byte, mayBlock bool) (used, wanted int, err error) {
	in.heard.Add(1)
	defer in.heard.Add(1)
	for err == nil {
		var m message
		if m, wanted = readMessage(data[used:]); used+wanted > len(data) {
			break
		}
		if err = in.handle(ctx, m, data[used+messageBytes:used+wanted], mayBlock); err == nil {
			used, in.copied = used+wanted, 0
		}
	}
	if flushErr := in.flushAcks(mayBlock); err == nil {
		err = flushErr
	}
	return used, wanted, err
}

func (in *intake) flushAcks(mayBlock bool) error {
	switch {
	case in.acks.Empty():
		return nil
	case in.holding:
	case mayBlock:
		in.sending <- struct{}{}
	default:
		select {
		case in.sending <- struct{}{}:
		default:
			return netio.ErrWouldBlock
		}
	}
	in.holding = true
	if done, err := in.line.Send(&in.acks, mayBlock); !done {
		return cmp.Or(err, netio.ErrWouldBlock)
	}
	in.letGo()
	return nil
}

func (in *intake) letGo() {
	if in.holding {
		in.holding = false
		<-in.sending
	}
}

func (in *intake) handle(ctx context.Context, m message, records []byte, mayBlock bool) (err error) {
	in.mu.Lock()
	f := in.slots[m.slot]
	in.mu.Unlock()
	switch {
	case m.kind == kindPing:
		return nil
	case !m.kind.isLeaders(), m.kind == kindRecords && m.number < 0:
		return m.unexpected()
	case f == nil:
		return nil
	case m.kind == kindRecords:
		at, copied, failure := f.accept(records[in.copied:], m.position, mayBlock)
		if in.copied, err = in.copied+copied, failure; err == nil {
			return in.acknowledge(ctx, f, m.slot, at, len(records))
		}
		if !mayBlock {
			return netio.ErrWouldBlock
		}
	case !mayBlock:
		return netio.ErrWouldBlock
	case m.kind == kindCompacted:
		var goesOn bool
		if goesOn, err = f.acceptCompaction(m.start, m.end); goesOn && err == nil {
			return nil
		}
	case m.kind == kindRefused:
		err = errRefused
	default:
		err = f.rewind(m, records)
	}
	in.resubscribe(f, m.slot, err)
	return nil
}

func (in *intake) acknowledge(ctx context.Context, f *following, slot uint32, at position, bytes int) error {
	if f.pause = 0; bytes == 0 {
		return nil
	}
	manager, r := in.manager, f.partition.role.Load()
	manager.counts.bytesIn.Add(int64(bytes))
	if !r.syncedOnly || in.lane != laneInSync { // or else only the end of the sync is news
		in.acks.Bytes = message{kind: kindAcknowledge, slot: slot, position: at}.appendTo(in.acks.Bytes)
	}
	if in.lane != laneThrottled || !r.settings.FollowerThrottled.Contains(f.partition.id.Partition, manager.run.ID) {
		return nil
	}
	if err := in.flushAcks(true); err != nil {
		return err
	}
	return manager.followerThrottle.Pay(ctx, int64(bytes), func() int64 { return manager.replication().FollowerRate })
}

// resubscribe ends a subscription and has a new one made: at once, or after an error with a pause.
func (in *intake) resubscribe(f *following, slot uint32, cause error) {
	if cause != nil && !errors.Is(cause, errRefused) {
		in.manager.warn("Cannot follow a partition; trying again", "partition", f.partition.Log().String(), "error", cause)
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.slots, slot)
	f.slot, f.abandoned, f.waiting = 0, slot, cause != nil
	if f.watch.mark(); f.waiting {
		f.pause = min(maxPause, max(minPause, 2*f.pause))
		time.AfterFunc(f.pause, func() {
			in.mu.Lock()
			defer in.mu.Unlock()
			f.waiting = false
			f.watch.mark()
		})
	}
}
