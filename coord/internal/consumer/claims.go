package consumer

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"github.com/klamm-io/klamm/coord/internal/assign"
	"github.com/klamm-io/klamm/internal/uuid"
)

type partition struct {
	topic uuid.UUID
	index int32
}

func (p partition) compare(q partition) int {
	return cmp.Or(bytes.Compare(p.topic[:], q.topic[:]), cmp.Compare(p.index, q.index))
}

// A claim is a member's hold on a partition.
type claim struct {
	partition
	since int32 // the member's epoch when it got the partition (KIP-1251)
}

// claims are sorted by partition, without repeats, and never changed once a member has them.
type claims []claim

func claimsOf(assignment assign.Assignment) claims {
	var c claims
	for topic, indexes := range assignment {
		c = c.with(topic, indexes)
	}
	return c.sorted()
}

// with appends a topic's partitions. The result must be sorted before use.
func (c claims) with(topic uuid.UUID, indexes []int32) claims {
	for _, index := range indexes {
		c = append(c, claim{partition: partition{topic, index}})
	}
	return c
}

// sorted works in place.
func (c claims) sorted() claims {
	slices.SortFunc(c, func(a, b claim) int { return a.compare(b.partition) })
	return slices.CompactFunc(c, func(a, b claim) bool { return a.partition == b.partition })
}

func (c claims) union(other claims) claims { return slices.Concat(c, other).sorted() }

func (c claims) find(p partition) (claim, bool) {
	if i, found := slices.BinarySearchFunc(c, p, claim.compare); found {
		return c[i], true
	}
	return claim{}, false
}

func (c claims) has(wanted claim) bool {
	_, found := c.find(wanted.partition)
	return found
}

func (c claims) split(test func(claim) bool) (passed, failed claims) {
	for _, each := range c {
		if test(each) {
			passed = append(passed, each)
		} else {
			failed = append(failed, each)
		}
	}
	return passed, failed
}

// dated returns a copy in which every claim dates from one epoch.
func (c claims) dated(epoch int32) claims {
	c = slices.Clone(c)
	for i := range c {
		c[i].since = epoch
	}
	return c
}

func (c claims) byTopic() iter.Seq2[uuid.UUID, claims] {
	return func(yield func(uuid.UUID, claims) bool) {
		for start, end := 0, 0; start < len(c); start = end {
			for end < len(c) && c[end].topic == c[start].topic {
				end++
			}
			if !yield(c[start].topic, c[start:end]) {
				return
			}
		}
	}
}

func (c claims) indexes() []int32 {
	indexes := make([]int32, len(c))
	for i, each := range c {
		indexes[i] = each.index
	}
	return indexes
}

func (c claims) assignment() assign.Assignment {
	assignment := assign.Assignment{}
	for topic, ofTopic := range c.byTopic() {
		assignment[topic] = ofTopic.indexes()
	}
	return assignment
}
