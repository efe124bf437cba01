package config

import (
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

type pairs = map[string]string

// show prints an entry as value/source, followed by its synonyms.
func show(entries []Entry, name string) string {
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name })
	if i < 0 {
		return "absent"
	}
	orNull := func(v *string) string {
		if v == nil {
			return "null"
		}
		return *v
	}
	shown := fmt.Sprintf("%s/%d", orNull(entries[i].Value), entries[i].Source)
	for _, synonym := range entries[i].Synonyms {
		shown += fmt.Sprintf(" %s=%s/%d", synonym.Name, orNull(synonym.Value), synonym.Source)
	}
	if entries[i].ReadOnly {
		shown += " read-only"
	}
	if entries[i].Sensitive {
		shown += " sensitive"
	}
	return shown
}

func TestRetentionUnits(t *testing.T) {
	for overrides, want := range map[string]int64{
		"log.retention.hours=2":                         7_200_000,
		"log.retention.hours=2 log.retention.minutes=3": 180_000,
		"log.retention.minutes=0 log.retention.ms=4":    4,
		"log.retention.hours=-1":                        -1,
		"log.retention.ms=-5":                           -1,
		"log.retention.hours=" + maxInt:                 math.MaxInt32 * 3_600_000,
	} {
		equal(t, with(t, strings.Fields(overrides)...).Topic(nil).RetentionMillis, want)
	}
}

func TestTopicOverrides(t *testing.T) {
	s := with(t, "log.roll.hours=1", "log.roll.jitter.hours=2", "log.flush.scheduler.interval.ms=3")
	want := *s.Topic(nil)
	equal(t, []int64{want.SegmentMillis, want.SegmentJitterMillis, want.FlushMillis}, []int64{3_600_000, 7_200_000, 3})
	want.Delete, want.Compact, want.Compression, want.LogAppendTime = false, true, "lz4", true
	equal(t, *s.Topic(pairs{
		"cleanup.policy": "compact", "compression.type": "lz4", "message.timestamp.type": "LogAppendTime",
		"segment.bytes": "not a number", "from.a.later.release": "1", "retention.bytes": "-7",
	}), want)
	equal(t, s.Topic(nil).Delete, true)
	equal(t, testing.AllocsPerRun(10, func() { s.Topic(nil) }), 0)
}

func TestWithDynamic(t *testing.T) {
	static := with(t, "max.connections=1", "log.retention.hours=1")
	s := static.WithDynamic(
		pairs{"max.connections": "2", "log.retention.ms": "5", "klamm.logging.level": "debug", "node.id": "9"},
		pairs{
			"max.connections": "3", "listener.name.plaintext.max.connections": "4",
			"producer.id.expiration.ms": "1000", "log.retention.ms": "bad",
		})
	equal(t, s.Broker.Network.MaxConnections, 3)
	equal(t, s.Broker.Listeners[0].MaxConnections, 4)
	equal(t, s.Broker.LogLevel, slog.LevelDebug)
	equal(t, s.Broker.Storage.ProducerExpiry, time.Second)
	equal(t, s.Broker.NodeID, 1)
	equal(t, s.Topic(nil).RetentionMillis, 5)

	untouched := with(t, "max.connections=1", "log.retention.hours=1")
	equal(t, static, untouched)
	reverted := s.WithDynamic(nil, nil)
	equal(t, reverted.Broker, untouched.Broker)
	equal(t, reverted.Topic(nil), untouched.Topic(nil))
}

func TestDescribeTopic(t *testing.T) {
	s := with(t, "log.retention.minutes=1").WithDynamic(pairs{"message.max.bytes": "5"}, nil)
	entries := s.DescribeTopic(pairs{"cleanup.policy": "compact"})
	for name, want := range (pairs{
		"cleanup.policy":        "compact/1 cleanup.policy=compact/1 log.cleanup.policy=delete/5",
		"retention.ms":          "60000/4 log.retention.minutes=1/4 log.retention.hours=168/5",
		"max.message.bytes":     "5/3 message.max.bytes=5/3 message.max.bytes=1048588/5",
		"segment.ms":            "604800000/5 log.roll.hours=168/5",
		"remote.storage.enable": "false/5",
	}) {
		equal(t, show(entries, name), want)
	}
}

func TestDescribeBroker(t *testing.T) {
	s := with(t, "node.id=4", "max.connections=1", "ssl.key.password=hunter2").
		WithDynamic(pairs{"max.connections": "2", "custom": "x"}, pairs{"max.connections": "3"})
	for name, want := range (pairs{
		"max.connections": "3/2 max.connections=3/2 max.connections=2/3 max.connections=1/4 max.connections=2147483647/5",

		"broker.id":                     "4/4 broker.id=4/4 broker.id=1/5 read-only",
		"log.retention.ms":              "null/5",
		"ssl.key.password":              "null/4 ssl.key.password=null/4 read-only sensitive",
		"num.partitions":                "1/5 num.partitions=1/5 read-only",
		"default.replication.factor":    "1/5 default.replication.factor=1/5 read-only",
		"delete.topic.enable":           "true/5 delete.topic.enable=true/5 read-only",
		"inter.broker.protocol.version": "4.4/5 inter.broker.protocol.version=4.4/5 read-only",
	}) {
		equal(t, show(s.DescribeBroker(), name), want)
	}
	defaults := s.DescribeClusterDefaults()
	equal(t, len(defaults), 2)
	equal(t, show(defaults, "max.connections"), "2/3 max.connections=2/3")
	equal(t, show(defaults, "custom"), "null/3 custom=null/3 read-only sensitive")
}
