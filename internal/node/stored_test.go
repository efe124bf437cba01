package node_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

var rewrite = flag.Bool("rewrite", false, "write the stored directories anew; never do so once they have been released")

const (
	storedDir      = "testdata/v1"
	storedCluster  = "stored-cluster"
	storedTime     = 1_760_000_000_000
	storedProducer = 1 // the second id that a cluster gives out
	storedBatches  = 10
	// storedStart is where orders-0 starts: past its first segment, and within its second.
	storedStart = 8
)

// Nothing may expire, however old the files get.
var keepForever = []string{"log.retention.ms=-1", "log.retention.check.interval.ms=86400000"}

// storedBatch is the nth of orders-0. Three of them make a segment.
func storedBatch(n int) batchtest.Batch {
	return batchtest.Batch{
		Codec: batch.Codec(n % 5), ProducerID: storedProducer, Sequence: int32(2 * n), Timestamp: storedTime + int64(n)*1000,
		Records: []batchtest.Record{
			{Key: []byte("key"), Value: fmt.Appendf(nil, "value %d", n), Headers: []batchtest.Header{{Key: "h", Value: []byte("é")}}},
			{Key: []byte("gone"), TimestampDelta: 1},
		},
	}
}

// writeStored stops a node cleanly once, and then copies its files as kill -9 would leave them in the middle of a write.
func writeStored(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	start := func(overrides ...string) (*nodetest.Node, client) {
		overrides = slices.Concat(keepForever, overrides, []string{"log.dirs=" + dir})
		running, err := startWith(t, load(t, []string{"CLUSTER_ID=" + storedCluster}, overrides...), disk.OS{}, t.Output())
		must(t, err)
		return running, connect(t, running)
	}
	running, c := start("metadata.log.max.record.bytes.between.snapshots=1")
	c.create("orders", 2, "segment.ms=2500")
	c.create("deleted", 1)
	c.newProducerID()
	c.newProducerID()
	c.produce("deleted", 0, batchOf("deleted"))
	for n := range storedBatches - 3 {
		c.produce("orders", 0, storedBatch(n))
	}
	var before kadm.Offsets
	before.Add(kadm.Offset{Topic: "orders", At: storedStart})
	trimmed, err := c.DeleteRecords(c.ctx, before)
	must(t, errors.Join(err, trimmed.Error()))
	_, err = c.DeleteTopic(c.ctx, "deleted")
	must(t, err)
	must(t, running.Close())

	_, c = start()
	c.create("audit.log", 1, "compression.type=zstd", "flush.messages=1")
	c.produce("audit.log", 0, batchtest.Batch{Timestamp: storedTime, Records: batchtest.Values("audited")})
	grown, err := c.UpdatePartitions(c.ctx, 3, "orders")
	must(t, errors.Join(err, grown.Error()))
	_, err = c.AlterBrokerConfigs(c.ctx, []kadm.AlterConfig{{Name: "message.max.bytes", Value: new("5000")}})
	must(t, err)
	for n := storedBatches - 3; n < storedBatches; n++ {
		c.produce("orders", 0, storedBatch(n))
	}

	must(t, os.RemoveAll(storedDir))
	must(t, os.CopyFS(storedDir, os.DirFS(dir)))
	segments, err := filepath.Glob(storedDir + "/orders-0/*.log")
	must(t, err)
	last, err := os.OpenFile(segments[len(segments)-1], os.O_APPEND|os.O_WRONLY, 0)
	must(t, err)
	next := storedBatch(storedBatches).Message()
	next.FirstOffset = 2 * storedBatches
	torn := batchtest.Encode(next)
	_, err = last.Write(torn[:len(torn)-5])
	must(t, errors.Join(err, last.Close()))
}

func TestTheCommittedDirectoryOpensWhole(t *testing.T) {
	if *rewrite {
		writeStored(t)
	}
	for _, keepPebble := range []bool{true, false} {
		t.Run(fmt.Sprint("pebble=", keepPebble), func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(storedDir)))
			if !keepPebble {
				must(t, os.Rename(filepath.Join(dir, "pebble"), filepath.Join(t.TempDir(), "pebble")))
			}
			var log bytes.Buffer
			running, err := startWith(t, load(t, nil, append(keepForever, "log.dirs="+dir)...), disk.OS{}, &log)
			must(t, err)
			c := connect(t, running)
			checkStoredMetadata(c)
			checkStoredRecords(c)
			must(t, running.Close())
			contains(t, log.String(), "torn tail")
			complaints := strings.Count(log.String(), "level=WARN") + strings.Count(log.String(), "level=ERROR")
			if advice := strings.Count(log.String(), "can run a higher feature level"); complaints > 1+advice {
				t.Errorf("more than the torn tail is wrong:\n%s", &log)
			}
		})
	}
}

func checkStoredMetadata(c client) {
	c.t.Helper()
	cluster := c.cluster()
	described, err := c.DescribeTopicConfigs(c.ctx, cluster.Topics.Names()...)
	must(c.t, err)
	got := []string{cluster.Cluster}
	for _, topic := range described {
		got = append(got, fmt.Sprint(topic.Name, " partitions=", len(cluster.Topics[topic.Name].Partitions)))
		for _, setting := range topic.Configs {
			if strings.HasPrefix(setting.Source.String(), "DYNAMIC") {
				got = append(got, fmt.Sprint(topic.Name, " ", setting.Key, "=", setting.MaybeValue()))
			}
		}
	}
	want := []string{
		"audit.log compression.type=zstd", "audit.log flush.messages=1", "audit.log max.message.bytes=5000",
		"audit.log partitions=1", "orders max.message.bytes=5000", "orders partitions=3", "orders segment.ms=2500", storedCluster,
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		c.t.Errorf("metadata:\n got %q\nwant %q", got, want)
	}
	if id := c.newProducerID(); id <= storedProducer {
		c.t.Errorf("producer id %d is given out again", id)
	}
}

func checkStoredRecords(c client) {
	c.t.Helper()
	audited := c.read("audit.log", 0)
	if len(audited) != 1 || string(audited[0].Value) != "audited" || audited[0].Codec != batch.Zstd {
		c.t.Errorf("audit.log holds %+v", audited)
	}
	found, err := c.ListOffsetsAfterMilli(c.ctx, storedTime+6001, "orders")
	if err != nil || found["orders"][0].Offset != 13 {
		c.t.Errorf("the search by time finds %+v (%v), want offset 13", found["orders"][0], err)
	}
	// The producer repeats batches from before and after the clean stop, and then the one that tore.
	for n := storedBatches - 4; n <= storedBatches; n++ {
		if offset := c.produce("orders", 0, storedBatch(n)); offset != int64(2*n) {
			c.t.Errorf("batch %d is acknowledged at offset %d", n, offset)
		}
	}
	var want []batchtest.Stored
	for n := storedStart / 2; n <= storedBatches; n++ {
		records, err := batchtest.Read(storedBatch(n).Bytes())
		must(c.t, err)
		for _, record := range records {
			record.Offset += int64(2 * n)
			want = append(want, record)
		}
	}
	if got := c.read("orders", 0); !reflect.DeepEqual(got, want) {
		c.t.Errorf("orders-0:\n got %+v\nwant %+v", got, want)
	}
}
