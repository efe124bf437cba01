package replica

import (
	"fmt"
	"slices"
	"sync/atomic"
)

type counts struct {
	isrShrinks, isrExpands, bytesIn, bytesOut atomic.Int64
}

// Stats is a broker's replication at one moment. The figures about ISRs and reassignments are of what it leads.
type Stats struct {
	Partitions, Leaders, Offline                        int
	UnderReplicated, UnderMinISR, AtMinISR, Reassigning int
	ISRShrinks, ISRExpands, BytesIn, BytesOut           int64
	// MaxLag is the most records that any follower of this broker is behind.
	MaxLag int64
}

// Stats returns the current figures.
func (m *Manager) Stats() Stats {
	stats := Stats{
		ISRShrinks: m.counts.isrShrinks.Load(), ISRExpands: m.counts.isrExpands.Load(),
		BytesIn: m.counts.bytesIn.Load(), BytesOut: m.counts.bytesOut.Load(),
	}
	count := func(counter *int, condition bool) {
		if condition {
			*counter++
		}
	}
	for _, topic := range m.Topics() {
		for _, p := range topic.Replicas() {
			r := p.role.Load()
			stats.Partitions++
			count(&stats.Offline, p.failed())
			count(&stats.Leaders, r.leads)
			count(&stats.UnderReplicated, r.leads && r.underReplicated())
			count(&stats.UnderMinISR, r.leads && r.underMinISR())
			count(&stats.AtMinISR, r.leads && len(r.ISR) == int(r.MinISR))
			count(&stats.Reassigning, r.leads && len(r.Adding)+len(r.Removing) > 0)
			stats.MaxLag = max(stats.MaxLag, p.maxLag())
		}
	}
	return stats
}

func (p *Partition) maxLag() (lag int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.followers {
		if f.end >= 0 {
			lag = max(lag, p.Log().End()-f.end)
		}
	}
	return lag
}

// InSync names a partition that has a leader and whose ISR this broker has yet to get back into. A replica that is
// only being added, or is offline, is not waited for.
func (m *Manager) InSync() error {
	for _, topic := range m.Topics() {
		for index, p := range topic.Replicas() {
			r, self := p.role.Load(), m.options.NodeID
			if r.Leader >= 0 && !slices.Contains(r.ISR, self) && !slices.Contains(r.Adding, self) && !p.failed() && !p.isOffline(r) {
				return fmt.Errorf("partition %s-%d is still catching up", topic.Name, index)
			}
		}
	}
	return nil
}
