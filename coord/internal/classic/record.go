package classic

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
)

const (
	keyType           = 2
	writtenVersion    = 3 // Kafka's too: version 4 adds only room for tags
	newestReadVersion = 4
)

// Replay applies the group's record or its tombstone.
func (g *Group) Replay(e coord.Entry) error {
	if g.writing {
		return nil
	}
	v := kmsg.NewGroupMetadataValue()
	if e.Value != nil {
		if err := v.ReadFrom(bytes.Clone(e.Value)); err != nil {
			return fmt.Errorf("the record of group %q: %w", forLog(g.id), err)
		}
		if v.Version < 0 || v.Version > newestReadVersion {
			return fmt.Errorf("the record of group %q has the unknown version %d", forLog(g.id), v.Version)
		}
	}
	g.load(v)
	g.stored, g.recordBytes = e.Value != nil, len(e.Value)
	return nil
}

// load makes the group what a record says. No timer may be running.
func (g *Group) load(v kmsg.GroupMetadataValue) {
	g.record, g.state, g.since, g.roster = v, empty, time.Time{}, roster{}
	g.generation, g.protocolType, g.protocol = v.Generation, v.ProtocolType, ""
	if v.CurrentStateTimestamp >= 0 {
		g.since = time.UnixMilli(v.CurrentStateTimestamp)
	}
	if v.Protocol != nil {
		g.protocol = *v.Protocol
	}
	for _, stored := range v.Members {
		p := profile{
			id: stored.MemberID, instanceID: stored.InstanceID, clientID: stored.ClientID, host: stored.ClientHost,
			protocols: []protocol{{g.protocol, stored.Subscription}},
		}
		p.setTimeouts(stored.SessionTimeoutMillis, stored.RebalanceTimeoutMillis)
		if g.members[p.id] != nil || p.instanceID != nil && g.statics[*p.instanceID] != nil {
			continue // a member named twice would upset the tallies
		}
		m := g.add(p)
		m.assignment = stored.Assignment
		if g.leader == nil || v.Leader != nil && *v.Leader == m.id {
			g.leader = m
		}
		g.state = stable
	}
	g.topics = g.readSubscriptions()
}

// Begin gives each loaded member a full session in which to find its coordinator.
func (g *Group) Begin(s *coord.Step) {
	for _, m := range g.bySeniority() {
		g.keepAlive(s, m)
	}
	switch {
	case len(g.members) > s.Settings.Broker.Groups.MaxClassicSize:
		g.rebalance(s, cause{reason: "the group is larger than group.max.size"})
	case len(g.members) > 0 && g.record.Leader == nil:
		g.rebalance(s, cause{reason: "the group went back to the classic protocol"})
	}
}

// Export is the group as its record would hold it now. During a rebalance, members have their last assignment or none.
func (g *Group) Export() kmsg.GroupMetadataValue {
	v := kmsg.NewGroupMetadataValue()
	v.Version, v.ProtocolType, v.Generation = writtenVersion, g.protocolType, g.generation
	if !g.since.IsZero() {
		v.CurrentStateTimestamp = g.since.UnixMilli()
	}
	members := g.bySeniority()
	if len(members) == 0 {
		return v
	}
	v.Protocol, v.Leader = new(g.sharedProtocol(members)), new(cmp.Or(g.leader, members[0]).id)
	for _, m := range members {
		v.Members = append(v.Members, kmsg.GroupMetadataValueMember{
			MemberID: m.id, InstanceID: m.instanceID, ClientID: m.clientID, ClientHost: m.host,
			RebalanceTimeoutMillis: int32(m.rebalanceTimeout.Milliseconds()),
			SessionTimeoutMillis:   int32(m.sessionTimeout.Milliseconds()),
			Subscription:           m.metadata(*v.Protocol), Assignment: m.assignment,
		})
	}
	return v
}

// sharedProtocol is the generation's protocol. While joins are gathered, some may not support that one, so it is the
// one that they would choose.
func (g *Group) sharedProtocol(members []*member) string {
	if g.state == preparing {
		return g.vote(members)
	}
	return g.protocol
}

// Import makes a group without members into v, as a consumer group leaves it on a downgrade. It takes v over.
// A group that must rebalance is stored without a leader. Nothing else would tell the next coordinator that some
// partitions have no owner, since the member that had them is not in the record.
func (g *Group) Import(s *coord.Step, v kmsg.GroupMetadataValue, rebalance bool) {
	v.CurrentStateTimestamp = s.Now.UnixMilli()
	g.load(v)
	if g.record = g.Export(); rebalance {
		g.record.Leader = nil
	}
	g.write(s, g.record.AppendTo(nil))
	g.Begin(s)
}

// Dissolve deletes a group whose members a consumer group takes over. Those that wait are told to join again.
func (g *Group) Dissolve(s *coord.Step) {
	for _, m := range g.members {
		g.dismiss(s, m, m.id, kerr.RebalanceInProgress)
	}
	g.Delete(s)
}

// Delete writes the tombstone of an empty group, and leaves it as New does.
func (g *Group) Delete(s *coord.Step) {
	s.Cancel(&g.deadline)
	for id := range g.pending {
		g.dropPending(s, id)
	}
	g.load(kmsg.NewGroupMetadataValue())
	if g.stored {
		g.write(s, nil)
	}
}

func (g *Group) store(s *coord.Step) {
	g.record = g.Export()
	g.write(s, g.record.AppendTo(nil))
}

// storeNewIDs puts into the last generation's record the ids that static members have got since. A failover before the
// next generation is stored would otherwise bring their old ids back and fence the new ones, which clients do not
// survive.
func (g *Group) storeNewIDs(s *coord.Step) {
	changed := false
	for i, stored := range g.record.Members {
		if stored.InstanceID == nil {
			continue
		}
		if m := g.statics[*stored.InstanceID]; m != nil && m.id != stored.MemberID {
			g.record.Members[i].MemberID, changed = m.id, true
			if g.record.Leader != nil && *g.record.Leader == stored.MemberID {
				g.record.Leader = new(m.id)
			}
		}
	}
	if changed {
		g.record.Version = writtenVersion
		g.write(s, g.record.AppendTo(nil))
	}
}

func (g *Group) write(s *coord.Step, value []byte) {
	key := kmsg.GroupMetadataKey{Version: keyType, Group: g.id}
	g.stored, g.recordBytes, g.writing = value != nil, len(value), true
	s.Write(key.AppendTo(nil), value)
	g.writing = false
}
