package jvm

import (
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// ReceiveTelemetry gives a node of Kafka's, before it starts, the plug-in without which it offers clients no telemetry.
func ReceiveTelemetry(t *testing.T, node *broker.Node) {
	t.Helper()
	if node.Program == broker.ApacheKafka {
		node.ClassPath = Classes{Jars: "kafka", Sources: "../compat/java"}.path(t)
		node.Overrides = append(node.Overrides, "metric.reporters=io.klamm.compat.TelemetryReceiver")
	}
}
