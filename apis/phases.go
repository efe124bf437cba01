package apis

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/replica"
)

// trace is what a request notes of its way. Produce and Fetch fill it from clock reads that they make anyway.
type trace struct {
	// held is how long it was put off before it began, for an authorizer or for a topic to become known.
	held time.Duration
	// queued is its later wait for a worker or its loop, and remote that for replicas, records or a group's members.
	queued, remote time.Duration
	parkedAt       time.Time
	// topic and partition are those that it last waited for, or else its first. The topic is nil if it has none.
	topic     *replica.Topic
	partition int32
}

// phases add up to the time from reading a request until its reply is ready to be sent.
type phases struct{ queue, local, remote time.Duration }

func (p phases) total() time.Duration { return p.queue + p.local + p.remote }

// answered counts a request whose reply is ready.
func (r *request) answered(now time.Time) {
	took := phases{queue: r.held + r.queued, local: now.Sub(r.began) - r.queued - r.remote, remote: r.remote}
	stats := r.route.stats[min(r.Version, r.route.last)]()
	stats.count.Inc()
	stats.observe(took, now)
	r.from.server.diagnostics.Requests.note(r, took, now)
}

// unwanted is the time that the client has not asked to wait.
func (r *request) unwanted(took phases) time.Duration {
	if r.route.key == kmsg.Produce {
		return took.total()
	}
	return took.queue + took.local
}
