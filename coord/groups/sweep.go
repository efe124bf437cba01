package groups

import (
	"time"

	"github.com/klamm-io/klamm/coord"
)

const (
	// stepBytes is about how many bytes of keys a step may delete or look at. The rest is left to the next one.
	stepBytes = 256 << 10
	// visitBytes is what looking at a group or an offset counts for.
	visitBytes = 16
	// sweepPause lets requests in between the steps of a sweep.
	sweepPause = time.Millisecond
)

// sweeper removes the offsets of deleted topics, expired offsets, and groups that are left with nothing.
type sweeper struct {
	queue        []*group
	next, expiry coord.Timer
}

func (m *machine) scheduleExpiry(s *coord.Step) {
	s.Schedule(&m.sweeper.expiry, s.Settings.Broker.Groups.OffsetRetentionCheck, func(s *coord.Step) {
		for _, g := range m.groups {
			m.queueSweep(s, g, true)
		}
		m.scheduleExpiry(s)
	})
}

func (m *machine) queueSweep(s *coord.Step, g *group, expire bool) {
	if g.expiring = g.expiring || expire; !g.queued {
		g.queued, m.sweeper.queue = true, append(m.sweeper.queue, g)
	}
	if !m.sweeper.next.Pending() {
		s.Schedule(&m.sweeper.next, 0, m.sweep)
	}
}

func (m *machine) sweep(s *coord.Step) {
	fates := topicFates{image: s.Image}
	for spent := 0; len(m.sweeper.queue) > 0; m.sweeper.queue = m.sweeper.queue[1:] {
		g := m.sweeper.queue[0]
		if spent >= stepBytes || m.find(g.id) == g && !m.sweepGroup(s, g, &fates, &spent) {
			s.Schedule(&m.sweeper.next, sweepPause, m.sweep)
			return
		}
		g.queued, g.expiring = false, false
		spent += visitBytes
	}
	m.sweeper.queue = nil
}

// sweepGroup reports whether it got to the end of the group. Only deleting stops it, so that each call gets further.
func (m *machine) sweepGroup(s *coord.Step, g *group, fates *topicFates, spent *int) (finished bool) {
	if g.behind && g.isConsumer() {
		g.consumer.CatchUp(s)
		*spent += stepBytes // it has matched its patterns against every topic
	}
	g.behind = false
	deleted := 0
	for slot := range g.slots {
		*spent += visitBytes
		switch {
		case deleted >= stepBytes:
			return false
		case fates.hasPending(slot):
			continue
		case !fates.hasCommitted(slot):
			m.counts.deletions.Add(1)
		case g.expiring && g.hasExpired(s, slot):
			m.counts.expirations.Add(1)
		default:
			continue
		}
		deleted += m.writeTombstone(s, slot)
	}
	if *spent += deleted; g.expiring && len(g.offsets) == 0 && g.isEmpty() && !g.isShare() {
		m.logger.Info("Deleted a group that has no members and no offsets", "group", forLog(g.id))
		m.remove(s, g)
		*spent += len(g.id)
	}
	return true
}

// hasExpired holds Kafka's rules. An offset stays while a member may read its topic, or a classic group rebalances.
// Its age counts from the commit, or from when its classic group became empty.
func (g *group) hasExpired(s *coord.Step, t *slot) bool {
	if g.mayRead(t.topic) || g.isClassic() && !g.isEmpty() && g.classic.State() != stableState {
		return false
	}
	if t.committed.expiresAt != never {
		return s.ExpiryTime.UnixMilli() >= t.committed.expiresAt
	}
	since := time.UnixMilli(t.committed.committedAt)
	if kind := g.kind(); kind != nil && kind.IsEmpty() && kind.EmptySince().After(since) {
		since = kind.EmptySince()
	}
	return s.ExpiryTime.Sub(since) >= s.Settings.Broker.Groups.OffsetRetention
}
