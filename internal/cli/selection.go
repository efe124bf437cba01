package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/cli/client"
	"github.com/klamm-io/klamm/internal/survey"
)

// A selection is the values of --topic: each a topic, with or without some of its partitions.
type selection []string

func (s *selection) register(cmd *cobra.Command, usage string) {
	cmd.Flags().StringArrayVarP((*[]string)(s), "topic", "t", nil,
		usage+" this `TOPIC`, or some of its partitions, as in orders:0,3; may be repeated")
}

// resolve returns partitions that exist.
func (s selection) resolve(ctx context.Context, cluster *client.Client) (kadm.TopicsSet, error) {
	var chosen kadm.TopicsSet
	for _, text := range s {
		topic, list, hasList := strings.Cut(text, ":")
		count, err := cluster.Partitions(ctx, topic, 0)
		if err != nil {
			return nil, err
		}
		if !hasList {
			chosen.Add(topic, everyPartition(count)...)
			continue
		}
		for number := range strings.SplitSeq(list, ",") {
			partition, err := parseID("partition", number)
			if err == nil {
				err = checkPartition(topic, partition, count)
			}
			if err != nil {
				return nil, fmt.Errorf("--topic: %w", err)
			}
			chosen.Add(topic, partition)
		}
	}
	return chosen, nil
}

func everyPartition(count int) (partitions []int32) {
	for partition := range int32(count) {
		partitions = append(partitions, partition)
	}
	return partitions
}

// topicPartition is an alias so that it can be embedded without hiding its own field Partition.
type topicPartition = survey.Partition

func partitionOf(topic string, partition int32) topicPartition {
	return topicPartition{Topic: topic, Partition: partition}
}

func sortedPartitions(set kadm.TopicsSet) []topicPartition {
	partitions := []topicPartition{}
	for _, topic := range set.Sorted() {
		for _, partition := range topic.Partitions {
			partitions = append(partitions, partitionOf(topic.Topic, partition))
		}
	}
	return partitions
}

func checkPartition(topic string, partition int32, count int) error {
	if partition < 0 || int(partition) >= count {
		return fmt.Errorf("topic %q has no partition %d; use 0 to %d", topic, partition, count-1)
	}
	return nil
}
