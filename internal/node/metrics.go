package node

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/label"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/web"
	"github.com/klamm-io/klamm/segstore"
)

// Where Kafka has a metric, the name and labels here are those that Strimzi's exporter rules or kafka_exporter give
// it. The samples of one metric must come together.

// sample writes one line. Labels are names and values in turn.
func sample[Number int | int32 | int64 | uint64 | float64](w io.Writer, name string, value Number, labels ...string) {
	var pairs []string
	for ; len(labels) > 0; labels = labels[2:] {
		pairs = append(pairs, labels[0]+`="`+label.Value(labels[1])+`"`)
	}
	if len(pairs) > 0 {
		name += "{" + strings.Join(pairs, ",") + "}"
	}
	fmt.Fprintln(w, name, value)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (n *Node) writeMetrics(w io.Writer, visible web.Visible) {
	n.metrics.WritePrometheus(w)
	n.requestTimes.WriteMillis(w, "kafka_network_requestmetrics_totaltimems", "request")
	n.diagnostics.Requests.WriteMetrics(w)
	sample(w, "klamm_ready", oneIf(n.Ready() == nil))
	if n.hindrance.Load() == nil {
		n.writeState(w, visible)
	}
	n.security.writeMetrics(w)
	metrics.WriteProcessMetrics(w)
	metrics.WriteFDMetrics(w)
}

func (n *Node) writeState(w io.Writer, visible web.Visible) {
	if n.controller != nil {
		n.writeController(w)
	}
	if b := n.broker; b != nil {
		b.writeReplication(w)
		b.writeNetwork(w, n.listeners)
		b.writeLoad(w)
		b.writeDirectories(w)
		b.writeCleaner(w)
		b.writeScrub(w)
		b.writeGroups(w)
		b.writeQueues(w)
		b.writeTransactions(w)
		var topics []*replica.Topic
		for name, topic := range b.replicas.Topics() {
			if visible(kmsg.ACLResourceTypeTopic, name) {
				topics = append(topics, topic)
			}
		}
		b.writeTraffic(w, topics)
		writePartitions(w, topics)
		b.writeTier(w, topics)
		writeTroubles(w, topics)
		writeLag(w, visibleLag(b.lag.Measure(), visible))
		b.telemetry.WriteMetrics(w, visible)
		b.writeMirrors(w, visible)
	}
}

func (b *broker) writeReplication(w io.Writer) {
	const prefix = "kafka_server_replicamanager_"
	image, stats := b.member.Image(), b.replicas.Stats()
	var brokers, producers int
	for _, broker := range image.Brokers() {
		brokers += oneIf(!broker.Fenced)
	}
	for _, topic := range b.replicas.Topics() {
		for _, partition := range topic.Replicas() {
			producers += partition.Log().Producers()
		}
	}
	sample(w, "kafka_brokers", brokers)
	sample(w, "kafka_server_brokermetadatametrics_last_applied_record_offset", image.Index)
	sample(w, "klamm_broker_isolated", oneIf(b.member.Isolated()))
	sample(w, prefix+"partitioncount", stats.Partitions)
	sample(w, prefix+"leadercount", stats.Leaders)
	sample(w, prefix+"offlinereplicacount", stats.Offline)
	sample(w, prefix+"underreplicatedpartitions", stats.UnderReplicated)
	sample(w, prefix+"underminisrpartitioncount", stats.UnderMinISR)
	sample(w, prefix+"atminisrpartitioncount", stats.AtMinISR)
	sample(w, prefix+"reassigningpartitions", stats.Reassigning)
	sample(w, prefix+"isrshrinks_total", stats.ISRShrinks)
	sample(w, prefix+"isrexpands_total", stats.ISRExpands)
	sample(w, prefix+"produceridcount", producers)
	sample(w, "kafka_server_replicafetchermanager_maxlag", stats.MaxLag, "clientId", "Replica")
	sample(w, "kafka_server_brokertopicmetrics_replicationbytesin_total", stats.BytesIn)
	sample(w, "kafka_server_brokertopicmetrics_replicationbytesout_total", stats.BytesOut)
}

func (b *broker) writeNetwork(w io.Writer, listeners []Listener) {
	stats := b.server.Load().Stats()
	for _, listener := range listeners {
		count := stats.Connections[listener.Name]
		sample(w, "kafka_server_socket_server_metrics_connection_count", count, "listener", listener.Name)
	}
	sample(w, "kafka_network_socketserver_memorypoolused", stats.MemoryUsed)
	sample(w, "kafka_network_socketserver_memorypoolavailable", max(0, stats.MemoryAllowed-stats.MemoryUsed))
	sample(w, "klamm_connections_refused_total", stats.Refused)
}

func (b *broker) writeLoad(w io.Writer) {
	for loop, busy := range b.loops.Busy() {
		sample(w, "klamm_event_loop_busy_seconds_total", busy.Seconds(), "loop", strconv.Itoa(loop))
	}
	sample(w, "klamm_stalled_seconds", b.loops.Stalled().Seconds(), "part", "event_loop")
	sample(w, "klamm_stalled_seconds", b.store.Stalled().Seconds(), "part", "disk")
}

func trafficCounters(t *replica.Traffic) []*atomic.Int64 {
	return []*atomic.Int64{
		&t.BytesIn, &t.BytesOut, &t.MessagesIn, &t.BytesRejected, &t.Produces, &t.FailedProduces, &t.Fetches, &t.FailedFetches,
	}
}

func (b *broker) writeTraffic(w io.Writer, topics []*replica.Topic) {
	for i, counter := range []string{
		"bytesin", "bytesout", "messagesin", "bytesrejected",
		"totalproducerequests", "failedproducerequests", "totalfetchrequests", "failedfetchrequests",
	} {
		name := "kafka_server_brokertopicmetrics_" + counter + "_total"
		sample(w, name, trafficCounters(&b.replicas.Traffic)[i].Load())
		for _, topic := range topics {
			if count := trafficCounters(topic.Traffic)[i].Load(); count > 0 {
				sample(w, name, count, "topic", topic.Name)
			}
		}
	}
}

func writePartitions(w io.Writer, topics []*replica.Topic) {
	for _, topic := range topics {
		sample(w, "kafka_topic_partitions", len(topic.Partitions), "topic", topic.Name)
	}
	ofLog := func(value func(*segstore.Log) int64) func(*replica.Partition) int64 {
		return func(p *replica.Partition) int64 { return value(p.Log()) }
	}
	for _, metric := range []struct {
		name  string
		value func(*replica.Partition) int64
	}{
		{"kafka_topic_partition_current_offset", (*replica.Partition).HighWatermark},
		{"kafka_topic_partition_oldest_offset", (*replica.Partition).Start},
		{"kafka_log_log_logstartoffset", (*replica.Partition).Start},
		{"kafka_log_log_logendoffset", ofLog((*segstore.Log).End)},
		{"kafka_log_log_size", ofLog(func(log *segstore.Log) int64 { size, _ := log.Size(); return size })},
		{"kafka_log_log_numlogsegments", ofLog(func(log *segstore.Log) int64 { _, count := log.Size(); return int64(count) })},
	} {
		for _, topic := range topics {
			for index, partition := range topic.Replicas() { // a topic's name needs no escapes
				fmt.Fprintf(w, "%s{topic=\"%s\",partition=\"%d\"} %d\n", metric.name, topic.Name, index, metric.value(partition))
			}
		}
	}
}

// writeTroubles names led partitions, and only while there is something to say, so a sound cluster has few such series.
func writeTroubles(w io.Writer, topics []*replica.Topic) {
	for _, metric := range []struct {
		name  string
		value func(*replica.Partition) float64
	}{
		{"kafka_cluster_partition_underreplicated", func(p *replica.Partition) float64 { return float64(oneIf(p.UnderReplicated())) }},
		{"kafka_cluster_partition_underminisr", func(p *replica.Partition) float64 { return float64(oneIf(p.UnderMinISR())) }},
		{"klamm_partition_open_transaction_seconds", func(p *replica.Partition) float64 {
			return openFor(p.Log()).Seconds() * float64(oneIf(!p.Mirrored())) // its coordinator is then the source's
		}},
	} {
		for _, topic := range topics {
			for index, partition := range topic.Replicas() {
				if value := metric.value(partition); value > 0 && partition.Leads() {
					sample(w, metric.name, value, "topic", topic.Name, "partition", fmt.Sprint(index))
				}
			}
		}
	}
}

// openFor is the age of a log's oldest open transaction, or 0.
func openFor(log *segstore.Log) time.Duration {
	if began, found := log.OldestTransaction(); found {
		return time.Since(time.UnixMilli(began))
	}
	return 0
}
