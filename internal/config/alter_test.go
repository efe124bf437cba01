package config

import (
	"errors"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"
)

// edit makes a change from key=value, or one with a null value from a bare key.
func edit(op Op, text string) Change {
	key, raw, ok := strings.Cut(text, "=")
	if !ok {
		return Change{Key: key, Op: op}
	}
	return Change{key, op, &raw}
}

func TestAlter(t *testing.T) {
	s := with(t)
	check := func(scope Scope, current pairs, change Change, want pairs) {
		t.Helper()
		got, err := s.Alter(scope, current, []Change{change})
		equal(t, err, nil)
		equal(t, got, want)
	}
	policy := func(v string) pairs { return pairs{"cleanup.policy": v} }
	check(TopicScope, nil, edit(Set, "cleanup.policy=compact, delete"), policy("compact,delete"))
	check(TopicScope, nil, edit(Append, "cleanup.policy=compact"), policy("delete,compact"))
	check(TopicScope, policy("compact"), edit(Append, "cleanup.policy=compact"), policy("compact"))
	check(TopicScope, policy("compact,delete"), edit(Subtract, "cleanup.policy=Delete"), policy("compact"))
	check(TopicScope, nil, edit(Subtract, "cleanup.policy=delete"), policy(""))
	check(TopicScope, policy("compact"), edit(Delete, "cleanup.policy"), pairs{})
	check(TopicScope, nil, edit(Delete, "unknown"), pairs{})
	check(TopicScope, nil, edit(Set, "min.cleanable.dirty.ratio=1"), pairs{"min.cleanable.dirty.ratio": "1.0"})
	check(TopicScope, nil, edit(Set, "remote.storage.enable=FALSE"), pairs{"remote.storage.enable": "false"})
	check(TopicScope, nil, edit(Set, "min.cleanable.dirty.ratio=1e-4d"), pairs{"min.cleanable.dirty.ratio": "1.0E-4"})
	check(TopicScope, nil, edit(Set, "cleanup.policy=delete,delete"), policy("delete"))
	check(NodeScope, nil, edit(Set, "remote.log.reader.threads=3"), pairs{"remote.log.reader.threads": "3"})
	check(NodeScope, nil, edit(Set, "custom=x"), pairs{"custom": "x"})
	check(NodeScope, nil, edit(Set, "leader.replication.throttled.rate= 5"),
		pairs{"leader.replication.throttled.rate": "5"})
	check(ClusterScope, nil, edit(Set, "listener.name.a.max.connections=5"), pairs{"listener.name.a.max.connections": "5"})
}

