package nodetest

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/node/local"
)

// patience bounds each wait, so that a test that would hang fails with a reason.
const patience = time.Minute

// Cluster is a cluster that stops with its test. Its nodes are numbered from 1.
type Cluster struct {
	*local.Cluster
	t testing.TB
}

// StartCluster starts brokers, of which the first three are also the voters. Overrides are "key=value".
func StartCluster(t testing.TB, brokers int, overrides ...string) *Cluster {
	t.Helper()
	c := NewCluster(t, local.Options{Brokers: brokers, Overrides: overrides})
	c.Restart(c.IDs()...)
	return c
}

// NewCluster lays a cluster out in a temporary directory, and starts nothing.
func NewCluster(t testing.TB, options local.Options) *Cluster {
	t.Helper()
	options.Dir, options.Overrides = t.TempDir(), slices.Concat([]string{loops("2")}, options.Overrides)
	if options.Log == nil {
		options.Log = t.Output()
	}
	cluster, err := local.New(options)
	if err != nil {
		t.Fatalf("laying out a cluster: %v", err)
	}
	t.Cleanup(func() {
		if err := cluster.Close(); err != nil {
			t.Logf("stopping the cluster: %v", err)
		}
	})
	return &Cluster{Cluster: cluster, t: t}
}

// Restart starts nodes that are not running, and returns once each is ready.
func (c *Cluster) Restart(ids ...int32) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	if err := c.Start(ctx, ids...); err != nil {
		c.t.Fatalf("starting nodes %v: %v", ids, err)
	}
	for _, id := range ids {
		if err := local.AwaitReady(ctx, c.Node(id)); err != nil {
			c.t.Fatalf("node %d: %v", id, err)
		}
	}
}

// Stop shuts nodes down in turn, each handing its partitions over first.
func (c *Cluster) Stop(ids ...int32) {
	c.t.Helper()
	for _, id := range ids {
		if err := c.Node(id).Close(); err != nil {
			c.t.Fatalf("stopping node %d: %v", id, err)
		}
	}
}

// Abort stops nodes with no handover, so that the others must notice.
func (c *Cluster) Abort(ids ...int32) {
	for _, id := range ids {
		c.Node(id).Abort()
	}
}

// Eventually waits until a check passes.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("still after %s: %v", patience, err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}
