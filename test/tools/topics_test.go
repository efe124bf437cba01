package tools_test

import (
	"fmt"
	"strings"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

// summary is a topic's own row in kafka-topics --describe.
func summary(topic string, partitions, replicas int, configs string) string {
	return fmt.Sprintf("Topic: %s TopicId: * PartitionCount: %d ReplicationFactor: %d Configs: %s",
		topic, partitions, replicas, configs)
}

// healthy is the row of a partition that its first replica leads, with all in sync.
func healthy(topic string, partition int, replicas string) string {
	leader, _, _ := strings.Cut(replicas, ",")
	return fmt.Sprintf("Topic: %s Partition: %d Leader: %s Replicas: %s Isr: %[4]s Elr: LastKnownElr:",
		topic, partition, leader, replicas)
}

func topics(r rig) {
	const tool, inherited = "topics", "min.insync.replicas=2"
	r.create("shop-default", "")
	r.create("shop-spread", "--partitions 3 --replication-factor 3 --config min.insync.replicas=3")
	r.create("shop-placed", "--replica-assignment 2:3,3:1")
	r.change(tool, "--create --topic shop-placed --if-not-exists --partitions 9")
	r.change(tool, "--alter --topic shop-placed --partitions 3 --replica-assignment 2:3,3:1,1:2")
	r.change(tool, "--alter --topic shop-(default|spread) --partitions 4")
	for line, refusal := range map[string]string{
		"--create --topic shop-placed":                                            "Topic 'shop-placed' already exists.",
		"--create --topic shop-wide --replication-factor 4":                       "InvalidReplicationFactorException",
		"--create --topic shop-far --replica-assignment 1:9":                      "InvalidReplicaAssignmentException",
		"--create --topic shop-odd --config retention.ms=-2":                      "retention.ms",
		"--create --topic shop/1":                                                 "InvalidTopicException",
		"--alter --topic shop-placed --partitions 2":                              "InvalidPartitionsException",
		"--alter --topic shop-placed --partitions 4 --replica-assignment 2,3,1,1": "InvalidReplicaAssignmentException",
	} {
		broker.Contains(r.T, r.Refused(tool, line), refusal)
	}
	r.Shows(tool, "--list --topic shop.*", "shop-default", "shop-placed", "shop-spread")

	placed := []string{
		summary("shop-placed", 3, 2, inherited),
		healthy("shop-placed", 0, "2,3"), healthy("shop-placed", 1, "3,1"), healthy("shop-placed", 2, "1,2"),
	}
	r.Shows(tool, "--describe --topic shop-placed", placed...)
	id := r.find(r.Ask(tool, "--describe --topic shop-placed"), `TopicId: (\S+)`)
	// By id the tool asks for Metadata, which has no ELR.
	jvm.Table(r.T, strings.ReplaceAll(r.Ask(tool, "--describe --topic-id="+id), "N/A", ""), placed...)
	r.equal("in pages", r.Ask(tool, "--describe --topic shop.* --partition-size-limit-per-response 2"),
		r.Ask(tool, "--describe --topic shop.*"))
	r.Shows(tool, "--describe --topic shop.* --topics-with-overrides", placed[0],
		summary("shop-default", 4, 1, inherited), summary("shop-spread", 4, 3, "min.insync.replicas=3"))

	r.change(tool, "--delete --topic shop-(placed|spread)")
	r.Shows(tool, "--list --topic shop.*", "shop-default")
	for _, line := range []string{
		"--describe --topic shop-placed", "--describe --topic-id=" + id, "--delete --topic shop-placed",
		"--alter --topic shop-placed --partitions 5",
	} {
		broker.Contains(r.T, r.Refused(tool, line), "does not exist as expected")
		r.Shows(tool, line+" --if-exists")
	}
	r.create("shop-placed", "")
	r.lacks(r.Ask(tool, "--describe --topic shop-placed"), id)
	r.change(tool, "--delete --topic shop.*")
}

// troubledPartitions needs the topics of fourthNode, and broker 3 stopped.
func troubledPartitions(r rig) {
	single := "Topic: on-3 Partition: 0 Leader: none Replicas: 3 Isr: Elr: 3 LastKnownElr:"
	if !onKlamm() { // Kafka notes the last leader there, and Klamm the replicas that stopped uncleanly
		single += " 3"
	}
	const (
		pair   = "Topic: on-32 Partition: 0 Leader: 2 Replicas: 3,2 Isr: 2 Elr: 3 LastKnownElr:"
		triple = "Topic: on-321 Partition: 0 Leader: 2 Replicas: 3,2,1 Isr: 2,1 Elr: LastKnownElr:"
	)
	const describe = "--describe --topic on-3.* "
	r.Shows("topics", describe+"--under-replicated-partitions", single, pair, triple)
	r.Shows("topics", describe+"--under-min-isr-partitions", single, pair)
	r.Shows("topics", describe+"--at-min-isr-partitions", triple)
	r.Shows("topics", describe+"--unavailable-partitions", single)
}
