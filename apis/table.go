package apis

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// kmsg can allocate 80 times the size of a request, so each API that it decodes has a cap. The bulk one is for
// requests that may list every partition of a large cluster.
const (
	plainRequestBytes = 1 << 20
	bulkRequestBytes  = 8 << 20
)

// api is a row of the table, from which dispatch, ApiVersions, the request metrics and docs/apis.md all come.
type api struct {
	key          kmsg.Key
	name         string // as in Kafka's metrics
	oldest, last int16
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
		{kmsg.Produce, "Produce", 3, 13, 0, (*session).startProduce,
			"Advertised from v0, as Kafka does for librdkafka. Transactional batches are refused."},
		{kmsg.Fetch, "Fetch", 4, 18, 0, (*session).startFetch, "A fetch session lives as long as its connection."},
		{kmsg.ListOffsets, "ListOffsets", 1, 11, bulk, call(s.listOffsets), ""},
		{kmsg.Metadata, "Metadata", 0, 13, bulk, call(admin.Metadata), "An auto-created topic comes back with its leaders."},
		{kmsg.FindCoordinator, "FindCoordinator", 0, 6, plain, call(admin.FindCoordinator),
			"Always COORDINATOR_NOT_AVAILABLE. Without the API librdkafka sends no lz4."},
		{kmsg.ApiVersions, "ApiVersions", 0, 5, plain, s.startAPIVersions, "Lists no feature flags."},
		{kmsg.CreateTopics, "CreateTopics", 2, 7, bulk, call(admin.CreateTopics), ""},
		{kmsg.DeleteTopics, "DeleteTopics", 1, 6, bulk, call(admin.DeleteTopics), ""},
		{kmsg.DeleteRecords, "DeleteRecords", 0, 2, bulk, call(s.deleteRecords), ""},
		{kmsg.InitProducerID, "InitProducerId", 0, 5, plain, call(admin.InitProducerID), "For idempotent producers only."},
		{kmsg.OffsetForLeaderEpoch, "OffsetForLeaderEpoch", 2, 4, bulk, call(s.offsetForLeaderEpoch), ""},
		{kmsg.DescribeConfigs, "DescribeConfigs", 1, 4, bulk, call(admin.DescribeConfigs), ""},
		{kmsg.AlterConfigs, "AlterConfigs", 0, 2, bulk, call(admin.AlterConfigs), ""},
		{kmsg.DescribeLogDirs, "DescribeLogDirs", 1, 5, bulk, call(s.describeLogDirs), ""},
		{kmsg.CreatePartitions, "CreatePartitions", 0, 3, bulk, call(admin.CreatePartitions), ""},
		{kmsg.IncrementalAlterConfigs, "IncrementalAlterConfigs", 0, 1, bulk, call(admin.IncrementalAlterConfigs), ""},
		{kmsg.ListPartitionReassignments, "ListPartitionReassignments", 0, 0, bulk, call(admin.ListPartitionReassignments),
			"Always empty, since partitions do not move."},
		{kmsg.DescribeCluster, "DescribeCluster", 0, 2, plain, call(admin.DescribeCluster), ""},
		{kmsg.ListConfigResources, "ListConfigResources", 0, 1, plain, call(admin.ListConfigResources), ""},
		{kmsg.DescribeTopicPartitions, "DescribeTopicPartitions", 0, 0, bulk, call(admin.DescribeTopicPartitions), ""},
	}
}

// route is a row of the table with its metrics.
type route struct {
	api
	requests  []atomic.Int64 // by version
	totalTime func() *metrics.Summary
}

func newRoutes(table []api, set *metrics.Set) (routes []*route) {
	for _, row := range table {
		routes = append(routes, make([]*route, int(row.key)+1-len(routes))...)
		routes[row.key] = &route{api: row, requests: make([]atomic.Int64, row.last+1), totalTime: sync.OnceValue(func() *metrics.Summary {
			name := fmt.Sprintf("kafka_network_requestmetrics_totaltimems{request=%q}", row.name)
			return set.NewSummaryExt(name, time.Minute, []float64{0.5, 0.95, 0.99, 0.999})
		})}
	}
	set.RegisterMetricsWriter(func(w io.Writer) {
		for _, row := range table {
			for version := row.oldest; version <= row.last; version++ {
				if count := routes[row.key].requests[version].Load(); count > 0 {
					name := fmt.Sprintf(`kafka_network_requestmetrics_requests_total{request=%q,version="%d"}`, row.name, version)
					metrics.WriteCounterUint64(w, name, uint64(count))
				}
			}
		}
	})
	return routes
}

// route returns the row for a key, or nil.
func (s *Server) route(key int16) *route {
	if key < 0 || int(key) >= len(s.routes) {
		return nil
	}
	return s.routes[key]
}
