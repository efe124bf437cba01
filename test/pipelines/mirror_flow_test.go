package pipelines_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/internal/broker"
)

const mirrorPartitions = 3

// A mirrorFlow writes a topic on one side, and follows its copy on the other with read_committed.
type mirrorFlow struct {
	t              *testing.T
	topic          string
	to             mirrorSide
	writer, reader *kgo.Client
	source, target *kadm.Client
	began          time.Time

	// Records are numbered from 0, and go to the partitions in turn. next has the number that each copy must show next.
	sent, copied int
	next         [mirrorPartitions]int
	// afterLastCopy has "partition@offset" for the place that follows the latest copy in each partition.
	afterLastCopy [mirrorPartitions]string
}

// newMirrorFlow makes a topic with settings, ACLs, an aborted transaction and a group that has read nothing.
func newMirrorFlow(t *testing.T, topic string, from, to mirrorSide) *mirrorFlow {
	t.Helper()
	ctx, manual := broker.Context(t), kgo.RecordPartitioner(kgo.ManualPartitioner())
	f := &mirrorFlow{
		t: t, topic: topic, to: to, began: time.Now(), next: [...]int{0, 1, 2},
		writer: from.client(t, "admin", manual),
		reader: to.client(t, "admin", kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted())),
	}
	f.source, f.target = kadm.NewClient(f.writer), kadm.NewClient(f.reader)
	_, err := f.source.CreateTopic(ctx, mirrorPartitions, -1, map[string]*string{
		"cleanup.policy": new("compact,delete"), "compression.type": new("zstd"), "retention.ms": new("86400000"),
	}, topic)
	broker.Must(t, err)
	f.grant(f.source, kadm.NewACLs().Topics(topic).Allow("User:billing").Operations(kadm.OpAll))
	f.grant(f.source, kadm.NewACLs().Topics(topic).Allow("User:shop").Operations(kadm.OpWrite, kadm.OpDescribe))
	f.grant(f.source, kadm.NewACLs().Topics(topic).Deny("User:guest").DenyHosts("192.0.2.7").Operations(kadm.OpWrite))

	aborter := from.client(t, "admin", manual, kgo.TransactionalID("aborter"))
	broker.Must(t, aborter.BeginTransaction())
	for range 10 {
		broker.Must(t, aborter.ProduceSync(ctx, &kgo.Record{Topic: topic, Key: []byte("aborted")}).FirstErr())
	}
	broker.Must(t, aborter.EndTransaction(ctx, kgo.TryAbort))
	f.commit(f.source.ListStartOffsets(ctx, topic))
	return f
}

func (f *mirrorFlow) group() string { return f.topic + "-billing" }

func (f *mirrorFlow) grant(admin *kadm.Client, acls *kadm.ACLBuilder) {
	f.t.Helper()
	results, err := admin.CreateACLs(broker.Context(f.t), acls.ResourcePatternType(kadm.ACLPatternLiteral))
	for _, result := range results {
		err = errors.Join(err, result.Err)
	}
	broker.Must(f.t, err)
}

func (f *mirrorFlow) commit(listed kadm.ListedOffsets, err error) {
	f.t.Helper()
	broker.Must(f.t, errors.Join(err, listed.Error()))
	broker.Must(f.t, f.source.CommitAllOffsets(broker.Context(f.t), f.group(), listed.Offsets()))
}

// record takes turns with a null, an empty and a full value, and has a header of each kind.
func (f *mirrorFlow) record(number int) *kgo.Record {
	key := fmt.Append(nil, number)
	return &kgo.Record{
		Topic: f.topic, Partition: int32(number % mirrorPartitions), Key: key, Value: [][]byte{nil, {}, key, {0, 0xff}}[number%4],
		Headers:   []kgo.RecordHeader{{Key: "twice", Value: key}, {Key: "twice"}, {Key: "empty", Value: []byte{}}},
		Timestamp: f.began.Add(-time.Duration(number) * time.Millisecond),
	}
}

func (f *mirrorFlow) send() {
	f.writer.Produce(f.t.Context(), f.record(f.sent), nil) // a record that fails is missed in the copy
	f.sent++
}

// expect requires that a record is the next of its partition.
func (f *mirrorFlow) expect(next *[mirrorPartitions]int, record *kgo.Record) {
	f.t.Helper()
	show := func(r *kgo.Record) string {
		return fmt.Sprintf("%q: %#v at %d with %#v", r.Key, r.Value, r.Timestamp.UnixMilli(), r.Headers)
	}
	if got, want := show(record), show(f.record(next[record.Partition])); got != want {
		f.t.Fatalf("the copy of %s-%d has at offset %d\n%s, want\n%s", f.topic, record.Partition, record.Offset, got, want)
	}
	next[record.Partition] += mirrorPartitions
}

// follow checks the copies that have arrived.
func (f *mirrorFlow) follow() {
	f.t.Helper()
	for record := range f.reader.PollFetches(nil).RecordsAll() { //nolint:staticcheck // nil asks for what is buffered
		f.expect(&f.next, record)
		f.afterLastCopy[record.Partition] = fmt.Sprint(record.Partition, "@", record.Offset+1)
		f.copied++
	}
}

