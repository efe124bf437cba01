// Package compat_test puts Kafka's own tools and clients, kcat, sarama and the Linux kernel to work on real brokers.
// Run it with make compat, which installs them.
package compat_test

import (
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
	"github.com/klamm-io/klamm/test/internal/jvm"
)

func kcat(node *broker.Node, line string) broker.Command {
	return broker.Command{Args: append([]string{"kcat", "-b", node.Address}, strings.Fields(line)...)}
}

func TestKafkaTopicsAndKafkaConfigs(t *testing.T) {
	t.Parallel()
	node := broker.Start(t)
	tools := jvm.StartTools(t, node.Address)
	broker.Contains(t, tools.Ask("topics", "--create --topic orders --partitions 2 --config retention.ms=60000"),
		"Created topic orders.")
	tools.Ask("topics", "--alter --topic orders --partitions 3")
	tools.Ask("configs", "--alter --topic orders --add-config max.message.bytes=2000 --delete-config retention.ms")
	tools.Ask("configs", "--alter --broker 1 --add-config log.retention.ms=7200000")

	broker.Contains(t, tools.Ask("topics", "--describe --topic orders"),
		"PartitionCount: 3", "ReplicationFactor: 1", "max.message.bytes=2000", "Partition: 2\tLeader: 1\tReplicas: 1\tIsr: 1")
	broker.Contains(t, tools.Ask("configs", "--describe --topic orders --all"),
		"DYNAMIC_TOPIC_CONFIG:max.message.bytes=2000", " retention.ms=7200000", "DYNAMIC_BROKER_CONFIG:log.retention.ms=7200000")
	broker.Contains(t, kcat(node, "-L").Run(t), "broker 1 at "+node.Address, `topic "orders" with 3 partitions`)

	tooLarge := kcat(node, "-P -t orders")
	tooLarge.Stdin = strings.Repeat("x", 3000) + "\n"
	tooLarge.Start(t).AwaitOutput("Broker: Message size too large")

	broker.Contains(t, tools.Refused("topics", "--create --topic orders"), "already exists")
	broker.Klamm(t, node.Address, "topic", "create", "kept").Run(t)
	tools.Ask("topics", "--delete --topic orders")
	if listed := tools.Ask("topics", "--list"); listed != "kept\n" {
		t.Errorf("after the deletion the list is %q", listed)
	}
}
