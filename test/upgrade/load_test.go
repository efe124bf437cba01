package upgrade_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/internal/history"
	"github.com/klamm-io/klamm/test/internal/broker"
)

const (
	// Groups read the plain topic. The payments take transactions, and the compacted topic both kinds of write.
	plain, payments, compacted = "plain", "payments", "compacted"

	keys         = 20
	stepInterval = 30 * time.Millisecond
)

var groups = map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}}

// load is clients that behave, of which no call may fail. Every outcome goes into its history.
type load struct {
	*cluster
	history *history.History
	workers []*worker
	working sync.WaitGroup
	stop    context.CancelFunc
}

// worker is one client, which repeats a step.
type worker struct {
	*load
	name   string
	client *kgo.Client
	next   history.Value
	// done counts its acknowledged writes and commits.
	done atomic.Int64
}

func (c *cluster) startLoad() *load {
	c.klamm("topic create", plain, payments, "-c segment.bytes=1048576")
	c.klamm("topic create", compacted, "-c cleanup.policy=compact -c segment.ms=1000 -c min.cleanable.dirty.ratio=0.1")
	ctx, stop := context.WithCancel(c.t.Context())
	l := &load{cluster: c, history: history.New(), stop: stop}
	start := func(name string, step func(*worker, context.Context) error, options ...kgo.Opt) {
		w := &worker{load: l, name: name, next: history.Value{Producer: int32(len(l.workers))}}
		w.client = broker.Client(c.t, c.Seeds(), append(options, kgo.MetadataMinAge(100*time.Millisecond),
			kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.StopProducerOnDataLossDetected(),
			kgo.RecordDeliveryTimeout(30*time.Second), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
			kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()), kgo.FetchMaxWait(500*time.Millisecond))...)
		l.workers = append(l.workers, w)
		l.working.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(stepInterval) {
				if err := step(w, ctx); err != nil && !errors.Is(err, context.Canceled) {
					c.t.Errorf("%s: %v", name, err)
					return
				}
			}
		})
	}
	start("the idempotent producer", (*worker).produce)
	start("the producer of old transactions", (*worker).transact, kgo.TransactionalID("old"), kgo.MaxVersions(kversion.V3_9_0()))
	start("the producer of new transactions", (*worker).transact, kgo.TransactionalID("new"))
	start("the consumer", (*worker).consume, kgo.ConsumeTopics(plain, payments, compacted))
	for group, options := range groups {
		start(group, (*worker).commit,
			append(options, kgo.ConsumerGroup(group), kgo.ConsumeTopics(plain), kgo.DisableAutoCommit())...)
	}
	c.t.Cleanup(l.working.Wait)
	l.awaitEveryone()
	return l
}

// awaitEveryone returns once each client has got further.
func (l *load) awaitEveryone() {
	l.t.Helper()
	for _, w := range l.workers {
		wanted := w.done.Load() + 10
		broker.Await(l.t, "the progress of "+w.name, func() bool { return l.t.Failed() || w.done.Load() >= wanted })
	}
	if l.t.Failed() {
		l.t.Fatalf("the operator had done this:\n%s", l.history.Notes())
	}
}

// write sends a value to each partition of some topics, and waits for all.
func (w *worker) write(sending func(history.Partition, ...history.Value), topics ...string) (err error) {
	results := make(chan error, len(topics)*partitions)
	for i := range cap(results) {
		p, value := history.Partition{Topic: topics[i/partitions], Index: int32(i % partitions)}, w.next
		if w.next.Number++; p.Topic == compacted {
			value.Key, value.Deletes = 1+rand.Int32N(keys), rand.IntN(4) == 0
		}
		parts := value.Parts()
		record := &kgo.Record{Topic: p.Topic, Partition: p.Index, Key: parts.Key, Value: parts.Value}
		record.Headers = []kgo.RecordHeader{{Value: parts.Header}}
		sending(p, value)
		w.client.Produce(w.t.Context(), record, func(record *kgo.Record, err error) {
			if err == nil {
				w.history.Acknowledged(p, record.Offset, value)
			}
			results <- err
		})
	}
	for range cap(results) {
		err = errors.Join(err, <-results)
	}
	return err
}

