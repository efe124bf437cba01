package groups

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord"
)

const (
	offsetValueVersion = 4
	// expiryTag holds the expiry time that OffsetCommit v2 to v4 can set. Kafka falls back to version 1 of the value
	// for it, which has no topic id. Readers skip a tag that they do not know, and Kafka numbers its own from 0.
	expiryTag = 10_000
)

// decodeKey borrows the topic from the key.
func decodeKey(raw []byte) (topic string, partition int32, err error) {
	var key kmsg.OffsetCommitKey
	err = key.UnsafeReadFrom(raw)
	return key.Topic, key.Partition, err
}

// decodeOffset borrows the metadata from the value.
func decodeOffset(raw []byte) (offset, error) {
	var value kmsg.OffsetCommitValue
	err := value.UnsafeReadFrom(raw)
	value.UnknownTags.Each(func(tag uint32, data []byte) {
		if tag == expiryTag && len(data) == 8 {
			value.ExpireTimestamp = int64(binary.BigEndian.Uint64(data))
		}
	})
	return offset{
		offset: value.Offset, leaderEpoch: value.LeaderEpoch, metadata: value.Metadata,
		committedAt: value.CommitTimestamp, expiresAt: value.ExpireTimestamp, topicID: value.TopicID,
	}, err
}

func (m *machine) encodeKey(id, topic string, partition int32) []byte {
	key := kmsg.OffsetCommitKey{Version: offsetRecord, Group: id, Topic: topic, Partition: partition}
	m.key = key.AppendTo(m.key[:0])
	return m.key
}

func (m *machine) writeOffset(s *coord.Step, id, topic string, partition int32, o offset) {
	value := kmsg.OffsetCommitValue{
		Version: offsetValueVersion, Offset: o.offset, LeaderEpoch: o.leaderEpoch, Metadata: o.metadata,
		CommitTimestamp: o.committedAt, TopicID: o.topicID,
	}
	if o.expiresAt != never {
		value.UnknownTags.Set(expiryTag, binary.BigEndian.AppendUint64(nil, uint64(o.expiresAt)))
	}
	m.value = value.AppendTo(m.value[:0])
	s.Write(m.encodeKey(id, topic, partition), m.value)
}

// writeTombstone returns the size of the key.
func (m *machine) writeTombstone(s *coord.Step, t *slot) int {
	s.Write(m.encodeKey(t.group.id, t.topic, t.partition), nil)
	return len(m.key)
}
