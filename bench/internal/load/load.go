// Package load drives any Kafka cluster with ready-made batches, at a small part of what they cost the brokers.
package load

import (
	"cmp"
	"crypto/tls"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Target is a cluster, and where its load comes from.
type Target struct {
	Bootstrap []string
	TLS       *tls.Config
	// Agents are the host:port of load hosts that run ServeAgent. With none, this process makes the load.
	Agents     []string
	AgentToken string
	// Timeout is how long a broker may keep the load waiting. 0 is 30 s.
	Timeout time.Duration

	// BrokerCPU, if set, is the processor time of all brokers so far.
	BrokerCPU func() time.Duration
	// Evict, if set, writes the brokers' logs to disk and drops them from the page cache.
	// Without it, a backlog is cold only if it is larger than the brokers' memory.
	Evict func() error
}

func (t Target) timeout() time.Duration { return cmp.Or(t.Timeout, 30*time.Second) }

// Phase is one timed stretch of a case.
type Phase struct {
	Duration time.Duration
	// Rate is the records a second offered in all. 0 is as fast as it goes, until the case's MaxBytes.
	Rate float64
	// Undisturbed leaves out the drain of a case that has one.
	Undisturbed bool
	// Verify reads back what the phase wrote or read, after the clock has stopped.
	Verify bool
}

// Counts is the traffic of producers or, in a case without any, of readers.
type Counts struct {
	Records, Requests int64
	// Bytes are those of whole batches as they travel, once each.
	Bytes int64
	// Timeline is the records of each second. The last is of part of a second.
	Timeline []int64
}

func (c *Counts) count(at time.Duration, records, bytes int64) {
	c.Records, c.Requests, c.Bytes = c.Records+records, c.Requests+1, c.Bytes+bytes
	c.addAt(int(at/time.Second), records)
}

func (c *Counts) addAt(second int, records int64) {
	for len(c.Timeline) <= second {
		c.Timeline = append(c.Timeline, 0)
	}
	c.Timeline[second] += records
}

func (c *Counts) add(other Counts) {
	c.Records, c.Requests, c.Bytes = c.Records+other.Records, c.Requests+other.Requests, c.Bytes+other.Bytes
	for second, records := range other.Timeline {
		c.addAt(second, records)
	}
}

// Result is what a phase measured.
type Result struct {
	Counts
	// Wall and BrokerCPU run until every record is on all replicas, and with every consumer.
	Wall, BrokerCPU time.Duration
	// Latency is in microseconds. At a fixed rate it runs from the time at which a request was due until the reply or,
	// if the case has consumers, until each has the batch. When saturating, it runs from the send until the reply.
	Latency *hdrhistogram.Histogram

	// Consumed is the records that consumers received, over all groups.
	Consumed int64
	// DrainedBytes were read from a cold backlog.
	DrainedBytes int64
	// Deleted is the records that retention removed during the phase.
	Deleted int64
}

// Percentile returns the latency at a percentile, such as 99.9.
func (r Result) Percentile(percentile float64) time.Duration {
	return time.Duration(r.Latency.ValueAtQuantile(percentile)) * time.Microsecond
}

func newHistogram() *hdrhistogram.Histogram {
	return hdrhistogram.New(1, time.Hour.Microseconds(), 3)
}

func record(h *hdrhistogram.Histogram, latency time.Duration) {
	_ = h.RecordValue(min(max(latency, 0), time.Hour).Microseconds()) // it is within the range
}
