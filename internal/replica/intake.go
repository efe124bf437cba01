package replica

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const intakeReadBytes = 256 << 10

var errSilent = errors.New("the leader has gone silent")

// intake is one connection of a link. One goroutine takes in records and acknowledges them itself, which spares
// each commit a hand-over; the other subscribes, pings, and reports syncs and deletions.
type intake struct {
	*link
	socket net.Conn
	// sending is held to write. It is a channel because the holder may wait for the network.
	sending chan struct{}

	slots map[uint32]*following // guarded by link.mu
	// heard counts messages twice, so that it is odd while the reader is busy with the disk or a throttle.
	heard atomic.Int64

	acks    []byte
	unacked int
	large   []byte
}

func newIntake(l *link, socket net.Conn) *intake {
	return &intake{link: l, socket: socket, sending: make(chan struct{}, 1), slots: map[uint32]*following{}}
}

func (in *intake) run(ctx context.Context) error {
	if err := in.extendWrites(); err != nil {
		return errors.Join(err, in.socket.Close())
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return in.receive(ctx) })
	group.Go(func() error { return in.report(ctx) })
	<-ctx.Done()
	_ = in.socket.Close()
	return group.Wait()
}

// extendWrites keeps a write that the network has swallowed from outlasting the silence.
func (in *intake) extendWrites() error {
	return in.socket.SetWriteDeadline(time.Now().Add(silenceLimit))
}

func (in *intake) write(messages []byte) error {
	if len(messages) == 0 {
		return nil
	}
	in.sending <- struct{}{}
	defer func() { <-in.sending }()
	_, err := in.socket.Write(messages)
	return err
}

func (in *intake) report(ctx context.Context) error {
	run := in.manager.run
	out := message{kind: kindGreet, number: run.ID, position: position{end: run.Epoch}}.appendTo(nil)
	pings := time.NewTicker(pingInterval)
	defer pings.Stop()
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
			ping := message{kind: kindPing}.appendTo(out[:0])
			if err := errors.Join(in.extendWrites(), in.write(ping)); err != nil {
				return err
			}
		}
	}
	return errSilent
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
	from := bufio.NewReaderSize(in.socket, intakeReadBytes)
	for {
		if from.Buffered() < messageBytes || in.unacked >= intakeReadBytes {
			if err := in.flushAcks(); err != nil {
				return err
			}
		}
		m, err := readMessage(from)
		if err != nil {
			return err
		}
		var records []byte
		if m.kind == kindRecords {
			if records, err = in.readRecords(from, int(m.number)); err != nil {
				return err
			}
		}
		in.heard.Add(1)
		err = in.handle(ctx, m, records)
		if in.heard.Add(1); err != nil {
			return err
		}
	}
}

func (in *intake) flushAcks() error {
	err := in.write(in.acks)
	in.acks, in.unacked = in.acks[:0], 0
	return err
}

func (in *intake) readRecords(from *bufio.Reader, size int) ([]byte, error) {
	switch {
	case size < 0:
		return nil, message{kind: kindRecords}.unexpected()
	case size <= from.Buffered():
		return take(from, size)
	}
	if err := in.flushAcks(); err != nil {
		return nil, err
	}
	// The buffer grows only as bytes arrive, and a slow network is not silence.
	records := in.large[:0]
	for len(records) < size {
		step := min(size-len(records), pushBytes)
		records = slices.Grow(records, step)
		n, err := io.ReadAtLeast(from, records[len(records):][:step], 1)
		if err != nil {
			return nil, err
		}
		records = records[:len(records)+n]
		in.heard.Add(2)
	}
	if cap(records) <= 4*pushBytes {
		in.large = records
	}
	return records, nil
}

func (in *intake) handle(ctx context.Context, m message, records []byte) (err error) {
	in.mu.Lock()
	f := in.slots[m.slot]
	in.mu.Unlock()
	switch {
	case m.kind == kindPing:
		return nil
	case (m.kind < kindRecords || m.kind > kindRefused) && m.kind != kindCompacted:
		return m.unexpected()
	case f == nil:
		return nil
	case m.kind == kindRecords:
		var at position
		if at, err = f.accept(records, m.position); err == nil {
			return in.acknowledge(ctx, f, m.slot, at, len(records))
		}
	case m.kind == kindCompacted:
		var goesOn bool
		if goesOn, err = f.acceptCompaction(m.start, m.end); goesOn && err == nil {
			return nil
		}
	case m.kind == kindRefused:
		err = errRefused
	default:
		err = f.rewind(m)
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
		in.acks, in.unacked = message{kind: kindAcknowledge, slot: slot, position: at}.appendTo(in.acks), in.unacked+bytes
	}
	if in.lane != laneThrottled || !r.settings.FollowerThrottled.Contains(f.partition.id.Partition, manager.run.ID) {
		return nil
	}
	if err := in.flushAcks(); err != nil {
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
