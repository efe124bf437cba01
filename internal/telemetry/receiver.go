// Package telemetry takes the metrics that clients push to a broker (KIP-714), and shows them in Prometheus's format.
//
// It has no goroutine and no timer: requests and scrapes clear away what has expired.
package telemetry

import (
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
)

const (
	// maxPushBytes caps telemetry.max.bytes, well below the largest request that is read.
	maxPushBytes = 4 << 20
	// A client that is silent for three of its intervals is forgotten, but not before minSilence.
	minSilence    = time.Minute
	sweepInterval = 10 * time.Second
)

// codecs are in the order in which clients should prefer them.
var codecs = []int8{int8(batch.Zstd), int8(batch.LZ4), int8(batch.Gzip), int8(batch.Snappy)}

// View is a node's copy of the metadata.
type View interface {
	Image() *meta.Image
	Settings() *config.Settings
}

// Client is who sent a request.
type Client struct {
	Principal, ID                 string
	SoftwareName, SoftwareVersion string
	Address                       netip.AddrPort
	// Gone is set when its connection closes.
	Gone *atomic.Bool
}

// clientKey includes the principal, so that one who has seen an instance id cannot speak for it.
type clientKey struct {
	principal string
	instance  uuid.UUID
}

// Receiver is one broker's side of the protocol. Its methods may be called concurrently, and may block.
type Receiver struct {
	view     View
	maxBytes int
	expander *batch.Validator // its own, so that no produce waits for a push

	mu            sync.Mutex
	subscriptions *subscriptions
	instances     map[clientKey]*instance
	store         store
	sweptAt       time.Time
	untracked     int64
	refusals      map[*kerr.Error]int64
}

// NewReceiver returns a receiver that knows no client.
func NewReceiver(view View) *Receiver {
	maxBytes := min(view.Settings().Broker.MaxTelemetryBytes, maxPushBytes)
	return &Receiver{
		view: view, maxBytes: maxBytes, expander: batch.NewValidator(maxBytes), subscriptions: new(subscriptions),
		instances: map[clientKey]*instance{}, store: store{reports: map[clientKey]*report{}},
		refusals: map[*kerr.Error]int64{},
	}
}

// A call is one request, with what the subscriptions ask of its client.
type call struct {
	clientKey
	demand
	facts config.ClientFacts
	gone  *atomic.Bool
	now   time.Time
}

func (c *call) expiry() time.Time { return c.now.Add(max(minSilence, 3*c.interval)) }

func (r *Receiver) begin(client Client, id uuid.UUID) *call {
	c := &call{clientKey: clientKey{Clip(client.Principal), id}, facts: client.facts(id), gone: client.Gone, now: time.Now()}
	r.mu.Lock()
	r.subscriptions = r.subscriptions.follow(r.view.Image())
	current := r.subscriptions
	if c.now.Sub(r.sweptAt) >= sweepInterval {
		r.sweepLocked(c.now)
	}
	r.mu.Unlock()
	c.demand = current.demandOf(&c.facts)
	return c
}

func (r *Receiver) sweepLocked(now time.Time) {
	r.sweptAt = now
	for key, known := range r.instances {
		if known.over(now) {
			delete(r.instances, key)
		}
	}
	r.store.expire(now)
}

// GetSubscriptions tells a client what to push, and gives it an instance id if it has none.
func (r *Receiver) GetSubscriptions(
	client Client, request *kmsg.GetTelemetrySubscriptionsRequest,
) *kmsg.GetTelemetrySubscriptionsResponse {
	id := uuid.UUID(request.ClientInstanceID)
	if id.IsZero() {
		id = uuid.New()
	}
	c := r.begin(client, id)
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(c.metrics) == 0 { // it will push no more
		r.store.remove(c.clientKey)
	}
	if refusal := r.instanceLocked(c).ask(c); refusal != nil {
		return &kmsg.GetTelemetrySubscriptionsResponse{ErrorCode: r.refuseLocked(refusal)}
	}
	return &kmsg.GetTelemetrySubscriptionsResponse{
		ClientInstanceID: id, SubscriptionID: c.id, RequestedMetrics: c.metrics, AcceptedCompressionTypes: codecs,
		PushIntervalMillis: int32(c.interval.Milliseconds()), TelemetryMaxBytes: int32(r.maxBytes), DeltaTemporality: true,
	}
}

// Push takes a client's metrics. Those that are not shown are counted, and are no error: a client that is told of one
// stops pushing for good.
func (r *Receiver) Push(client Client, request *kmsg.PushTelemetryRequest) *kmsg.PushTelemetryResponse {
	refusal := kerr.InvalidRequest
	if id := uuid.UUID(request.ClientInstanceID); !id.IsZero() && id != (uuid.UUID{15: 1}) { // Kafka reserves both
		refusal = r.push(r.begin(client, id), request)
	}
	if refusal == nil {
		return new(kmsg.PushTelemetryResponse)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return &kmsg.PushTelemetryResponse{ErrorCode: r.refuseLocked(refusal)}
}

func (r *Receiver) push(c *call, request *kmsg.PushTelemetryRequest) *kerr.Error {
	r.mu.Lock()
	refusal := r.instanceLocked(c).push(c, request, r.maxBytes)
	if request.Terminating {
		r.store.remove(c.clientKey)
	}
	r.mu.Unlock()
	if refusal != nil {
		return refusal
	}
	pushed := newHarvest(c)
	if len(request.Metrics) > 0 {
		if err := r.expander.Expand(batch.Codec(request.CompressionType), request.Metrics, pushed.read); err != nil {
			return kerr.InvalidRecord // as in Kafka, also for one that is too large uncompressed
		}
	}
	if !request.Terminating {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.store.put(c, pushed)
	}
	return nil
}

func (r *Receiver) refuseLocked(refusal *kerr.Error) int16 {
	r.refusals[refusal]++
	return refusal.Code
}
