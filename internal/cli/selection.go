package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/cli/client"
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

type topicPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

func (p topicPartition) name() string {
	return printable(fmt.Sprintf("%s-%d", p.Topic, p.Partition), "")
}

func sortedPartitions(set kadm.TopicsSet) []topicPartition {
	partitions := []topicPartition{}
	for _, topic := range set.Sorted() {
		for _, partition := range topic.Partitions {
			partitions = append(partitions, topicPartition{topic.Topic, partition})
		}
	}
	return partitions
}
