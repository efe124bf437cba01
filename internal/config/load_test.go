package config

import (
	"cmp"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

const combinedFile = "testdata/combined.properties"

func mustLoad(t testing.TB, in Input) *Settings {
	t.Helper()
	s, err := Load(in)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func with(t testing.TB, overrides ...string) *Settings {
	t.Helper()
	return mustLoad(t, Input{Overrides: overrides})
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error is %v, want it to say %q", err, part)
		}
	}
}

func hostname(t *testing.T) string {
	t.Helper()
	name, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	return name
}

// plain fills in what a listener has by default.
func plain(l Listener) Listener {
	l.Protocol, l.MaxConnections, l.MaxConnectionRate = Plaintext, cmp.Or(l.MaxConnections, math.MaxInt32), math.MaxInt32
	return l
}

func TestDefaults(t *testing.T) {
	data, err := filepath.Abs("data")
	if err != nil {
		t.Fatal(err)
	}
	s := with(t)
	equal(t, *s.Broker, Broker{
		NodeID: 1, IsBroker: true, IsController: true, InterBrokerListener: "PLAINTEXT",
		Quorum: Quorum{Listener: "CONTROLLER", Alone: true},
		Liveness: Liveness{
			SessionTimeout: 9 * time.Second, HeartbeatInterval: 250 * time.Millisecond, Silence: 1500 * time.Millisecond,
			Fast: true, ControlledShutdown: true, AutoRebalance: true, RebalanceInterval: 5 * time.Minute,
		},
		Balance: Balance{Interval: 5 * time.Minute, Tolerance: 10, Rate: 50 << 20, MaxMoves: 5},
		Tier: Tier{
			Encryption: "none", Interval: 30 * time.Second, SearchTimeout: 30 * time.Second, Uploads: 10, Downloads: 10,
			UploadRate: math.MaxInt64, DownloadRate: math.MaxInt64, CacheBytes: 1 << 30,
		},
		Replication: Replication{
			LagTime: 30 * time.Second, StallTime: 5 * time.Second,
			LeaderRate: math.MaxInt64, FollowerRate: math.MaxInt64, MoveRate: math.MaxInt64,
		},
		Listeners: []Listener{
			plain(Listener{Name: "PLAINTEXT", Host: "127.0.0.1", Port: 9092, AdvertisedHost: "127.0.0.1"}),
		},
		Security: Security{
			Tokens:  Tokens{MaxLifetime: 168 * time.Hour, Expiry: 24 * time.Hour, CheckInterval: time.Hour},
			Audit:   Audit{MaxFileBytes: 100 << 20, KeptFiles: 10},
			Console: Console{Mode: ConsoleReadWrite},
			Quota:   Quota{Window: time.Second, MutationWindow: time.Second, MutationSamples: 11, MaxConnectionRate: math.MaxInt32},
		},
		LogDirs: []string{data}, MetadataDir: data,
		Network: Network{
			MemoryBudget: 256 << 20, MaxRequestBytes: 100 << 20, SendBufferBytes: -1, ReceiveBufferBytes: -1,
			MaxConnections: math.MaxInt32, MaxConnectionsPerIP: math.MaxInt32, MaxConnectionsByIP: map[string]int{},
			IdleTimeout: 10 * time.Minute,
		},
		Storage: Storage{
			RetentionCheckInterval: 5 * time.Minute, CheckpointInterval: time.Minute, ProducerExpiry: 24 * time.Hour,
			MinFreeBytes: 32 << 20, ScrubBytesPerSecond: 8 << 20, IndexCacheBytes: 16 << 20,
			Cleaner: Cleaner{
				Enabled: true, Threads: 1, BufferBytes: 128 << 20, BytesPerSecond: math.MaxFloat64, Backoff: 15 * time.Second,
			},
		},
		Groups: Groups{
			Topic: InternalTopic{Partitions: 50, SegmentBytes: 100 << 20}, MaxOffsetMetadataBytes: 4096,
			OffsetRetention: 168 * time.Hour, OffsetRetentionCheck: 10 * time.Minute, CommitTimeout: 5 * time.Second,
			InitialRebalanceDelay: 3 * time.Second, MinSessionTimeout: 6 * time.Second, MaxSessionTimeout: 30 * time.Minute,
			MaxClassicSize: math.MaxInt32, MaxConsumerSize: math.MaxInt32, Assignors: []string{"uniform", "range"},
			MaxStreamsSize: math.MaxInt32, ConsumerProtocol: true, StreamsProtocol: true, Upgrade: true, Downgrade: true,
		},
		Transactions: Transactions{
			Topic:      InternalTopic{Partitions: 50, SegmentBytes: 100 << 20},
			MaxTimeout: 15 * time.Minute, IDExpiry: 168 * time.Hour, IDExpiryCheck: time.Hour, Verify: true,
		},
		Shares: Shares{
			Topic: InternalTopic{Partitions: 50, SegmentBytes: 100 << 20}, MaxSize: 200, MaxSessions: 2000, DeadLetterPrefix: "dlq.",
		},
		AutoCreateTopics: true, DeleteTopics: true, DefaultPartitions: 1, DefaultReplicationFactor: 1,
		MaxPartitions: 200_000, MaxDescribedPartitions: 2000, MaxFetchBytes: 55 << 20, MaxFetchSessions: 1000,
		MaxTelemetryBytes: 1 << 20, MaxDecompressedBatchBytes: 64 << 20, MetadataSnapshotBytes: 20 << 20,
		HTTPListener: "127.0.0.1:9644", HTTPListenerIsDefault: true, LogLevel: slog.LevelInfo, SlowRequest: time.Second,
	})
	equal(t, *s.Topic(nil), Topic{
		Delete: true, RetentionMillis: 7 * 24 * hourMillis, RetentionBytes: -1,
		SegmentBytes: 1 << 30, SegmentMillis: 7 * 24 * hourMillis, FlushMessages: math.MaxInt64, FlushMillis: math.MaxInt64,
		MaxMessageBytes: 1<<20 + 12, MinInSyncReplicas: 1, MaxDecompressedRecordBytes: math.MaxInt32 - 8,
		Compression: "producer", GzipLevel: -1, LZ4Level: 9, ZstdLevel: 3,
		Tiering:               Tiering{local: Retention{-2, -2}, lag: Retention{0, -1}},
		TimestampBeforeMillis: math.MaxInt64, TimestampAfterMillis: hourMillis,
		DeleteRetentionMillis: 24 * hourMillis, MaxCompactionLagMillis: math.MaxInt64, MinDirtyRatio: 0.5,
	})
	equal(t, s.Notices(), nil)
}

