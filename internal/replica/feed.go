package replica

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/netio"
)

const (
	feedReadBytes = 32 << 10
	// maxSubscriptions bounds what one follower can make a leader remember.
	maxSubscriptions = 1 << 20
)

var (
	errTooMany        = errors.New("the follower has too many subscriptions, or does not read its answers")
	errFollowerSilent = errors.New("the follower has gone silent")
)

// feed is the leader's end of a replication stream. It reads the follower's messages, and a pusher sends.
type feed struct {
	manager  *Manager
	line     netio.Line
	silence  *time.Timer
	follower peer.Run
	slots    map[uint32]*subscription // the reader's
	watcher  Watcher

	mu      sync.Mutex
	answers []byte
}

// ServeFollower is the leader's end of a connection that another broker has dialled. It returns when that ends.
func (m *Manager) ServeFollower(socket net.Conn) {
	f := &feed{manager: m, slots: map[uint32]*subscription{}}
	if err := f.serve(socket); !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) {
		m.warn("A follower's stream has ended", "broker", f.follower.ID, "error", err)
	}
}

func (f *feed) serve(socket net.Conn) (err error) {
	p := newPusher(f)
	if f.line, err = netio.NewLine(f.manager.options.Loops, socket, p.takeTurn); err != nil {
		return err
	}
	f.watcher.Wake = p.wake
	f.silence = time.AfterFunc(silenceLimit, func() { f.line.Abort(errFollowerSilent) })
	stop := make(chan struct{})
	var pushing sync.WaitGroup
	pushing.Go(func() { f.line.Abort(p.run(stop)) })
	err = f.line.Pump(feedReadBytes, f.take)
	f.silence.Stop()
	f.line.Abort(err)
	close(stop)
	pushing.Wait()
	f.line.Close()
	p.out.Reset()
	for slot := range f.slots {
		f.unsubscribe(slot)
	}
	return err
}

// take implements netio.Take.
func (f *feed) take(data []byte, mayBlock bool) (used, wanted int, err error) {
	for err == nil {
		m, size := readMessage(data[used:])
		if used+size > len(data) && !m.kind.isLeaders() { // which is refused whatever follows it
			return used, size, nil
		}
		switch m.kind {
		case kindAcknowledge:
			if s := f.slots[m.slot]; s != nil {
				s.partition.acknowledge(s, m.position)
			}
		case kindCleaned:
			if s := f.slots[m.slot]; s != nil {
				s.partition.noteCleaned(s, m.end)
			}
		case kindGreet:
			f.follower = peer.Run{ID: m.number, Epoch: m.end}
		case kindSubscribe:
			subject := readSubject(data[used+messageBytes:])
			if !mayBlock && f.mayNeedProducers(m, subject) {
				return used, size, netio.ErrWouldBlock
			}
			err = f.subscribe(m, subject)
		case kindUnsubscribe:
			f.unsubscribe(m.slot)
		case kindPing:
			f.silence.Reset(silenceLimit)
			err = f.answer(m)
		default:
			return used, 0, m.unexpected()
		}
		used += size
	}
	return used, 0, err
}

func (f *feed) answer(m message, more ...byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.answers) > maxSubscriptions*messageBytes {
		return errTooMany
	}
	f.answers = append(m.appendTo(f.answers), more...)
	f.watcher.Wake()
	return nil
}
