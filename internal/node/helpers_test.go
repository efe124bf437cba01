package node_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/internal/batch/batchtest"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// client sends batches exactly as the test has built them, and never twice.
type client struct {
	*kadm.Client
	t   *testing.T
	ctx context.Context
	raw *kgo.Client
}

func connect(t *testing.T, node *nodetest.Node) client {
	t.Helper()
	versions := kversion.Stable() // but only those that still name topics
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 12)
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), 12)
	raw, err := kgo.NewClient(kgo.SeedBrokers(node.Address), kgo.MaxVersions(versions), kgo.MetadataMinAge(10*time.Millisecond))
	must(t, err)
	t.Cleanup(raw.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return client{kadm.NewClient(raw), t, ctx, raw}
}

func (c client) create(topic string, partitions int32, settings ...string) kadm.TopicID {
	c.t.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	created, err := c.CreateTopic(c.ctx, partitions, 1, configs, topic)
	must(c.t, err)
	return created.ID
}

func (c client) cluster() kadm.Metadata {
	c.t.Helper()
	metadata, err := c.Metadata(c.ctx)
	must(c.t, err)
	return metadata
}

func (c client) newProducerID() int64 {
	c.t.Helper()
	reply, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(c.ctx, c.raw)
	must(c.t, err)
	must(c.t, kerr.ErrorForCode(reply.ErrorCode))
	return reply.ProducerID
}

// produce returns the batch's offset.
func (c client) produce(topic string, partition int32, b batchtest.Batch) int64 {
	c.t.Helper()
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.TimeoutMillis = -1, 60_000
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: b.Bytes()}},
	}}
	reply, err := request.RequestWith(c.ctx, c.raw.SeedBrokers()[0])
	must(c.t, err)
	must(c.t, kerr.ErrorForCode(reply.Topics[0].Partitions[0].ErrorCode))
	return reply.Topics[0].Partitions[0].BaseOffset
}

// read returns all that a partition holds.
func (c client) read(topic string, partition int32) (records []batchtest.Stored) {
	c.t.Helper()
	starts, err := c.ListStartOffsets(c.ctx, topic)
	must(c.t, errors.Join(err, starts.Error()))
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, starts[topic][partition].Offset, 1<<20
	for {
		request := kmsg.NewPtrFetchRequest()
		request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
		reply, err := request.RequestWith(c.ctx, c.raw.SeedBrokers()[0])
		must(c.t, err)
		got := reply.Topics[0].Partitions[0]
		fetched, err := batchtest.Read(got.RecordBatches)
		must(c.t, errors.Join(err, kerr.ErrorForCode(got.ErrorCode)))
		if len(fetched) == 0 {
			return records
		}
		records, wanted.FetchOffset = append(records, fetched...), fetched[len(fetched)-1].Offset+1
	}
}

func values(records []batchtest.Stored) (all []string) {
	for _, record := range records {
		all = append(all, string(record.Value))
	}
	return all
}

func batchOf(values ...string) batchtest.Batch {
	return batchtest.Batch{Timestamp: time.Now().UnixMilli(), Records: batchtest.Values(values...)}
}
