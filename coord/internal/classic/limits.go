package classic

import (
	"fmt"
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
)

// The limits of one group. The two budgets together keep its record under 32 MiB.
const (
	maxMembers         = 50_000   // whatever group.max.size says
	maxPending         = 10_000   // ids given out and not yet joined with
	maxProtocols       = 100      // in one join
	maxTopics          = 1 << 18  // that are known to be subscribed to; a group with more may be reading any
	maxProfileBytes    = 20 << 20 // all members' ids, and their metadata for every protocol
	maxAssignmentBytes = 11 << 20 // all members' assignments

	maxStringBytes   = math.MaxInt16 // of the record, and of replies before the flexible versions
	maxInstanceBytes = maxStringBytes - idSuffixBytes
	maxClientPrefix  = 512 // of a client id, in a member id
	maxLoggedBytes   = 255 // of each text that a client chose

	idSuffixBytes = 37 // a dash and a UUID
	entryBytes    = 24 // charged for each member and protocol; covers a member's fixed fields in the record
)

// size is what a member counts against maxProfileBytes.
func (p *profile) size() int {
	n := entryBytes + len(p.id) + len(p.clientID) + len(p.host)
	if p.instanceID != nil {
		n += len(*p.instanceID)
	}
	for _, offered := range p.protocols {
		n += entryBytes + len(offered.name) + len(offered.metadata)
	}
	return n
}

// checkShape refuses a join that no group could store.
func checkShape(req *kmsg.JoinGroupRequest) error {
	switch {
	case len(req.Protocols) > maxProtocols:
		return fmt.Errorf("%d protocols are offered, and the limit is %d", len(req.Protocols), maxProtocols)
	case len(req.ProtocolType) > maxStringBytes:
		return fmt.Errorf("the protocol type is longer than %d bytes", maxStringBytes)
	case req.InstanceID != nil && len(*req.InstanceID) > maxInstanceBytes:
		return fmt.Errorf("the instance id is longer than %d bytes", maxInstanceBytes)
	}
	for _, offered := range req.Protocols {
		if len(offered.Name) > maxStringBytes {
			return fmt.Errorf("a protocol's name is longer than %d bytes", maxStringBytes)
		}
	}
	return nil
}

// checkSize refuses a join to a full group, unless it names a member. As in Kafka, an instance id does not.
func (g *Group) checkSize(maxSize int, m *member) error {
	// A rebalance gives its places to the first who join, which is how a group shrinks to a lowered limit.
	taken, hasPlace := len(g.members), m != nil
	if g.state == preparing {
		taken, hasPlace = g.joining, m != nil && m.join.waits()
	}
	if !hasPlace && taken >= maxSize {
		return fmt.Errorf("the group has reached group.max.size, which is %d", maxSize)
	}
	return nil
}

// checkRoom refuses a profile that does not fit. It would take the place of m, which is nil for a newcomer.
func (g *Group) checkRoom(s *coord.Step, m *member, p *profile) error {
	growth := p.size()
	if m != nil {
		growth -= m.size()
	}
	switch {
	case m == nil && len(g.members) >= maxMembers:
		return fmt.Errorf("the group has reached the limit of %d members", maxMembers)
	case growth > 0 && g.bytes+growth > maxProfileBytes:
		return fmt.Errorf("the members' metadata would take %d bytes, and the limit is %d", g.bytes+growth,
			maxProfileBytes)
	case m == nil:
		return s.Room.CheckGrowth(kerr.GroupMaxSizeReached)
	case growth > 0:
		return s.Room.CheckMember(kerr.GroupMaxSizeReached)
	}
	return nil
}

// checkAssignments refuses those that do not fit. They would take the place of the last generation's.
func (g *Group) checkAssignments(s *coord.Step, assignments []kmsg.SyncGroupRequestGroupAssignment) error {
	total, stored := 0, 0
	for _, a := range assignments {
		total += len(a.MemberAssignment)
	}
	for _, m := range g.record.Members {
		stored += len(m.Assignment)
	}
	switch {
	case total > maxAssignmentBytes:
		return fmt.Errorf("the assignments take %d bytes, and the limit is %d", total, maxAssignmentBytes)
	case total > stored:
		return s.Room.CheckMember(kerr.UnknownServerError)
	}
	return nil
}

// Footprint estimates the group's memory. The record counts whole, since members may have moved on from its bytes.
func (g *Group) Footprint() int {
	// About what each takes, with its entries in maps and without its strings.
	const groupBytes, memberBytes, pendingBytes, nameBytes = 1536, 640, 256 + maxClientPrefix, 64
	return groupBytes + len(g.protocolType) + g.recordBytes + g.bytes +
		memberBytes*len(g.members) + pendingBytes*len(g.pending) + nameBytes*len(g.topics.names)
}

// warn tells the operator why a request was refused, since this protocol's replies have no room for a message.
func (g *Group) warn(client string, code *kerr.Error, cause error) {
	g.logger.Warn("Refused a request to a group", "group", forLog(g.id), "client", forLog(client), "code", code.Message,
		"cause", cause)
}

func forLog(text string) string { return clip(text, maxLoggedBytes) }

// clip shortens text without leaving half a character.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "")
}
