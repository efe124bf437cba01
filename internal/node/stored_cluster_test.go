package node_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/klamm-io/klamm/internal/node/local"
)

// storedNodes is the directories of three combined nodes, of which the third stopped first and missed a record.
const storedNodes = "testdata/v1-cluster"

func storedNode(id int32) string { return filepath.Join(storedNodes, fmt.Sprint(id)) }

// The nodes come back on other ports than they had, as they do when their hosts are replaced.
func TestAStoredClusterOpensWhole(t *testing.T) {
	c := layOut(t, local.Options{Brokers: 3, Overrides: []string{"min.insync.replicas=2"}})
	if *rewrite {
		c.store()
	}
	c.wipe(c.IDs()...)
	for _, id := range c.IDs() {
		must(t, os.CopyFS(c.Dir(id), os.DirFS(storedNode(id))))
	}
	c.Restart(c.IDs()...)
	c.awaitVoters(c.Address(1), 1, 2, 3)
	c.Stop(1) // the next write then needs the node that was behind
	c.produce(3, "orders", 2, "after the restart")
	c.expect(3, "orders", 0, "order 0")
	c.expect(3, "orders", 1, "order 1")
	c.expect(3, "orders", 2, "order 2", "without the third", "after the restart")
}

func (c *cluster) store() {
	c.Restart(c.IDs()...)
	c.fill()
	c.Stop(3)
	c.produce(1, "orders", 2, "without the third")
	c.Stop(2, 1)
	must(c.t, os.RemoveAll(storedNodes))
	for _, id := range c.IDs() {
		must(c.t, os.CopyFS(storedNode(id), os.DirFS(c.Dir(id))))
	}
}
