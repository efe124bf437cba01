//go:build linux

package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/history"
	"github.com/klamm-io/klamm/test/internal/broker"
)

const (
	partitions = 3
	minISR     = 2
	producers  = 2
	// Each producer sends a record to every partition but the ledger's this often: 720 records a second in all.
	sendInterval = 25 * time.Millisecond
	keysInUse    = 6

	// Groups read the plain topic. The ledger takes transactions, and the compacted topic both kinds of write.
	plain, synced, compacted, ledger = "plain", "synced", "compacted", "ledger"
)

var (
	topics = []string{plain, synced, compacted, ledger}
	// tiered topics keep so little on disk that a replica or a client that was away comes back to the object store.
	tiered   = []string{plain, ledger}
	produced = partitionsOf(partitions, plain, synced, compacted)

	everyPartition = slices.Concat(partitionsOf(partitions, topics...),
		partitionsOf(internalPartitions, "__consumer_offsets", "__transaction_state", "__share_group_state"))
)

// load is real clients at work on the cluster, whose every outcome goes into its history.
type load struct {
	*cluster
	began   time.Time
	stop    context.CancelFunc
	stopped context.Context
	working sync.WaitGroup
	workers []*worker
	queue   []*queueMember

	// unruly lets workers leave, vanish and be fenced. With strict, any failure of theirs fails the test.
	unruly, strict atomic.Bool
	acknowledged   atomic.Int64
	// degraded counts the times that a broker described a partition as leaderless or under its minimum ISR.
	degraded atomic.Int64
	// streamed is the last offset that a member of the streams group has tried to commit.
	streamed atomic.Int64
	// rotten says that some bit has been flipped, and consumed has the consumer's last offset by a partition's name.
	rotten   atomic.Bool
	consumed map[string]*atomic.Int64
	// These count the watchers' answers.
	endsSeen, offsetsSeen atomic.Int64
	// delivered has the offsets that the share group has had.
	delivered sync.Map

	mu      sync.Mutex
	slowest time.Duration // of the acknowledgements
	failure error         // the first
}

func partitionsOf(count int32, topics ...string) (all []history.Partition) {
	for _, topic := range topics {
		for index := range count {
			all = append(all, history.Partition{Topic: topic, Index: index})
		}
	}
	return all
}

func (c *cluster) createTopics() {
	admin := kadm.NewClient(c.client())
	for topic, configs := range map[string]map[string]*string{
		plain:     {},
		synced:    {"flush.messages": new("1")},
		compacted: {"cleanup.policy": new("compact"), "segment.ms": new("2000")},
		ledger:    {},
	} {
		configs["segment.bytes"] = new("1048576")
		if slices.Contains(tiered, topic) {
			configs["remote.storage.enable"], configs["segment.ms"], configs["local.retention.ms"] = new("true"), new("2000"), new("1000")
		}
		_, err := admin.CreateTopic(broker.Context(c.t), partitions, replicas, configs, topic)
		broker.Must(c.t, err)
	}
}

// startLoad returns once every client is at work.
func (c *cluster) startLoad(producerOptions ...kgo.Opt) *load {
	c.configureQueue()
	c.createTopics()
	ctx, stop := context.WithCancel(c.t.Context())
	l := &load{cluster: c, began: time.Now(), stop: stop, stopped: ctx, consumed: map[string]*atomic.Int64{}}
	for _, p := range partitionsOf(partitions, topics...) {
		l.consumed[p.String()] = new(atomic.Int64)
	}
	for producer := range int32(producers) {
		client := c.client(append(producerOptions, kgo.StopProducerOnDataLossDetected())...)
		l.working.Go(func() { l.produce(ctx, client, producer) })
	}
	// The consumer reports an offset out of range rather than resetting.
	consumer := c.client(kgo.ConsumeTopics(topics...), kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()))
	ends, offsets := c.watcher(), c.watcher()
	l.working.Go(func() { l.consume(ctx, consumer) })
	l.working.Go(func() { l.watchEnds(ctx, ends) })
	l.working.Go(func() { l.watchOffsets(ctx, offsets) })
	l.startWorkers(ctx)
	l.startQueue(ctx)
	c.t.Cleanup(l.report)
	l.awaitWrites()
	l.awaitEveryone()
	return l
}

