// Package replica is the partitions that a broker holds. It keeps them in step with the metadata, streams them from
// leaders to followers, tracks who is in sync, decides what consumers may see, and tells waiting requests when that
// changes.
package replica

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"

	"github.com/klamm-io/klamm/internal/await"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/tier"
	"github.com/klamm-io/klamm/netio"
	"github.com/klamm-io/klamm/segstore"
)

// Options is what a Manager needs.
type Options struct {
	Store      *segstore.Store
	Tier       *tier.Tier
	NodeID     int32
	Controller peer.Controller
	// Dial connects to another broker, whose ServeFollower gets the other end.
	Dial func(ctx context.Context, broker int32, address string) (net.Conn, error)
	// ReadStretch makes that call to a broker, which may be this one, or nil.
	ReadStretch func(context.Context, *meta.Broker, peer.Stretch) ([]byte, error)
	// Loops carry the streams that can go on them. It may be nil.
	Loops  *netio.Loops
	Logger *slog.Logger
}

// Manager is a broker's replicas.
type Manager struct {
	options Options
	run     peer.Run
	// Traffic counts for the whole broker, including topics that are gone.
	Traffic Traffic
	counts  counts

	published atomic.Pointer[topics]
	image     atomic.Pointer[meta.Image]
	settings  atomic.Pointer[config.Settings]
	isolated  atomic.Bool
	lease     atomic.Pointer[time.Time]
	deleting  atomic.Bool // what elections wait for

	// These belong to Apply.
	draft  topics
	synced int // topics of the cluster with flush.messages=1, but for the coordinators'
	links  map[linkKey]*link

	reviewed  partitionSet // those that are led here, have followers and are not at rest
	troubled  partitionSet // those that the controller must hear about
	proposing partitionSet
	damaged   partitionSet // those that are being repaired
	tiered    partitionSet // those that are led here and have a history
	moves     moves

	leaderThrottle, followerThrottle await.Throttle

	stopping   context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// NewManager returns a manager with no partitions until the first Apply.
func NewManager(options Options) *Manager {
	m := &Manager{
		options: options,
		draft:   topics{new(btree.Map[string, *Topic]), new(btree.Map[string, *Topic])},
		links:   map[linkKey]*link{},
	}
	for _, set := range []*partitionSet{&m.reviewed, &m.troubled, &m.proposing, &m.damaged, &m.tiered} {
		set.members, set.grown = map[*Partition]struct{}{}, make(chan struct{}, 1)
	}
	m.moves.turns = make(chan struct{}, concurrentMoves)
	m.stopping, m.stop = context.WithCancel(context.Background())
	m.SetLease(time.Time{})
	m.publish()
	return m
}

// Begin starts the work of one run of the broker. It comes before the first Apply.
func (m *Manager) Begin(brokerEpoch int64) {
	m.run = peer.Run{ID: m.options.NodeID, Epoch: brokerEpoch}
	m.background.Go(m.reviewFollowers)
	m.background.Go(m.sendProposals)
	m.background.Go(m.sendReports)
	m.background.Go(m.tendTiers)
	m.background.Go(m.repairReplicas)
}

// SetIsolated says whether the broker has lost the controllers. A leader that has also lost its followers then stops
// serving, since it has most likely been replaced.
func (m *Manager) SetIsolated(isolated bool) { m.isolated.Store(isolated) }

// SetLease gives the time from which the broker is in doubt about the partitions that it leads.
func (m *Manager) SetLease(until time.Time) { m.lease.Store(&until) }

// Close ends replication. Apply and ServeFollower must have ended.
func (m *Manager) Close() {
	m.stop()
	m.background.Wait()
}

func (m *Manager) publish() { m.published.Store(&topics{m.draft.byName.Copy(), m.draft.byID.Copy()}) }

func (m *Manager) replication() *config.Replication { return &m.settings.Load().Broker.Replication }

// warn keeps quiet about what fails because the broker is stopping.
func (m *Manager) warn(message string, attributes ...any) {
	if m.stopping.Err() == nil {
		m.options.Logger.Warn(message, attributes...)
	}
}
