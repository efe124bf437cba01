package node_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

const (
	syncedPartitions = 2
	syncedBatches    = 12
)

// promises is what a client had been told at some moment.
type promises struct {
	cluster    string
	topic      kadm.TopicID
	producerID int64
	batches    int
}

// powerCut is the disk after a loss of power just before an operation.
type powerCut struct {
	promises
	before memdisk.Op
	disk   *memdisk.Disk
}

// witness cuts the power, on a copy, before every operation that changes a disk.
type witness struct {
	mu   sync.Mutex
	told promises
	cuts []powerCut
}

func (w *witness) watch(files *memdisk.Disk) {
	random := rand.New(rand.NewPCG(3, 0))
	files.Intercept(func(op memdisk.Op) error {
		if op.Kind != memdisk.Read && op.Kind != memdisk.Open && op.Kind != memdisk.List {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.cuts = append(w.cuts, powerCut{w.told, op, files.Crash(random)})
		}
		return nil
	})
}

func (w *witness) hear(told promises) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.told = told
}

// sendSynced sends an idempotent producer's nth batch, whose timestamp rolls the segment now and then.
func sendSynced(c client, producerID int64, origin time.Time, n int) {
	c.t.Helper()
	sequence := n / syncedPartitions * 2
	offset := c.produce("synced", int32(n%syncedPartitions), batchtest.Batch{
		ProducerID: producerID, Sequence: int32(sequence), Timestamp: origin.Add(time.Duration(n) * time.Minute).UnixMilli(),
		Records: batchtest.Values(syncedValues(n)...),
	})
	if offset != int64(sequence) {
		c.t.Fatalf("batch %d is acknowledged at offset %d, want %d", n, offset, sequence)
	}
}

// syncedValues span several sectors, so that a batch can tear.
func syncedValues(n int) []string {
	return []string{fmt.Sprintf("%700d a", n), fmt.Sprintf("%700d b", n)}
}

func checkSynced(c client, least, most int) {
	c.t.Helper()
	for partition := range syncedPartitions {
		var sent []string
		promised := 0
		for n := partition; n < most; n += syncedPartitions {
			if sent = append(sent, syncedValues(n)...); n < least {
				promised = len(sent)
			}
		}
		got := values(c.read("synced", int32(partition)))
		if len(got) < promised || len(got) > len(sent) || !slices.Equal(got, sent[:len(got)]) {
			c.t.Fatalf("partition %d holds %d records, which are not the first %d to %d sent", partition, len(got), promised, len(sent))
		}
	}
}

func TestAPowerCutAtAnyOperationKeepsEachAcknowledgedRecordExactlyOnce(t *testing.T) {
	t.Parallel()
	const dirs = "log.dirs=/disks/a,/disks/b"
	files, origin := memdisk.New(), time.Now().Add(-time.Hour)
	var w witness
	w.watch(files)

	// The node is formatted, stopped cleanly, started again, and stopped again.
	running := nodetest.StartOn(t, files, dirs)
	c := connect(t, running)
	told := promises{cluster: c.cluster().Cluster}
	w.hear(told)
	told.topic = c.create("synced", syncedPartitions, "flush.messages=1", "segment.ms=300000")
	w.hear(told)
	for told.producerID == 0 { // which batchtest takes for none
		told.producerID = c.newProducerID()
	}
	for n := range syncedBatches {
		if n == syncedBatches/2 {
			must(t, running.Close())
			running = nodetest.StartOn(t, files, dirs, "metadata.log.max.record.bytes.between.snapshots=1")
			c = connect(t, running)
		}
		w.hear(told)
		sendSynced(c, told.producerID, origin, n)
		told.batches++
		w.hear(told)
	}
	must(t, running.Close())

	for i, cut := range w.cuts {
		t.Run(fmt.Sprint(i, " ", cut.before), func(t *testing.T) {
			t.Parallel()
			recovered, err := startWith(t, load(t, nil, dirs), cut.disk, io.Discard)
			must(t, err)
			cut.check(connect(t, recovered), origin)
		})
	}
}

func (p promises) check(c client, origin time.Time) {
	c.t.Helper()
	cluster := c.cluster()
	if p.cluster != "" && cluster.Cluster != p.cluster || p.topic != (kadm.TopicID{}) && cluster.Topics["synced"].ID != p.topic {
		c.t.Fatalf("the client was told %+v, and the node has %+v", p, cluster)
	}
	if p.producerID == 0 {
		return
	}
	if next := c.newProducerID(); next <= p.producerID {
		c.t.Fatalf("producer id %d comes after %d", next, p.producerID)
	}
	checkSynced(c, p.batches, p.batches+1)
	// The producer repeats what it may not have heard about, and goes on.
	for n := max(0, p.batches-2); n < p.batches+3; n++ {
		sendSynced(c, p.producerID, origin, n)
	}
	checkSynced(c, p.batches+3, p.batches+3)
}
