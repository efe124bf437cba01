// Package klamm runs a real broker, or a cluster, inside a Go program or test. Any Kafka client can connect to it.
//
// The brokers are the code that "klamm serve" runs, on free ports of 127.0.0.1. Clusters share nothing, so tests may
// start theirs in parallel.
//
// This is the only package of the module that is offered to other programs.
package klamm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/klamm-io/klamm/internal/node/local"
)

var errClosed = errors.New("klamm: the cluster is closed")

// Options describes a cluster. The zero value is one silent broker in a temporary directory.
type Options struct {
	// Brokers is how many there are, up to 31. Their ids start at 1. Zero means one.
	Brokers int

	// Settings are those of server.properties, for every node. An unknown key is an error, and so is one that places a
	// node: its id, roles, listeners, quorum and directories. The clients' listener is named PLAINTEXT, whatever
	// protocol listener.security.protocol.map gives it. KAFKA_* variables are not read.
	//
	// These defaults differ from Kafka's: topics get up to three replicas, min.insync.replicas is 2 if they get three,
	// and new groups do not wait for more members.
	Settings map[string]string

	// Dir keeps the data, which a later cluster of as many brokers opens again. If it is empty, the data is in a
	// temporary directory that Close removes. Its path may have no comma.
	Dir string

	// Log gets the nodes' log, one line a call and one call at a time. Nil discards it.
	Log io.Writer
}

// Cluster is a set of brokers that keep their addresses and their data until Close. Its methods may be called from any
// goroutine.
type Cluster struct {
	nodes     *local.Cluster
	temporary string // the directory to remove, if any

	open  context.Context // ends when Close is called
	end   context.CancelCauseFunc
	close func() error

	brokers []broker // by id, less one
}

type broker struct {
	mu      sync.Mutex // held while it starts or stops
	stopped bool
}

// Start returns once every broker serves clients. The context bounds only the start. After an error, nothing is left
// running.
//
// A single broker is its own controller. Several have a separate one, which runs until Close, so that any of them may be
// stopped.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	c, err := layOut(options)
	if err != nil {
		return nil, fmt.Errorf("klamm: %w", err)
	}
	if err := c.nodes.ClaimDir(); err != nil {
		return nil, errors.Join(fmt.Errorf("klamm: %w", err), c.Close())
	}
	if err := c.start(ctx, c.nodes.IDs()...); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func layOut(options Options) (*Cluster, error) {
	layout, err := options.layout()
	if err != nil {
		return nil, err
	}
	c := &Cluster{brokers: make([]broker, layout.Brokers)}
	if layout.Dir == "" {
		if c.temporary, err = os.MkdirTemp("", "klamm-"); err != nil {
			return nil, err
		}
		layout.Dir = c.temporary
	}
	if c.nodes, err = local.New(layout); err != nil {
		return nil, errors.Join(err, os.RemoveAll(c.temporary))
	}
	c.open, c.end = context.WithCancelCause(context.Background())
	c.close = sync.OnceValue(c.closeAll)
	return c, nil
}

func (c *Cluster) start(ctx context.Context, ids ...int32) error {
	if err := c.nodes.Start(ctx, ids...); err != nil {
		return fmt.Errorf("klamm: %w", err)
	}
	for _, id := range ids {
		if err := local.AwaitReady(ctx, c.nodes.Node(id)); err != nil {
			return fmt.Errorf("klamm: node %d: %w", id, err)
		}
	}
	return nil
}

// Addresses returns each broker's host and port, in the order of their ids, whether it runs or not.
func (c *Cluster) Addresses() []string { return c.nodes.Addresses() }

// StopBroker stops a broker, which first hands its partitions over to the others. With the setting
// controlled.shutdown.enable=false it does not, and they must notice that it is gone. If the broker had failed by
// itself, the error says why.
func (c *Cluster) StopBroker(id int) error {
	return c.change(id, func(b *broker) error {
		if b.stopped {
			return fmt.Errorf("klamm: broker %d is not running", id)
		}
		b.stopped = true
		if err := c.nodes.Stop(int32(id)); err != nil {
			return fmt.Errorf("klamm: %w", err)
		}
		return nil
	})
}

// StartBroker starts a stopped broker again, with its address and its data, and returns once it has caught up with the
// others. The context bounds only the start. After an error the broker is stopped, and may be started again.
func (c *Cluster) StartBroker(ctx context.Context, id int) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.open, cancel)()
	return c.change(id, func(b *broker) error {
		if !b.stopped {
			return fmt.Errorf("klamm: broker %d is already running", id)
		}
		if err := c.start(ctx, int32(id)); err != nil {
			return errors.Join(context.Cause(c.open), err, c.nodes.Stop(int32(id)))
		}
		b.stopped = false
		return nil
	})
}

func (c *Cluster) change(id int, step func(*broker) error) error {
	if id < 1 || id > len(c.brokers) {
		return fmt.Errorf("klamm: there is no broker %d; the ids are 1 to %d", id, len(c.brokers))
	}
	b := &c.brokers[id-1]
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := context.Cause(c.open); err != nil {
		return err
	}
	return step(b)
}

// Close stops everything that Start began, and removes the data unless Options.Dir holds it. If a node had failed by
// itself, the error says why. Later calls return the same.
func (c *Cluster) Close() error { return c.close() }

func (c *Cluster) closeAll() error {
	c.end(errClosed)
	for i := range c.brokers {
		c.brokers[i].mu.Lock()
		defer c.brokers[i].mu.Unlock()
	}
	if err := errors.Join(c.nodes.Close(), os.RemoveAll(c.temporary)); err != nil {
		return fmt.Errorf("klamm: %w", err)
	}
	return nil
}
