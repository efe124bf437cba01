package replica

import (
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/netio"
)

const (
	// A range shorter than copyBelowBytes shares a write with others; a longer one goes by sendfile.
	copyBelowBytes = 32 << 10
	flushBytes     = 256 << 10
	// A high watermark travels with the next records. If none come, it follows after settleDelay, so that a commit
	// does not cost a second round of wakes.
	settleDelay = 100 * time.Millisecond
)

// pusher sends a feed's changed partitions.
type pusher struct {
	*feed
	out []byte
	// due may have records to send; unsettled have been sent records that their high watermark has yet to pass.
	due, unsettled []*subscription
}

func (p *pusher) run(stop <-chan struct{}) {
	timer, timing := time.NewTimer(settleDelay), true
	defer timer.Stop()
	for {
		progressed, err := p.round()
		if err != nil {
			return // the reader finds the socket closed
		}
		if progressed && len(p.due) > 0 {
			continue
		}
		if !timing && len(p.unsettled)+len(p.due) > 0 {
			timing = true
			timer.Reset(settleDelay)
		}
		select {
		case <-stop:
			return
		case <-p.wake:
		case <-timer.C:
			for _, s := range p.unsettled {
				s.unsettled = false
				p.makeDue(s)
			}
			clear(p.unsettled)
			timing, p.unsettled = false, p.unsettled[:0]
		}
	}
}

func (p *pusher) makeDue(s *subscription) {
	if !s.due && !s.ended {
		s.due, p.due = true, append(p.due, s)
	}
}

// round gives each due partition one turn, and reports whether any records went out.
func (p *pusher) round() (progressed bool, err error) {
	p.mu.Lock()
	p.out, p.answers = append(p.out, p.answers...), p.answers[:0]
	p.mu.Unlock()
	for _, watch := range p.watcher.Collect() {
		p.makeDue(watch.Tag.(*subscription))
	}
	for _, s := range p.due {
		before := s.cursor.Offset
		if s.due, err = p.push(s); err != nil {
			return false, err
		}
		progressed = progressed || s.cursor.Offset != before
	}
	p.due = slices.DeleteFunc(p.due, func(s *subscription) bool { return !s.due })
	return progressed, p.flush()
}

// push sends a partition's news, and reports whether there is more.
func (p *pusher) push(s *subscription) (more bool, err error) {
	partition, manager := s.partition, p.manager
	log, r := partition.Log(), partition.role.Load()
	news := message{kind: kindRecords, slot: s.slot, position: position{start: log.Start(), end: partition.HighWatermark()}}
	cursor := s.cursor
	current, inISR := s.current()
	throttled := !inISR && r.settings.LeaderThrottled.Contains(partition.id.Partition, manager.run.ID)
	if current && throttled && !manager.leaderThrottle.Open(manager.replication().LeaderRate) {
		return true, nil
	}
	records, err := log.ReadBatches(&cursor, pushBytes)
	defer records.Release()
	if !current || err != nil || !partition.leadsUnder(s.leaderEpoch) {
		s.ended, p.out = true, message{kind: kindRefused, slot: s.slot}.appendTo(p.out)
		return false, nil
	}
	p.announce(s, log)
	if s.cursor = cursor; news.end < cursor.Offset && !s.unsettled {
		s.unsettled, p.unsettled = true, append(p.unsettled, s)
	}
	if records.Length == 0 && news.position == s.told {
		return false, nil
	}
	if throttled {
		manager.leaderThrottle.Spend(records.Length)
	}
	manager.counts.bytesOut.Add(records.Length)
	news.number, s.told = int32(records.Length), news.position
	p.out = news.appendTo(p.out)
	return cursor.Offset < log.End(), p.send(records)
}

func (p *pusher) send(records disk.Range) error {
	if size := int(records.Length); size >= copyBelowBytes {
		if err := p.flush(); err != nil {
			return err
		}
		return netio.SendFile(p.socket, records)
	} else if size > 0 {
		p.out = slices.Grow(p.out, size)[:len(p.out)+size]
		if n, err := records.File.ReadAt(p.out[len(p.out)-size:], records.Position); n < size {
			return err
		}
	}
	if len(p.out) >= flushBytes {
		return p.flush()
	}
	return nil
}

func (p *pusher) flush() (err error) {
	if len(p.out) > 0 {
		_, err = p.socket.Write(p.out)
	}
	p.out = p.out[:0]
	return err
}
