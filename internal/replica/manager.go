// Package replica is the partitions that a broker holds: it keeps them in step with the metadata, decides what
// consumers may see, and tells waiting requests when that changes.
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
	"github.com/klamm-io/klamm/segstore"
)

// Manager finds partitions. Lookups take no lock and allocate nothing.
type Manager struct {
	store     *segstore.Store
	published atomic.Pointer[topics]
	// Traffic counts for the whole broker, including topics that are gone.
	Traffic Traffic

	// These belong to Apply.
	draft    topics
	settings *config.Settings
}

type topics struct {
	byName, byID *btree.Map[string, *Topic]
}

// Topic is a topic's partitions and settings at one point of the metadata.
type Topic struct {
	ID       uuid.UUID
	Name     string
	Internal bool
	Settings *config.Topic
	Rules    batch.Rules
	Traffic  *Traffic

	partitions []*Partition
}

// Traffic is what clients have written and read.
type Traffic struct {
	BytesIn, BytesOut, MessagesIn, BytesRejected atomic.Int64
	Produces, FailedProduces                     atomic.Int64
	Fetches, FailedFetches                       atomic.Int64
}

// NewManager returns a manager with no partitions until the first Apply.
func NewManager(store *segstore.Store) *Manager {
	m := &Manager{store: store, draft: topics{new(btree.Map[string, *Topic]), new(btree.Map[string, *Topic])}}
	m.publish()
	return m
}

func (m *Manager) publish() { m.published.Store(&topics{m.draft.byName.Copy(), m.draft.byID.Copy()}) }

// Topic returns the topic with a name, or nil.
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

// Partition returns one of the topic's partitions, or nil. The topic may be nil.
func (t *Topic) Partition(index int32) *Partition {
	if t == nil || index < 0 || int(index) >= len(t.partitions) {
		return nil
	}
	return t.partitions[index]
}

// Partitions returns the topic's partitions, in order. The slice must not be changed.
func (t *Topic) Partitions() []*Partition { return t.partitions }

// Apply follows a change of the metadata or of the broker's settings. The first call must list every topic.
func (m *Manager) Apply(delta *meta.Delta, settings *config.Settings) {
	if m.settings == nil {
		m.prune(delta.Image)
	}
	for _, removed := range delta.Removed {
		m.draft.byID.Delete(string(removed.ID[:]))
		topic, _ := m.draft.byName.Delete(removed.Name)
		for _, partition := range topic.partitions {
			partition.log.Remove()
		}
	}
	if settings != m.settings { // the defaults of every topic may have changed
		m.settings = settings
		for topic := range delta.Image.Topics() {
			m.update(topic)
		}
	} else {
		for _, topic := range delta.Changed {
			m.update(topic)
		}
	}
	m.publish()
}

// prune deals with the logs that were left by deletions which the broker did not live to finish.
func (m *Manager) prune(image *meta.Image) {
	deleted := map[uuid.UUID]bool{}
	for _, id := range image.RemovedTopics() {
		deleted[id] = true
	}
	m.store.Prune(func(key segstore.Key) bool {
		topic := image.Topic(key.Topic)
		return topic != nil && (key.TopicID == topic.ID || key.TopicID.IsZero()) && int(key.Partition) < len(topic.Partitions)
	}, func(key segstore.Key) bool { return deleted[key.TopicID] })
}

func (m *Manager) update(source *meta.Topic) {
	topic := &Topic{ID: source.ID, Name: source.Name, Internal: meta.IsInternal(source.Name), Traffic: new(Traffic)}
	topic.Settings = m.settings.Topic(source.Config)
	topic.Rules = rulesOf(topic.Settings)
	if old, known := m.draft.byName.Get(source.Name); known {
		topic.Traffic, topic.partitions = old.Traffic, old.partitions
	}
	for index := len(topic.partitions); index < len(source.Partitions); index++ {
		key := segstore.Key{Topic: source.Name, TopicID: source.ID, Partition: int32(index)}
		topic.partitions = append(topic.partitions, newPartition(m.store.Log(key)))
	}
	for index, partition := range topic.partitions {
		partition.configure(&source.Partitions[index], topic.Settings)
	}
	m.draft.byName.Set(topic.Name, topic)
	m.draft.byID.Set(string(topic.ID[:]), topic)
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