func (l *load) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure == nil {
		l.failure = err
	}
}

func (l *load) firstFailure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}

// newRecord gives a value a key where it needs one. Keys change with the time, so that all producers write the same
// few at once, and each then keeps its last value or tombstone for good.
func (l *load) newRecord(p history.Partition, value history.Value) (history.Value, *kgo.Record) {
	if p.Topic == compacted {
		value.Key = 1 + int32(time.Since(l.began)*keysInUse/time.Second) + rand.Int32N(keysInUse)
		value.Deletes = rand.IntN(3) == 0
	}
	parts := value.Parts()
	record := &kgo.Record{Topic: p.Topic, Partition: p.Index, Key: parts.Key, Value: parts.Value}
	if value.Deletes {
		record.Headers = []kgo.RecordHeader{{Value: parts.Header}}
	}
	return value, record
}

func (l *load) produce(ctx context.Context, client *kgo.Client, producer int32) {
	for number := int32(0); ctx.Err() == nil; number++ {
		for _, partition := range produced {
			value, record := l.newRecord(partition, history.Value{Producer: producer, Number: number})
			l.history.Send(partition, value)
			sent := time.Now()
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
	wanted := l.acknowledged.Load() + int64(producers*len(produced))*int64(time.Second/sendInterval)
	l.awaitCount("acknowledgements", &l.acknowledged, wanted)
}

// awaitEveryone returns once each client has committed or read again. One that has silently stopped checks nothing.
func (l *load) awaitEveryone() {
	l.t.Helper()
	progress := map[string]*atomic.Int64{"end offsets": &l.endsSeen, "groups' offsets": &l.offsetsSeen}
	for _, w := range l.workers {
		progress["commits by "+w.name] = &w.commits
	}
	for _, m := range l.queue {
		progress["records for "+m.Name] = &m.received
	}
	for partition, offset := range l.consumed {
		progress["the consumer's records of "+partition] = offset
	}
	l.awaitProgress(progress, 1)
}

// awaitProgress returns once each count has risen by that much from now.
func (l *load) awaitProgress(progress map[string]*atomic.Int64, by int64) {
	l.t.Helper()
	before := map[string]int64{}
	for what, count := range progress {
		before[what] = count.Load()
	}
	for what, count := range progress {
		l.awaitCount(what, count, before[what]+by)
	}
}

func (l *load) awaitCount(what string, count *atomic.Int64, wanted int64) {
	l.t.Helper()
	l.await(what, func() error {
		if now := count.Load(); now < wanted {
			return errors.Join(fmt.Errorf("there are %d of %d", now, wanted), l.firstFailure())
		}
		return nil
	})
}

func parse(records []*kgo.Record) (parsed []history.Record) {
	for _, record := range records {
		parts := history.Parts{Key: record.Key, Value: record.Value}
		if len(record.Headers) > 0 {
			parts.Header = record.Headers[0].Value
		}
		parsed = append(parsed, history.Record{Offset: record.Offset, Value: history.Parse(parts)})
	}
	return parsed
}

func byPartition(fetches kgo.Fetches) map[history.Partition][]history.Record {
	all := map[history.Partition][]history.Record{}
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if p := (history.Partition{Topic: fetched.Topic, Index: fetched.Partition}); len(fetched.Records) > 0 {
			all[p] = append(all[p], parse(fetched.Records)...)
		}
	})
	return all
}

func (l *load) consume(ctx context.Context, consumer *kgo.Client) {
	for ctx.Err() == nil {
		fetches := consumer.PollFetches(ctx)
		for p, records := range byPartition(fetches) {
			l.history.Polled("the consumer", p, records)
			l.consumed[p.String()].Store(records[len(records)-1].Offset)
		}
		fetches.EachError(func(topic string, index int32, err error) {
			if l.isRot(err) {
				time.Sleep(workInterval)
			} else if ctx.Err() == nil {
				l.fail(fmt.Errorf("consuming %s-%d: %w", topic, index, err))
			}
		})
	}
}
