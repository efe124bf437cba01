package access

import (
	"cmp"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// notAsked stands for the authorized operations in an answer that has none.
const notAsked = math.MinInt32

func refuseProduce(t kmsg.ProduceRequestTopic, no *refusal) kmsg.ProduceResponseTopic {
	partitions := each(t.Partitions, func(p kmsg.ProduceRequestTopicPartition) kmsg.ProduceResponseTopicPartition {
		answer := kmsg.NewProduceResponseTopicPartition()
		answer.Partition, answer.ErrorCode, answer.BaseOffset = p.Partition, no.code, -1
		return answer
	})
	return kmsg.ProduceResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: partitions}
}

func refuseFetch(t kmsg.FetchRequestTopic, no *refusal) kmsg.FetchResponseTopic {
	partitions := each(t.Partitions, func(p kmsg.FetchRequestTopicPartition) kmsg.FetchResponseTopicPartition {
		answer := kmsg.NewFetchResponseTopicPartition()
		answer.Partition, answer.ErrorCode, answer.HighWatermark, answer.RecordBatches = p.Partition, no.code, -1, []byte{}
		return answer
	})
	return kmsg.FetchResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: partitions}
}

func refuseListedOffsets(t kmsg.ListOffsetsRequestTopic, no *refusal) kmsg.ListOffsetsResponseTopic {
	type answer = kmsg.ListOffsetsResponseTopicPartition
	partitions := each(t.Partitions, func(p kmsg.ListOffsetsRequestTopicPartition) answer {
		return answer{Partition: p.Partition, ErrorCode: no.code, Timestamp: -1, Offset: -1, LeaderEpoch: -1}
	})
	return kmsg.ListOffsetsResponseTopic{Topic: t.Topic, Partitions: partitions}
}

func refuseEpochs(t kmsg.OffsetForLeaderEpochRequestTopic, no *refusal) kmsg.OffsetForLeaderEpochResponseTopic {
	type answer = kmsg.OffsetForLeaderEpochResponseTopicPartition
	partitions := each(t.Partitions, func(p kmsg.OffsetForLeaderEpochRequestTopicPartition) answer {
		return answer{Partition: p.Partition, ErrorCode: no.code, LeaderEpoch: -1, EndOffset: -1}
	})
	return kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic, Partitions: partitions}
}

func refuseProducers(t kmsg.DescribeProducersRequestTopic, no *refusal) kmsg.DescribeProducersResponseTopic {
	type answer = kmsg.DescribeProducersResponseTopicPartition
	partitions := each(t.Partitions, func(index int32) answer {
		return answer{Partition: index, ErrorCode: no.code, ErrorMessage: no.message}
	})
	return kmsg.DescribeProducersResponseTopic{Topic: t.Topic, Partitions: partitions}
}

func refuseDeletedRecords(t kmsg.DeleteRecordsRequestTopic, no *refusal) kmsg.DeleteRecordsResponseTopic {
	type answer = kmsg.DeleteRecordsResponseTopicPartition
	partitions := each(t.Partitions, func(p kmsg.DeleteRecordsRequestTopicPartition) answer {
		return answer{Partition: p.Partition, ErrorCode: no.code, LowWatermark: -1}
	})
	return kmsg.DeleteRecordsResponseTopic{Topic: t.Topic, Partitions: partitions}
}

func refuseMetadata(t kmsg.MetadataRequestTopic, no *refusal) kmsg.MetadataResponseTopic {
	return kmsg.MetadataResponseTopic{
		Topic: cmp.Or(t.Topic, new("")), TopicID: t.TopicID, AuthorizedOperations: notAsked, ErrorCode: no.code,
	}
}

func refuseDescribedTopic(
	t kmsg.DescribeTopicPartitionsRequestTopic, no *refusal,
) kmsg.DescribeTopicPartitionsResponseTopic {
	return kmsg.DescribeTopicPartitionsResponseTopic{
		Topic: &t.Topic, AuthorizedOperations: notAsked, ErrorCode: no.code,
	}
}

func refuseCreation(t kmsg.CreateTopicsRequestTopic, no *refusal) kmsg.CreateTopicsResponseTopic {
	return kmsg.CreateTopicsResponseTopic{
		Topic: t.Topic, NumPartitions: -1, ReplicationFactor: -1, ErrorCode: no.code, ErrorMessage: no.message,
		Configs: []kmsg.CreateTopicsResponseTopicConfig{},
	}
}

func refuseGrowth(t kmsg.CreatePartitionsRequestTopic, no *refusal) kmsg.CreatePartitionsResponseTopic {
	return kmsg.CreatePartitionsResponseTopic{Topic: t.Topic, ErrorCode: no.code, ErrorMessage: no.message}
}

func refuseDeletion(t kmsg.DeleteTopicsRequestTopic, no *refusal) kmsg.DeleteTopicsResponseTopic {
	return kmsg.DeleteTopicsResponseTopic{
		Topic: t.Topic, TopicID: t.TopicID, ErrorCode: no.code, ErrorMessage: no.message,
	}
}
