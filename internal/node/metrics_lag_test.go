package node_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/disk/memdisk"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

const (
	lagRecords    = "kafka_consumergroup_lag"
	lagSum        = "kafka_consumergroup_lag_sum"
	lagOffset     = "kafka_consumergroup_current_offset"
	lagSeconds    = "klamm_consumergroup_lag_seconds"
	lagOmitted    = "klamm_consumergroup_offsets_omitted"
	onePartition  = "offsets.topic.num.partitions=1"
	millisPerHour = 3_600_000
)

// lagPage has each metric's values by their labels' values, joined with slashes. Ages are in whole hours.
type lagPage map[string]map[string]int

func scrapeLag(t *testing.T, address string) lagPage {
	t.Helper()
	reply, err := http.Get("http://" + address + "/metrics")
	must(t, err)
	families, err := new(expfmt.TextParser).TextToMetricFamilies(reply.Body)
	must(t, errors.Join(err, reply.Body.Close()))
	page := lagPage{}
	for _, name := range []string{lagRecords, lagSum, lagOffset, lagSeconds, lagOmitted} {
		page[name] = map[string]int{}
		for _, metric := range families[name].GetMetric() {
			var labels []string
			for _, label := range metric.Label {
				labels = append(labels, label.GetValue())
			}
			key, value := strings.Join(labels, "/"), metric.Untyped.GetValue()
			if _, twice := page[name][key]; twice {
				t.Errorf("%s comes twice for %q", name, key)
			}
			if name == lagSeconds && value != 0 {
				if value /= 3600; value < 1 {
					value = -1 // no test has a record so young, so this must not pass for none
				}
			}
			page[name][key] = int(value)
		}
	}
	return page
}

func (p lagPage) has(name string, want map[string]int) error {
	if !maps.Equal(p[name], want) {
		return fmt.Errorf("%s is %v, want %v", name, p[name], want)
	}
	return nil
}

// commitAt commits an offset in each of a topic's first partitions.
func commitAt(t *testing.T, admin *kadm.Client, group, topic string, at ...int64) {
	t.Helper()
	var offsets kadm.Offsets
	for partition, offset := range at {
		offsets.AddOffset(topic, int32(partition), offset, -1)
	}
	nodetest.Eventually(t, func() error { return admin.CommitAllOffsets(t.Context(), group, offsets) })
}

func hoursAgo(hours int64) time.Time { return time.Now().Add(-time.Duration(hours) * time.Hour) }

// aged is a batch with a record of each age in hours.
func aged(codec batch.Codec, hours ...int64) batchtest.Batch {
	b := batchtest.Batch{Codec: codec, Timestamp: hoursAgo(hours[0]).UnixMilli()}
	for _, age := range hours {
		b.Records = append(b.Records, batchtest.Record{TimestampDelta: (hours[0] - age) * millisPerHour})
	}
	return b
}

func TestLagIsTheDistanceToTheEndAndTheAgeOfTheNextRecord(t *testing.T) {
	t.Parallel()
	running := nodetest.StartOn(t, memdisk.New(), anyHTTPPort, onePartition)
	c := connect(t, running)
	c.create("t", 1, "retention.ms=-1")
	large := aged(batch.None, 9, 8, 7)
	large.Records[0].Value = make([]byte, 100_000)
	c.produce("t", 0, large)
	c.produce("t", 0, aged(batch.Zstd, 6, 4, 5))
	c.produce("t", 0, batchtest.Batch{Timestamp: -1, Records: batchtest.Values("timeless")})
	c.produce("t", 0, aged(batch.None, -1))
	var start kadm.Offsets
	start.AddOffset("t", 0, 1, -1)
	deleted, err := c.DeleteRecords(c.ctx, start)
	must(t, errors.Join(err, deleted.Error()))

	records, hours := map[string]int{}, map[string]int{}
	for _, g := range []struct {
		id                     string
		offset, records, hours int
	}{
		{"below the start", 0, 8, 8}, {"inside a batch", 2, 6, 7}, {"at a batch", 3, 5, 6}, {"there too", 3, 5, 6},
		{"inside a compressed batch", 4, 4, 4}, {"at no timestamp", 6, 2, 0}, {"in the future", 7, 1, 0},
		{"at the end", 8, 0, 0}, {"past the end", 99, 0, 0},
	} {
		commitAt(t, c.Client, g.id, "t", int64(g.offset))
		records[g.id+"/t/0"], hours[g.id+"/t/0"] = g.records, g.hours
	}
	commitAt(t, c.Client, "nowhere", "t", -1)
	delete(hours, "at no timestamp/t/0")
	page := scrapeLag(t, running.HTTPAddress())
	must(t, errors.Join(page.has(lagRecords, records), page.has(lagSeconds, hours),
		page.has(lagOmitted, map[string]int{"limit": 0, "leader": 0, "timestamp": 1})))

	_, err = c.DeleteTopic(c.ctx, "t")
	must(t, err)
	c.create("t", 1)
	must(t, scrapeLag(t, running.HTTPAddress()).has(lagOffset, nil))
}

