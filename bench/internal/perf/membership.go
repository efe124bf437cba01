package perf

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A membership measures what Kafka's tool calls rebalance time: how long a group's member has held no partition.
type membership struct {
	mu         sync.Mutex
	joined     bool
	partitions int
	waited     time.Duration
	counted    time.Time // how far waited goes; zero until the first reading
}

func (m *membership) options() []kgo.Opt {
	return []kgo.Opt{
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, gained map[string][]int32) {
			m.change(gained, 1)
		}),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) { m.change(lost, -1) }),
		kgo.OnPartitionsRevoked(func(ctx context.Context, client *kgo.Client, revoked map[string][]int32) {
			m.change(revoked, -1)
			// If this fails, the next owner reads some records again, as it would after any consumer.
			_ = client.CommitUncommittedOffsets(ctx)
		}),
	}
}

func (m *membership) change(topics map[string][]int32, sign int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.countLocked(time.Now())
	m.joined = m.joined || sign > 0
	for _, partitions := range topics {
		m.partitions += sign * len(partitions)
	}
}

// read returns the time, and how much of the time since the first reading went into waiting.
func (m *membership) read() (now time.Time, waited time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now = time.Now()
	m.countLocked(now)
	return now, m.waited
}

func (m *membership) countLocked(now time.Time) {
	if m.partitions == 0 && !m.counted.IsZero() {
		m.waited += now.Sub(m.counted)
	}
	m.counted = now
}

func (m *membership) hasJoined() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.joined
}
