package controller

import (
	"slices"

	"github.com/klamm-io/klamm/internal/meta"
)

// A spread deals replicas out to brokers. Leaders take turns. Each follower goes to the rack that holds the fewest of
// the partition's replicas, and there to the broker that has been dealt the fewest.
type spread struct {
	up []*meta.Broker
	// down is used only when too few are up, so that a topic can be created during a rolling restart.
	down  []*meta.Broker
	dealt map[int32]int // followers
	// successions counts pairs of first and second replicas, so that a dead broker's load goes to many others.
	successions map[[2]int32]int
}

func newSpread(brokers []*meta.Broker) *spread {
	s := &spread{dealt: map[int32]int{}, successions: map[[2]int32]int{}}
	for _, broker := range brokers {
		switch {
		case broker.Cordoned:
		case broker.Active():
			s.up = append(s.up, broker)
		default:
			s.down = append(s.down, broker)
		}
	}
	return s
}

// deal returns the replicas of the cluster's nth partition.
func (s *spread) deal(n, factor int) []int32 {
	leader := s.up[n%len(s.up)]
	chosen := []*meta.Broker{leader}
	// The search starts elsewhere each round, so that small topics differ too.
	start := n + 1 + n/len(s.up)%max(len(s.up)-1, 1)
	for len(chosen) < factor {
		from := s.up
		if len(chosen) >= len(s.up) {
			from = s.down
		}
		chosen = append(chosen, s.follower(from, start, chosen))
	}
	replicas := make([]int32, factor)
	for i, broker := range chosen {
		replicas[i] = broker.ID
	}
	return replicas
}

func (s *spread) follower(from []*meta.Broker, start int, chosen []*meta.Broker) (best *meta.Broker) {
	var lowest [3]int
	for i := range from {
		broker := from[(start+i)%len(from)]
		if cost := s.cost(broker, chosen); !slices.Contains(chosen, broker) &&
			(best == nil || slices.Compare(cost[:], lowest[:]) < 0) {
			best, lowest = broker, cost
		}
	}
	if s.dealt[best.ID]++; len(chosen) == 1 {
		s.successions[[2]int32{chosen[0].ID, best.ID}]++
	}
	return best
}

// cost is what speaks against a broker as the next replica, weightiest first.
func (s *spread) cost(broker *meta.Broker, chosen []*meta.Broker) [3]int {
	sameRack, successions := 0, 0
	for _, other := range chosen {
		if other.Rack == broker.Rack {
			sameRack++
		}
	}
	if len(chosen) == 1 {
		successions = s.successions[[2]int32{chosen[0].ID, broker.ID}]
	}
	return [3]int{sameRack, successions, s.dealt[broker.ID]}
}
