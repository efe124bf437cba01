package perf

import (
	"fmt"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// longestLatency is the top of a histogram; longer times count as this in percentiles.
const longestLatency = time.Hour

// A tally sums up records and their latencies.
type tally struct {
	records, bytes int64
	// totalMicros is a float because nanoseconds of queueing overflow an integer within a long run.
	totalMicros float64
	longest     time.Duration
}

func (t *tally) add(bytes int, latency time.Duration) {
	t.records++
	t.bytes += int64(bytes)
	t.totalMicros += float64(latency) / float64(time.Microsecond)
	t.longest = max(t.longest, latency)
}

func (t *tally) meanMicros() float64 { return ratio(t.totalMicros, float64(t.records)) }

// A distribution is a tally that also knows its percentiles, to three significant digits.
type distribution struct {
	tally
	histogram *hdrhistogram.Histogram
}

func newDistribution() *distribution {
	return &distribution{histogram: hdrhistogram.New(1, longestLatency.Microseconds(), 3)}
}

func (d *distribution) add(bytes int, latency time.Duration) {
	d.tally.add(bytes, latency)
	_ = d.histogram.RecordValue(min(latency, longestLatency).Microseconds()) // It fails only out of range.
}

// percentiles are in microseconds.
type percentiles struct {
	Mean  float64 `json:"mean"`
	P50   int64   `json:"p50"`
	P95   int64   `json:"p95"`
	P99   int64   `json:"p99"`
	P999  int64   `json:"p99_9"`
	P9999 int64   `json:"p99_99"`
	Max   int64   `json:"max"`
}

func (d *distribution) percentiles() percentiles {
	longest := d.longest.Microseconds()
	// The histogram answers with the top of a bucket, which can lie above every value seen.
	at := func(percent float64) int64 { return min(d.histogram.ValueAtQuantile(percent), longest) }
	return percentiles{d.meanMicros(), at(50), at(95), at(99), at(99.9), at(99.99), longest}
}

// line shares no word with Kafka's lines that scripts search for, such as "50th".
func (p percentiles) line(subject string) string {
	return fmt.Sprintf("%s in microseconds: mean=%.1f p50=%d p95=%d p99=%d p99.9=%d p99.99=%d max=%d\n",
		subject, p.Mean, p.P50, p.P95, p.P99, p.P999, p.P9999, p.Max)
}
