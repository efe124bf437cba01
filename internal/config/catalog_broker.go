package config

import (
	"log/slog"
	"math"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const maxConnections = "max.connections"

var directories = listOf(text).where("a comma-separated list of one or more directories, in UTF-8",
	func(v value) bool { return v != "" })

var nodeSettings = []setting{
	{name: "node.id", kind: intFrom(0), initial: "1", doc: "This node's id.",
		broker: func(b *Broker, v value) { b.NodeID = v.int32() }},
	{name: "broker.id", kind: intFrom(-1), initial: "1", combined: true,
		doc: "Older name of node.id. If both are set they must agree; -1 counts as not set."},
	{name: "broker.rack", kind: text, null: true,
		doc:    "Rack that this node is in. A new partition's replicas are spread over racks.",
		broker: func(b *Broker, v value) { b.Rack = string(v) }},
}

var networkSettings = []setting{
	{name: "listeners", kind: listOf(listenerAddress), initial: "PLAINTEXT://127.0.0.1:9092", combined: true,
		doc: "Addresses to listen on. An empty host or 0.0.0.0 is every interface; port 0 picks a free port."},
	{name: "advertised.listeners", kind: listOf(listenerAddress), null: true, combined: true,
		doc: "Address that the clients of each listener are told to connect to. A listener that is left out " +
			"advertises its own address, or the machine's host name if it listens on every interface."},
	{name: "listener.security.protocol.map", kind: listOf(listenerProtocol).as(kmsg.ConfigTypeString), combined: true,
		initial: "SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT",
		doc:     "Protocol of each listener."},
	{name: maxConnections, kind: intFrom(0), initial: maxInt, live: true, perListener: true,
		doc:    "Most client connections. listener.name.NAME.max.connections limits one listener as well.",
		broker: func(b *Broker, v value) { b.Network.MaxConnections = v.int() }},
	{name: "max.connections.per.ip", kind: intFrom(0), initial: maxInt, live: true,
		doc:    "Most connections from one address. 0 admits only the addresses that have an override.",
		broker: func(b *Broker, v value) { b.Network.MaxConnectionsPerIP = v.int() }},
	{name: "max.connections.per.ip.overrides", kind: listOf(addressLimit).as(kmsg.ConfigTypeString), live: true,
		doc:    "Addresses with a connection limit of their own. Host names are not resolved.",
		broker: func(b *Broker, v value) { b.Network.MaxConnectionsByIP = addressLimits(v) }},
	{name: "connections.max.idle.ms", kind: anyLong, initial: "600000",
		doc:    "A connection is closed after being idle this long. 0 or less keeps it open.",
		broker: func(b *Broker, v value) { b.Network.IdleTimeout = v.millis() }},
	{name: "socket.request.max.bytes", kind: intFrom(1), initial: "104857600",
		doc:    "Largest request. A larger one closes its connection.",
		broker: func(b *Broker, v value) { b.Network.MaxRequestBytes = v.int() }},
	{name: "socket.send.buffer.bytes", kind: intFrom(-1), initial: "-1",
		doc:    "SO_SNDBUF of each connection. -1 lets the kernel tune it; Kafka's default is 102400.",
		broker: func(b *Broker, v value) { b.Network.SendBufferBytes = v.int() }},
	{name: "socket.receive.buffer.bytes", kind: intFrom(-1), initial: "-1",
		doc:    "SO_RCVBUF of each connection. -1 lets the kernel tune it; Kafka's default is 102400.",
		broker: func(b *Broker, v value) { b.Network.ReceiveBufferBytes = v.int() }},
	{name: "klamm.event.loops", kind: intBetween(0, 1024), initial: "0",
		doc:    "Event loops that serve connections. 0 follows the number of cores.",
		broker: func(b *Broker, v value) { b.Network.EventLoops = v.int() }},
	{name: memoryBudgetKey, kind: longFrom(leastMemoryBudget), initial: strconv.Itoa(usualMemoryBudget),
		doc: "Memory for requests and replies in flight, over all connections. Reading pauses while it is used up. " +
			"In a container with under 1 GiB, the default is a quarter of its memory.",
		broker: func(b *Broker, v value) { b.Network.MemoryBudget = v.int64() }},
}

var storageSettings = []setting{
	{name: "log.dirs", kind: directories, null: true, combined: true,
		doc: "Directories that hold partitions, usually one per disk."},
	{name: "log.dir", kind: directories, initial: "./data", combined: true,
		doc: "Stands in for log.dirs when that is not set. Kafka's default is /tmp/kafka-logs."},
	{name: cordonedKey, kind: cordonedDirectories, live: true, perBroker: true,
		doc: "Log directories that take no new partitions. New partitions avoid a broker whose directories " +
			"are all cordoned.",
		broker: func(b *Broker, v value) { b.CordonedDirs, _ = b.cordoned(v) }},
	{name: "metadata.log.dir", kind: text, null: true, combined: true,
		doc: "Directory that holds the cluster's metadata. If not set, the first log directory does."},
	{name: "metadata.log.max.record.bytes.between.snapshots", kind: longFrom(1), initial: "20971520",
		doc:    "Growth of the metadata log after which a snapshot is taken.",
		broker: func(b *Broker, v value) { b.MetadataSnapshotBytes = v.int64() }},
	{name: "log.retention.check.interval.ms", kind: longFrom(1), initial: "300000",
		doc:    "How often retention looks for segments to delete.",
		broker: func(b *Broker, v value) { b.Storage.RetentionCheckInterval = v.millis() }},
	{name: "log.flush.offset.checkpoint.interval.ms", kind: intFrom(0), initial: "60000",
		doc:    "How often a checkpoint is stored. Recovery after a crash reads what was written since the last one.",
		broker: func(b *Broker, v value) { b.Storage.CheckpointInterval = max(v.millis(), time.Millisecond) }},
	{name: "producer.id.expiration.ms", kind: intFrom(1), initial: "86400000", live: true,
		doc:    "How long a partition remembers an idempotent producer that has stopped writing to it.",
		broker: func(b *Broker, v value) { b.Storage.ProducerExpiry = v.millis() }},
	{name: "klamm.log.dir.min.free.bytes", kind: longFrom(0), initial: "33554432",
		doc:    "Writes are refused when a log directory's disk has less than this free, so that deletes still work.",
		broker: func(b *Broker, v value) { b.Storage.MinFreeBytes = v.int64() }},
	{name: "klamm.log.dir.max.unsynced.bytes", kind: longFrom(0), initial: "0",
		doc:    "Producers pause while this much waits to be written to a directory's disk. 0 follows the kernel's limit.",
		broker: func(b *Broker, v value) { b.Storage.MaxUnsyncedBytes = v.int64() }},
	{name: "klamm.log.scrub.bytes.per.second", kind: longFrom(0), initial: "8388608", live: true,
		doc: "How fast each log directory's records are read back in search of damage. A pass takes at least as long as " +
			"32 GiB would, which is 68 minutes by default. With 0, records are checked only once a reader has stumbled on them.",
		broker: func(b *Broker, v value) { b.Storage.ScrubBytesPerSecond = v.int64() }},
	{name: "klamm.index.cache.bytes", kind: longFrom(1 << 16), initial: "16777216",
		doc:    "Memory for cached parts of the offset and time indexes.",
		broker: func(b *Broker, v value) { b.Storage.IndexCacheBytes = v.int64() }},
	{name: "klamm.max.open.files", kind: intFrom(0), initial: "0",
		doc:    "Most segment files kept open. 0 is a third of the process's limit.",
		broker: func(b *Broker, v value) { b.Storage.MaxOpenFiles = v.int() }},
}

var requestSettings = []setting{
	{name: "auto.create.topics.enable", kind: boolean, initial: "true",
		doc:    "Whether a client may create a topic by asking for its metadata.",
		broker: func(b *Broker, v value) { b.AutoCreateTopics = v.bool() }},
	{name: startTopicsKey, kind: listOf(text), combined: true,
		doc: "Topics that a broker creates at each start if they are missing, as name[:partitions[:replicas[:policy]]]; " +
			"for example orders:6:3,state:1:1:compact."},
	{name: "delete.topic.enable", kind: boolean, initial: "true", doc: "Whether topics may be deleted.",
		broker: func(b *Broker, v value) { b.DeleteTopics = v.bool() }},
	{name: "num.partitions", kind: intFrom(1), initial: "1", doc: "Partitions of a topic created without a count.",
		broker: func(b *Broker, v value) { b.DefaultPartitions = v.int32() }},
	{name: "default.replication.factor", kind: intBetween(1, math.MaxInt16), initial: "1",
		doc:    "Replicas of a topic created without a count.",
		broker: func(b *Broker, v value) { b.DefaultReplicationFactor = int16(v.int64()) }},
	{name: "klamm.max.partitions", kind: intFrom(1), initial: "200000", doc: "Most partitions in the cluster.",
		broker: func(b *Broker, v value) { b.MaxPartitions = v.int() }},
	{name: "max.request.partition.size.limit", kind: intFrom(1), initial: "2000",
		doc:    "Most partitions in one page of DescribeTopicPartitions.",
		broker: func(b *Broker, v value) { b.MaxDescribedPartitions = v.int32() }},
	{name: "fetch.max.bytes", kind: intFrom(1024), initial: "57671680",
		doc:    "Most record bytes in a fetch reply. A first batch that is larger is still sent.",
		broker: func(b *Broker, v value) { b.MaxFetchBytes = v.int32() }},
	{name: "max.incremental.fetch.session.cache.slots", kind: intFrom(0), initial: "1000",
		doc:    "Most fetch sessions. A consumer without one names all its partitions in every fetch.",
		broker: func(b *Broker, v value) { b.MaxFetchSessions = v.int() }},
	{name: "klamm.batch.max.decompressed.bytes", kind: intFrom(1024), initial: "67108864",
		doc:    "A compressed batch is refused if it expands past this size.",
		broker: func(b *Broker, v value) { b.MaxDecompressedBatchBytes = v.int() }},
}

var logLevels = map[value]slog.Level{
	"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError,
}

var operationSettings = []setting{
	{name: "klamm.http.listener", kind: hostAndPort.orEmpty(), initial: "127.0.0.1:9644",
		doc:    "Address for metrics, health and readiness. Empty turns it off. If not set, a busy port only warns.",
		broker: func(b *Broker, v value) { b.HTTPListener = string(v) }},
	{name: "telemetry.max.bytes", kind: intFrom(1), initial: "1048576",
		doc:    "Largest push of a client's metrics, before and after decompression. More than 4 MiB counts as that.",
		broker: func(b *Broker, v value) { b.MaxTelemetryBytes = v.int() }},
	{name: "klamm.logging.format", kind: oneOf("text", "json"), initial: "text", doc: "Format of the node's own log.",
		broker: func(b *Broker, v value) { b.LogJSON = v == "json" }},
	{name: "klamm.logging.level", kind: oneOf("debug", "info", "warn", "error"), initial: "info", live: true,
		doc:    "Least severe messages that the node logs.",
		broker: func(b *Broker, v value) { b.LogLevel = logLevels[v] }},
	{name: "klamm.logging.slow.request.ms", kind: intFrom(1), initial: "1000", live: true,
		doc:    "A request that takes this long is logged with its phases. A wait for records or for a group does not count.",
		broker: func(b *Broker, v value) { b.SlowRequest = v.millis() }},
}
