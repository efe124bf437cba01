package apis

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/peer"
)

// kmsg can allocate 80 times the size of a request, so each API that it decodes has a cap. The bulk one is for
// requests that may list every partition of a large cluster.
const (
	plainRequestBytes = 1 << 20
	bulkRequestBytes  = 8 << 20
)

// role is the kind of listener that an API is served on.
type role uint8

const (
	onBroker role = 1 << iota
	onController
	onBoth = onBroker | onController
)

// api is a row of the table, from which dispatch, ApiVersions, the request metrics and docs/apis.md all come.
type api struct {
	key          kmsg.Key
	name         string // as in Kafka's metrics
	oldest, last int16
	on           role
	// maxBytes is the largest request; 0 leaves that to socket.request.max.bytes.
	maxBytes int
	// start takes a request, which it then sees through.
	start func(*session, request) error
	note  string
}

func (s *Server) table() []api {
	const plain, bulk = plainRequestBytes, bulkRequestBytes
	admin, groups, txn := &s.admin, s.groups, s.txn
	return []api{
		{kmsg.Produce, "Produce", 3, 13, onBroker, 0, (*session).startProduce,
			"Advertised from v0, as Kafka does for librdkafka."},
		{kmsg.Fetch, "Fetch", 4, 18, onBroker, 0, (*session).startFetch,
			"For consumers. A fetch session lives as long as its connection."},
		{kmsg.ListOffsets, "ListOffsets", 1, 11, onBroker, bulk, call(s.listOffsets), ""},
		{kmsg.Metadata, "Metadata", 0, 13, onBroker, bulk, call(admin.Metadata),
			"An auto-created topic comes back with its leaders."},
		{kmsg.OffsetCommit, "OffsetCommit", 2, 10, onBroker, bulk, call(groups.OffsetCommit), ""},
		{kmsg.OffsetFetch, "OffsetFetch", 1, 10, onBroker, bulk, call(groups.OffsetFetch), ""},
		{kmsg.FindCoordinator, "FindCoordinator", 0, 6, onBroker, plain, call(admin.FindCoordinator),
			"For groups and transactions. The first one creates the internal topic."},
		{kmsg.JoinGroup, "JoinGroup", 0, 9, onBroker, bulk, parkingCall(groups.JoinGroup), ""},
		{kmsg.Heartbeat, "Heartbeat", 0, 4, onBroker, plain, call(groups.Heartbeat), ""},
		{kmsg.LeaveGroup, "LeaveGroup", 0, 5, onBroker, plain, call(groups.LeaveGroup), ""},
		{kmsg.SyncGroup, "SyncGroup", 0, 5, onBroker, bulk, parkingCall(groups.SyncGroup), ""},
		{kmsg.DescribeGroups, "DescribeGroups", 0, 6, onBroker, plain, call(groups.DescribeGroups), ""},
		{kmsg.ListGroups, "ListGroups", 0, 5, onBroker, plain, call(groups.ListGroups), ""},
		{kmsg.SASLHandshake, "SaslHandshake", 0, 1, onBoth, plain, loginCall((*session).saslHandshake), ""},
		{kmsg.ApiVersions, "ApiVersions", 0, 5, onBoth, plain, s.startAPIVersions, ""},
		{kmsg.CreateTopics, "CreateTopics", 2, 7, onBoth, bulk, call(admin.CreateTopics), ""},
		{kmsg.DeleteTopics, "DeleteTopics", 1, 6, onBoth, bulk, call(admin.DeleteTopics), ""},
		{kmsg.DeleteRecords, "DeleteRecords", 0, 2, onBroker, bulk, call(s.deleteRecords),
			"Times out while the ISR is under its minimum."},
		{kmsg.InitProducerID, "InitProducerId", 0, 5, onBroker, plain, call(admin.InitProducerID), ""},
		{kmsg.OffsetForLeaderEpoch, "OffsetForLeaderEpoch", 2, 4, onBroker, bulk, call(s.offsetForLeaderEpoch), ""},
		{kmsg.AddPartitionsToTxn, "AddPartitionsToTxn", 0, 5, onBroker, plain, call(txn.AddPartitionsToTxn),
			"From v4 it may only verify, as Kafka's brokers ask."},
		{kmsg.AddOffsetsToTxn, "AddOffsetsToTxn", 0, 4, onBroker, plain, call(s.addOffsetsToTxn), ""},
		{kmsg.EndTxn, "EndTxn", 0, 5, onBroker, plain, call(txn.EndTxn), ""},
		{kmsg.WriteTxnMarkers, "WriteTxnMarkers", 1, 2, onBroker, plain, call(txn.WriteTxnMarkers),
			"For a tool's forced abort. Coordinators use calls of their own."},
		{kmsg.TxnOffsetCommit, "TxnOffsetCommit", 0, 6, onBroker, bulk, call(groups.TxnOffsetCommit), ""},
		{kmsg.DescribeConfigs, "DescribeConfigs", 1, 4, onBoth, bulk, call(admin.DescribeConfigs), ""},
		{kmsg.AlterConfigs, "AlterConfigs", 0, 2, onBoth, bulk, call(admin.AlterConfigs), ""},
		{kmsg.AlterReplicaLogDirs, "AlterReplicaLogDirs", 1, 2, onBroker, bulk, call(s.alterReplicaLogDirs),
			"A restart abandons a move that has not finished."},
		{kmsg.DescribeLogDirs, "DescribeLogDirs", 1, 5, onBroker, bulk, call(s.describeLogDirs), ""},
		{kmsg.SASLAuthenticate, "SaslAuthenticate", 0, 2, onBoth, plain, loginCall((*session).saslAuthenticate), ""},
		{kmsg.CreatePartitions, "CreatePartitions", 0, 3, onBoth, bulk, call(admin.CreatePartitions), ""},
		{kmsg.DeleteGroups, "DeleteGroups", 0, 3, onBroker, plain, call(groups.DeleteGroups), ""},
		{kmsg.ElectLeaders, "ElectLeaders", 0, 2, onBoth, bulk, call(admin.ElectLeaders),
			"An unclean election picks the longest log."},
		{kmsg.IncrementalAlterConfigs, "IncrementalAlterConfigs", 0, 1, onBoth, bulk, call(admin.IncrementalAlterConfigs), ""},
		{kmsg.AlterPartitionAssignments, "AlterPartitionReassignments", 0, 1, onBoth, bulk,
			call(admin.AlterPartitionAssignments), ""},
		{kmsg.ListPartitionReassignments, "ListPartitionReassignments", 0, 0, onBoth, bulk,
			call(admin.ListPartitionReassignments), ""},
		{kmsg.OffsetDelete, "OffsetDelete", 0, 0, onBroker, bulk, call(groups.OffsetDelete), ""},
		{kmsg.DescribeQuorum, "DescribeQuorum", 0, 2, onBoth, plain, call(admin.DescribeQuorum), ""},
		{kmsg.UpdateFeatures, "UpdateFeatures", 0, 2, onBoth, plain, call(admin.UpdateFeatures), ""},
		{kmsg.DescribeCluster, "DescribeCluster", 0, 2, onBoth, plain, call(admin.DescribeCluster), ""},
		{kmsg.DescribeProducers, "DescribeProducers", 0, 0, onBroker, bulk, call(s.describeProducers), ""},
		{kmsg.UnregisterBroker, "UnregisterBroker", 0, 0, onBoth, plain, call(admin.UnregisterBroker), ""},
		{kmsg.DescribeTransactions, "DescribeTransactions", 0, 0, onBroker, plain, call(txn.DescribeTransactions), ""},
		{kmsg.ListTransactions, "ListTransactions", 0, 2, onBroker, plain, call(txn.ListTransactions), ""},
		{kmsg.ConsumerGroupHeartbeat, "ConsumerGroupHeartbeat", 0, 1, onBroker, bulk, call(groups.ConsumerGroupHeartbeat), ""},
		{kmsg.ConsumerGroupDescribe, "ConsumerGroupDescribe", 0, 1, onBroker, plain, call(groups.ConsumerGroupDescribe), ""},
		{kmsg.ListConfigResources, "ListConfigResources", 0, 1, onBroker, plain, call(admin.ListConfigResources), ""},
		{kmsg.DescribeTopicPartitions, "DescribeTopicPartitions", 0, 0, onBroker, bulk, call(admin.DescribeTopicPartitions), ""},
		{kmsg.AddRaftVoter, "AddRaftVoter", 0, 1, onBoth, plain, call(admin.AddRaftVoter), ""},
		{kmsg.RemoveRaftVoter, "RemoveRaftVoter", 0, 0, onBoth, plain, call(admin.RemoveRaftVoter), ""},
		{kmsg.UnregisterController, "UnregisterController", 0, 0, onBoth, plain, call(admin.UnregisterController), ""},
		{peer.HelloKey, "PeerHello", 0, 0, onBoth, plain, s.startPeer, "Klamm's own, between nodes. Never advertised."},
	}
}