func TestAlterRefusals(t *testing.T) {
	s := with(t)
	check := func(scope Scope, code *kerr.Error, want string, changes ...Change) {
		t.Helper()
		_, err := s.Alter(scope, nil, changes)
		wantError(t, err, want)
		if got, _ := errors.AsType[*kerr.Error](err); got != code {
			t.Errorf("%v: code is %v, want %s", err, got, code.Message)
		}
	}
	check(TopicScope, kerr.InvalidConfig, "unknown topic config name", edit(Set, "log.retention.ms=1"))
	check(TopicScope, kerr.InvalidConfig, "at least -1", edit(Set, "retention.ms=-2"))
	check(TopicScope, kerr.InvalidConfig, "1 to 9, or -1", edit(Set, "compression.gzip.level=0"))
	check(TopicScope, kerr.InvalidConfig, "partition:broker", edit(Set, "leader.replication.throttled.replicas=*,0:1"))
	check(TopicScope, kerr.InvalidConfig, "not a list", edit(Append, "retention.ms=1"))
	check(TopicScope, kerr.InvalidConfig, "at most max.compaction.lag.ms",
		edit(Set, "min.compaction.lag.ms=6"), edit(Set, "max.compaction.lag.ms=5"))
	check(TopicScope, kerr.InvalidRequest, "null value", edit(Set, "retention.ms"))
	check(TopicScope, kerr.InvalidRequest, "twice", edit(Set, "segment.ms=5"), edit(Delete, "segment.ms"))
	check(TopicScope, kerr.InvalidRequest, "unknown operation 7", edit(7, "segment.ms=5"))
	check(TopicScope, kerr.InvalidConfig, "spelled compact", edit(Set, "cleanup.policy=delete, Compact"))
	check(TopicScope, kerr.InvalidConfig, "spelled zstd", edit(Set, "compression.type=ZSTD"))
	check(TopicScope, kerr.InvalidConfig, "no empty item", edit(Set, "cleanup.policy=delete,"))
	check(TopicScope, kerr.InvalidConfig, "no empty item", edit(Append, "cleanup.policy="))
	for _, scope := range []Scope{NodeScope, ClusterScope} {
		check(scope, kerr.InvalidRequest, "at least 1", edit(Set, "max.connections=0"))
		check(scope, kerr.InvalidRequest, "each item once", edit(Set, "log.cleanup.policy=delete,delete"))
		check(scope, kerr.InvalidRequest, "restart", edit(Set, "metrics.num.samples=3"))
		check(scope, kerr.InvalidRequest, "want an integer", edit(Set, "remote.log.reader.threads=0"))
		check(scope, kerr.InvalidRequest, "restart", edit(Set, "listeners=PLAINTEXT://:1"))
		check(scope, kerr.InvalidRequest, "restart", edit(Set, "log.retention.hours=1"))
		check(scope, kerr.InvalidRequest, "not stored", edit(Set, "listener.name.a.ssl.provider=x"))
		check(scope, kerr.InvalidRequest, "not stored", edit(Set, "plugin.Password=x"))
		check(scope, kerr.InvalidRequest, "unknown broker config", edit(Set, "klamm.log.level=debug"))
		check(scope, kerr.InvalidRequest, "want a name", edit(Set, "a\nb=1"))
		check(scope, kerr.InvalidRequest, "want an integer", edit(Set, "log.segment.bytes=1"))
		check(scope, kerr.InvalidRequest, "or -1 for no limit", edit(Set, "log.retention.ms=0"))
		check(scope, kerr.InvalidRequest, "overrides is set", edit(Set, "max.connections.per.ip=0"))
		check(scope, kerr.InvalidConfig, "longer than", edit(Set, "custom="+strings.Repeat("x", maxValueBytes+1)))
	}
	check(NodeScope, kerr.InvalidConfig, "cannot differ", edit(Set, "min.insync.replicas=2"))
	var many []Change
	for i := range maxDynamicKeys + 1 {
		many = append(many, edit(Set, strconv.Itoa(i)+"=x"))
	}
	check(NodeScope, kerr.InvalidRequest, "limit of 1000", many...)
}

func TestAcceptedChangesAreDescribedAsStored(t *testing.T) {
	s := with(t)
	rapid.Check(t, func(t *rapid.T) {
		stored := pairs{}
		for range 30 {
			change := Change{
				Key:   rapid.SampledFrom(topicCatalog).Draw(t, "setting").name,
				Op:    rapid.SampledFrom([]Op{Set, Set, Set, Delete, Append, Subtract}).Draw(t, "op"),
				Value: new(plausibleValue.Draw(t, "value")),
			}
			before := maps.Clone(stored)
			next, err := s.Alter(TopicScope, stored, []Change{change})
			if !maps.Equal(stored, before) {
				t.Fatalf("Alter changed its argument from %v to %v", before, stored)
			}
			if err == nil {
				stored = next
			}
		}
		entries := s.DescribeTopic(stored)
		for key, v := range stored {
			if shown := show(entries, key); !strings.HasPrefix(shown, v+"/1 ") {
				t.Fatalf("%s=%s is described as %s", key, v, shown)
			}
		}
	})
}

