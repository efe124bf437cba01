// Package assign decides which member of a consumer group reads which partition.
package assign

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"unsafe"

	"github.com/klamm-io/klamm/internal/uuid"
)

// Member is what an assignor knows of one member of a group.
type Member struct {
	ID         string
	InstanceID string      // empty unless the member is static
	Topics     []uuid.UUID // subscribed and sorted; members may share one slice
	Current    Assignment  // may name partitions that are gone, no longer subscribed to, or also another member's
}

// Assignment holds a member's sorted partitions of each topic. It is never changed in place.
type Assignment map[uuid.UUID][]int32

// Func gives each partition of a subscribed topic to one subscriber. Its results are in the members' order, and do not
// depend on that order.
type Func func(members []Member, partitions map[uuid.UUID]int32) []Assignment

// ByName returns the assignor that clients and settings know by a name, or nil.
func ByName(name string) Func {
	switch name {
	case "uniform":
		return Uniform
	case "range":
		return Range
	}
	return nil
}

// A roster numbers a group's topics and its distinct subscriptions.
type roster struct {
	order         []int // indexes of the members: static ones by instance id, which outlasts a restart, then others
	topics        []uuid.UUID
	numbers       map[uuid.UUID]int32 // indexes into topics
	subscriptions []subscription
	subscribesAs  []int // by member: an index into subscriptions
}

type subscription struct {
	topics  []int32
	members []int
}

func newRoster(members []Member, partitions map[uuid.UUID]int32) *roster {
	r := &roster{order: ordered(members), numbers: map[uuid.UUID]int32{}, subscribesAs: make([]int, len(members))}
	r.topics = slices.SortedFunc(maps.Keys(partitions), func(a, b uuid.UUID) int { return bytes.Compare(a[:], b[:]) })
	for t, id := range r.topics {
		r.numbers[id] = int32(t)
	}
	seen := map[string]int{}
	for _, m := range r.order {
		topics := members[m].Topics
		// A view, because a copy of every member's list would cost more than all the rest.
		key := unsafe.String((*byte)(unsafe.Pointer(unsafe.SliceData(topics))), len(topics)*len(uuid.UUID{}))
		s, ok := seen[key]
		if !ok {
			s = len(r.subscriptions)
			seen[key] = s
			r.subscriptions = append(r.subscriptions, subscription{topics: r.number(topics)})
		}
		r.subscribesAs[m] = s
		r.subscriptions[s].members = append(r.subscriptions[s].members, m)
	}
	return r
}

// number looks for each topic just after the last, since both lists are sorted. That is far cheaper than a map.
func (r *roster) number(topics []uuid.UUID) []int32 {
	const lookahead = 8
	numbers := make([]int32, 0, len(topics))
	next := 0
	for _, id := range topics {
		if skipped := slices.Index(r.topics[next:min(next+lookahead, len(r.topics))], id); skipped >= 0 {
			next += skipped + 1
		} else if n, exists := r.numbers[id]; exists {
			next = int(n) + 1
		} else {
			continue
		}
		numbers = append(numbers, int32(next-1))
	}
	return numbers
}

func ordered(members []Member) []int {
	order := make([]int, len(members))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int {
		a, b := &members[i], &members[j]
		if (a.InstanceID == "") != (b.InstanceID == "") {
			return cmp.Compare(b.InstanceID, a.InstanceID)
		}
		return cmp.Or(cmp.Compare(a.InstanceID, b.InstanceID), cmp.Compare(a.ID, b.ID))
	})
	return order
}

func emptyAssignments(members int) []Assignment {
	assignments := make([]Assignment, members)
	for i := range assignments {
		assignments[i] = Assignment{}
	}
	return assignments
}

// Footprint is about what an assignment takes in memory.
func (a Assignment) Footprint() (bytes int) {
	const mapBytes, topicBytes = 320, 96
	for _, partitions := range a {
		bytes += topicBytes + 4*len(partitions)
	}
	return bytes + mapBytes*min(1, len(a))
}
