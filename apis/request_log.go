package apis

import (
	"context"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/klamm-io/klamm/internal/timing"
)

// When a disk stalls every request is slow, and an event loop has no time to log them all.
const slowLinesPerSecond, slowLinesAtOnce = 2, 20

// RequestLog keeps the times of the phases of a node's requests. It logs those that are slow, and at debug level all.
type RequestLog struct {
	queue, local, remote timing.Family

	logger    *slog.Logger
	slowFrom  atomic.Int64 // a time.Duration
	allowance *rate.Limiter
	unlogged  atomic.Int64
}

// NewRequestLog is given the family of the requests' total times.
func NewRequestLog(logger *slog.Logger, slowFrom time.Duration, totals *timing.Family) *RequestLog {
	l := &RequestLog{logger: logger, allowance: rate.NewLimiter(slowLinesPerSecond, slowLinesAtOnce)}
	l.queue.PartOf, l.local.PartOf, l.remote.PartOf = totals, totals, totals
	l.SetSlow(slowFrom)
	return l
}

// SetSlow says from when on a request is slow.
func (l *RequestLog) SetSlow(from time.Duration) { l.slowFrom.Store(int64(from)) }

// WriteMetrics writes the phases under Kafka's names.
func (l *RequestLog) WriteMetrics(w io.Writer) {
	l.queue.WriteMillis(w, "kafka_network_requestmetrics_requestqueuetimems", "request")
	l.local.WriteMillis(w, "kafka_network_requestmetrics_localtimems", "request")
	l.remote.WriteMillis(w, "kafka_network_requestmetrics_remotetimems", "request")
}

// requestTimes is the summaries of one API.
type requestTimes struct{ total, queue, local, remote *timing.Summary }

func (l *RequestLog) timesOf(api string) requestTimes {
	return requestTimes{l.local.PartOf.Summary(api), l.queue.Summary(api), l.local.Summary(api), l.remote.Summary(api)}
}

func (t *requestTimes) observe(took phases, now time.Time) {
	t.total.Observe(took.total(), now)
	t.queue.ObservePart(took.queue, now)
	t.local.ObservePart(took.local, now)
	t.remote.ObservePart(took.remote, now)
}

func (l *RequestLog) note(r *request, took phases, now time.Time) {
	slow := r.unwanted(took) >= time.Duration(l.slowFrom.Load())
	switch {
	case slow && l.allowance.AllowN(now, 1):
		l.write(slog.LevelInfo, "A request was slow", r, took, l.unlogged.Swap(0))
	case l.logger.Enabled(context.Background(), slog.LevelDebug):
		l.write(slog.LevelDebug, "Answered a request", r, took, 0)
	case slow:
		l.unlogged.Add(1)
	}
}

// write leaves out the request's content, which may be records or a password.
func (l *RequestLog) write(level slog.Level, message string, r *request, took phases, unlogged int64) {
	millis := func(key string, d time.Duration) slog.Attr { return slog.Float64(key, float64(d.Microseconds())/1e3) }
	who := r.from.presence.who.Load()
	attrs := []slog.Attr{
		slog.String("request", r.route.name), slog.Int("version", int(r.Version)),
		millis("total_ms", took.total()), millis("queue_ms", took.queue), millis("local_ms", took.local),
		millis("remote_ms", took.remote),
		slog.String("client", r.from.conn.Remote().String()), slog.String("principal", who.principal()),
		slog.String("client_id", who.clientID), slog.Int("correlation_id", int(r.CorrelationID)),
	}
	if r.topic != nil {
		attrs = append(attrs, slog.String("topic", r.topic.Name), slog.Int("partition", int(r.partition)))
	}
	if unlogged > 0 {
		attrs = append(attrs, slog.Int64("unlogged", unlogged))
	}
	l.logger.LogAttrs(context.Background(), level, message, attrs...)
}