func (f *mirrorFlow) awaitTopic() {
	f.t.Helper()
	f.await("the partitions", func() []string {
		topics, err := f.target.ListTopics(broker.Context(f.t), f.topic)
		broker.Must(f.t, err)
		return []string{fmt.Sprint(len(topics[f.topic].Partitions))}
	}, fmt.Sprint(mirrorPartitions))
}

func (f *mirrorFlow) awaitCopies() {
	f.t.Helper()
	broker.Await(f.t, "the last copies of "+f.topic, func() bool {
		f.follow()
		return f.copied == f.sent
	})
}

// await polls until the target has just these lines, in any order.
func (f *mirrorFlow) await(what string, read func() []string, want ...string) {
	f.t.Helper()
	var last []string
	pace := time.Tick(100 * time.Millisecond)
	want = slices.Sorted(slices.Values(want))
	broker.Await(f.t, fmt.Sprintf("%s of %s to be %q", what, f.topic, want), func() bool {
		<-pace
		if got := slices.Sorted(slices.Values(read())); !slices.Equal(got, last) {
			f.t.Logf("%s of %s: %q", what, f.topic, got)
			last = got
		}
		return slices.Equal(last, want)
	})
}

// checkSettings wants the copy to have the topic's own settings, and to follow when they change.
func (f *mirrorFlow) checkSettings() {
	f.t.Helper()
	own := func() (lines []string) {
		topics, err := f.target.DescribeTopicConfigs(broker.Context(f.t), f.topic)
		broker.Must(f.t, err)
		for _, setting := range topics[0].Configs {
			if setting.Source == kmsg.ConfigSourceDynamicTopicConfig {
				lines = append(lines, setting.Key+"="+setting.MaybeValue())
			}
		}
		return lines
	}
	f.await("the settings", own, "cleanup.policy=compact,delete", "compression.type=zstd", "retention.ms=86400000")
	altered, err := f.source.AlterTopicConfigs(broker.Context(f.t), []kadm.AlterConfig{
		{Name: "max.message.bytes", Value: new("2000000")}, {Op: kadm.DeleteConfig, Name: "retention.ms"},
	}, f.topic)
	broker.Must(f.t, err)
	broker.Must(f.t, altered[0].Err)
	f.await("the settings", own, "cleanup.policy=compact,delete", "compression.type=zstd", "max.message.bytes=2000000")
}

// checkRights wants the topic's ACLs on the copy, where MirrorMaker allows nobody to write, and wants them to hold.
func (f *mirrorFlow) checkRights() {
	f.t.Helper()
	f.await("the ACLs", func() (lines []string) {
		filter := kadm.NewACLs().Topics(f.topic).ResourcePatternType(kadm.ACLPatternLiteral).
			Allow().AllowHosts().Deny().DenyHosts().Operations(kadm.OpAny)
		results, err := f.target.DescribeACLs(broker.Context(f.t), filter)
		broker.Must(f.t, err)
		for _, result := range results {
			for _, acl := range result.Described {
				lines = append(lines, fmt.Sprintln(acl.Permission, acl.Principal, acl.Operation, acl.Host))
			}
		}
		return lines
	}, "ALLOW User:billing READ *\n", "ALLOW User:shop DESCRIBE *\n", "DENY User:guest WRITE 192.0.2.7\n")
	err := f.to.client(f.t, "billing", kgo.DisableIdempotentWrite()).ProduceSync(broker.Context(f.t), f.record(0)).FirstErr()
	if !errors.Is(err, kerr.TopicAuthorizationFailed) {
		f.t.Errorf("a write to the copy of %s gives %v", f.topic, err)
	}
}

// checkGroupMoves has the group catch up on the source. On the copy it must then get just what was written later.
func (f *mirrorFlow) checkGroupMoves() {
	f.t.Helper()
	ctx := broker.Context(f.t)
	broker.Must(f.t, f.writer.Flush(ctx))
	f.commit(f.source.ListEndOffsets(ctx, f.topic))
	f.await("the group's offsets", func() (lines []string) {
		offsets, err := f.target.FetchOffsets(ctx, f.group())
		broker.Must(f.t, err)
		offsets.Each(func(o kadm.OffsetResponse) { lines = append(lines, fmt.Sprint(o.Partition, "@", o.At)) })
		return lines
	}, f.afterLastCopy[:]...)

	const later = 10 * mirrorPartitions
	next := f.next
	for range later {
		f.send()
	}
	f.awaitCopies()
	f.grant(f.target, kadm.NewACLs().Groups(f.group()).Allow("User:billing").Operations(kadm.OpRead))
	member := f.to.client(f.t, "billing", kgo.ConsumerGroup(f.group()), kgo.ConsumeTopics(f.topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	broker.Await(f.t, "the group to read on in the copy of "+f.topic, func() bool {
		for record := range member.PollFetches(ctx).RecordsAll() {
			f.expect(&next, record)
		}
		return next == f.next
	})
}
