package perf

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// traffic is a client hook that measures the requests of one API, and the batches they carry.
type traffic struct {
	api kmsg.Key

	mu                          sync.Mutex
	requests                    *distribution
	sent, received              int64
	batches, records            int64
	plainBytes, compressedBytes int64
}

func newTraffic(api kmsg.Key) *traffic { return &traffic{api: api, requests: newDistribution()} }

func (t *traffic) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, exchange kgo.BrokerE2E) {
	if key != t.api.Int16() || exchange.Err() != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests.add(0, exchange.DurationE2E())
	t.sent += int64(exchange.BytesWritten)
	t.received += int64(exchange.BytesRead)
}

func (t *traffic) OnProduceBatchWritten(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.ProduceBatchMetrics) {
	t.addBatch(batch.NumRecords, batch.UncompressedBytes, batch.CompressedBytes)
}

func (t *traffic) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	t.addBatch(batch.NumRecords, batch.UncompressedBytes, batch.CompressedBytes)
}

func (t *traffic) addBatch(records, plainBytes, compressedBytes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.batches++
	t.records += int64(records)
	t.plainBytes += int64(plainBytes)
	t.compressedBytes += int64(compressedBytes)
}

func (t *traffic) latency() percentiles {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.requests.percentiles()
}

// metrics are named as the Java client names them.
type metrics map[string]float64

func (t *traffic) metrics() metrics {
	latency := t.latency()
	t.mu.Lock()
	defer t.mu.Unlock()
	return metrics{
		"request-total":           float64(t.requests.records),
		"request-latency-avg":     latency.Mean / 1000,
		"request-latency-max":     float64(latency.Max) / 1000,
		"outgoing-byte-total":     float64(t.sent),
		"incoming-byte-total":     float64(t.received),
		"records-per-request-avg": ratio(float64(t.records), float64(t.requests.records)),
		"batch-size-avg":          ratio(float64(t.compressedBytes), float64(t.batches)),
		"compression-rate-avg":    ratio(float64(t.compressedBytes), float64(t.plainBytes)),
	}
}

// table lays metrics out as Kafka's --print-metrics does. Without metrics it is empty.
func (m metrics) table(group, clientID string) string {
	if len(m) == 0 {
		return ""
	}
	label := func(name string) string { return fmt.Sprintf("%s:%s:{client-id=%s}", group, name, clientID) }
	names, width := slices.Sorted(maps.Keys(m)), 0
	for _, name := range names {
		width = max(width, len(label(name)))
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n%-*s   Value\n", width, "Metric Name")
	for _, name := range names {
		fmt.Fprintf(&text, "%-*s : %.3f\n", width, label(name), m[name])
	}
	return text.String()
}
