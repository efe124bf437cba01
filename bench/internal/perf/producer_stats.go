package perf

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// producerStats counts acknowledged records, and prints a progress line after each interval.
type producerStats struct {
	progress io.Writer
	warmup   int64
	interval time.Duration

	mu                              sync.Mutex
	start, steadyStart, windowStart time.Time
	total, steady                   *distribution
	window                          tally
	// finished keeps records that are acknowledged after a failure from printing over the result.
	finished bool
}

func newProducerStats(progress io.Writer, warmup int64, interval time.Duration) *producerStats {
	if warmup > 0 {
		fmt.Fprintf(progress,
			"Warmup first %d records. Steady state results will print after the complete test summary.\n", warmup)
	}
	s := &producerStats{progress: progress, warmup: warmup, interval: interval}
	s.total, s.steady = newDistribution(), newDistribution()
	s.start = time.Now()
	s.windowStart = s.start
	return s
}

func (s *producerStats) startSteadyState(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.steadyStart = now; s.warmup > 0 {
		fmt.Fprintln(s.progress, "In steady state.")
	}
}

func (s *producerStats) add(index int64, bytes int, sent time.Time) {
	latency := time.Since(sent)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total.add(bytes, latency)
	s.window.add(bytes, latency)
	if s.warmup > 0 && index >= s.warmup {
		s.steady.add(bytes, latency)
	}
	if elapsed := sent.Sub(s.windowStart) + latency; elapsed >= s.interval && !s.finished {
		moved := newVolume(s.window.records, s.window.bytes, elapsed)
		fmt.Fprintf(s.progress,
			"%d records sent, %.1f records/sec (%.2f MB/sec), %.1f ms avg latency, %.1f ms max latency.\n",
			moved.Records, moved.RecordsPerSecond, moved.MBPerSecond,
			s.window.meanMicros()/1000, s.window.longest.Seconds()*1000)
		s.window, s.windowStart = tally{}, s.windowStart.Add(elapsed)
	}
}

type producerPhase struct {
	volume
	Latency percentiles `json:"latency_us"`
}

type producerResult struct {
	producerPhase
	SteadyState *producerPhase `json:"steady_state,omitempty"`
	Metrics     metrics        `json:"metrics,omitempty"`
	ending
}

func (s *producerStats) result() producerResult {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished = true
	now := time.Now()
	phase := func(d *distribution, start time.Time) producerPhase {
		return producerPhase{newVolume(d.records, d.bytes, now.Sub(start)), d.percentiles()}
	}
	result := producerResult{producerPhase: phase(s.total, s.start)}
	if s.steady.records > 0 {
		result.SteadyState = new(phase(s.steady, s.steadyStart))
	}
	return result
}

// text ends with Kafka's lines, since scripts read the last one.
func (r producerResult) text() string {
	if r.SteadyState == nil {
		return r.Latency.line("Latency") + r.summary("")
	}
	return r.Latency.line("Latency") + r.SteadyState.Latency.line("Steady latency") +
		r.summary("") + r.SteadyState.summary(" steady state")
}

func (p producerPhase) summary(kind string) string {
	l := p.Latency
	return fmt.Sprintf("%d%s records sent, %f records/sec (%.2f MB/sec), %.2f ms avg latency, %.2f ms max latency, "+
		"%d ms 50th, %d ms 95th, %d ms 99th, %d ms 99.9th.\n",
		p.Records, kind, p.RecordsPerSecond, p.MBPerSecond, l.Mean/1000, float64(l.Max)/1000,
		l.P50/1000, l.P95/1000, l.P99/1000, l.P999/1000)
}
