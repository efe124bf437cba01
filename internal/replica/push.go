package replica

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/netio"
)

const (
	// A range shorter than copyBelowBytes shares a write with others; a longer one goes by sendfile.
	copyBelowBytes = 32 << 10
	flushBytes     = 256 << 10
	// An event loop leaves a round to the goroutine after this much.
	loopBytes, loopPartitions = 1 << 20, 1024
	// A high watermark travels with the next records. If none come, it follows after settleDelay, so that a commit
	// does not cost a second round of wakes.
	settleDelay = 100 * time.Millisecond
)

// pusher sends a feed's changed partitions. The line's event loop does a round that needs no waiting by itself, and
// calls on a goroutine for the rest.
type pusher struct {
	*feed
	called chan struct{}

	// working guards all below, and the pusher's part of each subscription. Only the goroutine waits for it.
	working sync.Mutex
	out     netio.Output
	// due may have records to send; unsettled have been sent records that their high watermark has yet to pass.
	due, unsettled []*subscription
	settle         *time.Timer
	timing         bool
}

func newPusher(f *feed) *pusher {
	return &pusher{feed: f, called: make(chan struct{}, 1), settle: time.NewTimer(settleDelay), timing: true}
}

func (p *pusher) wake() {
	if !p.line.Wake() {
		await.Signal(p.called)
	}
}

// takeTurn runs on the event loop. A failure is left for the goroutine to meet again.
func (p *pusher) takeTurn() {
	if !p.working.TryLock() {
		await.Signal(p.called)
		return
	}
	_, err := p.round(false)
	unfinished := err != nil || len(p.due) > 0
	if p.working.Unlock(); unfinished {
		await.Signal(p.called)
	}
}

func (p *pusher) run(stop <-chan struct{}) error {
	defer p.settle.Stop()
	for settling := false; ; {
		if err := p.catchUp(settling); err != nil {
			return err
		}
		select {
		case <-stop:
			return nil
		case <-p.called:
			settling = false
		case <-p.settle.C:
			settling = true
		}
	}
}

func (p *pusher) catchUp(settling bool) error {
	p.working.Lock()
	defer p.working.Unlock()
	if settling {
		for _, s := range p.unsettled {
			s.unsettled = false
			p.makeDue(s)
		}
		clear(p.unsettled)
		p.timing, p.unsettled = false, p.unsettled[:0]
	}
	for {
		if progressed, err := p.round(true); err != nil || !progressed || len(p.due) == 0 {
			return err
		}
	}
}

func (p *pusher) makeDue(s *subscription) {
	if !s.due && !s.ended {
		s.due, p.due = true, append(p.due, s)
	}
}

// round gives each due partition one turn, and reports whether any records went out.
func (p *pusher) round(mayBlock bool) (progressed bool, err error) {
	if err := p.flush(mayBlock); err != nil {
		return false, err
	}
	p.mu.Lock()
	p.out.Bytes, p.answers = append(p.out.Bytes, p.answers...), p.answers[:0]
	p.mu.Unlock()
	for _, watch := range p.watcher.Collect() {
		p.makeDue(watch.Tag.(*subscription))
	}
	var sent int64
	for i := 0; i < len(p.due) && err == nil && (mayBlock || sent < loopBytes && i < loopPartitions); i++ {
		var bytes int64
		bytes, p.due[i].due, err = p.push(p.due[i], mayBlock)
		sent += bytes
	}
	p.due = slices.DeleteFunc(p.due, func(s *subscription) bool { return !s.due })
	if !p.timing && len(p.unsettled)+len(p.due) > 0 {
		p.timing = true
		p.settle.Reset(settleDelay)
	}
	if err == nil {
		err = p.flush(mayBlock)
	}
	return sent > 0, err
}

// push sends a partition's news, and reports how many bytes of records that was and whether there is more.
func (p *pusher) push(s *subscription, mayBlock bool) (bytes int64, more bool, err error) {
	partition, manager := s.partition, p.manager
	log, r := partition.Log(), partition.role.Load()
	news := message{kind: kindRecords, slot: s.slot, position: position{start: log.Start(), end: partition.HighWatermark()}}
	cursor := s.cursor
	current, inISR := s.current()
	throttled := !inISR && r.settings.LeaderThrottled.Contains(partition.id.Partition, manager.run.ID)
	if current && throttled && !manager.leaderThrottle.Open(manager.replication().LeaderRate) {
		return 0, true, nil
	}
	var records disk.Range
	if mayBlock {
		records, err = log.ReadBatches(&cursor, pushBytes)
	} else if records, err = log.TryReadBatches(&cursor, pushBytes); err != nil {
		return 0, true, nil
	}
	defer records.Release()
	if !current || err != nil || !partition.leadsUnder(s.leaderEpoch) {
		s.ended = true
		p.queue(message{kind: kindRefused, slot: s.slot})
		return 0, false, nil
	}
	p.announce(s, log)
	if s.cursor = cursor; news.end < cursor.Offset && !s.unsettled {
		s.unsettled, p.unsettled = true, append(p.unsettled, s)
	}
	if bytes = records.Length; bytes == 0 && news.position == s.told {
		return 0, false, nil
	}
	if throttled {
		manager.leaderThrottle.Spend(bytes)
	}
	manager.counts.bytesOut.Add(bytes)
	news.number, s.told = int32(bytes), news.position
	p.queue(news)
	if bytes > 0 && !p.copyIn(records) {
		p.out.AppendFile(&records)
		err = p.flush(mayBlock)
	} else if len(p.out.Bytes) >= flushBytes {
		err = p.flush(mayBlock)
	}
	return bytes, cursor.Offset < log.End(), err
}

func (p *pusher) queue(m message) { p.out.Bytes = m.appendTo(p.out.Bytes) }

// copyIn reads a short range into the output. If the read fails, so will sendfile, which ends the stream.
func (p *pusher) copyIn(records disk.Range) bool {
	size := int(records.Length)
	if size >= copyBelowBytes {
		return false
	}
	grown := slices.Grow(p.out.Bytes, size)
	if n, _ := records.File.ReadAt(grown[len(grown):][:size], records.Position); n < size {
		return false
	}
	p.out.Bytes = grown[:len(grown)+size]
	return true
}

func (p *pusher) flush(mayBlock bool) error {
	if done, err := p.line.Send(&p.out, mayBlock); !done {
		return cmp.Or(err, netio.ErrWouldBlock)
	}
	return nil
}
