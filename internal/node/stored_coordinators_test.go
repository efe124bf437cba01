package node_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/node/nodetest"
)

const (
	// storedLevelTwo is a node at klamm.version 2, which stopped with members in its groups and a transaction open.
	storedLevelTwo     = "testdata/v2"
	storedGroupSetting = "consumer.session.timeout.ms"
)

func levelTwoSettings(dir string, cleanerBackoff time.Duration) []string {
	return slices.Concat(keepForever, []string{
		"log.dirs=" + dir, fmt.Sprint("log.cleaner.backoff.ms=", cleanerBackoff.Milliseconds()),
		"offsets.retention.minutes=2147483647", "offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1",
		"group.initial.rebalance.delay.ms=0",
	})
}

// another returns a second client of the same node.
func (c client) another(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	seeds := c.raw.OptValue(kgo.SeedBrokers).([]string)
	other, err := kgo.NewClient(append(options, kgo.SeedBrokers(seeds...), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.FetchMaxWait(50*time.Millisecond), kgo.RequestRetries(3))...)
	must(c.t, err)
	c.t.Cleanup(other.Close)
	return other
}

// consume returns the first records of a topic, as text.
func (c client) consume(topic string, count int, options ...kgo.Opt) (records []string) {
	c.t.Helper()
	for consumer := c.another(append(options, kgo.ConsumeTopics(topic))...); len(records) < count; {
		fetches := consumer.PollRecords(c.ctx, count-len(records))
		must(c.t, fetches.Err())
		for _, r := range fetches.Records() {
			records = append(records, fmt.Sprintf("%d %s=%s null=%t %q", r.Offset, r.Key, r.Value, r.Value == nil, r.Headers))
		}
	}
	return records
}

// pay begins a transaction with one record, under an id that is also its value.
func (c client) pay(id string) *kgo.Client {
	c.t.Helper()
	producer := c.another(kgo.TransactionalID(id))
	must(c.t, producer.BeginTransaction())
	must(c.t, producer.ProduceSync(c.ctx, &kgo.Record{Topic: "payments", Value: []byte(id)}).FirstErr())
	return producer
}

func (c client) awaitStable(offset int64) {
	c.t.Helper()
	nodetest.Eventually(c.t, func() error {
		ends, err := c.ListCommittedOffsets(c.ctx, "payments")
		if got := ends["payments"][0].Offset; got != offset {
			return errors.Join(err, fmt.Errorf("the last stable offset is %d, want %d", got, offset))
		}
		return nil
	})
}

func writeStoredLevelTwo(t *testing.T) {
	dir := t.TempDir()
	running, err := startWith(t, load(t, nil, levelTwoSettings(dir, time.Second)...), disk.OS{}, t.Output())
	must(t, err)
	c := connect(t, running)
	c.create("state", 1, "cleanup.policy=compact", "segment.ms=2500", "delete.retention.ms=9000000000000")
	c.newProducerID()
	c.newProducerID()
	for n := range storedBatches {
		c.produce("state", 0, storedBatch(n))
	}
	c.create("payments", 1)
	must(t, c.pay("committed").EndTransaction(c.ctx, kgo.TryCommit))
	c.awaitStable(2)
	must(t, c.pay("aborted").EndTransaction(c.ctx, kgo.TryAbort))
	c.awaitStable(4)
	c.pay("open")
	storeGroups(c)
	nodetest.Eventually(t, func() error {
		if identity, err := os.ReadFile(dir + "/state-0/partition.meta"); !bytes.Contains(identity, []byte("passes")) {
			return errors.Join(err, errors.New("the log has not been cleaned"))
		}
		return nil
	})
	must(t, running.Close())
	must(t, os.RemoveAll(storedLevelTwo))
	must(t, os.CopyFS(storedLevelTwo, os.DirFS(dir)))
}

func storeGroups(c client) {
	alter := kmsg.NewPtrIncrementalAlterConfigsRequest()
	alter.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "consumer",
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: storedGroupSetting, Value: new("50000")}},
	}}
	altered, err := alter.RequestWith(c.ctx, c.raw.SeedBrokers()[0])
	must(c.t, err)
	must(c.t, kerr.ErrorForCode(altered.Resources[0].ErrorCode))
	for group, options := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
		member := c.another(append(options, kgo.ConsumerGroup(group), kgo.ConsumeTopics("payments"),
			kgo.ClientID(group+"-member"), kgo.DisableAutoCommit())...)
		must(c.t, member.CommitRecords(c.ctx, member.PollRecords(c.ctx, 1).Records()...))
	}
}

