package access

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func refuseDescribedConfig(r kmsg.DescribeConfigsRequestResource, no *refusal) kmsg.DescribeConfigsResponseResource {
	return kmsg.DescribeConfigsResponseResource{
		ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: no.code, ErrorMessage: no.message,
	}
}

func refuseReplacedConfig(r kmsg.AlterConfigsRequestResource, no *refusal) kmsg.AlterConfigsResponseResource {
	return kmsg.AlterConfigsResponseResource{
		ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: no.code, ErrorMessage: no.message,
	}
}

func refuseEditedConfig(
	r kmsg.IncrementalAlterConfigsRequestResource, no *refusal,
) kmsg.IncrementalAlterConfigsResponseResource {
	return kmsg.IncrementalAlterConfigsResponseResource{
		ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: no.code, ErrorMessage: no.message,
	}
}

func refuseMove(t kmsg.AlterReplicaLogDirsRequestDirTopic, no *refusal) kmsg.AlterReplicaLogDirsResponseTopic {
	type answer = kmsg.AlterReplicaLogDirsResponseTopicPartition
	partitions := each(t.Partitions, func(index int32) answer {
		return answer{Partition: index, ErrorCode: no.code}
	})
	return kmsg.AlterReplicaLogDirsResponseTopic{Topic: t.Topic, Partitions: partitions}
}

func refuseElection(t kmsg.ElectLeadersRequestTopic, no *refusal) kmsg.ElectLeadersResponseTopic {
	type answer = kmsg.ElectLeadersResponseTopicPartition
	partitions := each(t.Partitions, func(index int32) answer {
		return answer{Partition: index, ErrorCode: no.code, ErrorMessage: no.message}
	})
	return kmsg.ElectLeadersResponseTopic{Topic: t.Topic, Partitions: partitions}
}

func refuseReassignment(
	t kmsg.AlterPartitionAssignmentsRequestTopic, no *refusal,
) kmsg.AlterPartitionAssignmentsResponseTopic {
	type answer = kmsg.AlterPartitionAssignmentsResponseTopicPartition
	partitions := each(t.Partitions, func(p kmsg.AlterPartitionAssignmentsRequestTopicPartition) answer {
		return answer{Partition: p.Partition, ErrorCode: no.code, ErrorMessage: no.message}
	})
	return kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic, Partitions: partitions}
}

func refuseQuota(e kmsg.AlterClientQuotasRequestEntry, no *refusal) kmsg.AlterClientQuotasResponseEntry {
	entity := each(e.Entity, func(part kmsg.AlterClientQuotasRequestEntryEntity) kmsg.AlterClientQuotasResponseEntryEntity {
		return kmsg.AlterClientQuotasResponseEntryEntity{Type: part.Type, Name: part.Name}
	})
	return kmsg.AlterClientQuotasResponseEntry{Entity: entity, ErrorCode: no.code, ErrorMessage: no.message}
}

func refuseAlteredUser(name string, no *refusal) kmsg.AlterUserSCRAMCredentialsResponseResult {
	return kmsg.AlterUserSCRAMCredentialsResponseResult{User: name, ErrorCode: no.code, ErrorMessage: no.message}
}

func alteredUsers(r *kmsg.AlterUserSCRAMCredentialsRequest) []string {
	names := slices.Concat(
		each(r.Deletions, func(d kmsg.AlterUserSCRAMCredentialsRequestDeletion) string { return d.Name }),
		each(r.Upsertions, func(u kmsg.AlterUserSCRAMCredentialsRequestUpsertion) string { return u.Name }))
	slices.Sort(names)
	return slices.Compact(names)
}
