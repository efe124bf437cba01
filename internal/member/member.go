// Package member is a broker's membership of its cluster: it registers, and follows the metadata log.
package member

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
)

const registerRetry = time.Second

var errClosed = errors.New("the broker is stopping")

// Options is what a member needs.
type Options struct {
	Settings   *config.Settings // without dynamic ones
	Controller peer.Controller
	Endpoints  []meta.Endpoint
	Logger     *slog.Logger
	// Apply is given each change before Image shows it, one call at a time. The first lists every topic as changed.
	// The settings are the same pointer until a dynamic broker setting changes.
	Apply func(*meta.Delta, *config.Settings)
}

// Member is one run of a broker. Its methods may be called concurrently.
type Member struct {
	options     Options
	epoch       int64
	current     atomic.Pointer[view]
	producerIDs chan peer.ProducerIDs // holds the unused ids, while nobody is taking one

	stop context.CancelCauseFunc
	done chan struct{}
	err  error // why done is closed
}

// Start registers the broker and returns once it has applied the metadata up to that point. The context bounds
// only the start.
func Start(ctx context.Context, options Options) (*Member, error) {
	registered, err := register(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("registering with the controller: %w", err)
	}
	m := &Member{
		options:     options,
		epoch:       registered.Epoch,
		producerIDs: make(chan peer.ProducerIDs, 1),
		done:        make(chan struct{}),
	}
	m.producerIDs <- peer.ProducerIDs{}
	m.current.Store(&view{image: &meta.Image{}, settings: options.Settings, replaced: make(chan struct{})})
	if err := m.catchUp(ctx, registered.Index); err != nil {
		return nil, err
	}
	ctx, m.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	go m.follow(ctx)
	return m, nil
}

func register(ctx context.Context, options Options) (peer.Registered, error) {
	broker := options.Settings.Broker
	registration := peer.Registration{ID: broker.NodeID, Rack: broker.Rack, Endpoints: options.Endpoints}
	for {
		registered, err := options.Controller.RegisterBroker(ctx, registration)
		if !errors.Is(err, kerr.NotController) {
			return registered, err
		}
		options.Logger.Warn("could not register with the controller; trying again", "error", err)
		select {
		case <-time.After(registerRetry):
		case <-ctx.Done():
			return registered, err
		}
	}
}

// Epoch tells this run of the broker from earlier ones.
func (m *Member) Epoch() int64 { return m.epoch }

// Image is the latest metadata that the broker has applied.
func (m *Member) Image() *meta.Image { return m.current.Load().image }

// Settings is the broker's settings, with the dynamic ones.
func (m *Member) Settings() *config.Settings { return m.current.Load().settings }

// Await returns once Image has reached an index.
func (m *Member) Await(ctx context.Context, index uint64) error {
	for current := m.current.Load(); current.image.Index < index; current = m.current.Load() {
		select {
		case <-current.replaced:
		case <-m.done:
			return m.err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Done is closed when the member no longer follows the metadata.
func (m *Member) Done() <-chan struct{} { return m.done }

// Err says, once Done is closed, what went wrong. It is nil if Close was the cause.
func (m *Member) Err() error {
	select {
	case <-m.done:
		if !errors.Is(m.err, errClosed) {
			return m.err
		}
	default:
	}
	return nil
}

// Close stops following the metadata. Apply is not called after it returns.
func (m *Member) Close() {
	m.stop(errClosed)
	<-m.done
}
