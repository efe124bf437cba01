package telemetry

import (
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch"
)

// maxInstances is how many clients are held to their intervals. Others are served as if each request were their first.
const maxInstances = 16384

// An instance is where a client is in the protocol. As in Kafka, it starts afresh when any subscription changes, and
// ends with the connection that it began on. Its series do not, since some clients close a connection between pushes.
type instance struct {
	generation uint64 // of the subscriptions
	gone       *atomic.Bool
	expiry     time.Time

	last        time.Time // of the latest request that came in its turn
	mayPush     bool      // at once, since clients spread their first push around the interval
	mayAsk      bool      // at once, since its push was refused for what asking puts right
	terminating bool
}

func (i *instance) over(now time.Time) bool { return i.gone.Load() || !now.Before(i.expiry) }

func (r *Receiver) instanceLocked(c *call) *instance {
	known := r.instances[c.clientKey]
	if known == nil || known.over(c.now) || known.generation < c.generation {
		fresh := &instance{generation: c.generation, gone: c.gone}
		if known != nil || len(r.instances) < maxInstances {
			r.instances[c.clientKey] = fresh
		} else {
			r.untracked++
		}
		known = fresh
	}
	known.expiry = c.expiry()
	return known
}

// due allows for a client's clock, which may count whole milliseconds or run a little fast.
func (i *instance) due(c *call) bool { return c.now.Sub(i.last) >= c.interval-c.interval/100 }

func (i *instance) ask(c *call) *kerr.Error {
	switch {
	case i.due(c):
		i.last, i.mayPush = c.now, true
	case !i.mayAsk:
		return kerr.ThrottlingQuotaExceeded
	}
	i.mayAsk = false
	return nil
}

// push makes its checks in Kafka's order. One that comes in its turn uses the turn up, even if it is then refused.
func (i *instance) push(c *call, request *kmsg.PushTelemetryRequest, maxBytes int) *kerr.Error {
	terminated := i.terminating
	if i.terminating, i.mayAsk = request.Terminating, false; terminated {
		return kerr.InvalidRequest
	}
	if i.mayPush || i.due(c) {
		i.last, i.mayPush = c.now, false
	} else if !request.Terminating {
		return kerr.ThrottlingQuotaExceeded
	}
	switch codec := batch.Codec(request.CompressionType); {
	case request.SubscriptionID != c.id:
		i.mayAsk = true
		return kerr.UnknownSubscriptionID
	case codec < batch.None || codec > batch.Zstd:
		i.mayAsk = true
		return kerr.UnsupportedCompressionType
	case len(request.Metrics) > maxBytes:
		return kerr.TelemetryTooLarge
	}
	return nil
}
