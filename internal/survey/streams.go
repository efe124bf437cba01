package survey

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Thread is what a member of a streams group has besides. Tasks are named as Streams logs them: 0_3.
type Thread struct {
	Process  string   `json:"process_id"`
	Endpoint *string  `json:"endpoint"`
	Active   []string `json:"active_tasks"`
	Standby  []string `json:"standby_tasks"`
}

// describeStreams is given the coordinator, since the client does not route this request.
func describeStreams(ctx context.Context, client *kgo.Client, coordinator int32, name string) (Group, error) {
	response, err := (&kmsg.StreamsGroupDescribeRequest{Groups: []string{name}}).RequestWith(ctx, client.Broker(int(coordinator)))
	if err != nil {
		return Group{}, err
	}
	if len(response.Groups) != 1 {
		return Group{}, fmt.Errorf("the broker has described %d groups", len(response.Groups))
	}
	g := response.Groups[0]
	if err := kerr.ErrorForCode(g.ErrorCode); err != nil {
		return Group{}, err
	}
	sources := sourceTopics(g.Topology)
	widths, err := partitionCounts(ctx, client, slices.Concat(slices.Collect(maps.Values(sources))...))
	group := Group{name, Streams, Streams, g.State, coordinator, *cmp.Or(g.AssignorName, new("")), nil}
	for _, m := range g.Members {
		thread := &Thread{m.ProcessID, nil, taskNames(m.Assignment.ActiveTasks), taskNames(m.Assignment.StandbyTasks)}
		if e := m.UserEndpoint; e != nil {
			thread.Endpoint = new(fmt.Sprint(e.Host, ":", e.Port))
		}
		member := Member{m.MemberID, m.InstanceID, m.ClientID, m.ClientHost, thread, nil}
		for _, tasks := range m.Assignment.ActiveTasks {
			for _, topic := range sources[tasks.SubtopologyID] {
				// A task has a partition only of those sources that are wide enough.
				member.Assigned.Add(topic, slices.DeleteFunc(slices.Clone(tasks.Partitions),
					func(partition int32) bool { return int(partition) >= widths[topic] })...)
			}
		}
		group.Members = append(group.Members, member)
	}
	return group, err
}

// sourceTopics is by subtopology.
func sourceTopics(topology *kmsg.StreamsGroupDescribeResponseGroupTopology) map[string][]string {
	if topology == nil {
		return nil
	}
	sources := map[string][]string{}
	for _, part := range topology.Subtopologies {
		topics := slices.Clone(part.SourceTopics)
		for _, topic := range part.RepartitionSourceTopics {
			topics = append(topics, topic.Topic)
		}
		sources[part.SubtopologyID] = topics
	}
	return sources
}

func partitionCounts(ctx context.Context, from kmsg.Requestor, names []string) (map[string]int, error) {
	topics, err := Topics(ctx, from, slices.Compact(slices.Sorted(slices.Values(names)))...)
	counts := map[string]int{}
	for _, topic := range topics {
		counts[*topic.Topic] = len(topic.Partitions)
	}
	return counts, err
}

func taskNames(all []kmsg.TaskIDs) []string {
	names := []string{}
	for _, tasks := range all {
		for _, partition := range tasks.Partitions {
			names = append(names, fmt.Sprint(tasks.SubtopologyID, "_", partition))
		}
	}
	return names
}
