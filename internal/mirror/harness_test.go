package mirror_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/cli"
	"github.com/klamm-io/klamm/internal/health"
	"github.com/klamm-io/klamm/internal/mirror"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

var small = []string{"offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1", "auto.create.topics.enable=false"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A side is one of the two clusters, as a client sees it.
type side struct {
	t     *testing.T
	seeds []string
	login []kgo.Opt
	// flags are those that every command gets.
	flags []string
	*kgo.Client
	admin *kadm.Client
}

func newSide(t *testing.T, seeds []string, login ...kgo.Opt) *side {
	s := &side{t: t, seeds: seeds, login: login}
	s.Client = s.client()
	s.admin = kadm.NewClient(s.Client)
	return s
}

func (s *side) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(slices.Concat(s.login, options, []kgo.Opt{
		kgo.SeedBrokers(s.seeds...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(20 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }), kgo.ProducerLinger(0),
	})...)
	must(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

func (s *side) create(topic string, partitions int32, replicas int16, settings ...string) {
	s.t.Helper()
	values := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		values[key] = &value
	}
	_, err := s.admin.CreateTopic(s.t.Context(), partitions, replicas, values, topic)
	must(s.t, err)
}

// write sends a batch for each word, which is a record's key and its value.
func (s *side) write(by *kgo.Client, topic string, partition int32, words string) {
	s.t.Helper()
	for word := range strings.FieldsSeq(words) {
		record := &kgo.Record{Topic: topic, Partition: partition, Key: []byte(word), Value: []byte(word)}
		must(s.t, by.ProduceSync(s.t.Context(), record).FirstErr())
	}
}

func (s *side) deleteBefore(topic string, offset int64) {
	s.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	deleted, err := s.admin.DeleteRecords(s.t.Context(), offsets)
	must(s.t, errors.Join(err, deleted.Error()))
}

func (s *side) commit(group, topic string, offset int64) {
	s.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, 0)
	must(s.t, s.admin.CommitAllOffsets(s.t.Context(), group, offsets))
}

func (s *side) awaitCommitted(group, topic string, want int64) {
	s.t.Helper()
	nodetest.Eventually(s.t, func() error {
		offsets, err := s.admin.FetchOffsets(s.t.Context(), group)
		if got, found := offsets.Lookup(topic, 0); err == nil && (!found || got.At != want) {
			err = fmt.Errorf("group %s is at %+v, not %d", group, got, want)
		}
		return err
	})
}

// describe asks afresh about a partition.
func (s *side) describe(topic string, partition int32) (id [16]byte, p kmsg.MetadataResponseTopicPartition, err error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(s.t.Context(), s)
	if err != nil || len(response.Topics[0].Partitions) <= int(partition) {
		return id, p, errors.Join(err, kerr.UnknownTopicOrPartition)
	}
	return response.Topics[0].TopicID, response.Topics[0].Partitions[partition], nil
}

// A dump is a partition as its leader serves it.
type dump struct {
	start, end int64
	batches    []byte // without those of gaps
	gaps       int
}

func (s *side) dump(topic string, partition int32) (d dump) {
	s.t.Helper()
	nodetest.Eventually(s.t, func() (err error) { d, err = s.tryDump(topic, partition); return err })
	return d
}

func (s *side) tryDump(topic string, partition int32) (d dump, err error) {
	id, state, err := s.describe(topic, partition)
	starts, listErr := s.admin.ListStartOffsets(s.t.Context(), topic)
	if err = errors.Join(err, listErr, starts.Error()); err != nil {
		return d, err
	}
	d.start, d.end = starts[topic][partition].Offset, 1<<62
	for next := d.start; next < d.end; {
		request, wanted := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
		wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, next, 1<<20
		request.Topics = []kmsg.FetchRequestTopic{{TopicID: id, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
		response, err := request.RequestWith(s.t.Context(), s.Broker(int(state.Leader)))
		if err != nil {
			return d, err
		}
		p := response.Topics[0].Partitions[0]
		if d.end = p.HighWatermark; p.ErrorCode != 0 {
			return d, kerr.ErrorForCode(p.ErrorCode)
		}
		for b := batch.View(p.RecordBatches); len(b) > 0; b = b[b.Size():] {
			if next = b.NextOffset(); b.IsGap() {
				d.gaps++
			} else {
				d.batches = append(d.batches, b[:b.Size()]...)
			}
		}
	}
	return d, nil
}

// awaitCopy waits until a partition has the source's bounds and bytes, and returns it.
func (s *side) awaitCopy(source *side, topic string, partition int32) (got dump) {
	s.t.Helper()
	nodetest.Eventually(s.t, func() error {
		want := source.dump(topic, partition)
		if got = s.dump(topic, partition); got.start != want.start || got.end != want.end || !bytes.Equal(got.batches, want.batches) {
			return fmt.Errorf("%s-%d has %d bytes from %d to %d, and the source %d from %d to %d",
				topic, partition, len(got.batches), got.start, got.end, len(want.batches), want.start, want.end)
		}
		return nil
	})
	return got
}

// read returns the committed values of a topic's first partition, up to the last one.
func (s *side) read(topic, last string) string {
	s.t.Helper()
	consumer := s.client(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().AtStart()}}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	var values []string
	for !slices.Contains(values, last) {
		fetches := consumer.PollFetches(ctx)
		if ctx.Err() != nil {
			s.t.Fatalf("%s has only %v", topic, values)
		}
		fetches.EachRecord(func(record *kgo.Record) { values = append(values, string(record.Value)) })
	}
	return strings.Join(values, " ")
}

// klamm runs "klamm mirror" with the words of a line.
func (s *side) klamm(line string) (string, error) {
	root, out := &cobra.Command{SilenceUsage: true, SilenceErrors: true}, new(strings.Builder)
	root.AddCommand(cli.Commands()...)
	root.SetArgs(slices.Concat([]string{"mirror", "-b", strings.Join(s.seeds, ","), "--timeout=1m"}, s.flags, strings.Fields(line)))
	root.SetOut(out)
	root.SetErr(s.t.Output())
	err := root.ExecuteContext(s.t.Context())
	return out.String(), err
}

func (s *side) run(line string) string {
	s.t.Helper()
	out, err := s.klamm(line)
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", line, err, out)
	}
	return out
}

// awaitRefusal repeats a command that must keep failing, until it gives a reason.
func (s *side) awaitRefusal(line, reason string) {
	s.t.Helper()
	nodetest.Eventually(s.t, func() error {
		out, err := s.klamm(line)
		if err == nil {
			s.t.Fatalf("%s was not refused:\n%s", line, out)
		}
		if !strings.Contains(err.Error(), reason) {
			time.Sleep(50 * time.Millisecond)
			return err
		}
		return nil
	})
}

func (s *side) status() mirror.Status {
	s.t.Helper()
	var all []mirror.Status
	must(s.t, json.Unmarshal([]byte(s.run("status old --json")), &all))
	return all[0]
}

func (s *side) findings() string {
	s.t.Helper()
	report, err := health.Check(s.t.Context(), s.Client, health.Options{})
	must(s.t, err)
	return fmt.Sprint(report.Findings)
}

func (s *side) awaitNoFinding(about string) {
	s.t.Helper()
	nodetest.Eventually(s.t, func() error {
		if found := s.findings(); strings.Contains(found, about) {
			return errors.New(found)
		}
		return nil
	})
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// oldTransactions has a producer add its partitions before it writes to them.
func oldTransactions() *kversion.Versions { return kversion.V3_7_0() }
