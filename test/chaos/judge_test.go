//go:build linux

package chaos_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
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
		l.await("every replica of "+p.String(), func() error { return l.readWhole(ctx, reader, latestVersions, p) })
	}
	l.drainQueue(ctx, reader)
	for _, name := range groupNames() {
		l.await("the offsets of "+name, func() error { return l.readOffsets(ctx, reader, name) })
	}
	began := time.Now()
	if l.verdict = errors.Join(l.failure, l.tally.check(), l.history.Verdict()); l.verdict != nil {
		l.t.Error(l.verdict)
	}
	l.t.Logf("%s; the slowest acknowledgement took %v, and the checker %v",
		l.history.Summary(), l.slowest.Round(time.Millisecond), time.Since(began).Round(time.Millisecond))
}

// awaitCompaction keeps the load running until some of a producer's first values are gone, which takes a few seconds.
func (l *load) awaitCompaction(ctx context.Context, reader *kgo.Client) {
	for _, p := range partitionsOf(partitions, compacted) {
		l.await("compaction of "+p.String(), func() error {
			state := describe(ctx, reader)[p]
			records, next, err := fetch(ctx, reader.Broker(int(state.Leader)), p, state, 0)
			records = slices.DeleteFunc(records, func(r history.Record) bool { return r.Value.Producer != 0 })
			if err == nil && (len(records) == 0 || int(records[len(records)-1].Value.Number) < len(records)) {
				err = fmt.Errorf("none of the producer's %d values below offset %d is gone", len(records), next)
			}
			return err
		})
	}
}

// awaitTiering sees to it that the final read begins in the object store, and ends on each replica's disk.
func (l *load) awaitTiering(ctx context.Context, reader *kgo.Client) {
	for _, p := range partitionsOf(partitions, tiered...) {
		l.await("the first records of "+p.String()+" to leave the disk", func() error {
			offset, err := localStart(ctx, reader.Broker(int(describe(ctx, reader)[p].Leader)), p)
			if err == nil && offset <= 0 {
				err = fmt.Errorf("its local start is %d", offset)
			}
			return err
		})
	}
	keep := []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: "local.retention.ms"}}
	l.await("local retention to end", func() error {
		results, err := kadm.NewClient(reader).AlterTopicConfigs(ctx, keep, tiered...)
		for _, result := range results {
			err = errors.Join(err, result.Err)
		}
		return err
	})
	l.awaitWrites()
}

// settle waits for the transactions that were left open to time out. The history judges one that does not.
func (l *load) settle(ctx context.Context, reader *kgo.Client, p history.Partition) {
	var stable, end int64
	var healed time.Time
	l.await("a full ISR and the end of "+p.String(), func() error {
		state := describe(ctx, reader)[p]
		var first, second error
		end, first = listOffset(ctx, reader, p.Topic, state, latest, readUncommitted)
		stable, second = listOffset(ctx, reader, p.Topic, state, latest, readCommitted)
		if err := cmp.Or(checkWhole(p, state), first, second); err != nil {
			return err
		}
		if healed.IsZero() {
			healed = time.Now()
		}
		if stable < end && time.Since(healed) <= broker.Patience/2 {
			return fmt.Errorf("it is stable up to %d of %d", stable, end)
		}
		return nil
	})
	l.history.Settled(p, stable, end)
}

// readWhole has every replica give all its records. A follower has only those on its disk.
func (l *load) readWhole(ctx context.Context, reader, latestVersions *kgo.Client, p history.Partition) error {
	state := describe(ctx, reader)[p]
	start, first := listOffset(ctx, reader, p.Topic, state, earliest, readCommitted)
	end, second := listOffset(ctx, reader, p.Topic, state, latest, readCommitted)
	if err := cmp.Or(checkWhole(p, state), first, second); err != nil {
		return err
	}
	starts, copies := map[int32]int64{}, map[int32][]history.Record{}
	for _, id := range state.Replicas {
		var err error
		if starts[id] = start; id != state.Leader && slices.Contains(tiered, p.Topic) {
			starts[id], err = localStart(ctx, latestVersions.Broker(int(id)), p)
		}
		if err == nil {
			copies[id], err = readRange(ctx, reader.Broker(int(id)), p, state, starts[id], end)
		}
		if err != nil {
			return fmt.Errorf("node %d, under leader %d: %w", id, state.Leader, err)
		}
	}
	for _, id := range state.Replicas {
		if id == state.Leader {
			l.history.ReadWhole(p, start, copies[id])
		} else {
			l.history.ReadReplica(fmt.Sprint("node ", id), p, starts[id], copies[id])
		}
	}
	return nil
}

// readRange repeats a fetch that fails, since an hour's history takes thousands and one of them may be slow.
func readRange(
	ctx context.Context, replica *kgo.Broker, p history.Partition, state partitionState, offset, end int64,
) (all []history.Record, err error) {
	began := time.Now()
	advance := func() bool {
		from := offset
		var records []history.Record
		records, offset, err = fetch(ctx, replica, p, state, from)
		all = append(all, records...)
		return offset > from || isDeposed(err)
	}
	for offset < end {
		if !comesTrue(ctx, advance) || isDeposed(err) {
			return nil, errors.Join(fmt.Errorf("reading stalls at offset %d of %d", offset, end), err)
		}
	}
	if took := time.Since(began); p.Topic == compacted && took >= tombstoneTime {
		return nil, fmt.Errorf("a read of %v may have got a value, and missed its tombstone", took)
	}
	return all, nil
}

// isDeposed tells of a new leader epoch, such as the election of a preferred leader brings.
func isDeposed(err error) bool { return errors.Is(err, kerr.FencedLeaderEpoch) }

// fetch returns some committed records and the offset to go on from, which after an error is the same.
func fetch(
	ctx context.Context, replica *kgo.Broker, p history.Partition, state partitionState, offset int64,
) (_ []history.Record, next int64, _ error) {
	request, wanted := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.CurrentLeaderEpoch, wanted.FetchOffset = p.Index, state.LeaderEpoch, offset
	wanted.PartitionMaxBytes, request.IsolationLevel = 1<<20, readCommitted
	request.MinBytes, request.MaxWaitMillis = 1, int32(answerTimeout.Milliseconds()) // for the object store
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(ctx, replica)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, offset, err
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted()}
	answer := &response.Topics[0].Partitions[0]
	result, next := kgo.ProcessFetchPartition(options, answer, kgo.DefaultDecompressor(), nil)
	if result.Err == nil && next == offset {
		result.Err = fmt.Errorf("the reply has %d bytes, high watermark %d and last stable offset %d",
			len(answer.RecordBatches), answer.HighWatermark, answer.LastStableOffset)
	}
	return parse(result.Records), next, result.Err
}

// report counts what has happened, and keeps the story of a test that has failed, which is too long for the output. It
// ends with the cause, since the end of a long output is what gets read.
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
	if l.verdict != nil {
		l.t.Logf("the cause, in short: %.400v", l.verdict)
	}
}

func (l *load) keep(name, content string) {
	broker.Must(l.t, os.WriteFile(filepath.Join(l.results, name), []byte(content), 0o644))
}
