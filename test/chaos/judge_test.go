//go:build linux

package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/history"
	"github.com/klamm-io/klamm/test/internal/broker"
)

// judge ends the load on a cluster that has healed, reads everything, and checks the history.
func (l *load) judge() {
	l.t.Helper()
	ctx, reader := l.t.Context(), l.watcher()
	l.unruly.Store(false)
	l.awaitEveryone()
	l.awaitCompaction(ctx, reader)
	latestVersions := l.client(kgo.RequestRetries(0))
	l.awaitTiering(ctx, latestVersions)
	l.strict.Store(false) // members rebalance as they leave
	l.stop()
	l.working.Wait()
	for _, p := range everyPartition {
		l.settle(ctx, reader, p)
	}
	for _, p := range partitionsOf(partitions, topics...) {
		broker.Await(l.t, "every replica of "+p.String(), func() bool { return l.readWhole(ctx, reader, latestVersions, p) })
	}
	l.drainQueue(ctx, reader)
	for _, name := range groupNames() {
		broker.Await(l.t, "the offsets of "+name, func() bool { return l.readOffsets(ctx, reader, name) })
	}
	began := time.Now()
	if err := errors.Join(l.failure, l.tally.check(), l.history.Verdict()); err != nil {
		l.t.Error(err)
	}
	l.t.Logf("%s; the slowest acknowledgement took %v, and the checker %v",
		l.history.Summary(), l.slowest.Round(time.Millisecond), time.Since(began).Round(time.Millisecond))
}

// awaitCompaction keeps the load running until some of a producer's first values are gone, which takes a few seconds.
func (l *load) awaitCompaction(ctx context.Context, reader *kgo.Client) {
	for _, p := range partitionsOf(partitions, compacted) {
		broker.Await(l.t, "compaction of "+p.String(), func() bool {
			state := describe(ctx, reader)[p]
			records, _ := fetch(ctx, reader.Broker(int(state.Leader)), p, state, 0)
			records = slices.DeleteFunc(records, func(r history.Record) bool { return r.Value.Producer != 0 })
			return len(records) > 0 && int(records[len(records)-1].Value.Number) >= len(records)
		})
	}
}

// awaitTiering sees to it that the final read begins in the object store, and ends on each replica's disk.
func (l *load) awaitTiering(ctx context.Context, reader *kgo.Client) {
	for _, p := range partitionsOf(partitions, tiered...) {
		broker.Await(l.t, "the first records of "+p.String()+" to leave the disk", func() bool {
			offset, answered := localStart(ctx, reader.Broker(int(describe(ctx, reader)[p].Leader)), p)
			return answered && offset > 0
		})
	}
	keep := []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: "local.retention.ms"}}
	broker.Await(l.t, "local retention to end", func() bool {
		results, err := kadm.NewClient(reader).AlterTopicConfigs(ctx, keep, tiered...)
		return err == nil && !slices.ContainsFunc(results, func(r kadm.AlterConfigsResponse) bool { return r.Err != nil })
	})
	l.awaitWrites()
}

// settle waits for the transactions that were left open to time out. The history judges one that does not.
func (l *load) settle(ctx context.Context, reader *kgo.Client, p history.Partition) {
	var stable, end int64
	var healed time.Time
	broker.Await(l.t, "a full ISR and the end of "+p.String(), func() bool {
		state := describe(ctx, reader)[p]
		var first, second bool
		end, first = listOffset(ctx, reader, p.Topic, state, latest, readUncommitted)
		stable, second = listOffset(ctx, reader, p.Topic, state, latest, readCommitted)
		if !isWhole(state) || !first || !second {
			return false
		}
		if healed.IsZero() {
			healed = time.Now()
		}
		return stable >= end || time.Since(healed) > broker.Patience/2
	})
	l.history.Settled(p, stable, end)
}

// readWhole reports whether every replica has given all its records. A follower has only those on its disk.
func (l *load) readWhole(ctx context.Context, reader, latestVersions *kgo.Client, p history.Partition) bool {
	state := describe(ctx, reader)[p]
	start, first := listOffset(ctx, reader, p.Topic, state, earliest, readCommitted)
	end, second := listOffset(ctx, reader, p.Topic, state, latest, readCommitted)
	if !isWhole(state) || !first || !second {
		return false
	}
	starts, copies := map[int32]int64{}, map[int32][]history.Record{}
	for _, id := range state.Replicas {
		if starts[id] = start; id != state.Leader && slices.Contains(tiered, p.Topic) {
			if starts[id], first = localStart(ctx, latestVersions.Broker(int(id)), p); !first {
				return false
			}
		}
		if copies[id], first = readRange(ctx, reader.Broker(int(id)), p, state, starts[id], end); !first {
			return false
		}
	}
	for _, id := range state.Replicas {
		if id == state.Leader {
			l.history.ReadWhole(p, start, copies[id])
		} else {
			l.history.ReadReplica(fmt.Sprint("node ", id), p, starts[id], copies[id])
		}
	}
	return true
}

// readRange repeats a fetch that fails, since an hour's history takes thousands and one of them may be slow.
func readRange(
	ctx context.Context, replica *kgo.Broker, p history.Partition, state partitionState, offset, end int64,
) (all []history.Record, ok bool) {
	began := time.Now()
	advance := func() bool {
		from := offset
		var records []history.Record
		records, offset = fetch(ctx, replica, p, state, from)
		all = append(all, records...)
		return offset > from
	}
	for offset < end {
		if !comesTrue(ctx, advance) {
			return nil, false
		}
	}
	// A slower read may have got a value, and missed its tombstone.
	return all, p.Topic != compacted || time.Since(began) < tombstoneTime
}

// fetch returns some committed records and the offset to go on from, which after an error is the same.
func fetch(
	ctx context.Context, replica *kgo.Broker, p history.Partition, state partitionState, offset int64,
) (_ []history.Record, next int64) {
	request, wanted := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.CurrentLeaderEpoch, wanted.FetchOffset = p.Index, state.LeaderEpoch, offset
	wanted.PartitionMaxBytes, request.IsolationLevel = 1<<20, readCommitted
	request.MinBytes, request.MaxWaitMillis = 1, int32(answerTimeout.Milliseconds()) // for the object store
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(ctx, replica)
	if err != nil || response.ErrorCode != 0 {
		return nil, offset
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted()}
	result, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	return parse(result.Records), next
}

// report counts what has happened, and keeps the story of a test that has failed, which is too long for the output.
func (l *load) report() {
	l.working.Wait()
	l.t.Logf("what happened:\n%s", &l.tally)
	faults := l.history.Notes()
	l.keep("faults.txt", faults)
	if !l.t.Failed() {
		return
	}
	l.keep("history.txt", l.history.String())
	lines := strings.SplitAfter(faults, "\n")
	l.t.Logf("the history is in %s. It began at %s, and its last faults were:\n%s",
		l.results, l.history.Began().Format("15:04:05.000"), strings.Join(lines[max(0, len(lines)-40):], ""))
}

func (l *load) keep(name, content string) {
	broker.Must(l.t, os.WriteFile(filepath.Join(l.results, name), []byte(content), 0o644))
}
