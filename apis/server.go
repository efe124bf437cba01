// Package apis answers Kafka's requests: a table of APIs, a pipeline for each connection, and a file for each API.
// It is a part of the broker, not a library.
package apis

import (
	"context"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/VictoriaMetrics/metrics"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/semaphore"

	"github.com/klamm-io/klamm/apis/internal/admin"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/member"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/uuid"
	"github.com/klamm-io/klamm/internal/wire"
	"github.com/klamm-io/klamm/netio"
	"github.com/klamm-io/klamm/segstore"
)

// Options is what a Server needs.
type Options struct {
	Member     *member.Member
	Controller peer.Controller
	Replicas   *replica.Manager
	Store      *segstore.Store
	Metrics    *metrics.Set
}

// Server is what the sessions of all connections share.
type Server struct {
	// stopping ends the requests that wait for other roles.
	stopping  context.Context
	member    *member.Member
	replicas  *replica.Manager
	store     *segstore.Store
	admin     admin.Handlers
	validator *batch.Validator

	routes        []*route // by API key
	largeRequests *semaphore.Weighted
	wideReplies   chan struct{}
	produceCalls  sync.Pool
	fetchSessions atomic.Int64
}

// NewServer returns a server whose waiting requests give up once the context ends.
func NewServer(stopping context.Context, options Options) *Server {
	s := &Server{
		stopping:      stopping,
		member:        options.Member,
		replicas:      options.Replicas,
		store:         options.Store,
		admin:         admin.Handlers{Member: options.Member, Controller: options.Controller},
		validator:     batch.NewValidator(options.Member.Settings().Broker.MaxDecompressedBatchBytes),
		largeRequests: semaphore.NewWeighted(bulkRequestBytes),
		wideReplies:   make(chan struct{}, wideReplyTurns),
	}
	s.produceCalls.New = func() any { return new(produceCall) }
	s.routes = newRoutes(s.table(), options.Metrics)
	options.Metrics.NewGauge("kafka_server_fetchsessioncache_numincrementalfetchsessions", func() float64 {
		return float64(s.fetchSessions.Load())
	})
	return s
}

// NewSession returns the session for a new connection.
func (s *Server) NewSession(conn *netio.Conn) netio.Session { return newSession(s, conn) }

// topicRef is how a request named a topic, in a form that outlives the request.
type topicRef struct {
	name string
	id   uuid.UUID
}

// borrow is valid only as long as the request. It allocates nothing.
func borrow(topic *wire.Topic) topicRef {
	return topicRef{unsafe.String(unsafe.SliceData(topic.Name), len(topic.Name)), topic.ID}
}

// keep allocates only for a topic that does not exist.
func (s *Server) keep(topic *wire.Topic) topicRef {
	ref := borrow(topic)
	if len(topic.Name) == 0 {
		return topicRef{id: topic.ID}
	}
	if known := s.replicas.Topic(ref.name); known != nil {
		return topicRef{name: known.Name}
	}
	return topicRef{name: string(topic.Name)}
}

// find returns a partition and its topic. The topic may exist though the partition does not.
func (s *Server) find(ref *topicRef, byID bool, index int32) (topic *replica.Topic, partition *replica.Partition, err error) {
	if !byID {
		topic = s.replicas.Topic(ref.name)
	} else if topic = s.replicas.TopicByID(&ref.id); topic == nil {
		return nil, nil, kerr.UnknownTopicID
	}
	if partition = topic.Partition(index); partition == nil {
		err = kerr.UnknownTopicOrPartition
	}
	return topic, partition, err
}

// leader returns a partition that this broker leads under the epoch that a client expects.
func (s *Server) leader(topic string, index, leaderEpoch int32) (*replica.Partition, error) {
	_, partition, err := s.find(&topicRef{name: topic}, false, index)
	if err != nil {
		return nil, err
	}
	return partition, partition.CheckLeader(leaderEpoch)
}
