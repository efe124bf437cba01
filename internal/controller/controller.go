// Package controller makes the cluster's decisions and keeps them in the metadata log.
//
// A decision is made against all that has been proposed, so that many share one sync, but nobody hears of it until
// it is committed.
//
// Start at commit.go, which every call in calls.go goes through. A decision does no I/O, and the decide_ files hold its
// rules; whatever changes a partition does so through a draft, whose settle elects. The machine is the committed state.
// Two goroutines act unasked: watch times the brokers' heartbeats, and tend carries out the verdicts and other chores.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/internal/wire"
	"github.com/klamm-io/klamm/raft"
)

// Options is what a controller needs. Settings.Broker.Quorum says what it does with a blank directory.
type Options struct {
	Files       disk.FS
	Dir         string    // of the metadata log
	DirectoryID uuid.UUID // for a blank directory; zero means a random one
	Settings    *config.Settings
	ClusterID   string // empty takes that of the quorum
	Logger      *slog.Logger
	// JoinOnly keeps a node that has lost its log from founding a quorum, whatever the settings say.
	JoinOnly bool
	// FirstLevel is the feature level of a cluster that this controller founds, or 0 to leave that to the settings.
	FirstLevel int16
	// FirstUsers are the credentials of a cluster that this controller founds. They also answer LoginImage, so they
	// must be left out if the directory has committed metadata.
	FirstUsers []meta.Credential

	// Address is where other nodes reach this controller, and Transport leads to their Receive and Answer. A node
	// without a controller listener has no address, and needs no transport.
	Address   string
	Transport raft.Transport
	// Dial connects to a broker whose heartbeat is late, only to see whether it is refused. Nil leaves that out.
	Dial func(ctx context.Context, address string) (net.Conn, error)
}

// Controller implements peer.Controller.
type Controller struct {
	settings   *config.Settings
	logger     *slog.Logger
	transport  raft.Transport
	dial       func(ctx context.Context, address string) (net.Conn, error)
	machine    *machine
	node       *raft.Node
	firstLevel int16
	firstUsers *meta.Image // holds nothing else
	// turn is held from deciding to proposing. The raft driver never needs it, so a long decision delays no commit.
	turn chan struct{}

	refusalsMu sync.Mutex
	refusals   map[string]time.Time // when a refusal to create each of the coordinators' topics was last logged

	livenessMu    sync.Mutex
	liveness      *liveness
	looks, chores chan struct{} // wake watch and tend
	stopWorkers   context.CancelFunc
	workers       sync.WaitGroup
}

// Open starts to replay the metadata log, or to found or join one. It waits for neither that nor other nodes.
func Open(options Options) (*Controller, error) {
	broker := options.Settings.Broker
	firstLevel := cmp.Or(options.FirstLevel, broker.Quorum.FirstLevel)
	firstUsers, err := imageOfUsers(options.FirstUsers, firstLevel)
	if err != nil {
		return nil, err
	}
	state := newMachine(options.ClusterID, meta.Supported(), options.Logger)
	node, err := raft.Open(raftOptions(options, state))
	if errors.Is(err, disk.ErrCorrupt) {
		return nil, fmt.Errorf("%w. If most voters are sound, move that directory away, and this controller copies theirs at its "+
			"next start. Otherwise run 'klamm quorum recover' with a backup", err)
	} else if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	c := &Controller{
		settings: options.Settings, logger: options.Logger, transport: options.Transport, dial: options.Dial,
		machine: state, node: node, turn: make(chan struct{}, 1), refusals: map[string]time.Time{},
		liveness: newLiveness(broker.Liveness, broker.NodeID, time.Now()),
		looks:    make(chan struct{}, 1), chores: state.leads, stopWorkers: stop,
		firstLevel: firstLevel, firstUsers: firstUsers,
	}
	c.workers.Go(func() { c.watch(ctx) })
	c.workers.Go(func() { c.tend(ctx) })
	return c, nil
}

func raftOptions(options Options, state *machine) raft.Options {
	broker := options.Settings.Broker
	o := raft.Options{
		Files: options.Files, Dir: options.Dir, NodeID: broker.NodeID, DirectoryID: options.DirectoryID,
		ClusterID: options.ClusterID, Address: options.Address, Mode: raft.JoinOnly, Bootstrap: broker.Quorum.Bootstrap,
		SnapshotBytes: broker.MetadataSnapshotBytes, Machine: state, Logger: options.Logger,
	}
	for _, voter := range broker.Quorum.Voters {
		o.Mode, o.Voters = raft.FoundTogether, append(o.Voters, raft.Member{NodeID: voter.ID, Address: voter.Address})
	}
	if broker.Quorum.Alone {
		o.Mode = raft.FoundAlone
	}
	if options.JoinOnly {
		o.Mode = raft.JoinOnly
	}
	if options.Transport != nil {
		o.Transport = tagged{options.Transport}
	}
	return o
}

// Active reports whether this controller is the one that decides.
func (c *Controller) Active() bool {
	select {
	case <-c.Done():
		return false
	default:
	}
	_, t := c.state()
	return t != nil
}

// state returns the committed image, and the tenure if there is one.
func (c *Controller) state() (*meta.Image, *tenure) {
	c.machine.mu.Lock()
	defer c.machine.mu.Unlock()
	return c.machine.image(), c.machine.tenure
}

// Image is the metadata that this controller has applied, whether it is active or not.
func (c *Controller) Image() *meta.Image {
	image, _ := c.state()
	return image
}

// Done is closed when the controller has stopped, by Close or because its log failed.
func (c *Controller) Done() <-chan struct{} { return c.node.Done() }

// Err says why the log failed, if it did.
func (c *Controller) Err() error { return c.node.Err() }

// Close stops the controller and fails the calls that wait for it. A leader first hands over, for which the transport
// must still work in both directions.
func (c *Controller) Close() error { return c.stop(c.node.Close) }

// Abort is Close without the handover.
func (c *Controller) Abort() error { return c.stop(c.node.Abort) }

func (c *Controller) stop(stopNode func() error) error {
	c.stopWorkers()
	c.workers.Wait()
	return stopNode()
}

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
