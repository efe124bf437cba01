package load

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"golang.org/x/sync/errgroup"
)

// traffic makes the requests of one connection, and reads their replies.
type traffic interface {
	// request queues the next request, unless none is left. It returns the bytes that the request will store.
	request(now time.Time) (bytes int, ok bool)
	// response reads the next reply, whose request was due at that time of the phase.
	response(due time.Duration) (records, bytes int64, err error)
}

// lane keeps the traffic of one connection going, with several requests in flight.
type lane struct {
	*conn
	traffic
	inFlight int
	// interval is the time between requests at a fixed rate.
	interval time.Duration

	counts  Counts
	latency *hdrhistogram.Histogram
}

// schedule is what the lanes of one host share.
type schedule struct {
	start    time.Time
	duration time.Duration
	// budget is the bytes left to write when saturating.
	budget atomic.Int64
	// spin is how long before a request is due its lane wakes, since waking takes about that long.
	spin time.Duration
	// Requests due before countFrom or after countUntil are left out of the latencies.
	countFrom  time.Duration
	countUntil atomic.Int64
}

func (s *schedule) counts(due time.Duration) bool {
	return due >= s.countFrom && int64(due) <= s.countUntil.Load()
}

// saturate sends whatever the window allows in one write, and then reads every reply that has come.
func (l *lane) saturate(s *schedule) error {
	sentAt := make([]time.Duration, l.inFlight)
	sent, answered := 0, 0
	for {
		now := time.Now()
		at := now.Sub(s.start)
		// Every lane sends once, however short the phase.
		for sent-answered < l.inFlight && (sent == 0 || at < s.duration && s.budget.Load() > 0) {
			bytes, ok := l.request(now)
			if !ok {
				break
			}
			s.budget.Add(-int64(bytes))
			sentAt[sent%l.inFlight] = at
			sent++
		}
		if err := l.out.Flush(); err != nil || sent == answered {
			return l.blame(err)
		}
		for more := true; more; more = answered < sent && l.hasReply() {
			if err := l.receive(s, sentAt[answered%l.inFlight]); err != nil {
				return err
			}
			answered++
		}
	}
}

func (l *lane) receive(s *schedule, due time.Duration) error {
	records, bytes, err := l.response(due)
	if err != nil {
		return l.blame(err)
	}
	at := time.Since(s.start)
	l.counts.count(at, records, bytes)
	if s.counts(due) {
		record(l.latency, at-due)
	}
	return nil
}

// pace sends each request when it is due, the first at that time of the phase. One that finds the window full waits,
// and its latency includes the wait.
func (l *lane) pace(ctx context.Context, s *schedule, first time.Duration) error {
	window, dues := make(chan struct{}, l.inFlight), make(chan time.Duration, l.inFlight)
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error {
		for due := range dues {
			if err := l.receive(s, due); err != nil {
				return err
			}
			<-window
		}
		return nil
	})
	both.Go(func() error {
		defer close(dues)
		return l.sendPaced(ctx, s, first, window, dues)
	})
	return both.Wait()
}

func (l *lane) sendPaced(
	ctx context.Context, s *schedule, first time.Duration, window chan<- struct{}, dues chan<- time.Duration,
) error {
	clock, err := newAlarm(ctx)
	if err != nil {
		return err
	}
	defer clock.close()
	for due := first; due < s.duration; due += l.interval {
		select {
		case window <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		if left := due - s.spin - time.Since(s.start); left > 0 {
			if err := clock.sleep(left); err != nil {
				return err
			}
		}
		now := time.Now()
		for now.Sub(s.start) < due {
			now = time.Now()
		}
		if now.Sub(s.start) > s.duration+l.timeout {
			return l.blame(fmt.Errorf("timed out %v behind the offered rate", now.Sub(s.start)-due))
		}
		l.request(now)
		if err := l.out.Flush(); err != nil {
			return l.blame(err)
		}
		dues <- due
	}
	return nil
}
