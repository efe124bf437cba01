package apis

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/apis/internal/access"
	"github.com/klamm-io/klamm/internal/peer"
)

// Each API that kmsg decodes has a cap on its size, besides that on its items. The bulk one is for requests that may list every
// partition of a large cluster.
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
	guarded
	// needs is the authorization rule in words.
	needs string
	note  string
}

// guarded is a handler with its authorization rule. No row compiles without one: call and parkingCall take the rule as
// an argument, and any other handler must be declared selfGuarded or unguarded.
type guarded struct {
	// start takes a request, which it then sees through.
	start func(*session, request) error
}

// selfGuarded is for a handler that reads its request in place or outlives it, and so asks the session's pass itself.
func selfGuarded(start func(*session, request) error) guarded { return guarded{start} }

// unguarded is for the APIs that lead to a login.
func unguarded(start func(*session, request) error) guarded { return guarded{start} }

func (s *Server) table() []api {
	const plain, bulk = plainRequestBytes, bulkRequestBytes
	admin, groups, txn := &s.admin, s.groups, s.txn
	return []api{
		{kmsg.Produce, "Produce", 3, 13, onBroker, 0, selfGuarded((*session).startProduce),
			"Write on each topic, and on the transactional id", "Advertised from v0, as Kafka does for librdkafka."},
		{kmsg.Fetch, "Fetch", 4, 18, onBroker, 0, selfGuarded((*session).startFetch), "Read on each topic",
			"For consumers. A fetch session lives as long as its connection."},
		{kmsg.ListOffsets, "ListOffsets", 1, 11, onBroker, bulk, call(access.ListOffsets, s.listOffsets),
			"Describe on each topic", ""},
		{kmsg.Metadata, "Metadata", 0, 13, onBroker, bulk, selfGuarded(decodeAnd((*session).metadata)),
			"Describe on each topic; to create one, Create on it or the cluster",
			"An auto-created topic comes back with its leaders."},
		{kmsg.OffsetCommit, "OffsetCommit", 2, 10, onBroker, bulk, call(access.OffsetCommit, groups.OffsetCommit),
			"Read on the group and each topic", ""},
		{kmsg.OffsetFetch, "OffsetFetch", 1, 10, onBroker, bulk, call(access.OffsetFetch, groups.OffsetFetch),
			"Describe on each group and topic", ""},
		{kmsg.FindCoordinator, "FindCoordinator", 0, 6, onBroker, plain,
			call(access.FindCoordinator, admin.FindCoordinator), "Describe on each group or transactional id",
			"The first one of a kind creates the internal topic."},
		{kmsg.JoinGroup, "JoinGroup", 0, 9, onBroker, bulk, parkingCall(access.JoinGroup, groups.JoinGroup),
			"Read on the group", ""},
		{kmsg.Heartbeat, "Heartbeat", 0, 4, onBroker, plain, call(access.Heartbeat, groups.Heartbeat),
			"Read on the group", ""},
		{kmsg.LeaveGroup, "LeaveGroup", 0, 5, onBroker, plain, call(access.LeaveGroup, groups.LeaveGroup),
			"Read on the group", ""},
		{kmsg.SyncGroup, "SyncGroup", 0, 5, onBroker, bulk, parkingCall(access.SyncGroup, groups.SyncGroup),
			"Read on the group", ""},
		{kmsg.DescribeGroups, "DescribeGroups", 0, 6, onBroker, plain,
			call(access.DescribeGroups, groups.DescribeGroups), "Describe on each group", ""},
		{kmsg.ListGroups, "ListGroups", 0, 5, onBroker, plain, call(access.ListGroups, groups.ListGroups),
			"Describe on each group, or the cluster", ""},
		{kmsg.SASLHandshake, "SaslHandshake", 0, 1, onBoth, plain, unguarded(loginCall((*session).saslHandshake)),
			"Nothing", ""},
		{kmsg.ApiVersions, "ApiVersions", 0, 5, onBoth, plain, unguarded(s.startAPIVersions), "Nothing", ""},
		{kmsg.CreateTopics, "CreateTopics", 2, 7, onBoth, bulk, call(access.CreateTopics, admin.CreateTopics),
			"Create on each topic, or the cluster", ""},
		{kmsg.DeleteTopics, "DeleteTopics", 1, 6, onBoth, bulk, call(access.DeleteTopics, admin.DeleteTopics),
			"Delete on each topic, or the cluster", ""},
		{kmsg.DeleteRecords, "DeleteRecords", 0, 2, onBroker, bulk, call(access.DeleteRecords, s.deleteRecords),
			"Delete on each topic", "Times out while the ISR is under its minimum."},
		{kmsg.InitProducerID, "InitProducerId", 0, 5, onBroker, plain,
			call(access.InitProducerID, admin.InitProducerID),
			"Write on the transactional id; without one, Write on any topic or IdempotentWrite", ""},
		{kmsg.OffsetForLeaderEpoch, "OffsetForLeaderEpoch", 2, 4, onBroker, bulk,
			call(access.OffsetForLeaderEpoch, s.offsetForLeaderEpoch), "Describe on each topic, or ClusterAction", ""},
		{kmsg.AddPartitionsToTxn, "AddPartitionsToTxn", 0, 5, onBroker, plain,
			call(access.AddPartitionsToTxn, txn.AddPartitionsToTxn),
			"Write on the transactional id and every topic; from v4, ClusterAction",
			"From v4 it may only verify, as Kafka's brokers ask."},
		{kmsg.AddOffsetsToTxn, "AddOffsetsToTxn", 0, 4, onBroker, plain,
			call(access.AddOffsetsToTxn, s.addOffsetsToTxn), "Write on the transactional id, Read on the group", ""},
		{kmsg.EndTxn, "EndTxn", 0, 5, onBroker, plain, call(access.EndTxn, txn.EndTxn), "Write on the transactional id",
			""},
		{kmsg.WriteTxnMarkers, "WriteTxnMarkers", 1, 2, onBroker, plain,
			call(access.WriteTxnMarkers, txn.WriteTxnMarkers), "Alter on the cluster, or ClusterAction",
			"For a tool's forced abort. Coordinators use calls of their own."},
		{kmsg.TxnOffsetCommit, "TxnOffsetCommit", 0, 6, onBroker, bulk,
			call(access.TxnOffsetCommit, groups.TxnOffsetCommit),
			"Write on the transactional id, Read on the group and each topic", ""},
		{kmsg.DescribeACLs, "DescribeAcls", 1, 3, onBoth, plain,
			call(access.ClusterDescribe, admin.DescribeACLs), "Describe on the cluster", ""},
		{kmsg.CreateACLs, "CreateAcls", 1, 3, onBoth, bulk,
			call(access.ClusterAlter, admin.CreateACLs), "Alter on the cluster", ""},
		{kmsg.DeleteACLs, "DeleteAcls", 1, 3, onBoth, bulk,
			call(access.ClusterAlter, admin.DeleteACLs), "Alter on the cluster", ""},
		{kmsg.DescribeConfigs, "DescribeConfigs", 1, 4, onBoth, bulk,
			call(access.DescribeConfigs, admin.DescribeConfigs),
			"DescribeConfigs on each topic or group, or else the cluster", ""},
		{kmsg.AlterConfigs, "AlterConfigs", 0, 2, onBoth, bulk, call(access.AlterConfigs, admin.AlterConfigs),
			"AlterConfigs on each topic or group, or else the cluster", ""},
		{kmsg.AlterReplicaLogDirs, "AlterReplicaLogDirs", 1, 2, onBroker, bulk,
			call(access.ClusterAlter, s.alterReplicaLogDirs), "Alter on the cluster",
			"A restart abandons a move that has not finished."},
		{kmsg.DescribeLogDirs, "DescribeLogDirs", 1, 5, onBroker, bulk, call(access.ClusterDescribe, s.describeLogDirs),
			"Describe on the cluster", ""},
		{kmsg.SASLAuthenticate, "SaslAuthenticate", 0, 2, onBoth, plain,
			unguarded(loginCall((*session).saslAuthenticate)), "Nothing", ""},
		{kmsg.CreatePartitions, "CreatePartitions", 0, 3, onBoth, bulk,
			call(access.CreatePartitions, admin.CreatePartitions), "Alter on each topic", ""},
		{kmsg.CreateDelegationToken, "CreateDelegationToken", 1, 3, onBoth, plain,
			call(access.InHandler, admin.CreateDelegationToken),
			"A login, not by token; CreateTokens on any other owner", ""},
		{kmsg.RenewDelegationToken, "RenewDelegationToken", 1, 2, onBoth, plain,
			call(access.InHandler, admin.RenewDelegationToken),
			"A login, not by token, as owner or renewer", ""},
		{kmsg.ExpireDelegationToken, "ExpireDelegationToken", 1, 2, onBoth, plain,
			call(access.InHandler, admin.ExpireDelegationToken),
			"A login, not by token, as owner or renewer", ""},
		{kmsg.DescribeDelegationToken, "DescribeDelegationToken", 1, 3, onBoth, plain,
			call(access.InHandler, admin.DescribeDelegationToken),
			"A login, not by token; for another's token, Describe on it or DescribeTokens on its owner", ""},
		{kmsg.DeleteGroups, "DeleteGroups", 0, 3, onBroker, plain, call(access.DeleteGroups, groups.DeleteGroups),
			"Delete on each group", ""},
		{kmsg.ElectLeaders, "ElectLeaders", 0, 2, onBoth, bulk, call(access.ClusterAlter, admin.ElectLeaders),
			"Alter on the cluster", "An unclean election picks the longest log."},
		{kmsg.IncrementalAlterConfigs, "IncrementalAlterConfigs", 0, 1, onBoth, bulk,
			call(access.IncrementalAlterConfigs, admin.IncrementalAlterConfigs),
			"AlterConfigs on each topic or group, or else the cluster", ""},
		{kmsg.AlterPartitionAssignments, "AlterPartitionReassignments", 0, 1, onBoth, bulk,
			call(access.ClusterAlter, admin.AlterPartitionAssignments), "Alter on the cluster", ""},
		{kmsg.ListPartitionReassignments, "ListPartitionReassignments", 0, 0, onBoth, bulk,
			call(access.ClusterDescribe, admin.ListPartitionReassignments), "Describe on the cluster", ""},
		{kmsg.OffsetDelete, "OffsetDelete", 0, 0, onBroker, bulk, call(access.OffsetDelete, groups.OffsetDelete),
			"Delete on the group, Read on each topic", ""},
		{kmsg.DescribeClientQuotas, "DescribeClientQuotas", 0, 1, onBroker, plain,
			call(access.ClusterDescribeConfigs, admin.DescribeClientQuotas), "DescribeConfigs on the cluster", ""},
		{kmsg.AlterClientQuotas, "AlterClientQuotas", 0, 1, onBoth, plain,
			call(access.ClusterAlterConfigs, admin.AlterClientQuotas), "AlterConfigs on the cluster", ""},
		{kmsg.DescribeUserSCRAMCredentials, "DescribeUserScramCredentials", 0, 0, onBoth, plain,
			call(access.ClusterDescribe, admin.DescribeUserSCRAMCredentials), "Describe on the cluster", ""},
		{kmsg.AlterUserSCRAMCredentials, "AlterUserScramCredentials", 0, 0, onBoth, plain,
			call(access.ClusterAlter, admin.AlterUserSCRAMCredentials), "Alter on the cluster", ""},
		{kmsg.DescribeQuorum, "DescribeQuorum", 0, 2, onBoth, plain, call(access.ClusterDescribe, admin.DescribeQuorum),
			"Describe on the cluster", ""},
		{kmsg.UpdateFeatures, "UpdateFeatures", 0, 2, onBoth, plain, call(access.ClusterAlter, admin.UpdateFeatures),
			"Alter on the cluster", ""},
		{kmsg.DescribeCluster, "DescribeCluster", 0, 2, onBoth, plain,
			call(access.DescribeCluster, s.inspecting(s.withMirrors(admin.DescribeCluster))),
			"Nothing; of a controller, Alter on the cluster",
			"Tagged fields of Klamm's own carry [diagnostics](incidents.md) and [mirrors' commands](migration.md), which need more."},
		{kmsg.DescribeProducers, "DescribeProducers", 0, 0, onBroker, bulk,
			call(access.DescribeProducers, s.describeProducers), "Read on each topic", ""},
		{kmsg.UnregisterBroker, "UnregisterBroker", 0, 0, onBoth, plain,
			call(access.ClusterAlter, admin.UnregisterBroker), "Alter on the cluster", ""},
		{kmsg.DescribeTransactions, "DescribeTransactions", 0, 0, onBroker, plain,
			call(access.DescribeTransactions, txn.DescribeTransactions), "Describe on each transactional id", ""},
		{kmsg.ListTransactions, "ListTransactions", 0, 2, onBroker, plain,
			call(access.ListTransactions, txn.ListTransactions), "Describe on each transactional id", ""},
		{kmsg.ConsumerGroupHeartbeat, "ConsumerGroupHeartbeat", 0, 1, onBroker, bulk,
			call(access.ConsumerGroupHeartbeat, groups.ConsumerGroupHeartbeat),
			"Read on the group, Describe on every topic", ""},
		{kmsg.ConsumerGroupDescribe, "ConsumerGroupDescribe", 0, 1, onBroker, plain,
			call(access.ConsumerGroupDescribe, groups.ConsumerGroupDescribe),
			"Describe on each group and every topic assigned in it", ""},
		{kmsg.GetTelemetrySubscriptions, "GetTelemetrySubscriptions", 0, 0, onBroker, plain,
			telemetryCall(access.Anyone, s.telemetry.GetSubscriptions), "Nothing",
			"Advertised only while there is a [subscription](monitoring.md#client-metrics)."},
		{kmsg.PushTelemetry, "PushTelemetry", 0, 0, onBroker, bulk, telemetryCall(access.Anyone, s.telemetry.Push),
			"Nothing", "Likewise."},
		{kmsg.ListConfigResources, "ListConfigResources", 0, 1, onBroker, plain,
			call(access.ClusterDescribeConfigs, admin.ListConfigResources), "DescribeConfigs on the cluster", ""},
		{kmsg.DescribeTopicPartitions, "DescribeTopicPartitions", 0, 0, onBroker, bulk,
			call(access.InHandler, admin.DescribeTopicPartitions), "Describe on each topic", ""},
		{kmsg.ShareGroupHeartbeat, "ShareGroupHeartbeat", 1, 1, onBroker, plain,
			call(access.ShareGroupHeartbeat, s.shareGroupHeartbeat), "Read on the group, Describe on every topic", ""},
		{kmsg.ShareGroupDescribe, "ShareGroupDescribe", 1, 1, onBroker, plain,
			call(access.ShareGroupDescribe, groups.ShareGroupDescribe),
			"Describe on each group and every topic assigned in it", ""},
		{kmsg.ShareFetch, "ShareFetch", 1, 2, onBroker, bulk, selfGuarded(decodeAnd((*session).shareFetch)),
			"Read on the group and each topic", "A share session ends with the connection that opened it."},
		{kmsg.ShareAcknowledge, "ShareAcknowledge", 1, 2, onBroker, bulk,
			selfGuarded(decodeAnd((*session).shareAcknowledge)), "Read on the group and each topic", ""},
		{kmsg.AddRaftVoter, "AddRaftVoter", 0, 1, onBoth, plain, call(access.ClusterAlter, admin.AddRaftVoter),
			"Alter on the cluster", ""},
		{kmsg.RemoveRaftVoter, "RemoveRaftVoter", 0, 0, onBoth, plain, call(access.ClusterAlter, admin.RemoveRaftVoter),
			"Alter on the cluster", ""},
		{kmsg.StreamsGroupHeartbeat, "StreamsGroupHeartbeat", 0, 1, onBroker, bulk,
			call(access.StreamsGroupHeartbeat, s.streamsGroupHeartbeat),
			"Read on the group, Describe on every topic; for internal ones to be made, Create on each or the cluster", ""},
		{kmsg.StreamsGroupDescribe, "StreamsGroupDescribe", 0, 1, onBroker, plain,
			call(access.StreamsGroupDescribe, groups.StreamsGroupDescribe),
			"Describe on each group and every topic of its topology", ""},
		{kmsg.DescribeShareGroupOffsets, "DescribeShareGroupOffsets", 0, 1, onBroker, bulk,
			call(access.DescribeShareGroupOffsets, groups.DescribeShareGroupOffsets), "Describe on each group and topic", ""},
		{kmsg.AlterShareGroupOffsets, "AlterShareGroupOffsets", 0, 0, onBroker, bulk,
			call(access.AlterShareGroupOffsets, s.alterShareGroupOffsets), "Read on the group and each topic", ""},
		{kmsg.DeleteShareGroupOffsets, "DeleteShareGroupOffsets", 0, 0, onBroker, plain,
			call(access.DeleteShareGroupOffsets, groups.DeleteShareGroupOffsets), "Delete on the group, Read on each topic", ""},
		{kmsg.StreamsGroupTopologyDescriptionUpdate, "StreamsGroupTopologyDescriptionUpdate", 0, 0, onBroker, bulk,
			call(access.StreamsGroupTopologyDescriptionUpdate, groups.StreamsGroupTopologyDescriptionUpdate),
			"Read on the group", "Needs `group.streams.topology.description.plugin.class`."},
		{kmsg.UnregisterController, "UnregisterController", 0, 0, onBoth, plain,
			call(access.ClusterAlter, admin.UnregisterController), "Alter on the cluster", ""},
		{peer.HelloKey, "PeerHello", 0, 0, onBoth, plain, selfGuarded(s.startPeer), "ClusterAction",
			"Klamm's own, between nodes. Never advertised. The right is checked again each second."},
	}
}