func TestCombinedRoleFile(t *testing.T) {
	s := mustLoad(t, Input{File: combinedFile})
	equal(t, s.Broker.Listeners, []Listener{
		plain(Listener{Name: "PLAINTEXT", Port: 9092, AdvertisedHost: "localhost", AdvertisedPort: 9092}),
	})
	equal(t, s.Broker.MetadataDir, "/tmp/kraft-combined-logs")
	equal(t, s.Broker.Network.SendBufferBytes, 102400)
	equal(t, len(s.Notices()), 3)
	equal(t, s.Broker.Quorum.Alone, true)
	for _, notice := range s.Notices() {
		if notice.Key == "" || notice.IsWarning {
			t.Errorf("unexpected notice: %s", notice)
		}
	}
}

func TestIdentityAndDirectories(t *testing.T) {
	equal(t, with(t, "broker.id=7", "controller.quorum.voters=7@elsewhere:1").Broker.NodeID, 7)
	equal(t, with(t, "broker.id=-1", "node.id=0").Broker.NodeID, 0)
	b := with(t, "log.dir=/unused", "log.dirs=/a/, /b ,/a,").Broker
	equal(t, b.LogDirs, []string{"/a", "/b"})
	equal(t, b.MetadataDir, "/a")
	b = with(t, "log.dir=/a", "metadata.log.dir=/m").Broker
	equal(t, b.LogDirs, []string{"/a"})
	equal(t, b.MetadataDir, "/m")
}

func TestValuesAtTheEdges(t *testing.T) {
	b := with(t, "connections.max.idle.ms=-1", "log.retention.check.interval.ms="+maxLong, "klamm.http.listener=",
		"log.flush.offset.checkpoint.interval.ms=0", "klamm.logging.format=JSON",
		"max.connections.per.ip.overrides=10.0.0.1:5, [0::1]:6,::ffff:10.0.0.2:0").Broker
	equal(t, b.Network.IdleTimeout, 0)
	equal(t, b.Storage.RetentionCheckInterval > 290*365*24*time.Hour, true)
	equal(t, b.Storage.CheckpointInterval, time.Millisecond)
	equal(t, b.HTTPListener, "")
	equal(t, b.HTTPListenerIsDefault, false)
	equal(t, b.LogJSON, true)
	equal(t, b.Network.MaxConnectionsByIP, map[string]int{"10.0.0.1": 5, "::1": 6, "10.0.0.2": 0})
}

