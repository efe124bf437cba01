package replica

import (
	"maps"
	"slices"
	"sync"

	"github.com/klamm-io/klamm/internal/await"
)

// partitionSet is a set that one goroutine works on and any may add to.
type partitionSet struct {
	grown chan struct{}

	mu      sync.Mutex // taken after a partition's
	members map[*Partition]struct{}
}

func (s *partitionSet) set(p *Partition, member bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, was := s.members[p]; !member {
		delete(s.members, p)
	} else if !was {
		s.members[p] = struct{}{}
		await.Signal(s.grown)
	}
}

func (s *partitionSet) all() []*Partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.members))
}
