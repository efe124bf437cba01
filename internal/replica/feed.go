package replica

import (
	"bufio"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/segstore"
)

const (
	feedReadBytes = 32 << 10
	// maxSubscriptions bounds what one follower can make a leader remember.
	maxSubscriptions = 1 << 20
)

var errTooMany = errors.New("the follower has too many subscriptions, or does not read its answers")

// feed is the leader's end of a replication stream: one goroutine reads the follower's messages, and one pushes.
type feed struct {
	manager  *Manager
	socket   net.Conn
	follower peer.Run
	slots    map[uint32]*subscription // the reader's
	watcher  Watcher
	wake     chan struct{}

	mu      sync.Mutex
	answers []byte
}

// subscription is one partition on a feed, for one leader epoch.
type subscription struct {
	slot        uint32
	partition   *Partition
	leaderEpoch int32
	follower    *progress
	watch       Watch

	// These are the pusher's.
	cursor         segstore.Cursor
	told           position
	announced      segstore.Compaction
	due, unsettled bool
	ended          bool
}

// ServeFollower is the leader's end of a connection that another broker has dialled. It returns when that ends.
func (m *Manager) ServeFollower(socket net.Conn) {
	f := &feed{manager: m, socket: socket, slots: map[uint32]*subscription{}, wake: make(chan struct{}, 1)}
	f.watcher.Wake = func() { await.Signal(f.wake) }
	stop := make(chan struct{})
	var pushing sync.WaitGroup
	pushing.Go(func() {
		(&pusher{feed: f}).run(stop)
		_ = socket.Close()
	})
	err := f.receive()
	close(stop)
	_ = socket.Close()
	pushing.Wait()
	for slot := range f.slots {
		f.unsubscribe(slot)
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) {
		m.warn("A follower's stream has ended", "broker", f.follower.ID, "error", err)
	}
}

func (f *feed) receive() error {
	from := bufio.NewReaderSize(f.socket, feedReadBytes)
	if err := f.socket.SetReadDeadline(time.Now().Add(silenceLimit)); err != nil {
		return err
	}
	for {
		m, err := readMessage(from)
		if err != nil {
			return err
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
			err = f.subscribe(m, from)
		case kindUnsubscribe:
			f.unsubscribe(m.slot)
		case kindPing:
			err = errors.Join(f.answer(m), f.socket.SetReadDeadline(time.Now().Add(silenceLimit)))
		default:
			err = m.unexpected()
		}
		if err != nil {
			return err
		}
	}
}

func (f *feed) answer(m message) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.answers) > maxSubscriptions*messageBytes {
		return errTooMany
	}
	f.answers = m.appendTo(f.answers)
	await.Signal(f.wake)
	return nil
}

func (f *feed) subscribe(m message, from *bufio.Reader) error {
	wanted, err := readSubject(from)
	if err != nil {
		return err
	}
	if f.unsubscribe(m.slot); len(f.slots) >= maxSubscriptions {
		return errTooMany
	}
	p := f.manager.TopicByID(&wanted.Topic).Replica(wanted.Partition)
	if p == nil {
		return f.answer(message{kind: kindRefused, slot: m.slot})
	}
	s := &subscription{
		slot: m.slot, partition: p, leaderEpoch: m.number, cursor: segstore.Cursor{Offset: m.end}, told: position{start: -1},
	}
	s.watch.Tag, s.watch.watcher = s, &f.watcher
	if objection := p.admit(s, f.follower, m.position, wanted.lastEpoch); objection.kind != 0 {
		objection.slot = m.slot
		return f.answer(objection)
	}
	f.slots[m.slot] = s
	return nil
}

func (f *feed) unsubscribe(slot uint32) {
	s := f.slots[slot]
	if s == nil {
		return
	}
	delete(f.slots, slot)
	s.partition.mu.Lock()
	defer s.partition.mu.Unlock()
	if s.follower.subscription == s {
		s.follower.subscription = nil
	}
}

// admit starts a subscription if the follower's log is a prefix of the leader's, and otherwise says what is wrong.
// Two logs agree up to a batch if they agree on its offset and leader epoch (KIP-101, KIP-279).
func (p *Partition) admit(s *subscription, run peer.Run, at position, lastEpoch int32) (objection message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f, log := p.follower(run.ID), p.Log()
	if f == nil || !p.leadsUnder(s.leaderEpoch) || run.Epoch < f.run || log.Err() != nil ||
		slices.Contains(p.role.Load().Offline, run.ID) {
		return message{kind: kindRefused}
	}
	if epoch, end := log.EpochEnd(lastEpoch); lastEpoch >= 0 && (epoch < lastEpoch || end < at.end) {
		return message{kind: kindDiverged, number: epoch, position: position{end: end}}
	}
	// An empty log shows no epoch. In the ISR it stands at a committed offset, which it must not go back from.
	placed := lastEpoch >= 0 || f.inISR && at.end <= log.End()
	if base := log.Base(); at.end < base || !placed && at.end != base {
		return message{kind: kindRestart, position: position{end: base}}
	}
	if f.subscription != nil { // it may be the later one, overtaken on another connection, so its feed must say that it is over
		f.subscription.watch.mark()
	}
	s.follower, f.subscription, f.run, f.position = f, s, run.Epoch, at
	f.cleaned = 0 // it may have lost its log since it last reported
	p.updateGate()
	s.watch.mark()
	p.considerJoining(f)
	p.advance(true)
	return message{}
}

// current reports whether a subscription is still the one that its follower has.
func (s *subscription) current() (current, inISR bool) {
	s.partition.mu.Lock()
	defer s.partition.mu.Unlock()
	return s.follower.subscription == s && s.partition.leadsUnder(s.leaderEpoch), s.follower.inISR
}
