package groups

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord"
)

// About what each takes in memory, with its entries in maps and without its strings.
const (
	groupBytes   = 384
	topicBytes   = 256 // of a group's offsets
	slotBytes    = 176
	pendingBytes = 128
)

// footprint estimates the machine's memory, for coord.Room.
func (m *machine) footprint() int64 { return m.bytes }

// weigh brings a group's share of the footprint up to date. What a timer frees without a record is noticed at the
// group's next request or sweep.
func (m *machine) weigh(g *group) {
	size := 0
	if g.exists() {
		size = groupBytes + len(g.id) + topicBytes*len(g.offsets)
	}
	if kind := g.kind(); kind != nil {
		size += kind.Footprint()
	}
	m.bytes += int64(size - g.bytes)
	g.bytes = size
}

// footprint is zero for a slot that is new or has been dropped.
func (t *slot) footprint() int64 {
	if !t.isCommitted && len(t.pending) == 0 {
		return 0
	}
	size := slotBytes + len(t.topic) + len(t.committed.metadata)
	for i := range t.pending {
		size += pendingBytes + len(t.pending[i].metadata)
	}
	return int64(size)
}

// checkGrowth is for a commit that has been checked, whose generation is therefore a member's if it has one.
func (c *commit) checkGrowth(s *coord.Step) error {
	if c.generation >= 0 {
		return s.Room.CheckMember(kerr.InvalidCommitOffsetSize)
	}
	return s.Room.CheckGrowth(kerr.InvalidCommitOffsetSize)
}

// outgrows reports whether a commit takes more memory than what a group has for its partition.
func (p *partitionCommit) outgrows(g *group) bool {
	slot := g.offsets[p.topic][p.partition]
	return slot == nil || len(p.metadata) > len(slot.committed.metadata)
}
