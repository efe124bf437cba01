package node

import (
	"fmt"
	"io"
	"strings"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/segstore"
)

// Where Kafka has a metric, the name and labels here are those that Strimzi's exporter rules or kafka_exporter give
// it. The samples of one metric must come together.

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// sample writes one line. Labels are names and values in turn.
func sample[Number int | int32 | int64](w io.Writer, name string, value Number, labels ...string) {
	var pairs []string
	for ; len(labels) > 0; labels = labels[2:] {
		pairs = append(pairs, labels[0]+`="`+labelEscapes.Replace(labels[1])+`"`)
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

func (n *Node) writeState(w io.Writer) {
	n.writeCluster(w)
	n.writeNetwork(w)
	n.writeDirectories(w)
	n.writeTraffic(w)
	n.writePartitions(w)
}

func (n *Node) writeCluster(w io.Writer) {
	image := n.member.Image()
	var partitions, offline, producers int
	for _, topic := range n.replicas.Topics() {
		for _, partition := range topic.Partitions() {
			partitions, offline = partitions+1, offline+oneIf(partition.Log().Err() != nil)
			producers += partition.Log().Producers()
		}
	}
	sample(w, "kafka_brokers", len(image.Brokers()))
	sample(w, "kafka_controller_kafkacontroller_activecontrollercount", oneIf(n.controller.Active()))
	sample(w, "kafka_controller_kafkacontroller_globaltopiccount", image.TopicCount())
	sample(w, "kafka_controller_kafkacontroller_globalpartitioncount", image.PartitionCount())
	sample(w, "kafka_controller_kafkacontroller_offlinepartitionscount", offline)
	sample(w, "kafka_server_replicamanager_partitioncount", partitions)
	sample(w, "kafka_server_replicamanager_leadercount", partitions-offline)
	sample(w, "kafka_server_replicamanager_offlinereplicacount", offline)
	sample(w, "kafka_server_replicamanager_produceridcount", producers)
}

func (n *Node) writeNetwork(w io.Writer) {
	stats := n.network.Load().Stats()
	for _, listener := range n.listeners {
		sample(w, "kafka_server_socket_server_metrics_connection_count", stats.Connections[listener.Name], "listener", listener.Name)
	}
	sample(w, "kafka_network_socketserver_memorypoolused", stats.MemoryUsed)
	sample(w, "kafka_network_socketserver_memorypoolavailable", max(0, stats.MemoryAllowed-stats.MemoryUsed))
	sample(w, "klamm_connections_refused_total", stats.Refused)
}

func (n *Node) writeDirectories(w io.Writer) {
	dirs, offline := n.store.Directories(), 0
	for _, dir := range dirs {
		offline += oneIf(dir.Err != nil)
		sample(w, "kafka_log_logmanager_logdirectoryoffline", oneIf(dir.Err != nil), "logDirectory", dir.Path)
	}
	sample(w, "kafka_log_logmanager_offlinelogdirectorycount", offline)
	for _, dir := range dirs {
		sample(w, "klamm_log_directory_free_bytes", dir.Space.Free, "logDirectory", dir.Path)
	}
	for _, dir := range dirs {
		sample(w, "klamm_log_directory_unsynced_bytes", dir.UnsyncedBytes, "logDirectory", dir.Path)
	}
}

func trafficCounters(t *replica.Traffic) []*atomic.Int64 {
	return []*atomic.Int64{
		&t.BytesIn, &t.BytesOut, &t.MessagesIn, &t.BytesRejected, &t.Produces, &t.FailedProduces, &t.Fetches, &t.FailedFetches,
	}
}

func (n *Node) writeTraffic(w io.Writer) {
	for i, counter := range []string{
		"bytesin", "bytesout", "messagesin", "bytesrejected",
		"totalproducerequests", "failedproducerequests", "totalfetchrequests", "failedfetchrequests",
	} {
		name := "kafka_server_brokertopicmetrics_" + counter + "_total"
		sample(w, name, trafficCounters(&n.replicas.Traffic)[i].Load())
		for _, topic := range n.replicas.Topics() {
			if count := trafficCounters(topic.Traffic)[i].Load(); count > 0 {
				sample(w, name, count, "topic", topic.Name)
			}
		}
	}
}

func (n *Node) writePartitions(w io.Writer) {
	for _, topic := range n.replicas.Topics() {
		sample(w, "kafka_topic_partitions", len(topic.Partitions()), "topic", topic.Name)
	}
	ofLog := func(value func(*segstore.Log) int64) func(*replica.Partition) int64 {
		return func(p *replica.Partition) int64 { return value(p.Log()) }
	}
	for _, metric := range []struct {
		name  string
		value func(*replica.Partition) int64
	}{
		{"kafka_topic_partition_current_offset", (*replica.Partition).HighWatermark},
		{"kafka_topic_partition_oldest_offset", ofLog((*segstore.Log).Start)},
		{"kafka_log_log_logstartoffset", ofLog((*segstore.Log).Start)},
		{"kafka_log_log_logendoffset", ofLog((*segstore.Log).End)},
		{"kafka_log_log_size", ofLog(func(log *segstore.Log) int64 { size, _ := log.Size(); return size })},
		{"kafka_log_log_numlogsegments", ofLog(func(log *segstore.Log) int64 { _, count := log.Size(); return int64(count) })},
	} {
		for _, topic := range n.replicas.Topics() {
			for index, partition := range topic.Partitions() { // a topic's name needs no escapes
				fmt.Fprintf(w, "%s{topic=\"%s\",partition=\"%d\"} %d\n", metric.name, topic.Name, index, metric.value(partition))
			}
		}
	}
}
