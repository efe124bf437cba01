package acltest

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// list makes an item of each name, from a format.
func list(format, names string) string {
	var items []string
	for name := range strings.FieldsSeq(names) {
		items = append(items, fmt.Sprintf(format, name))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (w *world) topicSteps() []step {
	const topics, newTopic = `{"TimeoutMillis": 60000, "Topics": %s}`, `{"Topic": %q, "NumPartitions": 1, "ReplicationFactor": 1}`
	const dryRun = `{"ValidateOnly": true, "TimeoutMillis": 60000, "Topics": %s}`
	byID := `{"TimeoutMillis": 60000, "Topics": [{"TopicID": %s}, {"TopicID": %s}, {"TopicID": [9]}]}`
	return []step{
		ask(kmsg.CreateTopics, "Create:Topic DescribeConfigs:Topic", topics, list(newTopic, "my-topic no-topic no-gone")),
		ask(kmsg.CreateTopics, "Create:Topic", topics, list(newTopic, "my-new")).as("unseen"),
		ask(kmsg.CreateTopics, "Create:Cluster DescribeConfigs:Topic", topics, list(newTopic, "my-topic")).ofController(),
		ask(kmsg.CreateTopics, "All:Topic", topics, list(newTopic, "my-shown")).as("seen"),
		ask(kmsg.CreatePartitions, "Alter:Topic", dryRun, list(`{"Topic": %q, "Count": 2}`, "my-growing my-gone no-topic no-gone")),
		ask(kmsg.DeleteTopics, "Describe:Topic", topics, list(`{"Topic": %q}`, "my-doomed my-gone")).as("only seen"),
		ask(kmsg.DeleteTopics, "Delete:Topic",
			`{"TimeoutMillis": 60000, "TopicNames": ["my-doomed", "my-gone", "no-topic", "no-gone"]}`).at(5),
		ask(kmsg.DeleteTopics, "Describe:Topic", byID, toJSON(w.ids["my-topic"]), toJSON(w.ids["no-topic"])).as("only seen by id"),
		ask(kmsg.DeleteTopics, "Delete:Topic", byID, toJSON(w.ids["my-doomed-by-id"]), toJSON(w.ids["no-topic"])).as("by id"),
		ask(kmsg.DeleteTopics, "Delete:Cluster", topics, list(`{"Topic": %q}`, "no-doomed no-gone")).as("of any"),
	}
}

func configSteps() []step {
	const resources = `{"ValidateOnly": true, "Resources": [
		{"ResourceType": "topic", "ResourceName": "my-topic"}, {"ResourceType": "topic", "ResourceName": "my-gone"},
		{"ResourceType": "topic", "ResourceName": "no-topic"}, {"ResourceType": "topic", "ResourceName": "no-gone"},
		{"ResourceType": "group_config", "ResourceName": "my-group"}, {"ResourceType": "group_config", "ResourceName": "no-group"},
		{"ResourceType": "broker", "ResourceName": "1"}, {"ResourceType": "client_metrics", "ResourceName": "spare"}]}`
	const altering = "AlterConfigs:Topic AlterConfigs:Group AlterConfigs:Cluster"
	return []step{
		ask(kmsg.DescribeConfigs, "DescribeConfigs:Topic DescribeConfigs:Group DescribeConfigs:Cluster", resources),
		ask(kmsg.AlterConfigs, altering, resources),
		ask(kmsg.IncrementalAlterConfigs, altering, resources),
		ask(kmsg.ListConfigResources, "DescribeConfigs:Cluster", `{"ResourceTypes": [2]}`),
		ask(kmsg.GetTelemetrySubscriptions, "", `{}`),
		ask(kmsg.PushTelemetry, "", `{"ClientInstanceID": [9]}`),
	}
}

func (w *world) clusterSteps() []step {
	const describing, altering = "Describe:Cluster", "Alter:Cluster"
	const voter = `{"ClusterID": "another", "TimeoutMillis": 60000, "VoterID": 9, "VoterDirectoryID": [9]}`
	partition := w.topics(`[0]`, "no-topic")
	quorum := ask(kmsg.DescribeQuorum, describing, `{"Topics": [{"Topic": "__cluster_metadata", "Partitions": [{}]}]}`)
	return []step{
		ask(kmsg.DescribeLogDirs, describing, `{}`),
		ask(kmsg.AlterReplicaLogDirs, altering, `{"Dirs": [{"Dir": "/nowhere", "Topics": %s}]}`, partition),
		ask(kmsg.ElectLeaders, altering, `{"Topics": %s}`, partition),
		ask(kmsg.AlterPartitionAssignments, altering, `{"Topics": %s}`, w.topics(`[{"Replicas": [1]}]`, "no-topic")),
		ask(kmsg.ListPartitionReassignments, describing, `{}`),
		quorum, quorum.ofController(),
		ask(kmsg.UpdateFeatures, altering, `{"ValidateOnly": true,
			"FeatureUpdates": [{"Feature": "group.version", "MaxVersionLevel": 1, "UpgradeType": 1}]}`),
		ask(kmsg.UnregisterBroker, altering, `{"BrokerID": 9}`),
		ask(kmsg.UnregisterController, altering, `{"ControllerID": 9}`),
		ask(kmsg.AddRaftVoter, altering, voter),
		ask(kmsg.RemoveRaftVoter, altering, voter),
	}
}

func (w *world) securitySteps() []step {
	const acl = `{"ResourceType": "topic", "ResourceName": "spare", "ResourcePatternType": "literal", "Principal": "User:spare",
		"Host": "*", "Operation": "read", "PermissionType": "allow"}`
	token := `{"HMAC": ` + toJSON(w.hmac) + `, "RenewTimeMillis": 3600000, "ExpiryPeriodMillis": 3600000}`
	return []step{
		ask(kmsg.DescribeACLs, "Describe:Cluster", lastACL),
		ask(kmsg.CreateACLs, "Alter:Cluster", `{"Creations": [%s]}`, acl),
		ask(kmsg.DeleteACLs, "Alter:Cluster", `{"Filters": [%s]}`, acl),
		ask(kmsg.DescribeClientQuotas, "DescribeConfigs:Cluster", `{}`),
		ask(kmsg.AlterClientQuotas, "AlterConfigs:Cluster",
			`{"Entries": [{"Entity": [{"Type": "user", "Name": "spare"}], "Ops": [{"Key": "producer_byte_rate", "Value": 9}]}]}`),
		ask(kmsg.DescribeUserSCRAMCredentials, "Describe:Cluster", `{"Users": [{"Name": "spare"}]}`),
		ask(kmsg.AlterUserSCRAMCredentials, "Alter:Cluster", `{"Deletions": [{"Name": "spare", "Mechanism": 1}]}`),
		ask(kmsg.DescribeDelegationToken, "DescribeTokens:User=User:admin", `{}`),
		ask(kmsg.DescribeDelegationToken, "Describe:DelegationToken=*", `{}`).as("of any"),
		ask(kmsg.RenewDelegationToken, "All:DelegationToken=*", "%s", token),
		ask(kmsg.ExpireDelegationToken, "All:DelegationToken=*", "%s", token),
		ask(kmsg.CreateDelegationToken, "", `{"MaxLifetimeMillis": -1}`),
		ask(kmsg.CreateDelegationToken, "CreateTokens:User=User:spare",
			`{"MaxLifetimeMillis": -1, "OwnerPrincipalType": "User", "OwnerPrincipalName": "spare"}`).as("for another"),
	}
}
