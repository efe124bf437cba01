package groups

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/coord/internal/classic"
	"github.com/klamm-io/klamm/coord/internal/consumer"
	"github.com/klamm-io/klamm/coord/internal/share"
	"github.com/klamm-io/klamm/coord/internal/streams"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/internal/wire"
)

// The names of the kinds and states that this package needs, as clients see them.
const (
	classicType  = "classic"
	consumerType = "consumer"
	shareType    = "share"
	streamsType  = "streams"
	emptyState   = "Empty"
	stableState  = "Stable"
	deadState    = "Dead"
)

// kind is the membership of a group.
type kind interface {
	Begin(*coord.Step)
	State() string
	ProtocolType() string
	IsEmpty() bool
	EmptySince() time.Time
	Subscribes(topic string) (yes, known bool)
	CheckCommit(s *coord.Step, memberID string, instanceID *string, generation int32, version int16, transactional bool) (
		perPartition func(uuid.UUID, int32) error, err error)
	CheckFetch(memberID *string, epoch int32) error
	Delete(*coord.Step)
	Footprint() int
}

// classicSpeaker is a kind that serves the classic protocol. That two do lets a group migrate while it runs.
type classicSpeaker interface {
	Sync(*coord.Step, *kmsg.SyncGroupRequest, *coord.Reply[*kmsg.SyncGroupResponse])
	Heartbeat(*coord.Step, *kmsg.HeartbeatRequest) error
	Leave(*coord.Step, *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse
}

// group is all that is kept under one id. Between steps at most one of the kinds exists. A group with none is a
// simple one, which only stores offsets; clients see it as classic and empty.
type group struct {
	id       string
	classic  *classic.Group
	consumer *consumer.Group
	share    *share.Group
	streams  *streams.Group
	offsets  map[string]map[int32]*slot // by topic and partition
	bytes    int                        // as last weighed

	// lingers keeps a group that holds nothing until it is deleted or expires, as Kafka does: one that has lost its
	// last offset, or whose first request came to nothing.
	lingers bool
	// generation is the classic kind's, as last stored.
	generation int32
	// queued says that the sweeper has yet to visit the group, and expiring that it will look for old offsets too.
	queued, expiring bool
	// behind says that the consumer kind has missed a change of topics, with which that visit catches up.
	behind bool
}

func (g *group) isClassic() bool  { return g.classic != nil && g.classic.Exists() }
func (g *group) isConsumer() bool { return g.consumer != nil && g.consumer.Exists() }
func (g *group) isShare() bool    { return g.share != nil && g.share.Exists() }
func (g *group) isStreams() bool  { return g.streams != nil && g.streams.Exists() }
func (g *group) exists() bool     { return g.lingers || len(g.offsets) > 0 || g.kind() != nil }

// isModern reports whether the broker assigns the group, whose type is then named as its protocol is.
func (g *group) isModern() bool { return g.isConsumer() || g.isShare() || g.isStreams() }

// kind returns nil for a simple group.
func (g *group) kind() kind {
	switch {
	case g.isConsumer():
		return g.consumer
	case g.isShare():
		return g.share
	case g.isStreams():
		return g.streams
	case g.isClassic():
		return g.classic
	default:
		return nil
	}
}

func (g *group) isEmpty() bool { return g.kind() == nil || g.kind().IsEmpty() }

// checkType returns why a group, which may be nil, is not of one of the types that the broker assigns.
func checkType(g *group, id, wanted string) error {
	switch {
	case g == nil:
		return notFound(id)
	case !g.isModern() || g.kind().ProtocolType() != wanted:
		return wire.Errorf(kerr.GroupIDNotFound, "Group %s is not a %s group.", id, wanted)
	default:
		return nil
	}
}

func (g *group) summary() kmsg.ListGroupsResponseGroup {
	summary := kmsg.ListGroupsResponseGroup{Group: g.id, GroupState: emptyState, GroupType: classicType}
	if kind := g.kind(); kind != nil {
		summary.GroupState, summary.ProtocolType = kind.State(), kind.ProtocolType()
	}
	if g.isModern() {
		summary.GroupType = summary.ProtocolType
	}
	return summary
}

// mayRead reports whether a member may be reading a topic, so that the topic's offsets must stay.
func (g *group) mayRead(topic string) bool {
	if g.isEmpty() {
		return false
	}
	yes, known := g.kind().Subscribes(topic)
	return yes || !known
}

func (m *machine) classicOf(g *group) *classic.Group {
	if g.classic == nil {
		g.classic = classic.New(g.id, m.logger)
	}
	return g.classic
}

func (m *machine) consumerOf(g *group) *consumer.Group {
	if g.consumer == nil {
		g.consumer = consumer.New(g.id, m.logger)
		g.consumer.Downgrade = func(s *coord.Step, stored kmsg.GroupMetadataValue, rebalance bool) {
			m.classicOf(g).Import(s, stored, rebalance)
		}
	}
	return g.consumer
}

func (m *machine) shareOf(g *group) *share.Group {
	if g.share == nil {
		g.share = share.New(g.id, m.logger)
	}
	return g.share
}

func (m *machine) streamsOf(g *group) *streams.Group {
	if g.streams == nil {
		g.streams = streams.New(g.id, m.logger)
	}
	return g.streams
}

// members returns whoever answers for a group's classic members. If nobody does, that is a blank group, which knows none.
func (m *machine) members(id string) classicSpeaker {
	if g := m.find(id); g != nil {
		if speaker, speaks := g.kind().(classicSpeaker); speaks {
			return speaker
		}
	}
	return classic.New(id, m.logger)
}

// remove deletes an empty group that has no offsets.
func (m *machine) remove(s *coord.Step, g *group) {
	if kind := g.kind(); kind != nil {
		kind.Delete(s)
	}
	if g.lingers { // no record of a kind was stored, so none has been deleted
		s.Write((&kmsg.GroupMetadataKey{Version: classicRecord, Group: g.id}).AppendTo(nil), nil)
	}
	m.settle(g)
}
