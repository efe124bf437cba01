package replica

import (
	"slices"

	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/segstore"
)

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

// mayNeedProducers tells a subscription whose answer can be too much work for an event loop.
func (f *feed) mayNeedProducers(m message, wanted subject) bool {
	p := f.manager.TopicByID(&wanted.Topic).Replica(wanted.Partition)
	return p != nil && p.history.Load() != nil && (wanted.lastEpoch < 0 || m.end < p.Log().Base())
}

func (f *feed) subscribe(m message, wanted subject) error {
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
		var producers []byte
		if objection.slot = m.slot; objection.kind == kindRestart && p.history.Load() != nil {
			// The local tail may be far shorter than producers are remembered for.
			producers = p.Log().ProducersBelow(objection.end)
			objection.kind, objection.number = kindResume, int32(len(producers))
		}
		return f.answer(objection, producers...)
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
		s.partition.stir()
	}
}

// admit starts a subscription if the follower's log is a prefix of the leader's, and otherwise says what is wrong.
// Two logs agree up to a batch if they agree on its offset and leader epoch (KIP-101, KIP-279).
func (p *Partition) admit(s *subscription, run peer.Run, at position, lastEpoch int32) (objection message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f, log := p.follower(run.ID), p.Log()
	if f == nil || !p.leadsUnder(s.leaderEpoch) || run.Epoch < f.run || log.Err() != nil || p.resuming > 0 ||
		slices.Contains(p.role.Load().Offline, run.ID) {
		return message{kind: kindRefused}
	}
	if epoch, end := log.EpochEnd(lastEpoch); lastEpoch >= 0 && (epoch < lastEpoch || end < at.end) {
		return message{kind: kindDiverged, number: epoch, position: position{end: end}}
	}
	// A follower has the wrong epoch for its last batch only if it has copied that from a damaged log.
	if epoch, written := log.EpochAt(at.end - 1); written && epoch < lastEpoch && at.end > log.Base() {
		return message{kind: kindDiverged, number: epoch, position: position{end: at.end - 1}}
	}
	if at.end == f.end && at.end < log.End() { // it may have refused what it was sent
		log.Suspect(at.end)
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
	p.stir()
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
