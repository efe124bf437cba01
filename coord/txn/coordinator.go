// Package txn is the transaction coordinator. It keeps the state of each transactional id in __transaction_state, in
// Kafka's format, and ends transactions by having markers written to their partitions. It is a part of the broker,
// not a library.
package txn

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/headroom"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// maxIDBytes is what a record's key can hold.
	maxIDBytes = math.MaxInt16
	// answerTimeout bounds the wait for a commit or a producer id, well within the time that producers allow.
	answerTimeout = 5 * time.Second
)

// Options is what a coordinator needs.
type Options struct {
	Replicas *replica.Manager
	Brokers  *peer.Switchboard
	// NextProducerID returns an id that the cluster has never given out.
	NextProducerID func(context.Context) (int64, error)
	// WriteOffsetsMarker ends a transaction in a partition of the offsets topic, whose coordinator must see that.
	WriteOffsetsMarker func(ctx context.Context, partition, leaderEpoch int32, marker batch.Marker) error
	Room               *headroom.Room
	Logger             *slog.Logger
}

// Coordinator is one broker's part in transactions. Its methods may be called concurrently.
type Coordinator struct {
	options Options
	runtime *coord.Runtime[*machine]
	view    atomic.Pointer[view]
}

// A view is an image that is no older than any machine's.
type view struct {
	image    *meta.Image
	settings *config.Settings
	replaced chan struct{} // closed when there is a later view
}

// New returns a coordinator that leads nothing yet, and has it take the calls of other brokers.
func New(options Options) *Coordinator {
	c := &Coordinator{options: options}
	c.view.Store(&view{image: new(meta.Image), replaced: make(chan struct{})})
	c.runtime = coord.New(coord.Options[*machine]{
		Topic: meta.TransactionsTopic, Replicas: options.Replicas, Logger: options.Logger,
		New:       func(int32) *machine { return newMachine(options.Logger, c.deliver) },
		Footprint: (*machine).footprint, Room: options.Room,
	})
	peer.Enlist.Handle(options.Brokers, c.enlistHere)
	peer.WriteMarkers.Handle(options.Brokers, c.writeMarkers)
	return c
}

// Apply takes a change of metadata, after the replicas have.
func (c *Coordinator) Apply(delta *meta.Delta, settings *config.Settings) {
	close(c.view.Swap(&view{image: delta.Image, settings: settings, replaced: make(chan struct{})}).replaced)
	c.runtime.Apply(delta, settings)
}

// Close stops the coordinator. Its successor finishes the transactions that were completing.
func (c *Coordinator) Close() { c.runtime.Close() }

func nobody() batch.Producer { return batch.Producer{ID: noID, Epoch: -1} }

func (c *Coordinator) check(id string) error {
	if id == "" || len(id) > maxIDBytes {
		return wire.Errorf(kerr.InvalidRequest, "A transactional id must be 1 to %d bytes long.", maxIDBytes)
	}
	if err := c.view.Load().image.RequireLevel(meta.LevelCoordinators, "transactions"); err != nil {
		return wire.Errorf(kerr.CoordinatorNotAvailable, "%v", err)
	}
	return nil
}

// ask takes a request to its machine, which may hold it for a time.
func (c *Coordinator) ask(ctx context.Context, id string, hold time.Duration, r request) answer {
	if err := c.check(id); err != nil {
		return answer{err: err}
	}
	// The machine's timers stand still while its partition has too few replicas in sync.
	ctx, cancel := context.WithTimeout(ctx, hold+answerTimeout)
	defer cancel()
	a, err := coord.Await(ctx, c.runtime, id, func(m *machine, s *coord.Step, reply *coord.Reply[answer]) {
		m.serve(s, id, r, hold, reply)
	})
	if err != nil {
		return answer{err: err}
	}
	return a
}

// askWithID is ask for a request that may turn out to need a new producer id, and whose reply names a producer.
func (c *Coordinator) askWithID(ctx context.Context, id string, with func(unusedID int64) request) answer {
	a := c.ask(ctx, id, maxHold, with(noID))
	if errors.Is(a.err, errNeedsID) {
		fetching, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		// Producers retry on this code, whereas some take a timeout for fatal.
		a.err = kerr.CoordinatorLoadInProgress
		if unusedID, err := c.options.NextProducerID(fetching); err == nil {
			a = c.ask(ctx, id, maxHold, with(unusedID))
		}
	}
	if a.err != nil {
		a.producer = nobody()
	}
	return a
}

// codeOf gives an error as a request's version expects it.
func codeOf(err error, knowsFenced bool) int16 {
	if !knowsFenced && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	code, _ := wire.Status(err)
	return code
}