func TestListeners(t *testing.T) {
	host := hostname(t)
	s := with(t,
		"listeners=inside://0.0.0.0:0, OUTSIDE://[::1]:0, THIRD://:9094, QUORUM://:9093",
		"advertised.listeners=Outside://broker.example:443,THIRD://:19094", "controller.listener.names=quorum",
		"listener.security.protocol.map=INSIDE:plaintext,OUTSIDE:PLAINTEXT,THIRD:PLAINTEXT,QUORUM:PLAINTEXT,UNUSED:SASL_SSL",
		"listener.name.OUTSIDE.max.connections=5")
	equal(t, s.Broker.Listeners, []Listener{
		plain(Listener{Name: "INSIDE", AdvertisedHost: host}),
		plain(Listener{Name: "OUTSIDE", Host: "::1", AdvertisedHost: "broker.example", AdvertisedPort: 443, MaxConnections: 5}),
		plain(Listener{Name: "THIRD", Port: 9094, AdvertisedHost: host, AdvertisedPort: 19094}),
	})
}

func TestRefusals(t *testing.T) {
	for overrides, want := range map[string]string{
		"num.partitions=0":          `num.partitions="0": want an integer from 1 to 2147483647`,
		"log.segment.bytes=1g":      `log.segment.bytes="1g": want an integer from 1048576`,
		"compression.type=brotli":   "want one of producer, uncompressed, gzip",
		"delete.topic.enable=yes":   "want true or false",
		"log.retention.hours=0":     `log.retention.hours="0": want at least 1, or -1`,
		"max.connections.per.ip=0":  "unless max.connections.per.ip.overrides is set",
		"node.id=1 broker.id=2":     "want the same as node.id, 1",
		"log.dirs=,":                "one or more directories",
		`log.dirs="/a"`:             "without quotes",
		"log.dirs=/caf\xe9":         "in UTF-8",
		"log.dirs=${env:DIRS}":      "provider is not in config.providers",
		"broker.rack=a\nb":          `broker.rack="a\nb"`,
		"klamm.http.listener=9644":  "want host:port, or nothing",
		"node.id":                   `override "node.id": want key=value`,
		"listeners=localhost:9092":  "NAME://host:port",
		"listeners=A://:65536":      "a port up to 65535",
		"listeners=":                "at least one listener",
		"listeners=A://:1":          "add A:PLAINTEXT",
		"listeners=SSL://:9093":     "ssl.keystore.location: want a key store",
		"zookeeper.connect=zk:2181": "founds a cluster by itself",
		"authorizer.class.name=X":   "StandardAuthorizer or OpaAuthorizer",

		"listener.security.protocol.map=PLAINTEXT:SASL_SSL,PLAINTEXT:PLAINTEXT": "several protocols",

		"broker.rack=" + strings.Repeat("x", 1<<15):           "want at most 32767 bytes",
		"max.connections.per.ip.overrides=gateway:5":          "an IP address",
		"listener.name.plaintext.max.connections=x":           "listener.name.plaintext.max.connections=",
		"listener.name.plaintext.principal.builder.class=X":   "default builder",
		"create.topic.policy.class.name=X":                    "auto.create.topics.enable",
		"alter.config.policy.class.name=X":                    "policy classes",
		"security.inter.broker.protocol=ssl":                  "which is PLAINTEXT",
		"listeners=PLAINTEXT://:1,plaintext://:2":             "PLAINTEXT appears twice",
		"listeners=PLAINTEXT://:1,C://localhost:1":            "share port 1",
		"advertised.listeners=PLAINTEXT://0.0.0.0:9092":       "clients cannot connect to 0.0.0.0",
		"advertised.listeners=PLAINTEXT://[::]:9092":          "clients cannot connect to ::",
		"advertised.listeners=OTHER://a:1":                    "OTHER is not in listeners",
		"listeners=PLAINTEXT://:1 advertised.listeners=://:1": "advertised.listeners=",
	} {
		_, err := Load(Input{Overrides: strings.Split(overrides, " ")})
		wantError(t, err, want)
	}
}

func TestEveryBadSettingIsReportedOnce(t *testing.T) {
	_, err := Load(Input{File: combinedFile, Environment: []string{"CLUSTER_ID=a\x01"}, Overrides: []string{
		"node.id=x", "controller.quorum.voters=5@a:1", "listeners=oops", "log.retention.ms=0", "num.io.threads=0",
	}})
	wantError(t, err, "node.id=", "listeners=", "log.retention.ms=", "num.io.threads=", "CLUSTER_ID=")
	equal(t, strings.Count(err.Error(), "\n")+1, 5)
}

func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		mustLoad(b, Input{File: combinedFile, Environment: []string{"KAFKA_NUM_PARTITIONS=3"}})
	}
}
