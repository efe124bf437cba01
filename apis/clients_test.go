package apis_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

func TestConcurrentClientsSeeEveryRecordOnceAndInOrder(t *testing.T) {
	t.Parallel()
	const each, partitions = 2000, 4
	c := startOnRealDisk(t, "klamm.memory.budget.bytes=1048576")
	c.create("events", partitions, "segment.bytes=1048576")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	connect := func(options ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.node.Address))...)
		must(t, err)
		t.Cleanup(client.Close)
		return client
	}
	codecs := []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	}
	var clients errgroup.Group
	for i, codec := range codecs {
		producer := connect(kgo.ProducerBatchCompression(codec), kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerBatchMaxBytes(int32(200_000>>i)))
		records := make([]*kgo.Record, each)
		for n := range records {
			records[n] = kgo.KeyStringRecord(fmt.Sprint(i), fmt.Sprint(n/partitions, strings.Repeat(" ", 2500)))
			records[n].Topic, records[n].Partition = "events", int32(n%partitions)
		}
		clients.Go(func() error { return producer.ProduceSync(ctx, records...).FirstErr() })
	}
	for _, options := range [][]kgo.Opt{{kgo.FetchMaxBytes(100_000)}, {kgo.DisableFetchSessions()}} {
		consumer := connect(append(options, kgo.ConsumeTopics("events"))...)
		clients.Go(func() error { return consumeInOrder(ctx, consumer, each*len(codecs)) })
	}
	must(t, clients.Wait())
}

// consumeInOrder expects the values of each key in each partition to count up from 0.
func consumeInOrder(ctx context.Context, consumer *kgo.Client, total int) error {
	for next := map[string]int{}; total > 0; {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			stream := fmt.Sprintf("key %s in partition %d", record.Key, record.Partition)
			if got := strings.TrimSpace(string(record.Value)); got != fmt.Sprint(next[stream]) {
				return fmt.Errorf("%s: got %s, want %d", stream, got, next[stream])
			}
			next[stream]++
			total--
		}
	}
	return nil
}