func TestBrokerDefaultActsLikeAnOverride(t *testing.T) {
	s := with(t)
	rapid.Check(t, func(t *rapid.T) {
		raw := plausibleValue.Draw(t, "value")
		for _, d := range topicCatalog {
			overrides, topicErr := s.Alter(TopicScope, nil, []Change{{d.name, Set, &raw}})
			defaults, brokerErr := s.Alter(ClusterScope, nil, []Change{{d.parent, Set, &raw}})
			if topicErr != nil || brokerErr != nil {
				continue
			}
			if got, want := *s.WithDynamic(defaults, nil).Topic(nil), *s.Topic(overrides); !reflect.DeepEqual(got, want) {
				t.Fatalf("%s=%q gives %+v, but %s gives %+v", d.parent, raw, got, d.name, want)
			}
		}
	})
}

func FuzzAlter(f *testing.F) {
	f.Add(uint8(TopicScope), int8(Append), "cleanup.policy", "compact")
	f.Add(uint8(TopicScope), int8(Set), "min.cleanable.dirty.ratio", "1e-3")
	f.Add(uint8(NodeScope), int8(Set), "max.connections.per.ip.overrides", "[::1]:4,10.0.0.1:2")
	f.Add(uint8(TopicScope), int8(Set), "leader.replication.throttled.replicas", "0:1,2:3")
	f.Add(uint8(GroupScope), int8(Set), "share.auto.offset.reset", "by_duration:PT1H")
	f.Add(uint8(SubscriptionScope), int8(Set), "match", "client_id=a.*,client_source_port=\\d{1,5}")
	s := with(f)
	f.Fuzz(func(t *testing.T, number uint8, op int8, key, raw string) {
		scope := Scope(number) % (SubscriptionScope + 1)
		stored, err := s.Alter(scope, nil, []Change{{key, Op(op), &raw}})
		if err != nil {
			if _, ok := errors.AsType[*kerr.Error](err); !ok {
				t.Fatalf("%v has no code", err)
			}
			return
		}
		for key, v := range stored {
			again, err := s.Alter(scope, nil, []Change{{key, Set, &v}})
			equal(t, err, nil)
			equal(t, again, stored)
		}
		switch scope { // some values are parsed only when they are used
		case TopicScope:
			s.Topic(stored)
		case GroupScope:
			s.Group(stored)
		default:
		}
	})
}

func TestTieringFollowsKafkasRules(t *testing.T) {
	on, err := Load(Input{Overrides: []string{"remote.log.storage.system.enable=true", "klamm.tier.url=file:///tier"}})
	if err != nil {
		t.Fatal(err)
	}
	for given, want := range map[string]string{
		"":                                     "",
		"cleanup.policy=delete,compact":        "compacted",
		"local.retention.ms=-1":                "local.retention.ms must not keep more",
		"retention.ms=-1 local.retention.ms=5": "",
		"retention.bytes=5 local.retention.bytes=6":                     "local.retention.bytes must not keep more",
		"remote.log.copy.disable=true local.retention.ms=5":             "must be -2",
		"local.retention.ms=5 remote.copy.lag.ms=6":                     "remote.copy.lag.ms",
		"remote.storage.enable=false":                                   "remote.log.delete.on.disable",
		"remote.storage.enable=false remote.log.delete.on.disable=true": "",
	} {
		overrides := map[string]string{TieredKey: "true"}
		for pair := range strings.FieldsSeq(given) {
			key, value, _ := strings.Cut(pair, "=")
			overrides[key] = value
		}
		if _, err := on.CheckTiering(overrides, true); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", given, err, want)
		}
	}
}

func TestAStoresURLIsHiddenIfItMayHoldCredentials(t *testing.T) {
	for url, shown := range map[string]bool{"s3://bucket/a": true, "s3://key:hunter2@bucket": false, "s3://bucket?secret=hunter2": false} {
		settings, err := Load(Input{Overrides: []string{"klamm.tier.url=" + url}})
		if err != nil {
			t.Fatal(err)
		}
		if entry := settings.describeKey("klamm.tier.url"); (entry.Value != nil) != shown || (entry.Synonyms[0].Value != nil) != shown {
			t.Errorf("%s is described as %+v", url, entry)
		}
	}
}
