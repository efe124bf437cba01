// Package classic is the group protocol of JoinGroup, SyncGroup, Heartbeat and LeaveGroup, in which the coordinator
// gathers the members and one of them assigns the work. Metadata and assignments are opaque, so it serves eager and
// cooperative consumers, Connect and anything else alike. It does no I/O.
//
// A group is stored whole, in Kafka's record, when a rebalance ends and when a static member gets a new id. A failover
// therefore forgets a rebalance that was under way, and may hand out its generation again. No two members can own the
// same work by that, since an assignment leaves only once its generation has committed.
package classic

import (
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
)

type state int

const (
	empty      state = iota
	preparing        // gathering joins
	completing       // waiting for the leader's assignment
	stable
)

// Group is one classic group. It is used only within the steps of its coordinator.
type Group struct {
	id     string
	logger *slog.Logger

	state        state
	since        time.Time // when it entered that state; zero if unknown
	generation   int32
	protocolType string
	protocol     string        // chosen for this generation
	topics       subscribedSet // when this generation began
	roster
	pending map[string]*coord.Timer // ids given out with MEMBER_ID_REQUIRED and not yet joined with

	deadline coord.Timer // of the joins while preparing, and then of the syncs
	round    round

	record      kmsg.GroupMetadataValue // as last stored; it shares the members' bytes
	recordBytes int
	stored      bool
	writing     bool // what Replay sees is the group's own write, which holds less than memory does
}

// New returns an empty group that is not stored.
func New(id string, logger *slog.Logger) *Group { return &Group{id: id, logger: logger} }

// Exists reports whether the group has a record, members or pending members.
func (g *Group) Exists() bool { return g.stored || g.state != empty || len(g.pending) > 0 }

// State is Kafka's name for the group's state.
func (g *Group) State() string {
	return [...]string{"Empty", "PreparingRebalance", "CompletingRebalance", "Stable"}[g.state]
}

// ProtocolType is that of the members, or of the last ones that the group had.
func (g *Group) ProtocolType() string { return g.protocolType }

// Size counts the members.
func (g *Group) Size() int { return len(g.members) }

// IsEmpty reports whether the state is Empty.
func (g *Group) IsEmpty() bool { return g.state == empty }

// EmptySince is when the group became empty. It is zero if it is not, never had a member, or the time is unknown.
func (g *Group) EmptySince() time.Time {
	if g.state != empty || g.protocolType == "" {
		return time.Time{}
	}
	return g.since
}

// Describe shows the protocol and the members' metadata only while the group is stable, as Kafka does.
func (g *Group) Describe() kmsg.DescribeGroupsResponseGroup {
	described := kmsg.NewDescribeGroupsResponseGroup()
	described.Group, described.State, described.ProtocolType = g.id, g.State(), g.protocolType
	if g.state == stable {
		described.Protocol = g.protocol
	}
	for _, m := range g.bySeniority() {
		shown := kmsg.DescribeGroupsResponseGroupMember{
			MemberID: m.id, InstanceID: m.instanceID, ClientID: m.clientID, ClientHost: m.host,
			MemberAssignment: m.assignment,
		}
		if g.state == stable {
			shown.ProtocolMetadata = m.metadata(g.protocol)
		}
		described.Members = append(described.Members, shown)
	}
	return described
}

func (g *Group) enter(s *coord.Step, next state) {
	g.state, g.since = next, time.UnixMilli(s.Now.UnixMilli()) // as precise as the record
}
