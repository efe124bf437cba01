// Package apis answers Kafka's requests: a table of APIs, a pipeline for each connection, and a file for each API.
// It is a part of the broker, not a library.
package apis

import (
	"cmp"
	"context"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/VictoriaMetrics/metrics"
	"golang.org/x/time/rate"

	"github.com/klamm-io/klamm/apis/internal/admin"
	"github.com/klamm-io/klamm/coord/groups"
	"github.com/klamm-io/klamm/coord/queues"
	"github.com/klamm-io/klamm/coord/txn"
	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/batch"
	"github.com/klamm-io/klamm/internal/member"
	"github.com/klamm-io/klamm/internal/mirror"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/quota"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/telemetry"
	"github.com/klamm-io/klamm/internal/tier"
	"github.com/klamm-io/klamm/netio"
	"github.com/klamm-io/klamm/segstore"
)

// Options is what the server of a broker's listeners needs.
type Options struct {
	Member       *member.Member
	Controller   peer.Controller
	Replicas     *replica.Manager
	Store        *segstore.Store
	Tier         *tier.Tier
	Groups       *groups.Coordinator
	Transactions *txn.Coordinator
	Queues       *queues.Service
	Telemetry    *telemetry.Receiver
	Mirrors      *mirror.Service
	Metrics      *metrics.Set
	Diagnostics  Diagnostics
	AcceptPeer   AcceptPeer
	Guard        *auth.Guard      // nil lets everyone do everything
	Doors        map[string]*Door // by listener; one without a door asks nobody who they are
}

// View is a node's copy of the metadata.
type View = admin.View

// ControllerOptions is what the server of a controller's listeners needs.
type ControllerOptions struct {
	View        View
	Controller  peer.Controller
	Metrics     *metrics.Set
	Diagnostics Diagnostics
	AcceptPeer  AcceptPeer
	Guard       *auth.Guard
	Doors       map[string]*Door
}

// Server is what the sessions of all connections to one role share.
type Server struct {
	role role
	// stopping ends the requests that wait for other roles.
	stopping   context.Context
	view       View
	admin      admin.Handlers
	acceptPeer AcceptPeer
	guard      *auth.Guard
	entrances  map[string]*entrance // by listener
	strangers  *rate.Limiter
	quotas     *quota.Ledger

	diagnostics Diagnostics
	census      census

	routes []*route // by API key
	hello  *route

	requests requestTurns
	replies  replyTurns

	// These are a broker's.
	replicas      *replica.Manager
	store         *segstore.Store
	groups        *groups.Coordinator
	txn           *txn.Coordinator
	queues        *queues.Service
	telemetry     *telemetry.Receiver
	mirrors       *mirror.Service
	validator     *batch.Validator
	produceCalls  sync.Pool
	fetchSessions atomic.Int64
}

func newServer(stopping context.Context, served role, options ControllerOptions) *Server {
	memoryLimit := debug.SetMemoryLimit(-1)
	return &Server{
		role:        served,
		stopping:    stopping,
		view:        options.View,
		admin:       admin.Handlers{View: options.View, Controller: options.Controller, Levels: options.Diagnostics.Levels},
		diagnostics: options.Diagnostics,
		acceptPeer:  options.AcceptPeer,
		guard:       cmp.Or(options.Guard, auth.NewGuard(nil, nil, nil)),
		entrances:   newEntrances(options.Doors, options.Metrics),
		strangers:   newStrangerAllowance(),
		quotas:      quota.NewLedger(options.View),
		requests:    newRequestTurns(memoryLimit),
		replies:     newReplyTurns(options.View.Settings().Broker.Network.MemoryBudget, memoryLimit),
	}
}

// NewControllerServer returns a controller's server, whose waiting requests give up once the context ends.
func NewControllerServer(stopping context.Context, options ControllerOptions) *Server {
	s := newServer(stopping, onController, options)
	s.addRoutes(options.Metrics)
	return s
}

// NewServer returns a broker's server, whose waiting requests give up once the context ends.
func NewServer(stopping context.Context, options Options) *Server {
	s := newServer(stopping, onBroker, ControllerOptions{
		options.Member, options.Controller, options.Metrics, options.Diagnostics, options.AcceptPeer, options.Guard, options.Doors,
	})
	s.admin.ProducerIDs, s.replicas, s.store = options.Member.NextProducerID, options.Replicas, options.Store
	s.groups, s.txn, s.queues, s.telemetry = options.Groups, options.Transactions, options.Queues, options.Telemetry
	s.admin.InitTransactions, s.admin.Tier, s.mirrors = s.txn.InitProducerID, options.Tier, options.Mirrors
	s.addRoutes(options.Metrics)
	s.countOverruns(options.Metrics)
	s.validator = batch.NewValidator(s.view.Settings().Broker.MaxDecompressedBatchBytes)
	s.produceCalls.New = func() any { return new(produceCall) }
	options.Metrics.NewGauge("kafka_server_fetchsessioncache_numincrementalfetchsessions", func() float64 {
		return float64(s.fetchSessions.Load())
	})
	return s
}

// NewSession returns the session for a new connection.
func (s *Server) NewSession(conn *netio.Conn) netio.Session { return newSession(s, conn) }