func TestMarkersAndAbortedRecordsHaveNoAge(t *testing.T) {
	c := startCluster(t, 1, onePartition, "transaction.state.log.num.partitions=1")
	must(t, c.create(c.Address(1), "t", time.Minute, []int32{1}))
	writer := c.client(c.Address(1), kgo.TransactionalID("writer"))
	for i, commit := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		must(t, writer.BeginTransaction())
		must(t, writer.ProduceSync(c.ctx, &kgo.Record{Topic: "t", Timestamp: hoursAgo(int64(9 - i))}).FirstErr())
		must(t, writer.EndTransaction(c.ctx, commit))
	}
	for _, offset := range []int64{0, 1, 5, 7} {
		commitAt(t, kadm.NewClient(writer), fmt.Sprint(offset), "t", offset)
	}
	nodetest.Eventually(t, func() error { // the last marker follows the reply
		page := scrapeLag(t, c.Node(1).HTTPAddress())
		return errors.Join(page.has(lagRecords, map[string]int{"0/t/0": 8, "1/t/0": 7, "5/t/0": 3, "7/t/0": 1}),
			page.has(lagSeconds, map[string]int{"0/t/0": 9, "1/t/0": 7, "5/t/0": 0, "7/t/0": 0}))
	})
}

func TestAgesPassOverWhatCompactionHasRemoved(t *testing.T) {
	t.Parallel()
	running := nodetest.StartOn(t, memdisk.New(), anyHTTPPort, onePartition, "log.cleaner.backoff.ms=10")
	c := connect(t, running)
	c.create("t", 1, "cleanup.policy=compact", "segment.ms=1", "min.cleanable.dirty.ratio=0")
	write := func(keys string, hours ...int64) {
		b := aged(batch.None, hours...)
		for i := range b.Records {
			b.Records[i].Key, b.Records[i].Value = []byte{keys[i]}, []byte("value")
		}
		c.produce("t", 0, b)
	}
	write("a", 9)
	write("aba", 8, 7, 6)
	write("a", 5)
	write("a", 4)
	for _, offset := range []int64{0, 1, 3, 4} {
		commitAt(t, c.Client, fmt.Sprint(offset), "t", offset)
	}
	nodetest.Eventually(t, func() error {
		write("z", 0) // which rolls the segment
		want := map[string]int{"0/t/0": 7, "1/t/0": 7, "3/t/0": 4, "4/t/0": 4}
		return scrapeLag(t, running.HTTPAddress()).has(lagSeconds, want)
	})
}

func TestEveryGroupIDHasALabelOfItsOwn(t *testing.T) {
	t.Parallel()
	running := nodetest.StartOn(t, memdisk.New(), anyHTTPPort, onePartition)
	c := connect(t, running)
	c.create("t", 1)
	want := map[string]int{}
	for id, label := range map[string]string{
		`a"} 1`: `a"} 1`, "a\nb": "a\nb", `a\nb`: `a\nb`, "grüße 100%": "grüße 100%", "\x1b[2J\r": "\uFFFD1B[2J\uFFFD0D",
		"\xff": "\uFFFDFF", "\xfe": "\uFFFDFE", "\uFFFDFF": "\uFFFDEF\uFFFDBF\uFFFDBDFF",
	} {
		commitAt(t, c.Client, id, "t", int64(len(want)))
		want[label+"/t/0"] = len(want)
	}
	must(t, scrapeLag(t, running.HTTPAddress()).has(lagOffset, want))
}

