package replica

import (
	"iter"
	"sync/atomic"
	"unsafe"

	"github.com/tidwall/btree"

	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/uuid"
)

type topics struct {
	byName, byID *btree.Map[string, *Topic]
}

// Topic is a topic of the cluster at one point of the metadata, with the replicas that this broker holds of it.
type Topic struct {
	*meta.Topic
	Internal bool
	Settings *config.Topic
	Rules    batch.Rules
	Traffic  *Traffic

	held []*Partition // by index; nil for those that are elsewhere
}

// Traffic is what clients have written and read.
type Traffic struct {
	BytesIn, BytesOut, MessagesIn, BytesRejected atomic.Int64
	Produces, FailedProduces                     atomic.Int64
	Fetches, FailedFetches                       atomic.Int64
}

// Topic returns the topic with a name, or nil. Lookups take no lock and allocate nothing.
func (m *Manager) Topic(name string) *Topic {
	topic, _ := m.published.Load().byName.Get(name)
	return topic
}

// TopicByID returns the topic with an id, or nil.
func (m *Manager) TopicByID(id *uuid.UUID) *Topic {
	topic, _ := m.published.Load().byID.Get(unsafe.String(&id[0], len(id)))
	return topic
}

// Topics yields every topic, by name.
func (m *Manager) Topics() iter.Seq2[string, *Topic] { return m.published.Load().byName.Scan }

// Has reports whether a partition exists anywhere. The topic may be nil.
func (t *Topic) Has(index int32) bool { return t != nil && index >= 0 && int(index) < len(t.held) }

// Replica returns this broker's replica of a partition, or nil. The topic may be nil.
func (t *Topic) Replica(index int32) *Partition {
	if !t.Has(index) {
		return nil
	}
	return t.held[index]
}

// Replicas yields this broker's replicas of the topic, with their indexes.
func (t *Topic) Replicas() iter.Seq2[int, *Partition] {
	return func(yield func(int, *Partition) bool) {
		for index, partition := range t.held {
			if partition != nil && !yield(index, partition) {
				return
			}
		}
	}
}

func rulesOf(settings *config.Topic) batch.Rules {
	rules := batch.Rules{
		MaxBytes:              settings.MaxMessageBytes,
		MaxRecordBytes:        settings.MaxDecompressedRecordBytes,
		LogAppendTime:         settings.LogAppendTime,
		TimestampBeforeMillis: settings.TimestampBeforeMillis,
		TimestampAfterMillis:  settings.TimestampAfterMillis,
		RequireKeys:           settings.Compact,
	}
	switch rules.Codec, rules.Recompress = batch.ParseCodec(settings.Compression); rules.Codec {
	case batch.Gzip:
		rules.Level = settings.GzipLevel
	case batch.LZ4:
		rules.Level = settings.LZ4Level
	case batch.Zstd:
		rules.Level = settings.ZstdLevel
	}
	return rules
}
