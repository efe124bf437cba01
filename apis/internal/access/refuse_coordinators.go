package access

import "github.com/twmb/franz-go/pkg/kmsg"

func refuseCoordinator(key string, no *refusal) kmsg.FindCoordinatorResponseCoordinator {
	return kmsg.FindCoordinatorResponseCoordinator{
		Key: key, NodeID: -1, Port: -1, ErrorCode: no.code, ErrorMessage: no.message,
	}
}

func refuseDescribedGroup(id string, no *refusal) kmsg.DescribeGroupsResponseGroup {
	return kmsg.DescribeGroupsResponseGroup{
		Group: id, AuthorizedOperations: notAsked, ErrorCode: no.code, ErrorMessage: no.message,
	}
}

func refuseConsumerGroup(id string, no *refusal) kmsg.ConsumerGroupDescribeResponseGroup {
	return kmsg.ConsumerGroupDescribeResponseGroup{
		Group: id, AuthorizedOperations: notAsked, ErrorCode: no.code, ErrorMessage: no.message,
	}
}

func refuseDeletedGroup(id string, no *refusal) kmsg.DeleteGroupsResponseGroup {
	return kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: no.code, ErrorMessage: no.message}
}

func refuseCommit(t kmsg.OffsetCommitRequestTopic, no *refusal) kmsg.OffsetCommitResponseTopic {
	type answer = kmsg.OffsetCommitResponseTopicPartition
	partitions := each(t.Partitions, func(p kmsg.OffsetCommitRequestTopicPartition) answer {
		return answer{Partition: p.Partition, ErrorCode: no.code}
	})
	return kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: partitions}
}

func refuseDeletedOffsets(t kmsg.OffsetDeleteRequestTopic, no *refusal) kmsg.OffsetDeleteResponseTopic {
	type answer = kmsg.OffsetDeleteResponseTopicPartition
	partitions := each(t.Partitions, func(p kmsg.OffsetDeleteRequestTopicPartition) answer {
		return answer{Partition: p.Partition, ErrorCode: no.code}
	})
	return kmsg.OffsetDeleteResponseTopic{Topic: t.Topic, Partitions: partitions}
}

func refuseFetchedGroup(g kmsg.OffsetFetchRequestGroup, no *refusal) kmsg.OffsetFetchResponseGroup {
	return kmsg.OffsetFetchResponseGroup{Group: g.Group, ErrorCode: no.code}
}

func refuseFetchedTopic(t kmsg.OffsetFetchRequestGroupTopic, no *refusal) kmsg.OffsetFetchResponseGroupTopic {
	type answer = kmsg.OffsetFetchResponseGroupTopicPartition
	partitions := each(t.Partitions, func(index int32) answer {
		return answer{Partition: index, ErrorCode: no.code, Offset: -1, LeaderEpoch: -1, Metadata: new("")}
	})
	return kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: partitions}
}

func refuseOldFetchedTopic(t kmsg.OffsetFetchRequestTopic, no *refusal) kmsg.OffsetFetchResponseTopic {
	type answer = kmsg.OffsetFetchResponseTopicPartition
	partitions := each(t.Partitions, func(index int32) answer {
		return answer{Partition: index, ErrorCode: no.code, Offset: -1, LeaderEpoch: -1, Metadata: new("")}
	})
	return kmsg.OffsetFetchResponseTopic{Topic: t.Topic, Partitions: partitions}
}

func refuseAddition(t kmsg.AddPartitionsToTxnRequestTopic, no *refusal) kmsg.AddPartitionsToTxnResponseTopic {
	type answer = kmsg.AddPartitionsToTxnResponseTopicPartition
	partitions := each(t.Partitions, func(index int32) answer {
		return answer{Partition: index, ErrorCode: no.code}
	})
	return kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic, Partitions: partitions}
}

func refuseTxnCommit(t kmsg.TxnOffsetCommitRequestTopic, no *refusal) kmsg.TxnOffsetCommitResponseTopic {
	type answer = kmsg.TxnOffsetCommitResponseTopicPartition
	partitions := each(t.Partitions, func(p kmsg.TxnOffsetCommitRequestTopicPartition) answer {
		return answer{Partition: p.Partition, ErrorCode: no.code}
	})
	return kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: partitions}
}

func refuseMarker(m kmsg.WriteTxnMarkersRequestMarker, no *refusal) kmsg.WriteTxnMarkersResponseMarker {
	return kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID, Topics: all(m.Topics, no, refuseMarkedTopic)}
}

func refuseMarkedTopic(t kmsg.WriteTxnMarkersRequestMarkerTopic, no *refusal) kmsg.WriteTxnMarkersResponseMarkerTopic {
	type answer = kmsg.WriteTxnMarkersResponseMarkerTopicPartition
	partitions := each(t.Partitions, func(index int32) answer {
		return answer{Partition: index, ErrorCode: no.code}
	})
	return kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic, Partitions: partitions}
}

func refuseTransaction(id string, no *refusal) kmsg.DescribeTransactionsResponseTransactionState {
	return kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: no.code}
}
