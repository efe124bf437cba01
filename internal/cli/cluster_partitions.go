package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	minISRKey = "min.insync.replicas"
	// topicsPerQuestion keeps a request for settings well within a broker's limits.
	topicsPerQuestion = 1000
)

// partitionReasons names the partitions whose ISR needs the node.
func partitionReasons(ctx context.Context, broker kmsg.Requestor, node int32, running []int32) ([]string, error) {
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	holdsNode := func(p kmsg.MetadataResponseTopicPartition) bool { return slices.Contains(p.ISR, node) }
	topics := slices.DeleteFunc(metadata.Topics, func(t kmsg.MetadataResponseTopic) bool {
		return t.Topic == nil || !slices.ContainsFunc(t.Partitions, holdsNode)
	})
	slices.SortFunc(topics, func(a, b kmsg.MetadataResponseTopic) int { return strings.Compare(*a.Topic, *b.Topic) })
	var reasons []string
	for some := range slices.Chunk(topics, topicsPerQuestion) {
		minimums, err := minimumISRs(ctx, broker, some)
		if err != nil {
			return nil, err
		}
		for _, topic := range some {
			for _, p := range topic.Partitions {
				remaining := slices.DeleteFunc(slices.Clone(p.ISR), func(id int32) bool {
					return id == node || !slices.Contains(running, id)
				})
				if needed := min(minimums[*topic.Topic], len(p.Replicas)); holdsNode(p) && len(remaining) < needed {
					reasons = append(reasons, fmt.Sprintf("%s-%d needs %d of its replicas (%s) in sync, and would have %s",
						printable(*topic.Topic, ""), p.Partition, needed, nodeList(p.Replicas), countedNodes(remaining)))
				}
			}
		}
	}
	return reasons, nil
}

// minimumISRs gives 0 for a topic that has been deleted meanwhile.
func minimumISRs(ctx context.Context, broker kmsg.Requestor, topics []kmsg.MetadataResponseTopic) (map[string]int, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for _, topic := range topics {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: *topic.Topic, ConfigNames: []string{minISRKey},
		})
	}
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	minimums := map[string]int{}
	for _, topic := range response.Resources {
		if topic.ErrorCode == kerr.UnknownTopicOrPartition.Code {
			continue
		}
		if minimums[topic.ResourceName], err = minimumISR(topic); err != nil {
			return nil, fmt.Errorf("%s of topic %q: %w", minISRKey, topic.ResourceName, err)
		}
	}
	return minimums, nil
}

func minimumISR(topic kmsg.DescribeConfigsResponseResource) (int, error) {
	if err := refused(topic.ErrorCode, topic.ErrorMessage); err != nil {
		return 0, err
	}
	var value string
	for _, setting := range topic.Configs {
		if setting.Name == minISRKey && setting.Value != nil {
			value = *setting.Value
		}
	}
	return strconv.Atoi(value)
}
