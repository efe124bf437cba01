// Package local runs a whole cluster inside one process, on loopback ports.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/peer"
)

const (
	// MaxNodes is the size of the largest local cluster.
	MaxNodes = 32
	// Of a cluster in combined roles, this many nodes are voters.
	maxVoters = 3
	// With a fixed first port, the controller and HTTP listeners start this far above it.
	controllerPortOffset, httpPortOffset = 100, 200
)

// Options describes a cluster. Its nodes are numbered from 1, brokers first.
type Options struct {
	Brokers int
	// Controllers is how many further nodes are only controllers. With none, the first three brokers are the voters.
	Controllers int
	// Dir gets a directory for each node.
	Dir string
	// Port is the first broker's, and the others follow it. Zero picks free ports.
	Port      int
	Overrides []string // key=value, for every node
	Log       io.Writer
}

// Cluster is a set of nodes, each running or not, that keep their addresses and directories.
type Cluster struct {
	options Options
	places  []place // by id, less one
	network reservations

	mu      sync.Mutex
	running map[int32]*node.Node
}

// A place is a node's addresses. One that its roles do not need is empty.
type place struct{ clients, controllers, http string }

// New reserves the ports of a cluster, and starts nothing.
func New(options Options) (*Cluster, error) {
	nodes := options.Brokers + options.Controllers
	if options.Brokers < 1 || options.Controllers < 0 || nodes > MaxNodes {
		return nil, fmt.Errorf("a local cluster has at least one broker and at most %d nodes", MaxNodes)
	}
	c := &Cluster{options: options, running: map[int32]*node.Node{}}
	var err error
	reserve := func(needed bool, offset int) (address string) {
		port := options.Port
		if port != 0 {
			port += offset
		}
		if needed && err == nil {
			address, err = c.network.reserve(port)
		}
		return address
	}
	for i := range nodes {
		isBroker := i < options.Brokers
		c.places = append(c.places, place{
			clients:     reserve(isBroker, i),
			controllers: reserve(!isBroker || options.Controllers == 0 && i < maxVoters, controllerPortOffset+i),
			http:        reserve(true, httpPortOffset+i),
		})
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// IDs lists the nodes.
func (c *Cluster) IDs() (ids []int32) {
	for i := range c.places {
		ids = append(ids, int32(i+1))
	}
	return ids
}

// Address is where a broker serves clients.
func (c *Cluster) Address(id int32) string { return c.places[id-1].clients }

// ControllerAddress is a node's controller listener, or empty.
func (c *Cluster) ControllerAddress(id int32) string { return c.places[id-1].controllers }

// Addresses lists every broker's address.
func (c *Cluster) Addresses() (addresses []string) {
	for _, place := range c.places[:c.options.Brokers] {
		addresses = append(addresses, place.clients)
	}
	return addresses
}

// Dir is a node's log directory, unless an override names another.
func (c *Cluster) Dir(id int32) string {
	return filepath.Join(c.options.Dir, "node-"+strconv.Itoa(int(id)))
}

// Properties is a node's settings, as key=value.
func (c *Cluster) Properties(id int32) []string {
	var voters, roles, listeners []string
	for i, place := range c.places {
		if place.controllers != "" {
			voters = append(voters, fmt.Sprintf("%d@%s", i+1, place.controllers))
		}
	}
	own := c.places[id-1]
	if own.clients != "" {
		roles, listeners = append(roles, "broker"), append(listeners, "PLAINTEXT://"+own.clients)
	}
	if own.controllers != "" {
		roles, listeners = append(roles, "controller"), append(listeners, "CONTROLLER://"+own.controllers)
	}
	return append([]string{
		fmt.Sprint("node.id=", id),
		"process.roles=" + strings.Join(roles, ","),
		"listeners=" + strings.Join(listeners, ","),
		"controller.listener.names=CONTROLLER",
		"controller.quorum.voters=" + strings.Join(voters, ","),
		"klamm.http.listener=" + own.http,
		"log.dirs=" + c.Dir(id),
	}, c.options.Overrides...)
}

// Start starts nodes together, since each may need the others, and returns once they all serve.
func (c *Cluster) Start(ctx context.Context, ids ...int32) error {
	starting, ctx := errgroup.WithContext(ctx)
	for _, id := range ids {
		starting.Go(func() error { return c.StartWith(ctx, id) })
	}
	return starting.Wait()
}

// StartWith starts one node with further overrides.
func (c *Cluster) StartWith(ctx context.Context, id int32, overrides ...string) error {
	settings, err := config.Load(config.Input{Overrides: slices.Concat(c.Properties(id), overrides)})
	if err != nil {
		return err
	}
	started, err := node.Start(ctx, node.Options{
		Settings: settings, Files: disk.OS{}, Network: &c.network, Log: c.options.Log,
	})
	if err != nil {
		return fmt.Errorf("node %d: %w", id, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running[id] = started
	return nil
}

// Node returns the latest run of a node, which may have been closed, or nil.
func (c *Cluster) Node(id int32) *node.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running[id]
}

// Close stops every node. None hands its partitions over, since none will be left to take them.
func (c *Cluster) Close() error {
	errs := make([]error, len(c.places))
	var stopping sync.WaitGroup
	for i, id := range c.IDs() {
		if running := c.Node(id); running != nil {
			stopping.Go(func() {
				running.Abort()
				errs[i] = running.Close()
			})
		}
	}
	stopping.Wait()
	return errors.Join(errors.Join(errs...), c.network.release())
}

// reservations is TCP with some ports bound ahead, since each node's settings name the ports of all.
type reservations struct {
	peer.TCP
	unclaimed sync.Map // of net.Listener, by address
}

func (r *reservations) reserve(port int) (address string, err error) {
	listener, err := r.TCP.Listen(net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return "", err
	}
	r.unclaimed.Store(listener.Addr().String(), listener)
	return listener.Addr().String(), nil
}

func (r *reservations) release() (err error) {
	for _, listener := range r.unclaimed.Range {
		err = errors.Join(err, listener.(net.Listener).Close())
	}
	r.unclaimed.Clear()
	return err
}

func (r *reservations) Listen(address string) (net.Listener, error) {
	if listener, ok := r.unclaimed.LoadAndDelete(address); ok {
		return listener.(net.Listener), nil
	}
	return r.TCP.Listen(address)
}