func TestTheCommittedDirectoryOfLevelTwoOpensWhole(t *testing.T) {
	if *rewrite {
		writeStoredLevelTwo(t)
	}
	for _, keepPebble := range []bool{true, false} {
		t.Run(fmt.Sprint("pebble=", keepPebble), func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(storedLevelTwo)))
			if !keepPebble {
				must(t, os.Rename(filepath.Join(dir, "pebble"), filepath.Join(t.TempDir(), "pebble")))
			}
			var log bytes.Buffer
			running, err := startWith(t, load(t, nil, levelTwoSettings(dir, time.Hour)...), disk.OS{}, &log)
			must(t, err)
			t.Run("compaction", func(t *testing.T) { checkStoredCompaction(connect(t, running)) })
			t.Run("groups", func(t *testing.T) { checkStoredGroups(connect(t, running)) })
			t.Run("transactions", func(t *testing.T) { checkStoredTransactions(connect(t, running)) })
			must(t, running.Close())
			if strings.Contains(log.String(), "level=ERROR") {
				t.Errorf("something is wrong:\n%s", &log)
			}
		})
	}
}

func (c client) equal(got []string, want ...string) {
	c.t.Helper()
	if !slices.Equal(got, want) {
		c.t.Errorf("\n got %q\nwant %q", got, want)
	}
}

func checkStoredCompaction(c client) {
	c.equal(c.consume("state", 4), `16 key=value 8 null=false [{"h" "é"}]`, `17 gone= null=true []`,
		`18 key=value 9 null=false [{"h" "é"}]`, `19 gone= null=true []`)
	if offset := c.produce("state", 0, storedBatch(storedBatches)); offset != 2*storedBatches {
		c.t.Errorf("the next batch is acknowledged at offset %d", offset)
	}
}

func checkStoredGroups(c client) {
	var got []string
	classic, err := c.DescribeGroups(c.ctx, "classic")
	must(c.t, errors.Join(err, classic.Error()))
	for _, member := range classic["classic"].Members {
		got = append(got, fmt.Sprint(member.ClientID, " ", classic.AssignedPartitions()))
	}
	consumer, err := c.DescribeConsumerGroups(c.ctx, "consumer")
	must(c.t, errors.Join(err, consumer.Error()))
	for _, member := range consumer["consumer"].Members {
		got = append(got, fmt.Sprint(member.ClientID, " ", member.Assignment))
	}
	for _, group := range []string{"classic", "consumer"} {
		offsets, err := c.FetchOffsets(c.ctx, group)
		must(c.t, err)
		got = append(got, fmt.Sprint(group, " at ", offsets["payments"][0].At))
	}
	describe := kmsg.NewPtrDescribeConfigsRequest()
	describe.Resources = []kmsg.DescribeConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "consumer", ConfigNames: []string{storedGroupSetting},
	}}
	described, err := describe.RequestWith(c.ctx, c.raw.SeedBrokers()[0])
	must(c.t, err)
	for _, setting := range described.Resources[0].Configs {
		got = append(got, setting.Name+"="+*setting.Value)
	}
	c.equal(got, "classic-member map[payments:map[0:{}]]", "consumer-member map[payments:map[0:{}]]",
		"classic at 1", "consumer at 1", storedGroupSetting+"=50000")
}

// The open transaction ends by its timeout or by its successor, whatever the date.
func checkStoredTransactions(c client) {
	must(c.t, c.pay("open").EndTransaction(c.ctx, kgo.TryCommit))
	c.equal(c.consume("payments", 4),
		"0 =committed null=false []", "2 =aborted null=false []", "4 =open null=false []", "6 =open null=false []")
	c.equal(c.consume("payments", 2, kgo.FetchIsolationLevel(kgo.ReadCommitted())),
		"0 =committed null=false []", "6 =open null=false []")
}
