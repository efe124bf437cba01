package apis

import (
	"fmt"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"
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
	admin := &s.admin
	return []api{
		{kmsg.Produce, "Produce", 3, 13, onBroker, 0, (*session).startProduce,
			"Advertised from v0, as Kafka does for librdkafka. Transactional batches are refused."},
		{kmsg.Fetch, "Fetch", 4, 18, onBroker, 0, (*session).startFetch,
			"For consumers. A fetch session lives as long as its connection."},
		{kmsg.ListOffsets, "ListOffsets", 1, 11, onBroker, bulk, call(s.listOffsets), ""},
		{kmsg.Metadata, "Metadata", 0, 13, onBroker, bulk, call(admin.Metadata),
			"An auto-created topic comes back with its leaders."},
		{kmsg.FindCoordinator, "FindCoordinator", 0, 6, onBroker, plain, call(admin.FindCoordinator),
			"Always COORDINATOR_NOT_AVAILABLE. Without the API librdkafka sends no lz4."},
		{kmsg.ApiVersions, "ApiVersions", 0, 5, onBoth, plain, s.startAPIVersions, ""},
		{kmsg.CreateTopics, "CreateTopics", 2, 7, onBoth, bulk, call(admin.CreateTopics), ""},
		{kmsg.DeleteTopics, "DeleteTopics", 1, 6, onBoth, bulk, call(admin.DeleteTopics), ""},
		{kmsg.DeleteRecords, "DeleteRecords", 0, 2, onBroker, bulk, call(s.deleteRecords),
			"Times out while the ISR is under its minimum."},
		{kmsg.InitProducerID, "InitProducerId", 0, 5, onBroker, plain, call(admin.InitProducerID),
			"For idempotent producers only."},
		{kmsg.OffsetForLeaderEpoch, "OffsetForLeaderEpoch", 2, 4, onBroker, bulk, call(s.offsetForLeaderEpoch), ""},
		{kmsg.DescribeConfigs, "DescribeConfigs", 1, 4, onBoth, bulk, call(admin.DescribeConfigs), ""},
		{kmsg.AlterConfigs, "AlterConfigs", 0, 2, onBoth, bulk, call(admin.AlterConfigs), ""},
		{kmsg.AlterReplicaLogDirs, "AlterReplicaLogDirs", 1, 2, onBroker, bulk, call(s.alterReplicaLogDirs),
			"A restart abandons a move that has not finished."},
		{kmsg.DescribeLogDirs, "DescribeLogDirs", 1, 5, onBroker, bulk, call(s.describeLogDirs), ""},
		{kmsg.CreatePartitions, "CreatePartitions", 0, 3, onBoth, bulk, call(admin.CreatePartitions), ""},
		{kmsg.ElectLeaders, "ElectLeaders", 0, 2, onBoth, bulk, call(admin.ElectLeaders),
			"An unclean election picks the longest log."},
		{kmsg.IncrementalAlterConfigs, "IncrementalAlterConfigs", 0, 1, onBoth, bulk, call(admin.IncrementalAlterConfigs), ""},
		{kmsg.AlterPartitionAssignments, "AlterPartitionReassignments", 0, 1, onBoth, bulk,
			call(admin.AlterPartitionAssignments), ""},
		{kmsg.ListPartitionReassignments, "ListPartitionReassignments", 0, 0, onBoth, bulk,
			call(admin.ListPartitionReassignments), ""},
		{kmsg.DescribeQuorum, "DescribeQuorum", 0, 2, onBoth, plain, call(admin.DescribeQuorum), ""},
		{kmsg.UpdateFeatures, "UpdateFeatures", 0, 2, onBoth, plain, call(admin.UpdateFeatures), ""},
		{kmsg.DescribeCluster, "DescribeCluster", 0, 2, onBoth, plain, call(admin.DescribeCluster), ""},
		{kmsg.UnregisterBroker, "UnregisterBroker", 0, 0, onBoth, plain, call(admin.UnregisterBroker), ""},
		{kmsg.ListConfigResources, "ListConfigResources", 0, 1, onBroker, plain, call(admin.ListConfigResources), ""},
		{kmsg.DescribeTopicPartitions, "DescribeTopicPartitions", 0, 0, onBroker, bulk, call(admin.DescribeTopicPartitions), ""},
		{kmsg.AddRaftVoter, "AddRaftVoter", 0, 1, onBoth, plain, call(admin.AddRaftVoter), ""},
		{kmsg.RemoveRaftVoter, "RemoveRaftVoter", 0, 0, onBoth, plain, call(admin.RemoveRaftVoter), ""},
		{kmsg.UnregisterController, "UnregisterController", 0, 0, onBoth, plain, call(admin.UnregisterController), ""},
		{peer.HelloKey, "PeerHello", 0, 0, onBoth, plain, s.startPeer, "Klamm's own, between nodes. Never advertised."},
	}
}

// route is a row of the table with its metrics, which appear with their first request.
type route struct {
	api
	requests  []func() *metrics.Counter // by version
	totalTime func() *metrics.Summary
}

func newRoute(row api, set *metrics.Set) *route {
	r := &route{api: row, totalTime: sync.OnceValue(func() *metrics.Summary {
		name := fmt.Sprintf("kafka_network_requestmetrics_totaltimems{request=%q}", row.name)
		return set.GetOrCreateSummaryExt(name, time.Minute, []float64{0.5, 0.95, 0.99, 0.999})
	})}
	for version := range row.last + 1 {
		r.requests = append(r.requests, sync.OnceValue(func() *metrics.Counter {
			name := fmt.Sprintf(`kafka_network_requestmetrics_requests_total{request=%q,version="%d"}`, row.name, version)
			return set.GetOrCreateCounter(name)
		}))
	}
	return r
}

func (s *Server) addRoutes(set *metrics.Set) {
	for _, row := range s.table() {
		switch {
		case row.key == peer.HelloKey:
			s.hello = newRoute(row, set)
		case row.on&s.role != 0:
			s.routes = append(s.routes, make([]*route, int(row.key)+1-len(s.routes))...)
			s.routes[row.key] = newRoute(row, set)
		}
	}
}

// route returns the row for a key, or nil.
func (s *Server) route(key int16) *route {
	switch {
	case key >= 0 && int(key) < len(s.routes):
		return s.routes[key]
	case key == peer.HelloKey:
		return s.hello
	default:
		return nil
	}
}
