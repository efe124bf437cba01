package controller

import (
	"maps"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
)

// liveness is what one controller knows of who is alive. Every voter keeps it, so a new leader has nothing to wait
// for. It does no I/O, and judges as of its last tick, so that a pause is noticed before it counts against anybody.
type liveness struct {
	config.Liveness
	self int32

	now    time.Time // of the last tick
	due    time.Time // of the next
	lone   bool      // there is at most one broker
	pulses map[peer.Run]*pulse
	views  map[int32]view // of the other controllers
}

// A pulse is the signs of life of one run of a broker. Its timers start when the run is first seen.
type pulse struct {
	heard   time.Time // the last heartbeat
	healthy time.Time // the last that reported no stall
	last    *peer.Heartbeat
	// contact and caughtUp are only shown, and a pause does not move them.
	contact, caughtUp time.Time

	// reachable says that a dial has once succeeded. Until then a refusal may only mean a wrong address.
	reachable, refused, probing bool
	probed                      time.Time

	handover     uint64 // an index that shows it stopping
	handoverSeen time.Time
}

func newLiveness(settings config.Liveness, self int32, now time.Time) *liveness {
	return &liveness{
		Liveness: settings, self: self, now: now, due: now, pulses: map[peer.Run]*pulse{}, views: map[int32]view{},
	}
}

func runOf(broker *meta.Broker) peer.Run { return peer.Run{ID: broker.ID, Epoch: broker.Epoch} }

func (l *liveness) pulse(run peer.Run, now time.Time) *pulse {
	if l.pulses[run] == nil {
		l.pulses[run] = &pulse{heard: now, healthy: now}
	}
	return l.pulses[run]
}

func (l *liveness) hear(beat peer.Heartbeat, image *meta.Image, now time.Time) {
	p := l.pulse(beat.Run, now)
	p.heard, p.contact, p.last, p.refused = now, now, &beat, false
	if !beat.Stalled {
		p.healthy = now
	}
	if beat.Applied >= image.Index {
		p.caughtUp = now
	}
}

// tick moves time on, and returns when it is to be called next.
func (l *liveness) tick(image *meta.Image, now time.Time) (wait time.Duration) {
	// Heartbeats that came while this process stood still are waiting in its sockets. A lone broker sends few, so its
	// timers start again too when it gets company.
	brokers := image.Brokers()
	if now.Sub(l.due) > l.Silence/3 || l.lone && len(brokers) > 1 {
		for _, p := range l.pulses {
			p.heard, p.healthy, p.refused = now, now, false
		}
		clear(l.views)
	}
	l.lone = len(brokers) < 2
	for _, broker := range brokers {
		l.pulse(runOf(broker), now)
	}
	maps.DeleteFunc(l.pulses, func(run peer.Run, p *pulse) bool {
		broker := image.Broker(run.ID)
		return (broker == nil || broker.Epoch != run.Epoch) && now.Sub(p.heard) > l.SessionTimeout
	})
	maps.DeleteFunc(l.views, func(_ int32, v view) bool { return now.Sub(v.received) > l.SessionTimeout })

	wait = l.HeartbeatInterval
	if l.Fast && !l.lone {
		wait = l.grace()
	}
	l.now, l.due = now, now.Add(wait)
	return wait
}

// grace is how late a heartbeat may be before its broker is dialled.
func (l *liveness) grace() time.Duration { return max(l.HeartbeatInterval/5, time.Millisecond) }

// A probe is a dial that tells a dead process, whose host refuses it, from a slow one.
type probe struct {
	run     peer.Run
	address string
}

// probes returns the dials to start now. Each must be answered by a call of probed.
func (l *liveness) probes(image *meta.Image) (probes []probe) {
	if !l.Fast || l.lone {
		return nil
	}
	for _, broker := range image.Brokers() {
		p := l.pulse(runOf(broker), l.now)
		overdue, rested := l.now.Sub(p.heard) >= l.HeartbeatInterval+l.grace(), l.now.Sub(p.probed)
		wanted := p.reachable && overdue && !p.refused && rested >= l.grace() || !p.reachable && rested >= l.Silence
		if address := peerAddress(broker); wanted && !p.probing && !broker.Fenced && address != "" {
			p.probing, p.probed = true, l.now
			probes = append(probes, probe{runOf(broker), address})
		}
	}
	return probes
}

func (l *liveness) probed(run peer.Run, connected, refused bool) {
	if p := l.pulses[run]; p != nil {
		p.probing, p.reachable = false, p.reachable || connected
		p.refused = refused && p.reachable && p.heard.Before(p.probed)
	}
}

func (l *liveness) missing(p *pulse) bool { return p.refused || l.now.Sub(p.heard) >= l.Silence }

// suspects lists the unfenced brokers that this controller finds silent or refusing.
func (l *liveness) suspects(image *meta.Image) (runs []peer.Run) {
	for _, broker := range image.Brokers() {
		if run := runOf(broker); l.Fast && !broker.Fenced && l.missing(l.pulse(run, l.now)) {
			runs = append(runs, run)
		}
	}
	return runs
}

// alive reports whether a broker's latest run still has a claim to its id.
func (l *liveness) alive(broker *meta.Broker, now time.Time) bool {
	if broker == nil {
		return false
	}
	switch p := l.pulse(runOf(broker), now); {
	case broker.ID == l.self && p.last == nil: // It ran in an earlier process of this very node.
		return false
	case broker.Fenced:
		return !broker.Stopping && !p.refused && now.Sub(p.heard) < l.Silence
	default:
		return now.Sub(p.heard) < l.SessionTimeout
	}
}

// handoverKnown reports whether a stopping broker and those that go on have all applied its handover, so that clients
// are sent to the new leaders. It does not wait long for one that lags.
func (l *liveness) handoverKnown(image *meta.Image, run peer.Run, now time.Time) bool {
	others, applied := false, true
	p, stopping := l.pulse(run, now), image.Broker(run.ID)
	if p.handover == 0 && stopping != nil && stopping.Stopping {
		p.handover, p.handoverSeen = image.Index, now
	}
	for _, broker := range image.Brokers() {
		if broker.ID == run.ID || broker.Active() {
			last := l.pulse(runOf(broker), now).last
			others, applied = others || broker.ID != run.ID, applied && last != nil && last.Applied >= p.handover
		}
	}
	return !others || p.handover > 0 && (applied || now.Sub(p.handoverSeen) >= l.Silence)
}
