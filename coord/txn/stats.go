package txn

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
)

// Stats describes the transactional ids that this broker coordinates.
type Stats struct {
	// ByState counts them under the names that ListTransactions uses. It has every state that can occur.
	ByState map[string]int
	// OldestOpen is the age of the oldest transaction that has not completed.
	OldestOpen time.Duration
	// Active and Loading count the partitions of the state topic.
	Active, Loading int
}

// Stats waits for no commit, and leaves out the partitions that are loading.
func (c *Coordinator) Stats() Stats {
	var counts [storedStates]int
	stats := Stats{ByState: map[string]int{}}
	stats.Active, stats.Loading = c.runtime.Stats()
	c.runtime.Inspect(func(m *machine, s *coord.Step) {
		for state, count := range m.counts {
			counts[state] += count
		}
		for t := range m.open {
			stats.OldestOpen = max(stats.OldestOpen, age(s.Now, t.StartTimestamp))
		}
	})
	for state, count := range counts {
		stats.ByState[kmsg.TransactionState(state).String()] = count
	}
	return stats
}
