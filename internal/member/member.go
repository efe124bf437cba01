// Package member is a broker's membership of its cluster: it registers, sends heartbeats, follows the metadata log,
// and hands over before it stops. Start does the first, and runs sendHeartbeats and follow until Close.
package member

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
)

var errClosed = errors.New("the broker is stopping")

// Options is what a member needs.
type Options struct {
	Settings   *config.Settings // without dynamic ones
	Controller *peer.Client
	// Registration holds what the settings do not say: ClusterID, Endpoints, Directories and PreviousEpoch.
	Registration peer.Registration
	Broker       Broker
	Logger       *slog.Logger
}

// Broker is the rest of the broker, as its membership drives it.
type Broker interface {
	// Begin comes once the broker is registered, before the first Apply.
	Begin(epoch int64)
	// Apply is given each change before Image shows it, one call at a time. The first lists every topic as changed.
	// The settings are the same pointer until a dynamic broker setting changes.
	Apply(*meta.Delta, *config.Settings)
	// SetIsolated says whether a session timeout has passed with no answer from an active controller.
	SetIsolated(bool)
	// SetLease gives the time until which the broker may assume that it still leads what its metadata says.
	SetLease(until time.Time)
	// Stalled is how long the slowest event loop or disk has been stuck. It must not wait for either.
	Stalled() time.Duration
}

// Member is one run of a broker. Its methods may be called concurrently.
type Member struct {
	options     Options
	run         peer.Run
	current     atomic.Pointer[view]
	producerIDs chan peer.ProducerIDs // holds the unused ids, while nobody is taking one

	contact  atomic.Pointer[contact]
	news     chan struct{} // asks for heartbeats at once
	stopping atomic.Bool

	running context.Context // its cause says why the run is over
	end     context.CancelCauseFunc
	workers sync.WaitGroup
}

// Start registers the broker and returns once it has applied the metadata up to that point. It is still fenced then.
// The context bounds only the start.
func Start(ctx context.Context, options Options) (*Member, error) {
	registered, err := register(ctx, options)
	if err != nil {
		return nil, err
	}
	m := &Member{
		options:     options,
		run:         peer.Run{ID: options.Settings.Broker.NodeID, Epoch: registered.Epoch},
		producerIDs: make(chan peer.ProducerIDs, 1),
		news:        make(chan struct{}, 1),
	}
	m.current.Store(&view{image: &meta.Image{}, settings: options.Settings, replaced: make(chan struct{})})
	m.producerIDs <- peer.ProducerIDs{}
	m.stockProducerIDs(ctx)
	m.contact.Store(&contact{answered: time.Now()})
	m.running, m.end = context.WithCancelCause(context.Background())
	options.Broker.Begin(registered.Epoch)
	m.workers.Go(func() { m.end(m.follow(registered.Index)) })
	m.workers.Go(m.sendHeartbeats)
	if err := m.Await(ctx, registered.Index); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Epoch tells this run of the broker from earlier ones.
func (m *Member) Epoch() int64 { return m.run.Epoch }

// Image is the latest metadata that the broker has applied.
func (m *Member) Image() *meta.Image { return m.current.Load().image }

// Settings is the broker's settings, with the dynamic ones.
func (m *Member) Settings() *config.Settings { return m.current.Load().settings }

// Await returns once Image has reached an index.
func (m *Member) Await(ctx context.Context, index uint64) error {
	return m.await(ctx, func(image *meta.Image) bool { return image.Index >= index })
}

// AwaitUnfenced returns once Image shows that the broker may serve clients.
func (m *Member) AwaitUnfenced(ctx context.Context) error {
	return m.await(ctx, func(image *meta.Image) bool { return !image.Broker(m.run.ID).Fenced })
}

func (m *Member) await(ctx context.Context, reached func(*meta.Image) bool) error {
	for current := m.current.Load(); !reached(current.image); current = m.current.Load() {
		select {
		case <-current.replaced:
		case <-m.running.Done():
			return context.Cause(m.running)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Ready says why the broker is not a working member of its cluster, if it is not. It does not ask for a quorum:
// leaders keep serving without one.
func (m *Member) Ready() error {
	if m.Image().Broker(m.run.ID).Fenced {
		return errors.New("the broker is fenced")
	}
	return context.Cause(m.running)
}

// Isolated reports whether a session timeout has passed with no answer from an active controller.
func (m *Member) Isolated() bool { return m.contact.Load().isolated }

// Done is closed when the run is over.
func (m *Member) Done() <-chan struct{} { return m.running.Done() }

// Err says, once Done is closed, what went wrong. It is nil if Close was the cause.
func (m *Member) Err() error {
	if err := context.Cause(m.running); !errors.Is(err, errClosed) {
		return err
	}
	return nil
}

// Close ends the run with no handover. The Broker is not called after it returns.
func (m *Member) Close() {
	m.end(errClosed)
	m.workers.Wait()
}
