// Package logging makes a node's logger: text or JSON, with repeats held back.
package logging

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"time"
)

// A warning or an error is logged at most burst times in a window.
const (
	window = 10 * time.Second
	burst  = 10
	// maxMessages is how many are counted. They should be constants, so only one that holds a name can reach this.
	maxMessages = 4096
)

// New returns a logger whose level can be changed while it runs.
func New(to io.Writer, asJSON bool, level slog.Leveler) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	var handler slog.Handler = slog.NewTextHandler(to, options)
	if asJSON {
		handler = slog.NewJSONHandler(to, options)
	}
	return slog.New(limiter{handler, &repeats{byMessage: map[string]*tally{}}})
}

type limiter struct {
	slog.Handler
	repeats *repeats
}

type repeats struct {
	mu        sync.Mutex
	byMessage map[string]*tally
}

type tally struct {
	since              time.Time
	logged, suppressed int
}

// admit reports whether a message may be logged, and how many like it were not since the last that was.
func (r *repeats) admit(message string, now time.Time) (ok bool, suppressed int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.byMessage[message]
	if t == nil {
		if len(r.byMessage) >= maxMessages {
			clear(r.byMessage)
		}
		t = new(tally)
		r.byMessage[message] = t
	}
	if now.Sub(t.since) >= window {
		suppressed, *t = t.suppressed, tally{since: now}
	}
	if t.logged == burst {
		t.suppressed++
		return false, 0
	}
	t.logged++
	return true, suppressed
}

func (l limiter) Handle(ctx context.Context, record slog.Record) error {
	if record.Level >= slog.LevelWarn {
		ok, suppressed := l.repeats.admit(record.Message, record.Time)
		if !ok {
			return nil
		}
		if suppressed > 0 {
			record.AddAttrs(slog.Int("suppressed", suppressed))
		}
	}
	return l.Handler.Handle(ctx, record)
}

func (l limiter) WithAttrs(attrs []slog.Attr) slog.Handler {
	return limiter{l.Handler.WithAttrs(attrs), l.repeats}
}

func (l limiter) WithGroup(name string) slog.Handler {
	return limiter{l.Handler.WithGroup(name), l.repeats}
}
