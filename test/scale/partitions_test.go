package scale_test

import (
	"slices"
	"testing"
	"time"
)

// noCheckpoints leaves all that is written for the recovery after a crash to find.
const noCheckpoints = "log.flush.offset.checkpoint.interval.ms=3600000"

func BenchmarkPartitions(b *testing.B) {
	compare(b, "%d partitions in 10 topics, on one node", 100_000, func(r *run) { holdPartitions(r, 10) })
}

func BenchmarkTopics(b *testing.B) {
	compare(b, "%d topics of one partition, on one node", 100_000, func(r *run) { holdPartitions(r, r.size) })
}

func holdPartitions(r *run, topics int) {
	node := r.startNode()
	var l *load
	r.measure("Create them", func() { l = r.create(node.Address, topics, r.size/topics, 1) })
	r.measure("Write the first record of each", func() { l.write(l.partitions) })
	r.measure("Stop", node.Stop)
	usual := node.Overrides
	node.Overrides = slices.Concat(usual, []string{noCheckpoints})
	r.measure("Start after that clean stop", node.Start, within(10*time.Second))
	r.measure("Write to each again", func() { l.write(l.partitions) })
	node.Kill()
	node.Overrides = usual
	r.measure("Start after `kill -9`, with every log dirty", node.Start, within(30*time.Second))
	r.measure("Read every record back", l.readAll)
	r.idle("Idle", longWatch, underOneGiB, underFivePercent)
	r.operate(node, "kafka_log_log_size", r.size, "topics", "health")
}
