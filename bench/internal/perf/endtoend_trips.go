package perf

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/cli/client"
)

const (
	// arrivalTimeout is how long an acknowledged record may take to reach the consumer.
	arrivalTimeout   = time.Minute
	tripsPerProgress = 1000
)

// roundTrips sends one record at a time, and reads it back.
type roundTrips struct {
	cluster   *client.Client
	out       io.Writer
	template  kgo.Record
	latencies *distribution
}

// prepare creates the topic if it is missing, and starts reading at its present end.
func (r *roundTrips) prepare(ctx context.Context) error {
	topic := r.template.Topic
	_, err := r.cluster.Partitions(ctx, topic, 0)
	if errors.Is(err, client.ErrNoTopic) {
		err = r.create(ctx, topic)
	}
	if err != nil {
		return err
	}
	return r.cluster.Ask(ctx, func(ctx context.Context) error {
		ends, err := r.cluster.Admin.ListEndOffsets(ctx, topic)
		if err = errors.Join(err, ends.Error()); err != nil {
			return fmt.Errorf("finding the end of topic %q: %w", topic, err)
		}
		offsets := map[int32]kgo.Offset{}
		ends.Each(func(end kadm.ListedOffset) { offsets[end.Partition] = kgo.NewOffset().At(end.Offset) })
		r.cluster.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: offsets})
		return nil
	})
}

func (r *roundTrips) create(ctx context.Context, topic string) error {
	fmt.Fprintf(r.out,
		"Topic %q does not exist. Will create topic with 1 partition(s) and replication factor = 1\n", topic)
	if err := r.cluster.Ask(ctx, func(ctx context.Context) error {
		_, err := r.cluster.Admin.CreateTopic(ctx, 1, 1, nil, topic)
		return err
	}); err != nil {
		return fmt.Errorf("creating topic %q: %w", topic, err)
	}
	_, err := r.cluster.Partitions(ctx, topic, client.DefaultTimeout)
	return err
}

func (r *roundTrips) run(ctx context.Context, count int64, value field) error {
	delivery := r.cluster.StartDelivery(ctx)
	defer delivery.Stop()
	ctx = delivery.Context()
	settled := make(chan struct{}, 1)
	settle := func(record *kgo.Record, err error) {
		delivery.Settle(record, err)
		settled <- struct{}{}
	}
	var sent kgo.Record
	for index := range count {
		sent = r.template
		sent.Value = value(index, nil)
		start := time.Now()
		r.cluster.Produce(ctx, &sent, settle)
		select {
		case <-settled:
		case <-ctx.Done():
		}
		fetches, err := r.cluster.Poll(ctx, 0, arrivalTimeout)
		latency := time.Since(start)
		if err != nil {
			return err
		}
		if fetches.NumRecords() != 1 || !sameRecord(&sent, fetches.RecordIter().Next()) {
			return fmt.Errorf("record %d came back changed or among others; use a topic with no other writer", index)
		}
		r.latencies.add(len(sent.Value), latency)
		if index%tripsPerProgress == 0 {
			fmt.Fprintf(r.out, "%d\t%.6f\n", index, latency.Seconds()*1000)
		}
	}
	return nil
}

func sameRecord(a, b *kgo.Record) bool {
	return a.Partition == b.Partition && a.Offset == b.Offset &&
		bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) &&
		slices.EqualFunc(a.Headers, b.Headers, func(a, b kgo.RecordHeader) bool {
			return a.Key == b.Key && bytes.Equal(a.Value, b.Value)
		})
}
