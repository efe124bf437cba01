// Package compat_test puts Kafka's own tools, kcat and the Linux kernel to work on a real broker.
// Run it with make compat, which installs them.
package compat_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

var toolClasses = map[string]string{
	"cluster":             "ClusterTool",
	"configs":             "ConfigCommand",
	"console-consumer":    "consumer.ConsoleConsumer",
	"console-producer":    "ConsoleProducer",
	"dump-log":            "DumpLogSegments",
	"features":            "FeatureCommand",
	"get-offsets":         "GetOffsetShell",
	"leader-election":     "LeaderElectionCommand",
	"log-dirs":            "LogDirsCommand",
	"metadata-quorum":     "MetadataQuorumCommand",
	"producer-perf-test":  "ProducerPerformance",
	"reassign-partitions": "reassign.ReassignPartitionsCommand",
	"topics":              "TopicCommand",
}

// kafka is what kafka-TOOL.sh runs, on a JVM that starts quickly. The words of the line are its arguments.
func kafka(t *testing.T, tool, line string, more ...string) broker.Command {
	t.Helper()
	cache, err := os.UserCacheDir()
	broker.Must(t, err)
	libs := filepath.Join(cache, "klamm", "kafka", "libs")
	if _, err := os.Stat(libs); err != nil {
		t.Fatalf("run test/install-tools: %v", err)
	}
	return broker.Command{Args: slices.Concat([]string{
		"java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Dlog4j2.level=ERROR",
		"-cp", filepath.Join(libs, "*"), "org.apache.kafka.tools." + toolClasses[tool],
	}, strings.Fields(line), more)}
}

// ask runs a tool against a node and returns what it printed.
func ask(t *testing.T, node *broker.Node, tool, line string) string {
	t.Helper()
	return kafka(t, tool, line, "--bootstrap-server", node.Address).Run(t)
}

func kcat(node *broker.Node, line string) broker.Command {
	return broker.Command{Args: append([]string{"kcat", "-b", node.Address}, strings.Fields(line)...)}
}

func TestKafkaTopicsAndKafkaConfigs(t *testing.T) {
	t.Parallel()
	node := broker.Start(t)
	broker.Contains(t, ask(t, node, "topics", "--create --topic orders --partitions 2 --config retention.ms=60000"),
		"Created topic orders.")
	ask(t, node, "topics", "--alter --topic orders --partitions 3")
	ask(t, node, "configs", "--alter --topic orders --add-config max.message.bytes=2000 --delete-config retention.ms")
	ask(t, node, "configs", "--alter --broker 1 --add-config log.retention.ms=7200000")

	broker.Contains(t, ask(t, node, "topics", "--describe --topic orders"),
		"PartitionCount: 3", "ReplicationFactor: 1", "max.message.bytes=2000", "Partition: 2\tLeader: 1\tReplicas: 1\tIsr: 1")
	broker.Contains(t, ask(t, node, "configs", "--describe --topic orders --all"),
		"DYNAMIC_TOPIC_CONFIG:max.message.bytes=2000", " retention.ms=7200000", "DYNAMIC_BROKER_CONFIG:log.retention.ms=7200000")
	broker.Contains(t, kcat(node, "-L").Run(t), "broker 1 at "+node.Address, `topic "orders" with 3 partitions`)

	tooLarge := kcat(node, "-P -t orders")
	tooLarge.Stdin = strings.Repeat("x", 3000) + "\n"
	tooLarge.Start(t).AwaitOutput("Broker: Message size too large")

	kafka(t, "topics", "--create --topic orders", "--bootstrap-server", node.Address).Start(t).AwaitOutput("already exists")
	broker.Klamm(t, node.Address, "topic", "create", "kept").Run(t)
	ask(t, node, "topics", "--delete --topic orders")
	if listed := ask(t, node, "topics", "--list"); listed != "kept\n" {
		t.Errorf("after the deletion the list is %q", listed)
	}
}
