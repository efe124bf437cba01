// Package servers runs clusters of Klamm or of Apache Kafka on loopback, from the same settings.
package servers

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/klamm-io/klamm/bench/internal/child"
	"github.com/klamm-io/klamm/internal/await"
)

const (
	startTimeout = 3 * time.Minute
	startPoll    = 25 * time.Millisecond
)

// A Program is a Klamm or a Kafka.
type Program interface {
	Version() string
	// prepare returns a node's command line, and what it prints once it serves clients.
	prepare(context.Context, *node) (line []string, ready string, err error)
}

// A Cluster is running nodes, and the directory of their data.
type Cluster struct {
	// Plain and Secure are the nodes' addresses for clients. Secure needs Spec.TLS, and is reached with TLS.
	Plain, Secure []string
	TLS           *tls.Config
	// Profilers are where the nodes serve profiles, if the program was built for that.
	Profilers []string

	dir   string
	nodes []*node
}

type node struct {
	id                                  int
	dir                                 string
	plain, secure, controller, profiler string
	process                             *child.Process
}

// Start makes a cluster in a new directory under parent, and waits until every node serves.
func Start(ctx context.Context, program Program, spec Spec, parent string) (*Cluster, error) {
	dir, err := os.MkdirTemp(parent, "cluster")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	if err := c.start(ctx, program, spec); err != nil {
		return nil, errors.Join(fmt.Errorf("starting %s: %w", program.Version(), err), c.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, program Program, spec Spec) (err error) {
	var addresses []*string
	for i := range spec.Nodes {
		n := &node{id: i + 1, dir: filepath.Join(c.dir, strconv.Itoa(i+1))}
		c.nodes, addresses = append(c.nodes, n), append(addresses, &n.plain, &n.secure, &n.controller, &n.profiler)
	}
	if err := assignPorts(addresses); err != nil {
		return err
	}
	keystore := filepath.Join(c.dir, "keystore.pem")
	if c.TLS, err = writeKeystore(keystore); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("not ready after %s", startTimeout))
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	for _, n := range c.nodes {
		c.Plain, c.Secure = append(c.Plain, n.plain), append(c.Secure, n.secure)
		c.Profilers = append(c.Profilers, n.profiler)
		group.Go(func() error {
			text, err := spec.serverProperties(n, c.nodes, keystore)
			if err := errors.Join(err, os.Mkdir(n.dir, 0o700), os.WriteFile(n.file(), text, 0o600)); err != nil {
				return err
			}
			return n.start(ctx, program)
		})
	}
	return group.Wait()
}

// CPU returns the time that all nodes have used.
func (c *Cluster) CPU() (used time.Duration) {
	for _, n := range c.nodes {
		used += n.process.CPU()
	}
	return used
}

// Resident returns the bytes of memory that all nodes use.
func (c *Cluster) Resident() (bytes int64) {
	for _, n := range c.nodes {
		bytes += n.process.Resident()
	}
	return bytes
}

// Check fails if a node has ended.
func (c *Cluster) Check() (err error) {
	for _, n := range c.nodes {
		err = errors.Join(err, n.check())
	}
	return err
}

// Close kills the nodes and deletes their data.
func (c *Cluster) Close() error {
	for _, n := range c.nodes {
		if n.process != nil {
			n.process.Kill()
		}
	}
	return os.RemoveAll(c.dir)
}

func (n *node) file() string    { return filepath.Join(n.dir, "server.properties") }
func (n *node) logFile() string { return filepath.Join(n.dir, "server.log") }

func (n *node) log() string {
	text, _ := os.ReadFile(n.logFile()) // without it there is only less to tell
	return string(text)
}

func (n *node) start(ctx context.Context, program Program) error {
	line, ready, err := program.prepare(ctx, n)
	if err != nil {
		return err
	}
	log, err := os.Create(n.logFile())
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }() // the node writes to its own copy
	command := exec.Command(line[0], line[1:]...)
	command.Stdout, command.Stderr = log, log
	// Klamm would read these variables as settings, and Kafka would not.
	command.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "KAFKA_") })
	command.Env = append(command.Env, "CLUSTER_ID="+clusterID, "KLAMM_PROFILE_ADDRESS="+n.profiler)
	process, err := child.Start(command)
	if err != nil {
		return err
	}
	for n.process = process; !strings.Contains(n.log(), ready); {
		if err := n.check(); err != nil {
			return err
		}
		if !await.Sleep(ctx, startPoll) {
			return fmt.Errorf("node %d: %w\n%s", n.id, context.Cause(ctx), child.Tail(n.log()))
		}
	}
	return nil
}

func (n *node) check() error {
	select {
	case <-n.process.Ended():
		return errors.Join(fmt.Errorf("node %d has ended:\n%s", n.id, child.Tail(n.log())), n.process.Wait())
	default:
		return nil
	}
}
