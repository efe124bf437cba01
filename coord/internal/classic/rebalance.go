package classic

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord"
)

// cause is why a group rebalances, for the log.
type cause struct {
	reason       string
	member       string
	clientReason *string // KIP-800
}

func (c cause) is(reason string) cause {
	c.reason = reason
	return c
}

// round is the rebalance under way.
type round struct {
	began   time.Time
	initial bool // the group was empty, and waits for more members however many have joined
	grew    bool // a member has arrived since that wait was last extended
}

// rebalance starts one unless joins are being gathered already, and moves on if no join is missing.
func (g *Group) rebalance(s *coord.Step, why cause) {
	if g.state != preparing {
		g.prepare(s, why)
	}
	g.advance(s)
}

func (g *Group) prepare(s *coord.Step, why cause) {
	attrs := []any{"group", forLog(g.id), "generation", g.generation, "reason", why.reason}
	if why.member != "" {
		attrs = append(attrs, "member", forLog(why.member))
	}
	if why.clientReason != nil && *why.clientReason != "" {
		attrs = append(attrs, "client_reason", forLog(*why.clientReason))
	}
	g.logger.Info("A group is rebalancing", attrs...)

	if g.state == completing {
		g.abandonSyncs(s, kerr.RebalanceInProgress)
	}
	s.Cancel(&g.deadline)
	g.round = round{began: s.Now, initial: g.state == empty}
	g.enter(s, preparing)
	if delay := s.Settings.Broker.Groups.InitialRebalanceDelay; g.round.initial && delay > 0 {
		g.awaitNewcomers(s, delay, g.rebalanceTimeout()-delay)
	} else if g.round.initial {
		g.closeJoins(s)
	}
}

// awaitNewcomers lets members that start together share their first rebalance (KIP-134). The wait is repeated while
// they keep arriving, until the first one's rebalance timeout is used up.
func (g *Group) awaitNewcomers(s *coord.Step, wait, left time.Duration) {
	s.Schedule(&g.deadline, wait, func(s *coord.Step) {
		if !g.round.grew || left <= 0 {
			g.closeJoins(s)
			return
		}
		g.round.grew = false
		g.awaitNewcomers(s, min(wait, left), left-wait)
	})
}

// advance closes the joins if none is missing, and otherwise sees that the wait for them has an end.
func (g *Group) advance(s *coord.Step) {
	switch {
	case g.state != preparing, g.round.initial && len(g.members) > 0:
	case g.joining == len(g.members) && len(g.pending) == 0:
		g.closeJoins(s)
	case !g.deadline.Pending():
		s.Schedule(&g.deadline, g.rebalanceTimeout(), g.closeJoins)
	}
}

// closeJoins begins the next generation with the members that have joined. A static member keeps its place without.
func (g *Group) closeJoins(s *coord.Step) {
	s.Cancel(&g.deadline)
	for _, m := range g.bySeniority() {
		if !m.join.waits() && m.instanceID == nil {
			g.drop(s, m, "a member did not join within the rebalance timeout")
		}
	}
	switch {
	case len(g.members) == 0:
		g.generation++
		g.protocol, g.roster = "", roster{}
		g.topics = g.readSubscriptions()
		g.finish(s, empty)
	case g.joining > 0:
		g.generation++
		g.announce(s)
	default: // only absent static members: nobody can lead until one joins or their sessions end
		g.round.initial = false
	}
}

// drop removes a member that holds up a rebalance, and names it for whoever wonders why that took so long.
func (g *Group) drop(s *coord.Step, m *member, reason string) {
	g.remove(s, m)
	g.logger.Info("A rebalance goes on without a member", "group", forLog(g.id), "generation", g.generation,
		"reason", reason, "member", forLog(m.id))
}

// announce answers the joins, and starts the wait for the syncs.
func (g *Group) announce(s *coord.Step) {
	members := g.bySeniority()
	g.protocol = g.vote(members)
	g.topics = g.readSubscriptions()
	if g.leader == nil || !g.leader.join.waits() {
		g.leader = members[slices.IndexFunc(members, func(m *member) bool { return m.join.waits() })]
	}
	g.enter(s, completing)
	g.storeNewIDs(s)
	for _, m := range members {
		if m.join.waits() {
			call := g.unparkJoin(m)
			call.reply.Resolve(s, g.joined(m, call.version))
		}
		m.owesSync = true
		g.keepAlive(s, m)
	}
	g.owingSync = len(members)
	s.Schedule(&g.deadline, g.rebalanceTimeout(), g.expireSyncs)
}

// finish ends a rebalance, and stores its outcome.
func (g *Group) finish(s *coord.Step, outcome state) {
	g.enter(s, outcome)
	g.store(s)
	g.logger.Info("A group has rebalanced", "group", forLog(g.id), "generation", g.generation,
		"members", len(g.members), "protocol", forLog(g.protocol), "took", s.Now.Sub(g.round.began))
}
