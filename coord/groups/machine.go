package groups

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// maxGroups is how many groups a partition of the offsets topic may hold.
	maxGroups = 100_000
	// followBytes is about how much one step may write for changed topics. The other groups are left to the sweeper:
	// a step too large to store would come again after every load.
	followBytes = 16 << 20
)

// The types of records, with which their keys begin. The group id follows.
const (
	oldOffsetRecord    = 0
	offsetRecord       = 1
	classicRecord      = 2
	consumerRecord     = 3 // the group itself; those of its members and assignments follow
	lastConsumerRecord = 8
	firstShareRecord   = 10
	shareRecord        = 11
	expressionRecord   = 16
	streamsRecord      = 17 // likewise
	lastStreamsRecord  = 23
)

// machine is the groups of one partition of the offsets topic.
type machine struct {
	logger *slog.Logger
	counts *counts
	groups map[string]*group
	// open is where each open transaction has pending offsets, by producer id.
	open map[int64][]*slot
	// serving says that the load is over, so that the records replayed are the machine's own.
	serving bool
	// full says that the latest new group was refused, which has been logged.
	full bool
	// replayed counts the bytes of records, which tells a step how much it has written.
	replayed int64
	// bytes is the footprint of the groups and their slots.
	bytes int64

	sweeper    sweeper
	key, value []byte // for encoding
}

func newMachine(logger *slog.Logger, counts *counts) *machine {
	return &machine{logger: logger, counts: counts, groups: map[string]*group{}, open: map[int64][]*slot{}}
}

// Replay implements coord.Machine.
func (m *machine) Replay(e coord.Entry) (err error) {
	m.replayed += int64(len(e.Key) + len(e.Value))
	key := kbin.Reader{Src: e.Key}
	kind := key.Int16()
	if kind < oldOffsetRecord || kind > lastConsumerRecord && kind < firstShareRecord || kind > lastStreamsRecord {
		return nil
	}
	id := key.UnsafeString()
	if !key.Ok() {
		return key.Complete()
	}
	g := m.entry(id)
	switch {
	case kind <= offsetRecord:
		err = m.replayOffset(g, e)
	case kind == classicRecord:
		err = m.classicOf(g).Replay(e)
	case kind >= firstShareRecord && kind < expressionRecord:
		err = m.shareOf(g).Replay(e)
	case kind >= streamsRecord:
		err = m.streamsOf(g).Replay(e)
	default:
		err = m.consumerOf(g).Replay(e)
	}
	if kind == classicRecord || kind == consumerRecord || kind == shareRecord || kind == streamsRecord {
		m.replayGroup(g, kind, e.Value)
	}
	if !m.serving && e.Value == nil { // in a step, whoever is writing must go on seeing its own records
		m.settle(g)
	}
	m.weigh(g)
	return err
}

func (m *machine) replayGroup(g *group, kind int16, value []byte) {
	if value == nil {
		g.lingers = false
	} else {
		m.countRebalance(g, kind, value)
	}
}

// Begin implements coord.Machine.
func (m *machine) Begin(s *coord.Step) {
	for _, g := range m.groups {
		m.settle(g)
	}
	m.serving = true
	limit := m.replayed + followBytes
	for _, g := range m.groups {
		if kind := g.kind(); kind != nil {
			kind.Begin(s)
		}
		if g.isConsumer() && m.mayFollow(s, g, limit) {
			g.consumer.CatchUp(s)
		}
		m.queueSweep(s, g, false) // topics may have been deleted while nobody led the partition
	}
	m.scheduleExpiry(s)
}

// Follow implements coord.Machine.
func (m *machine) Follow(s *coord.Step, topics map[string]bool) {
	limit := m.replayed + followBytes
	for _, g := range m.groups {
		if g.isConsumer() && m.mayFollow(s, g, limit) {
			g.consumer.Follow(s, topics)
		}
		if g.hasOffsetsIn(topics) {
			m.queueSweep(s, g, false)
		}
	}
}

// mayFollow reports whether the step has room for a consumer group to follow its topics. If not, a later one will.
func (m *machine) mayFollow(s *coord.Step, g *group, limit int64) bool {
	if m.replayed < limit {
		return true
	}
	g.behind = true
	m.queueSweep(s, g, false)
	return false
}

// entry returns a group, which it makes if there is none. The id may be borrowed.
func (m *machine) entry(id string) *group {
	g := m.groups[id]
	if g == nil {
		g = &group{id: strings.Clone(id)}
		m.groups[g.id] = g
	}
	return g
}

// find returns a group that exists, or nil.
func (m *machine) find(id string) *group {
	if g := m.groups[id]; g != nil && m.settle(g) {
		return g
	}
	return nil
}

// settle forgets the parts of a group that hold nothing, and reports whether any is left.
func (m *machine) settle(g *group) (exists bool) {
	if !g.isClassic() {
		g.classic, g.generation = nil, 0
	}
	if !g.isConsumer() {
		g.consumer = nil
	}
	if !g.isShare() {
		g.share = nil
	}
	if !g.isStreams() {
		g.streams = nil
	}
	if exists = g.exists(); !exists {
		delete(m.groups, g.id)
	}
	m.weigh(g)
	return exists
}

// checkRoom returns why there cannot be a new group.
func (m *machine) checkRoom(s *coord.Step, id string) error {
	wasFull := m.full
	if m.full = len(m.groups) >= maxGroups; !m.full {
		return s.Room.CheckNew(kerr.GroupMaxSizeReached)
	}
	if !wasFull {
		m.logger.Warn("Refusing new groups in a full partition of the offsets topic; delete those not in use",
			"group", forLog(id), "limit", maxGroups)
	}
	return wire.Errorf(kerr.GroupMaxSizeReached, "The coordinator's partition is at its limit of %d groups.", maxGroups)
}

// forLog cuts an id to a length that suits a log line.
func forLog(id string) string { return fmt.Sprintf("%.255s", id) }

func notFound(id string) error { return wire.Errorf(kerr.GroupIDNotFound, "Group %s not found.", id) }
