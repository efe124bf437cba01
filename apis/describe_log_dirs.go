package apis

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/wire"
	"github.com/klamm-io/klamm/segstore"
)

// describeLogDirs: a null list of topics means all. Version 4 adds each file system's size, and v5 cordoning.
func (s *Server) describeLogDirs(
	_ context.Context, _ wire.Caller, request *kmsg.DescribeLogDirsRequest,
) *kmsg.DescribeLogDirsResponse {
	wanted := map[topicPartition]bool{}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			wanted[topicPartition{topic.Topic, partition}] = true
		}
	}
	response := kmsg.NewPtrDescribeLogDirsResponse()
	for _, dir := range s.store.Directories() {
		answer := kmsg.NewDescribeLogDirsResponseDir()
		if answer.Dir, answer.ErrorCode = dir.Path, codeOf(dir.Err); dir.Err == nil {
			answer.TotalBytes, answer.UsableBytes = dir.Space.Total, dir.Space.Free
			answer.IsCordoned = slices.Contains(s.view.Settings().Broker.CordonedDirs, dir.Path)
			answer.Topics = s.describeLogs(slices.DeleteFunc(dir.Logs, func(log *segstore.Log) bool {
				return request.Topics != nil && !wanted[topicPartition{log.Topic, log.Partition}]
			}))
		}
		response.Dirs = append(response.Dirs, answer)
	}
	return response
}

func (s *Server) describeLogs(logs []*segstore.Log) (topics []kmsg.DescribeLogDirsResponseDirTopic) {
	slices.SortFunc(logs, func(a, b *segstore.Log) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	for i, log := range logs {
		if i == 0 || log.Topic != logs[i-1].Topic {
			topics = append(topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: log.Topic})
		}
		topic := &topics[len(topics)-1]
		described := kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: log.Partition, IsFuture: log.IsFuture()}
		if current := s.replicas.Topic(log.Topic).Replica(log.Partition); current != nil && described.IsFuture {
			described.OffsetLag = max(0, current.Log().End()-log.End())
		}
		described.Size, _ = log.Size()
		topic.Partitions = append(topic.Partitions, described)
	}
	return topics
}
