package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/history"
	"github.com/klamm-io/klamm/test/internal/broker"
)

const (
	partitions = 3
	minISR     = 2
	producers  = 2
	// Each producer sends a record to every partition this often: 480 records a second in all.
	sendInterval  = 25 * time.Millisecond
	watchInterval = 100 * time.Millisecond
	// The timestamps by which ListOffsets asks for the ends of a partition.
	latest, earliest = -1, -2
)

var topics = []string{"plain", "synced"}

// load is real clients at work on the cluster, whose every outcome goes into its history.
type load struct {
	*cluster
	stop    context.CancelFunc
	working sync.WaitGroup

	acknowledged atomic.Int64
	// degraded counts the times that a broker described a partition as leaderless or under its minimum ISR.
	degraded atomic.Int64

	mu      sync.Mutex
	slowest time.Duration // of the acknowledgements
	failure error         // the first
}

func eachPartition(yield func(history.Partition) bool) {
	for i := range len(topics) * partitions {
		if !yield(history.Partition{Topic: topics[i/partitions], Index: int32(i % partitions)}) {
			return
		}
	}
}

func (c *cluster) startLoad(producerOptions ...kgo.Opt) *load {
	admin := kadm.NewClient(c.client())
	for i, flush := range []string{"9223372036854775807", "1"} {
		_, err := admin.CreateTopic(broker.Context(c.t), partitions, nodes, map[string]*string{
			"min.insync.replicas": new(fmt.Sprint(minISR)), "segment.bytes": new("1048576"), "flush.messages": &flush,
		}, topics[i])
		broker.Must(c.t, err)
	}
	ctx, stop := context.WithCancel(c.t.Context())
	l := &load{cluster: c, stop: stop}
	for producer := range int32(producers) {
		client := c.client(append(producerOptions, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
			kgo.StopProducerOnDataLossDetected())...)
		l.working.Go(func() { l.produce(ctx, client, producer) })
	}
	consumer, watcher := c.consumer(), c.client(kgo.RequestRetries(0))
	l.working.Go(func() { l.consume(ctx, consumer) })
	l.working.Go(func() { l.watchEnds(ctx, watcher) })
	c.t.Cleanup(l.report)
	l.awaitWrites()
	return l
}

func (l *load) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure == nil {
		l.failure = err
	}
}

func (l *load) produce(ctx context.Context, client *kgo.Client, producer int32) {
	for number := int32(0); ctx.Err() == nil; number++ {
		for partition := range eachPartition {
			value, sent := history.Value{Producer: producer, Number: number}, time.Now()
			l.history.Send(partition, value)
			record := &kgo.Record{Topic: partition.Topic, Partition: partition.Index, Value: value.Bytes()}
			client.Produce(l.t.Context(), record, func(record *kgo.Record, err error) {
				if err != nil {
					l.fail(fmt.Errorf("writing %s to %s: %w", value, partition, err))
					return
				}
				l.history.Acknowledged(partition, record.Offset, value)
				l.acknowledged.Add(1)
				l.mu.Lock()
				defer l.mu.Unlock()
				l.slowest = max(l.slowest, time.Since(sent))
			})
		}
		time.Sleep(sendInterval)
	}
	patience, cancel := context.WithTimeout(l.t.Context(), broker.Patience)
	defer cancel()
	l.fail(client.Flush(patience))
}

// awaitWrites returns once about a second's worth of records more are acknowledged.
func (l *load) awaitWrites() {
	l.t.Helper()
	wanted := l.acknowledged.Load() + int64(producers*len(topics)*partitions)*int64(time.Second/sendInterval)
	broker.Await(l.t, "acknowledgements", func() bool { return l.acknowledged.Load() >= wanted })
}

// consumer reads from the start, and reports an offset out of range rather than resetting.
func (c *cluster) consumer() *kgo.Client {
	return c.client(kgo.ConsumeTopics(topics...), kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()))
}

