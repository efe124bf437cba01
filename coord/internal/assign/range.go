package assign

import "github.com/klamm-io/klamm/internal/uuid"

// Range cuts each topic into one run of partitions for each subscriber, the longer runs first. Topics with the same
// size and subscribers are cut alike, so that a member can join their records by key.
func Range(members []Member, partitions map[uuid.UUID]int32) []Assignment {
	r := newRoster(members, partitions)
	cuts := make([]struct{ next, end, waiting int32 }, len(r.topics))
	for t, id := range r.topics {
		cuts[t].end = partitions[id]
	}
	for _, s := range r.subscriptions {
		for _, t := range s.topics {
			cuts[t].waiting += int32(len(s.members))
		}
	}

	assignments := emptyAssignments(len(members))
	for _, m := range r.order {
		for _, t := range r.subscriptions[r.subscribesAs[m]].topics {
			cut := &cuts[t]
			if cut.next == cut.end {
				continue
			}
			run := make([]int32, (cut.end-cut.next-1)/cut.waiting+1)
			for i := range run {
				run[i] = cut.next
				cut.next++
			}
			cut.waiting--
			assignments[m][r.topics[t]] = run
		}
	}
	return assignments
}
