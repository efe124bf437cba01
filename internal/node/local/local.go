// Package local runs a whole cluster inside one process, on loopback ports.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/node"
)

const (
	// MaxNodes is the size of the largest local cluster.
	MaxNodes = 32
	// Of a cluster in combined roles, this many nodes are voters.
	maxVoters = 3
	// With a fixed first port, the controller and HTTP listeners start this far above it.
	controllerPortOffset, httpPortOffset = 100, 200
	// A node's directory is named by this and its id.
	dirPrefix = "node-"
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
	// Strict refuses a setting that is probably a mistake, which otherwise is only logged.
	Strict bool
	Log    io.Writer
	// NoHTTP leaves the HTTP listeners out.
	NoHTTP   bool
	Profiles http.HandlerFunc
}

// Defaults is the overrides that fit Kafka's defaults to so many brokers in one process.
func Defaults(brokers int) []string {
	replicas := min(brokers, 3)
	return []string{
		fmt.Sprint("default.replication.factor=", replicas),
		fmt.Sprint("min.insync.replicas=", max(1, replicas-1)),
		"klamm.event.loops=1",
	}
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
	// A node that starts again must find its data, though the process has changed its directory since.
	var err error
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return nil, err
	}
	if strings.Contains(options.Dir, ",") {
		return nil, fmt.Errorf("the directory %s has a comma, at which log.dirs would split it in two", options.Dir)
	}
	c := &Cluster{options: options, running: map[int32]*node.Node{}}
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
			http:        reserve(!options.NoHTTP, httpPortOffset+i),
		})
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// ClaimDir refuses a directory that holds a cluster of another size, whose start might wait for ever. It makes every
// node's directory, so that the size shows even after a start that has failed.
func (c *Cluster) ClaimDir() error {
	entries, _ := os.ReadDir(c.options.Dir) // making it says what is wrong
	nodes := slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return !strings.HasPrefix(entry.Name(), dirPrefix) })
	if len(nodes) > 0 && len(nodes) != len(c.places) {
		return fmt.Errorf("%s holds a cluster with another number of brokers than %d", c.options.Dir, c.options.Brokers)
	}
	for _, id := range c.IDs() {
		if err := (disk.OS{}).MkdirAll(c.Dir(id)); err != nil {
			return err
		}
	}
	return nil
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
	return filepath.Join(c.options.Dir, dirPrefix+strconv.Itoa(int(id)))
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
	for _, notice := range settings.Notices() {
		if c.options.Strict && notice.IsWarning && notice.Key != "" {
			return errors.New(notice.String())
		}
	}
	started, err := node.Start(ctx, node.Options{
		Settings: settings, Files: disk.OS{}, Network: &c.network, Log: c.options.Log, Profiles: c.options.Profiles,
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

// Stop closes a node, if it has been started, and forgets that run. The error includes a failure of the run.
func (c *Cluster) Stop(id int32) error {
	c.mu.Lock()
	running := c.running[id]
	delete(c.running, id)
	c.mu.Unlock()
	if running == nil {
		return nil
	}
	var failure error
	select {
	case failure = <-running.Failed():
	default:
	}
	if err := running.CloseAfter(failure); err != nil {
		return fmt.Errorf("node %d: %w", id, err)
	}
	return nil
}

// Close stops every node. None hands its partitions over, since none will be left to take them.
func (c *Cluster) Close() error {
	errs := make([]error, len(c.places))
	var stopping sync.WaitGroup
	for i, id := range c.IDs() {
		if running := c.Node(id); running != nil {
			stopping.Go(func() {
				running.Abort()
				errs[i] = c.Stop(id)
			})
		}
	}
	stopping.Wait()
	return errors.Join(errors.Join(errs...), c.network.release())
}
