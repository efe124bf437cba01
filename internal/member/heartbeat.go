package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/peer"
)

const (
	// An event loop or a disk that has been stuck for this long gets the broker fenced.
	stallLimit = 5 * time.Second
	// newsGap keeps a burst of metadata changes from becoming a burst of heartbeats.
	newsGap = 5 * time.Millisecond
	// A controller has at least this long to answer, however short the session.
	minReplyTime = time.Second
)

var errUnanswered = errors.New("its heartbeat is still unanswered")

// contact is what the broker knows of the quorum.
type contact struct {
	answered time.Time           // when an active controller last did
	reply    peer.HeartbeatReply // its answer
	isolated bool
	noQuorum bool // most voters refuse connections
}

// A beater sends heartbeats to one controller.
type beater struct {
	address string
	news    chan struct{}
	stop    context.CancelFunc
	trouble error // why its last heartbeat reached no active controller; sendHeartbeats owns it
}

// An echo is the outcome of one heartbeat.
type echo struct {
	from      *beater
	sent      time.Time
	reply     peer.HeartbeatReply
	addresses []string
	err       error
}

// heartbeats is the state of sendHeartbeats.
type heartbeats struct {
	*Member
	beaters map[string]*beater
	voters  []string
	echoes  chan echo
}

func (m *Member) announce() { await.Signal(m.news) }

// sendHeartbeats keeps a beater for each voter, and draws the conclusions from what they hear.
func (m *Member) sendHeartbeats() {
	h := heartbeats{Member: m, beaters: map[string]*beater{}, echoes: make(chan echo)}
	h.add(m.options.Controller.Addresses())
	session := m.options.Settings.Broker.Liveness.SessionTimeout
	silence := time.NewTimer(session)
	defer silence.Stop()
	for {
		select {
		case <-m.running.Done():
			return
		case <-m.news:
			for _, b := range h.beaters {
				await.Signal(b.news)
			}
		case <-silence.C:
			h.isolate()
		case e := <-h.echoes:
			h.hear(e)
			if e.reply.Active {
				silence.Reset(session)
			}
		}
	}
}

func (h *heartbeats) add(addresses []string) {
	for _, address := range addresses {
		if h.beaters[address] == nil {
			ctx, stop := context.WithCancel(h.running)
			b := &beater{address: address, news: make(chan struct{}, 1), stop: stop}
			h.beaters[address] = b
			h.workers.Go(func() { h.beat(ctx, b, h.echoes) })
		}
	}
}

func (h *heartbeats) isolate() {
	next := *h.contact.Load()
	next.isolated = true
	h.contact.Store(&next)
	h.options.Logger.Warn("No active controller has answered for a session timeout", "reason", h.troubles())
	h.options.Broker.SetIsolated(true)
	h.add(h.options.Controller.Addresses()) // the voters that it knows may all have been replaced
}

// troubles says what has become of the heartbeats to each controller.
func (h *heartbeats) troubles() string {
	var troubles []string
	for address, b := range h.beaters {
		troubles = append(troubles, fmt.Sprintf("%s: %v", address, cmp.Or(b.trouble, errUnanswered)))
	}
	slices.Sort(troubles)
	return strings.Join(troubles, "; ")
}

func (h *heartbeats) hear(e echo) {
	if errors.Is(e.err, kerr.StaleBrokerEpoch) || errors.Is(e.err, kerr.BrokerIDNotRegistered) {
		h.end(fmt.Errorf("the controller has ended this run of broker %d: %w", h.run.ID, e.err))
		return
	}
	if e.from.trouble = e.err; e.err == nil && !e.reply.Active {
		e.from.trouble = &peer.NotActive{Leader: e.reply.Leader}
	}
	h.add(e.addresses)
	next := *h.contact.Load()
	if e.reply.Active {
		if next.isolated {
			h.options.Logger.Info("In touch with the active controller again")
			h.options.Broker.SetIsolated(false)
		}
		h.renewLease(e, next.reply)
		next, h.voters = contact{answered: time.Now(), reply: e.reply}, e.addresses
		for address, b := range h.beaters {
			if !slices.Contains(h.voters, address) {
				b.stop()
				delete(h.beaters, address)
			}
		}
	}
	refusing := 0
	for _, address := range h.voters {
		if errors.Is(h.beaters[address].trouble, syscall.ECONNREFUSED) {
			refusing++
		}
	}
	next.noQuorum = refusing > 0 && 2*refusing >= len(h.voters)
	h.contact.Store(&next)
}

// renewLease follows an active controller's answer. The lease is the shortest silence for which a broker is fenced.
func (m *Member) renewLease(e echo, previous peer.HeartbeatReply) {
	liveness := m.options.Settings.Broker.Liveness
	length := liveness.SessionTimeout
	if liveness.Fast {
		length = min(length, liveness.Silence)
	}
	switch {
	case e.reply.Fenced:
		m.options.Broker.SetLease(time.Time{})
	case m.Image().Index >= previous.Index: // or else the metadata lags, and may hide an election
		m.options.Broker.SetLease(e.sent.Add(length).Add(-e.reply.Age))
	}
}

func (m *Member) beat(ctx context.Context, b *beater, echoes chan<- echo) {
	line := m.options.Controller.Line(b.address)
	defer line.Close()
	liveness := m.options.Settings.Broker.Liveness
	for stalled := false; ; {
		beat, sent := m.heartbeat(), time.Now()
		asking, cancel := context.WithTimeout(ctx, max(minReplyTime, liveness.SessionTimeout/4))
		e := echo{from: b, sent: sent}
		e.reply, e.addresses, e.err = line.Beat(asking, beat)
		cancel()
		if e.reply.Active && beat.Stalled && !stalled {
			m.options.Logger.Error("An event loop or a disk is stuck, so the broker has asked to be fenced")
		}
		stalled = beat.Stalled
		select {
		case echoes <- e:
		case <-ctx.Done():
			return
		}
		interval := liveness.HeartbeatInterval
		if line.Local() && len(e.addresses) == 1 && len(m.Image().Brokers()) == 1 {
			interval = max(interval, liveness.SessionTimeout/4) // nobody could take over sooner
		}
		select {
		case <-time.After(interval - time.Since(sent)):
		case <-b.news:
			await.Sleep(ctx, newsGap-time.Since(sent))
		case <-ctx.Done():
			return
		}
	}
}

func (m *Member) heartbeat() peer.Heartbeat {
	current := m.current.Load()
	return peer.Heartbeat{
		Run:         m.run,
		Applied:     current.image.Index,
		WantsToStop: m.stopping.Load(),
		Stalled:     m.options.Broker.Stalled() >= stallLimit,
		Cordoned:    cordoned(current.settings.Broker),
	}
}
