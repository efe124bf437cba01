// Package controller makes the cluster's decisions and keeps them in the metadata log.
//
// A decision is made against all that has been proposed, so that many share one sync, but nobody hears of it until
// it is committed.
package controller

import (
	"context"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/wire"
	"github.com/klamm-io/klamm/raft"
)

// Options is what a controller needs.
type Options struct {
	Files     disk.FS
	Dir       string // of the metadata log
	Settings  *config.Settings
	ClusterID string
	Logger    *slog.Logger
}

// Controller implements peer.Controller.
type Controller struct {
	settings *config.Settings
	logger   *slog.Logger
	machine  *machine
	node     *raft.Node
	// turn is held from deciding to proposing. The raft driver never needs it, so a long decision delays no commit.
	turn chan struct{}
}

// Open starts to replay the metadata log, or founds one. It refuses the log of another cluster.
func Open(options Options) (*Controller, error) {
	state := newMachine(options.ClusterID)
	node, err := raft.Open(raft.Options{
		Files:         options.Files,
		Dir:           options.Dir,
		NodeID:        options.Settings.Broker.NodeID,
		SnapshotBytes: options.Settings.Broker.MetadataSnapshotBytes,
		Machine:       state,
		Logger:        options.Logger,
	})
	if err != nil {
		return nil, err
	}
	c := &Controller{
		settings: options.Settings,
		logger:   options.Logger,
		machine:  state,
		node:     node,
		turn:     make(chan struct{}, 1),
	}
	// Waiting to lead would hang on a full disk, so wait only until it is clear whose log this is.
	ours := func(m *machine) bool { return m.tenure != nil || m.committed.View().ClusterID != "" }
	if err := c.await(context.Background(), ours); err != nil {
		return nil, c.Close()
	}
	return c, nil
}

// Active reports whether this controller is the one that decides.
func (c *Controller) Active() bool {
	select {
	case <-c.Done():
		return false
	default:
	}
	c.machine.mu.Lock()
	defer c.machine.mu.Unlock()
	return c.machine.tenure != nil
}

// Done is closed when the controller has stopped, by Close or because its log failed.
func (c *Controller) Done() <-chan struct{} { return c.node.Done() }

// Err says why the log failed, if it did.
func (c *Controller) Err() error { return c.node.Err() }

// Close stops the controller and fails the calls that wait for it.
func (c *Controller) Close() error { return c.node.Close() }

// await returns once ready, which runs with the machine locked, says so.
func (c *Controller) await(ctx context.Context, ready func(*machine) bool) error {
	for {
		c.machine.mu.Lock()
		done, changed := ready(c.machine), c.machine.changed
		c.machine.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-c.Done():
			return c.stopped()
		case <-ctx.Done():
			return timedOut(ctx)
		}
	}
}

func (c *Controller) stopped() error {
	if err := c.Err(); err != nil {
		return wire.Errorf(kerr.RequestTimedOut, "The controller has failed: %v.", err)
	}
	return wire.Errorf(kerr.RequestTimedOut, "The controller has stopped.")
}

func timedOut(ctx context.Context) error {
	return wire.Errorf(kerr.RequestTimedOut, "The controller did not finish in time: %v.", context.Cause(ctx))
}
