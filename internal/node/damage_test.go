package node_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/health"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

// quickScrub checks every record within a second or two of its append.
var quickScrub = []string{"min.insync.replicas=2", "log.flush.interval.messages=1", "klamm.log.scrub.bytes.per.second=34359738368"}

func (c *cluster) segment(id int32) string {
	return filepath.Join(c.Dir(id), "orders-0", "00000000000000000000.0.log")
}

func (c *cluster) readSegment(id int32) []byte {
	data, err := os.ReadFile(c.segment(id))
	must(c.t, err)
	return data
}

// flip changes a bit of a value, under a node that may be running.
func (c *cluster) flip(id int32, value string) {
	file, err := os.OpenFile(c.segment(id), os.O_WRONLY, 0)
	must(c.t, err)
	_, err = file.WriteAt([]byte{value[0] ^ 1}, int64(bytes.Index(c.readSegment(id), []byte(value))))
	must(c.t, err)
	must(c.t, file.Close())
}

// awaitRepair waits until every replica is in sync and has these bytes, and nothing is kept aside.
func (c *cluster) awaitRepair(whole []byte) {
	c.t.Helper()
	nodetest.Eventually(c.t, func() error {
		for _, id := range c.IDs() {
			data, _ := os.ReadFile(c.segment(id))
			aside, _ := filepath.Glob(filepath.Join(c.Dir(id), "*.damaged"))
			if isr := c.metadata(id).Topics["orders"].Partitions[0].ISR; !bytes.Equal(data, whole) || len(aside) > 0 || len(isr) < 3 {
				return fmt.Errorf("broker %d has %d bytes of %d, %v aside, and the ISR %v", id, len(data), len(whole), aside, isr)
			}
		}
		return nil
	})
}

func TestAReplicaThatCannotBeLoadedIsCopiedAgain(t *testing.T) {
	c := startCluster(t, 3, "min.insync.replicas=2")
	c.fill()
	c.Stop(1)
	whole := c.readSegment(1)
	must(t, os.Truncate(c.segment(1), 10))
	must(t, os.Remove(filepath.Join(c.Dir(1), "clean-stop"))) // so that the start reads the files
	c.Restart(1)
	c.awaitRepair(whole)
}

func TestReplicasThatAreAllDamagedMendEachOther(t *testing.T) {
	c := startCluster(t, 3, quickScrub...)
	c.fill()
	values := []string{"first", "second", "third"}
	c.produce(1, "orders", 0, values...)
	whole := c.readSegment(1)
	for i, value := range values {
		c.flip(int32(i+1), value)
	}
	c.awaitRepair(whole)
	c.expect(1, "orders", 0, "order 0", "first", "second", "third")
}

func TestALeaderThatHasLostAFileHandsOverAndIsCopiedAgain(t *testing.T) {
	c := startCluster(t, 3, quickScrub...)
	must(t, c.create(c.Address(1), "orders", time.Minute, []int32{1, 2, 3}))
	c.produce(1, "orders", 0, "first")
	whole := c.readSegment(1)
	c.Stop(1) // which closes the file
	c.Restart(1)
	c.ask(c.Address(1), &kmsg.ElectLeadersRequest{TimeoutMillis: 60_000})
	must(t, os.Remove(c.segment(1)))
	c.awaitLog("Elected a leader", "its log on broker 1 is damaged")
	c.awaitRepair(whole)
	contains(t, c.metrics(1), "\nklamm_damage_replaced_total 1\n", "\nklamm_damaged_replicas 0\n")
}

func TestALeaderLearnsOfDamageFromAFollowerThatRefusesIt(t *testing.T) {
	c := startCluster(t, 3, "min.insync.replicas=2", "klamm.log.scrub.bytes.per.second=0")
	c.fill()
	c.Stop(3)
	c.produce(1, "orders", 0, "missed")
	whole := c.readSegment(1)
	c.flip(1, "missed")
	c.Restart(3)
	c.awaitRepair(whole)
}

func TestAnOnlyReplicaServesOnAndSaysWhatIsDamaged(t *testing.T) {
	c := startCluster(t, 1, quickScrub...)
	must(t, c.create(c.Address(1), "orders", time.Minute, []int32{1}))
	c.produce(1, "orders", 0, "first", "second")
	c.flip(1, "second")
	c.awaitLog("A replica is damaged", "offsets 1 to 1")
	c.produce(1, "orders", 0, "third")
	nodetest.Eventually(t, func() error {
		report, err := health.Check(c.ctx, c.client(c.Address(1)), health.Options{})
		must(t, err)
		for _, f := range report.Findings {
			if f.Kind == "replica-damaged" && f.Severity == health.Critical && strings.Contains(f.Cause, c.segment(1)) {
				return nil
			}
		}
		return fmt.Errorf("the findings are %+v", report.Findings)
	})
}
