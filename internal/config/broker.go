// Package config declares every setting once, and derives parsing, validation, DescribeConfigs and the
// reference page from that.
package config

import (
	"log/slog"
	"time"
)

// Broker is a node's settings, resolved and immutable. A dynamic change makes a new one.
type Broker struct {
	NodeID    int32
	ClusterID string // from CLUSTER_ID; empty when the node may pick one
	Rack      string
	// Listeners are the ones that clients use; controller listeners are left out.
	Listeners   []Listener
	LogDirs     []string // absolute
	MetadataDir string   // absolute

	Network Network
	Storage Storage

	AutoCreateTopics          bool
	DeleteTopics              bool
	DefaultPartitions         int32
	DefaultReplicationFactor  int16
	MaxPartitions             int   // klamm.max.partitions: in the whole cluster
	MaxDescribedPartitions    int32 // max.request.partition.size.limit
	MaxFetchBytes             int32 // fetch.max.bytes
	MaxFetchSessions          int   // max.incremental.fetch.session.cache.slots
	MaxDecompressedBatchBytes int   // klamm.batch.max.decompressed.bytes
	MetadataSnapshotBytes     int64 // metadata.log.max.record.bytes.between.snapshots

	HTTPListener string // klamm.http.listener; empty turns it off
	// HTTPListenerIsDefault makes a busy port a warning instead of an error.
	HTTPListenerIsDefault bool
	LogJSON               bool       // klamm.logging.format: text or json
	LogLevel              slog.Level // klamm.logging.level
}

// Listener is one address that the node serves clients on.
type Listener struct {
	Name           string
	Host           string // empty for every interface
	Port           int    // 0 picks a free one
	AdvertisedHost string // never empty
	AdvertisedPort int    // 0 stands for the bound port
	MaxConnections int    // listener.name.<name>.max.connections
}

// Network is the settings of connections.
type Network struct {
	EventLoops          int   // klamm.event.loops; 0 follows the cores
	MemoryBudget        int64 // klamm.memory.budget.bytes
	MaxRequestBytes     int   // socket.request.max.bytes
	SendBufferBytes     int   // socket.send.buffer.bytes; -1 leaves it to the kernel
	ReceiveBufferBytes  int   // socket.receive.buffer.bytes; -1 leaves it to the kernel
	MaxConnections      int
	MaxConnectionsPerIP int
	// MaxConnectionsByIP overrides MaxConnectionsPerIP. Keys are as netip.Addr prints them.
	MaxConnectionsByIP map[string]int
	IdleTimeout        time.Duration // connections.max.idle.ms; 0 for none
}

// Storage is the settings of log directories.
type Storage struct {
	RetentionCheckInterval time.Duration // log.retention.check.interval.ms
	CheckpointInterval     time.Duration // log.flush.offset.checkpoint.interval.ms
	ProducerExpiry         time.Duration // producer.id.expiration.ms
	MinFreeBytes           int64         // klamm.log.dir.min.free.bytes
	MaxUnsyncedBytes       int64         // klamm.log.dir.max.unsynced.bytes; 0 follows the kernel's limit
	IndexCacheBytes        int64         // klamm.index.cache.bytes
	MaxOpenFiles           int           // klamm.max.open.files; 0 is half the process's limit
}