func poll(ctx context.Context, consumer *kgo.Client, take func(history.Partition, []history.Record)) error {
	fetches := consumer.PollFetches(ctx)
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		var records []history.Record
		for _, record := range p.Records {
			records = append(records, history.Record{Offset: record.Offset, Value: history.Parse(record.Value)})
		}
		if len(records) > 0 {
			take(history.Partition{Topic: p.Topic, Index: p.Partition}, records)
		}
	})
	return fetches.Err()
}

func (l *load) consume(ctx context.Context, consumer *kgo.Client) {
	for ctx.Err() == nil {
		err := poll(ctx, consumer, func(p history.Partition, records []history.Record) {
			l.history.Polled("the consumer", p, records)
		})
		if err != nil && ctx.Err() == nil {
			l.fail(fmt.Errorf("consuming: %w", err))
		}
	}
}

// watchEnds asks for end offsets, always under the latest leader epoch that it has heard of.
func (l *load) watchEnds(ctx context.Context, client *kgo.Client) {
	epochs := map[history.Partition]int32{}
	for ; ctx.Err() == nil; time.Sleep(watchInterval) {
		for partition, state := range describe(ctx, client) {
			if state.Leader < 0 || len(state.ISR) < minISR {
				l.degraded.Add(1)
			}
			if state.Leader < 0 || state.LeaderEpoch < epochs[partition] {
				continue
			}
			epochs[partition] = state.LeaderEpoch
			if end, answered := listOffset(ctx, client, partition.Topic, state, latest); answered {
				l.history.SawEnd("the watcher", partition, end)
			}
		}
	}
}

type partitionState = kmsg.MetadataResponseTopicPartition

// describe returns nothing if the broker that it asks does not answer.
func describe(ctx context.Context, client *kgo.Client) map[history.Partition]partitionState {
	states := map[history.Partition]partitionState{}
	if response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client); err == nil {
		for _, topic := range response.Topics {
			for _, state := range topic.Partitions {
				states[history.Partition{Topic: *topic.Topic, Index: state.Partition}] = state
			}
		}
	}
	return states
}

func listOffset(ctx context.Context, client *kgo.Client, topic string, state partitionState, at int64) (int64, bool) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{
		{Partition: state.Partition, CurrentLeaderEpoch: state.LeaderEpoch, Timestamp: at},
	}}}
	response, err := request.RequestWith(ctx, client.Broker(int(state.Leader)))
	if err != nil {
		return 0, false
	}
	result := response.Topics[0].Partitions[0]
	return result.Offset, result.ErrorCode == 0
}

// judge ends the load on a cluster that has healed, reads everything, and checks the history.
func (l *load) judge() {
	l.t.Helper()
	l.stop()
	l.working.Wait()
	l.readWhole()
	if err := errors.Join(l.failure, l.history.Verdict()); err != nil {
		l.t.Error(err)
	}
	l.t.Logf("%s; the slowest acknowledgement took %v", l.history.Summary(), l.slowest.Round(time.Millisecond))
}

func (l *load) readWhole() {
	ctx, reader := broker.Context(l.t), l.consumer()
	whole := map[history.Partition][]history.Record{}
	for partition := range eachPartition {
		var start, end int64
		broker.Await(l.t, "a full ISR and the bounds of "+partition.String(), func() bool {
			state := describe(ctx, reader)[partition]
			var first, last bool
			start, first = listOffset(ctx, reader, partition.Topic, state, earliest)
			end, last = listOffset(ctx, reader, partition.Topic, state, latest)
			return len(state.ISR) == nodes && first && last
		})
		for int64(len(whole[partition])) < end-start {
			broker.Must(l.t, poll(ctx, reader, func(p history.Partition, records []history.Record) {
				whole[p] = append(whole[p], records...)
			}))
		}
		l.history.ReadWhole(partition, start, whole[partition])
	}
}

// report shows the faults of a test that has failed. Its whole history is too long for the output.
func (l *load) report() {
	if l.working.Wait(); !l.t.Failed() {
		return
	}
	path := filepath.Join(filepath.Dir(broker.Binary(l.t)), l.t.Name()+".txt")
	broker.Must(l.t, os.WriteFile(path, []byte(l.history.String()), 0o644))
	l.t.Logf("the history is in %s, and the faults were:\n%s", path, l.history.Notes())
}