func (w *worker) produce(context.Context) error {
	defer w.done.Add(1)
	return w.write(w.history.Send, plain, compacted)
}

func (w *worker) transact(context.Context) error {
	t := w.history.Begin(w.name)
	if err := errors.Join(w.client.BeginTransaction(), w.write(t.Send, payments, compacted)); err != nil {
		return err
	}
	if rand.IntN(4) == 0 {
		t.Aborted()
		return w.client.EndTransaction(w.t.Context(), kgo.TryAbort)
	}
	t.Committing()
	if err := w.client.EndTransaction(w.t.Context(), kgo.TryCommit); err != nil {
		return fmt.Errorf("committing: %w", err)
	}
	t.Committed()
	w.done.Add(1)
	return nil
}

func byPartition(records []*kgo.Record) map[history.Partition][]history.Record {
	all := map[history.Partition][]history.Record{}
	for _, r := range records {
		p, parts := history.Partition{Topic: r.Topic, Index: r.Partition}, history.Parts{Key: r.Key, Value: r.Value, Header: r.Headers[0].Value}
		all[p] = append(all[p], history.Record{Offset: r.Offset, Value: history.Parse(parts)})
	}
	return all
}

func (w *worker) consume(ctx context.Context) error {
	fetches := w.client.PollFetches(ctx)
	for p, records := range byPartition(fetches.Records()) {
		w.history.Polled(w.name, p, records)
		w.done.Add(1)
	}
	return fetches.Err()
}

// commit is the step of a group's only member.
func (w *worker) commit(ctx context.Context) error {
	fetches := w.client.PollFetches(ctx)
	if err := fetches.Err(); err != nil || fetches.Empty() {
		return err
	}
	var commits []history.Commit
	_, epoch := w.client.GroupMetadata()
	for p, records := range byPartition(fetches.Records()) {
		claim := history.Claim{Group: w.name, Member: w.name, Epoch: epoch, Partition: p}
		commits = append(commits, w.history.Commit(claim, records[len(records)-1].Offset+1))
	}
	if err := w.client.CommitRecords(w.t.Context(), fetches.Records()...); err != nil {
		return fmt.Errorf("committing: %w", err)
	}
	for _, commit := range commits {
		commit.Acknowledged()
	}
	w.done.Add(1)
	return nil
}

func (l *load) end() {
	l.stop()
	l.working.Wait()
	for _, w := range l.workers {
		w.client.Close()
	}
}

// judge reads everything from a cluster at rest, and checks the history.
func (l *load) judge() {
	l.t.Helper()
	ctx, admin := broker.Context(l.t), broker.Admin(l.t, l.Seeds())
	for _, topic := range []string{plain, payments, compacted} {
		stored := byPartition(broker.ReadCommitted(l.t, l.Seeds(), topic))
		ends, endErr := admin.ListEndOffsets(ctx, topic)
		stable, err := admin.ListCommittedOffsets(ctx, topic)
		broker.Must(l.t, errors.Join(err, endErr, ends.Error(), stable.Error()))
		for index := range int32(partitions) {
			p := history.Partition{Topic: topic, Index: index}
			l.history.ReadWhole(p, 0, stored[p])
			l.history.Settled(p, stable[topic][index].Offset, ends[topic][index].Offset)
		}
	}
	for group := range groups {
		since := l.history.Now()
		offsets, err := admin.FetchOffsets(ctx, group)
		broker.Must(l.t, errors.Join(err, offsets.Error()))
		for index, offset := range offsets[plain] {
			l.history.SawOffset(group, history.Partition{Topic: plain, Index: index}, since, offset.At)
		}
	}
	broker.Must(l.t, l.history.Verdict())
	l.t.Log(l.history.Summary())
}
