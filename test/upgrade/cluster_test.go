// Package upgrade_test follows the manual on real processes: its steps for an upgrade, and for backup and recovery.
package upgrade_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

const partitions = 3

var everyNode = []int32{1, 2, 3}

// cluster is three nodes that have not been started, and their operator.
type cluster struct {
	broker.Cluster
	t    *testing.T
	http map[int32]string
}

func newCluster(t *testing.T, overrides ...string) *cluster {
	overrides = append(overrides, "default.replication.factor=3", "min.insync.replicas=2", "group.initial.rebalance.delay.ms=0",
		fmt.Sprint("num.partitions=", partitions))
	for _, prefix := range []string{"offsets.topic", "transaction.state.log", "share.coordinator.state.topic"} {
		overrides = append(overrides, prefix+".num.partitions=2", prefix+".replication.factor=3", prefix+".segment.bytes=16384")
	}
	c := &cluster{broker.OurBroker.NewCluster(t, overrides...), t, map[int32]string{}}
	for id, node := range c.Nodes {
		c.http[id] = broker.FreeAddress(t)
		node.Overrides = append(node.Overrides, "klamm.http.listener="+c.http[id])
	}
	return c
}

// command is a client command of this release.
func (c *cluster) command(line ...any) broker.Command {
	return broker.Klamm(c.t, c.Seeds(), strings.Fields(fmt.Sprintln(line...))...)
}

func (c *cluster) klamm(line ...any) string {
	c.t.Helper()
	return c.command(line...).Run(c.t)
}

// start returns once the nodes' /readyz answers 200.
func (c *cluster) start(ids ...int32) {
	c.t.Helper()
	for _, id := range ids {
		c.Nodes[id].Launch()
	}
	for _, id := range ids {
		c.awaitReady(id)
	}
}

func (c *cluster) awaitReady(id int32) {
	c.t.Helper()
	broker.Await(c.t, fmt.Sprint("the readiness of node ", id), func() bool {
		if node := c.Nodes[id]; node.Exited() {
			c.t.Fatalf("node %d has exited with %d", id, node.Wait())
		}
		response, err := http.Get("http://" + c.http[id] + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

// stopSafely is the first half of a restart.
func (c *cluster) stopSafely(id int32) {
	c.t.Helper()
	broker.Await(c.t, fmt.Sprint("leave to stop node ", id), func() bool {
		return c.command("cluster can-stop", id).Start(c.t).Wait() == 0
	})
	c.Nodes[id].Stop()
}

// stopAll signals all nodes at once.
func (c *cluster) stopAll() {
	c.t.Helper()
	for _, node := range c.Nodes {
		node.Signal(syscall.SIGTERM)
	}
	for id, node := range c.Nodes {
		if code := node.Wait(); code != 0 {
			c.t.Fatalf("node %d has exited with %d", id, code)
		}
	}
}

// offline runs a command that takes no broker's address.
func offline(t *testing.T, args ...string) string {
	t.Helper()
	return broker.Command{Args: append([]string{broker.Binary(t)}, args...)}.Run(t)
}

// expectRefusal starts a node that must stop by itself, and say why.
func (c *cluster) expectRefusal(id int32, reason ...string) {
	c.t.Helper()
	node := c.Nodes[id]
	node.Launch()
	if code := node.Wait(); code != 1 {
		c.t.Errorf("node %d has exited with %d", id, code)
	}
	broker.Contains(c.t, node.Stderr(), reason...)
	lines := strings.Split(strings.TrimSpace(node.Stderr()), "\n")
	c.t.Logf("node %d says: %s", id, lines[len(lines)-1])
}
