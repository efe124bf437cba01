package txn

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
)

// A partitionSet is sorted by topic and partition.
type partitionSet []kmsg.TxnMetadataValueTopic

func (set partitionSet) has(p peer.TopicPartition) bool {
	i, found := slices.BinarySearchFunc(set, p.Topic, func(t kmsg.TxnMetadataValueTopic, name string) int {
		return strings.Compare(t.Topic, name)
	})
	if found {
		_, found = slices.BinarySearch(set[i].Partitions, p.Partition)
	}
	return found
}

// with returns a new set.
func (set partitionSet) with(more []peer.TopicPartition) partitionSet {
	byTopic := map[string][]int32{}
	for _, topic := range set {
		byTopic[topic.Topic] = slices.Clone(topic.Partitions)
	}
	for _, p := range more {
		byTopic[p.Topic] = append(byTopic[p.Topic], p.Partition)
	}
	union := make(partitionSet, 0, len(byTopic))
	for _, name := range slices.Sorted(maps.Keys(byTopic)) {
		slices.Sort(byTopic[name])
		union = append(union, kmsg.TxnMetadataValueTopic{Topic: name, Partitions: slices.Compact(byTopic[name])})
	}
	return union
}

func (set partitionSet) all() iter.Seq[peer.TopicPartition] {
	return func(yield func(peer.TopicPartition) bool) {
		for _, topic := range set {
			for _, index := range topic.Partitions {
				if !yield(peer.TopicPartition{Topic: topic.Topic, Partition: index}) {
					return
				}
			}
		}
	}
}

// bytes is about what the set takes in a record.
func (set partitionSet) bytes() (size int) {
	for _, topic := range set {
		size += len(topic.Topic) + 4*(1+len(topic.Partitions))
	}
	return size
}

// footprint is about what the set takes in memory.
func (set partitionSet) footprint() int { return set.bytes() + 64*len(set) }

// topicOf returns a partition's topic, or nil if the image lacks the partition.
func topicOf(image *meta.Image, p peer.TopicPartition) *meta.Topic {
	topic := image.Topic(p.Topic)
	if topic == nil || p.Partition < 0 || int(p.Partition) >= len(topic.Partitions) {
		return nil
	}
	return topic
}