func TestADiskThatHangsCostsOnlyTheAgesThatNeedIt(t *testing.T) {
	t.Parallel()
	files := memdisk.New()
	running := nodetest.StartOn(t, files, anyHTTPPort, onePartition)
	c := connect(t, running)
	c.create("cold", 1)
	c.create("hot", 1)
	c.produce("cold", 0, aged(batch.None, 3))
	must(t, running.Close())
	running = nodetest.StartOn(t, files, anyHTTPPort, onePartition)
	c = connect(t, running)
	commitAt(t, c.Client, "g", "cold", 0)
	commitAt(t, c.Client, "g", "hot", 0)
	files.Evict()
	c.produce("hot", 0, aged(batch.None, 2))

	hung := make(chan struct{})
	release := sync.OnceFunc(func() { close(hung) })
	defer release()
	files.Intercept(func(op memdisk.Op) error {
		if op.Kind == memdisk.Read && strings.Contains(op.Path, "cold") {
			<-hung
		}
		return nil
	})
	page := scrapeLag(t, running.HTTPAddress())
	must(t, errors.Join(page.has(lagRecords, map[string]int{"g/cold/0": 1, "g/hot/0": 1}),
		page.has(lagSeconds, map[string]int{"g/hot/0": 2})))
	release()
	must(t, scrapeLag(t, running.HTTPAddress()).has(lagSeconds, map[string]int{"g/cold/0": 3, "g/hot/0": 2}))
}

func TestOnlyTheCoordinatorShowsAGroupAndOnlyWhatLeadersTellIt(t *testing.T) {
	c := startCluster(t, 3, onePartition)
	must(t, c.create(c.Address(1), "t", time.Minute, []int32{1}, []int32{2}, []int32{3}))
	writer := c.client(c.Address(1))
	for partition := range int32(3) {
		for hours := range int64(4) {
			record := &kgo.Record{Topic: "t", Partition: partition, Timestamp: hoursAgo(9 - hours)}
			must(t, writer.ProduceSync(c.ctx, record).FirstErr())
		}
	}
	admin := kadm.NewClient(writer)
	commitAt(t, admin, "g", "t", 0, 1, 2)
	coordinator := admin.FindGroupCoordinators(c.ctx, "g")["g"].NodeID
	records := map[string]int{"g/t/0": 4, "g/t/1": 3, "g/t/2": 2}
	hours := map[string]int{"g/t/0": 9, "g/t/1": 8, "g/t/2": 7}
	offsets := map[string]int{"g/t/0": 0, "g/t/1": 1, "g/t/2": 2}
	expect := func(sums map[string]int) {
		t.Helper()
		nodetest.Eventually(t, func() error {
			page := scrapeLag(t, c.Node(coordinator).HTTPAddress())
			return errors.Join(page.has(lagRecords, records), page.has(lagSeconds, hours), page.has(lagSum, sums),
				page.has(lagOffset, offsets),
				page.has(lagOmitted, map[string]int{"limit": 0, "leader": 3 - len(records), "timestamp": 0}))
		})
	}
	expect(map[string]int{"g/t": 9})
	others := slices.DeleteFunc(c.IDs(), func(id int32) bool { return id == coordinator })
	for _, id := range others {
		must(t, scrapeLag(t, c.Node(id).HTTPAddress()).has(lagOffset, nil))
	}

	c.Abort(others[0])
	lost := fmt.Sprint("g/t/", others[0]-1)
	delete(records, lost)
	delete(hours, lost)
	expect(nil)
}

// BenchmarkScrapeOfManyGroups has 10,000 groups on 10 partitions, each group in a batch of its own.
func BenchmarkScrapeOfManyGroups(b *testing.B) {
	const groups, partitions = 10_000, 10
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	running := nodetest.Start(b, anyHTTPPort, "klamm.logging.level=warn")
	client, err := kgo.NewClient(kgo.SeedBrokers(running.Address), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0))
	check(err)
	defer client.Close()
	admin := kadm.NewClient(client)
	_, err = admin.CreateTopic(b.Context(), partitions, 1, nil, "events")
	check(err)
	for group := range int64(groups) {
		var records []*kgo.Record
		var offsets kadm.Offsets
		for partition := range int32(partitions) {
			records = append(records, &kgo.Record{Topic: "events", Partition: partition, Value: make([]byte, 100)})
			offsets.AddOffset("events", partition, group, -1)
		}
		check(client.ProduceSync(b.Context(), records...).FirstErr())
		check(admin.CommitAllOffsets(b.Context(), fmt.Sprint("group-", group), offsets))
	}
	var before, after syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &before))
	ages := 0
	var page bytes.Buffer
	for b.Loop() {
		reply, err := http.Get("http://" + running.HTTPAddress() + "/metrics")
		check(err)
		page.Reset()
		_, err = page.ReadFrom(reply.Body)
		check(errors.Join(err, reply.Body.Close()))
		ages += bytes.Count(page.Bytes(), []byte(lagSeconds))
	}
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &after))
	spent := after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano()
	b.ReportMetric(float64(spent)/float64(b.N), "cpu-ns/op")
	b.ReportMetric(float64(ages)/float64(b.N), "ages/op")
}
