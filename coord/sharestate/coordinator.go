// Package sharestate is the coordinator of __share_group_state, which keeps how far each share group has come in each
// partition, and the calls that reach it from any broker. It is a part of the broker, not a library.
package sharestate

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coord"
	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/headroom"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// callTime is how long a call goes on looking for a coordinator that answers.
	callTime           = 5 * time.Second
	minPause, maxPause = 10 * time.Millisecond, 500 * time.Millisecond
)

// Options is what a coordinator needs.
type Options struct {
	Replicas *replica.Manager
	Brokers  *peer.Switchboard
	Room     *headroom.Room
	Logger   *slog.Logger
}

// Coordinator is both ends of the calls. Those that find no coordinator in time fail with COORDINATOR_NOT_AVAILABLE,
// and may have been carried out all the same.
type Coordinator struct {
	brokers *peer.Switchboard
	runtime *coord.Runtime[*machine]
	image   atomic.Pointer[meta.Image]
}

// New returns a coordinator, which must have had an Apply before its first call.
func New(options Options) *Coordinator {
	c := &Coordinator{brokers: options.Brokers}
	c.runtime = coord.New(coord.Options[*machine]{
		Topic: meta.ShareStateTopic, Replicas: options.Replicas, Logger: options.Logger,
		New: func(int32) *machine { return newMachine() }, Footprint: (*machine).footprint, Room: options.Room,
	})
	peer.LoadShare.Handle(c.brokers, func(ctx context.Context, load peer.ShareLoad) (state *peer.ShareState, err error) {
		err = c.do(ctx, load.SharePartition, func(m *machine, s *coord.Step, k key) (refusal error) {
			state, refusal = m.load(s, k, load)
			return refusal
		})
		return state, err
	})
	peer.SaveShare.Handle(c.brokers, func(ctx context.Context, save peer.ShareSave) (none struct{}, _ error) {
		return none, c.do(ctx, save.SharePartition, func(m *machine, s *coord.Step, k key) error {
			return m.save(s, k, &save.State)
		})
	})
	peer.ResetShare.Handle(c.brokers, func(ctx context.Context, reset peer.ShareReset) (none struct{}, _ error) {
		return none, c.do(ctx, reset.SharePartition, func(m *machine, s *coord.Step, k key) error {
			return m.reset(s, k, reset.Start)
		})
	})
	peer.ReadShare.Handle(c.brokers, func(ctx context.Context, p peer.SharePartition) (state *peer.ShareState, err error) {
		k := keyOf(p)
		err = c.runtime.Read(ctx, k.String(), func(m *machine, _ *coord.Step) { state = m.read(k) })
		return state, err
	})
	return c
}

func (c *Coordinator) do(ctx context.Context, p peer.SharePartition, op func(*machine, *coord.Step, key) error) error {
	var refusal error
	k := keyOf(p)
	err := c.runtime.Do(ctx, k.String(), func(m *machine, s *coord.Step) { refusal = op(m, s, k) })
	return cmp.Or(err, refusal)
}

// Apply follows the metadata, once the replicas have.
func (c *Coordinator) Apply(delta *meta.Delta, settings *config.Settings) {
	c.image.Store(delta.Image)
	if delta.Image.Level >= meta.LevelQueues {
		c.runtime.Apply(delta, settings)
	}
}

// Close drops every partition.
func (c *Coordinator) Close() { c.runtime.Close() }

// Stats counts the partitions of the topic that this broker leads.
func (c *Coordinator) Stats() (active, loading int) { return c.runtime.Stats() }

// Load calls peer.LoadShare.
func (c *Coordinator) Load(ctx context.Context, load peer.ShareLoad) (*peer.ShareState, error) {
	return call(ctx, c, peer.LoadShare, load.SharePartition, load)
}

// Save calls peer.SaveShare.
func (c *Coordinator) Save(ctx context.Context, save peer.ShareSave) error {
	_, err := call(ctx, c, peer.SaveShare, save.SharePartition, save)
	return err
}

// Read calls peer.ReadShare.
func (c *Coordinator) Read(ctx context.Context, p peer.SharePartition) (*peer.ShareState, error) {
	return call(ctx, c, peer.ReadShare, p, p)
}

// Reset calls peer.ResetShare.
func (c *Coordinator) Reset(ctx context.Context, reset peer.ShareReset) error {
	_, err := call(ctx, c, peer.ResetShare, reset.SharePartition, reset)
	return err
}

func call[Args, Result any](
	ctx context.Context, c *Coordinator, method peer.BrokerMethod[Args, Result], p peer.SharePartition, args Args,
) (result Result, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	for name, pause := keyOf(p).String(), minPause; ; pause = min(2*pause, maxPause) {
		result, err = method.Call(ctx, c.brokers, c.image.Load().Coordinator(meta.ShareStateTopic, name), args)
		if err == nil || !kerr.IsRetriable(err) || errors.Is(err, kerr.FencedLeaderEpoch) {
			return result, err
		}
		if !await.Sleep(ctx, pause) {
			return result, wire.Errorf(kerr.CoordinatorNotAvailable, "The state in %s cannot be reached: %v",
				meta.ShareStateTopic, err)
		}
	}
}
