package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/apis"
	"github.com/klamm-io/klamm/coord/groups"
	"github.com/klamm-io/klamm/coord/lag"
	"github.com/klamm-io/klamm/coord/queues"
	"github.com/klamm-io/klamm/coord/sharestate"
	"github.com/klamm-io/klamm/coord/txn"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/logging"
	"github.com/klamm-io/klamm/internal/member"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/mirror"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/telemetry"
	"github.com/klamm-io/klamm/internal/tier"
	"github.com/klamm-io/klamm/netio"
	"github.com/klamm-io/klamm/segstore"
)

// ownDescriptors is what the catalogs, the metadata log, the HTTP listener and calls to other nodes may need of the
// limit on open files.
const ownDescriptors = 256

// broker is the parts of the broker role. It implements member.Broker.
type broker struct {
	configureLogging func(*config.Broker)

	security *security
	marks    *levelMarks
	store    *segstore.Store
	tier     *tier.Tier
	loops    *netio.Loops
	replicas *replica.Manager
	member   *member.Member
	server   atomic.Pointer[netio.Server]

	groups       *groups.Coordinator
	transactions *txn.Coordinator
	shareStates  *sharestate.Coordinator
	queues       *queues.Service
	calls        *peer.Switchboard // between brokers
	lobby        *peer.Lobby       // the connections of consoles
	lag          *lag.Meter
	telemetry    *telemetry.Receiver
	mirrors      *mirror.Service
}

func (b *broker) Begin(epoch int64) { b.replicas.Begin(epoch); b.store.SetBrokerEpoch(epoch) }

func (b *broker) Apply(delta *meta.Delta, settings *config.Settings) {
	b.configureLogging(settings.Broker)
	b.marks.raise(delta.Image.Level) // before anything of that level is stored
	b.security.apply(delta.Image, settings)
	b.store.Reconfigure(settings.Broker)
	b.tier.Apply(delta.Image, settings.Broker)
	b.replicas.Apply(delta, settings)
	b.groups.Apply(delta, settings)
	b.transactions.Apply(delta, settings)
	b.shareStates.Apply(delta, settings)
	b.queues.Apply(delta, settings)
	if server := b.server.Load(); server != nil {
		server.Reconfigure(settings.Broker)
	}
}

func (b *broker) SetIsolated(isolated bool) { b.replicas.SetIsolated(isolated) }

func (b *broker) SetLease(until time.Time) { b.replicas.SetLease(until) }

func (b *broker) Stalled() time.Duration { return max(b.loops.Stalled(), b.store.Stalled()) }

func (n *Node) startBroker(ctx context.Context) error {
	files, sockets, err := shareDescriptors(n.settings.Broker.Storage.MaxOpenFiles)
	if err != nil {
		return err
	}
	b := &broker{configureLogging: n.configureLogging, security: &n.security}
	n.broker = b
	if b.store, err = n.openStore(files); err != nil { // its recovery needs no quorum, so it comes first
		return err
	}
	if err := n.catchUp(ctx); err != nil {
		return err
	}
	b.loops = netio.NewLoops(n.settings.Broker)
	n.onClose(b.loops.Close)
	b.marks = n.dirs.levelMarks(n.logger)
	b.tier = tier.New(n.openObjects(), n.loggerOf(logging.Storage))
	n.onClose(b.tier.Close)
	b.calls = peer.NewSwitchboard(n.host)
	b.calls.PickListener = n.settings.Broker.ListenerToDial
	b.replicas = replica.NewManager(replica.Options{
		Store: b.store, Tier: b.tier, NodeID: n.settings.Broker.NodeID, Controller: n.active, Loops: b.loops,
		Logger: n.loggerOf(logging.Replication),
		Dial: func(ctx context.Context, leader int32, address string) (net.Conn, error) {
			return n.host.Dial(ctx, leader, address, peer.ForReplication)
		},
		ReadStretch: func(ctx context.Context, from *meta.Broker, wanted peer.Stretch) ([]byte, error) {
			return peer.ReadStretch.Call(ctx, b.calls, from, wanted)
		},
	})
	peer.ReadStretch.Handle(b.calls, b.replicas.ReadStretch)
	n.onStop(b.replicas.Close)
	n.startCoordinators(b)
	if err := n.waitFor("the controller to register this broker", func() error { return n.register(ctx, b) }); err != nil {
		return err
	}
	n.publishAudit(b)
	n.sampleLoad(b)
	n.serveClients(b, sockets)
	n.startBalancing(b)
	if err := n.waitFor("the controller to unfence this broker", func() error { return b.member.AwaitUnfenced(ctx) }); err != nil {
		return err
	}
	n.createStartTopics(ctx, b)
	return ctx.Err()
}

func (n *Node) openStore(maxOpenFiles int) (*segstore.Store, error) {
	settings, offline := n.settings.Broker, n.dirs.offline()
	if first := settings.LogDirs[0]; len(offline) == len(settings.LogDirs) {
		return nil, fmt.Errorf("no log directory can be used; %s: %w", first, offline[first])
	}
	store, err := segstore.Open(segstore.Options{
		Files: n.files, Settings: settings, MaxOpenFiles: maxOpenFiles, Logger: n.loggerOf(logging.Storage), Offline: offline,
	})
	if err != nil {
		return nil, err
	}
	n.onClose(store.Close)
	n.watch(store.Failed(), func() error { return errors.New("every log directory is offline") })
	return store, nil
}

func (n *Node) register(ctx context.Context, b *broker) (err error) {
	registration := peer.Registration{
		ClusterID: n.dirs.clusterID, Directories: n.dirs.logDirectoryIDs(), PreviousEpoch: b.store.CleanEpoch(),
	}
	for _, listener := range n.listeners {
		registration.Endpoints = append(registration.Endpoints, listener.endpoint)
	}
	b.member, err = member.Start(ctx, member.Options{
		Settings: n.settings, Controller: n.active, Registration: registration, Broker: b, Logger: n.logger,
	})
	if err != nil {
		return err
	}
	n.onStop(b.member.Close)
	n.watch(b.member.Done(), b.member.Err)
	return nil
}

// takesPeers is true of the inter-broker listener, and of one that another broker keeps to while the cluster is moved
// to a listener with other security, or away from it.
func takesPeers(listener string, settings *config.Broker, image *meta.Image) bool {
	return listener == settings.InterBrokerListener || settings.ListenerToDial(listener) != listener &&
		slices.ContainsFunc(image.Brokers(), func(other *meta.Broker) bool { return other.PeerListener == listener })
}

func (n *Node) serveClients(b *broker, descriptors int) {
	serving, stop := context.WithCancel(context.Background())
	b.telemetry, b.lobby = telemetry.NewReceiver(b.member), peer.NewLobby()
	b.mirrors = n.newMirrors(b)
	handlers := apis.NewServer(serving, apis.Options{
		Member: b.member, Controller: n.active, Replicas: b.replicas, Store: b.store, Metrics: n.metrics, Diagnostics: n.diagnostics,
		Groups: b.groups, Transactions: b.transactions, Doors: n.security.doors, Guard: n.security.brokerGuard,
		Queues: b.queues, Telemetry: b.telemetry, Tier: b.tier, Mirrors: b.mirrors,
		AcceptPeer: func(listener string, correlationID int32, hello []byte, socket net.Conn) {
			services := peer.Services{}
			if takesPeers(listener, n.settings.Broker, b.member.Image()) {
				services[peer.ForReplication] = b.replicas.ServeFollower
				services[peer.ForBrokerCalls] = func(socket net.Conn) { b.calls.Serve(serving, socket) }
				services[peer.ForGuest] = b.lobby.Serve
			}
			n.host.Accept(services, correlationID, hello, socket)
		},
	})
	b.mirrors.Begin(handlers.EnsureOffsetsTopic)
	server := netio.NewServer(netio.Options{
		Loops:    b.loops,
		Settings: b.member.Settings().Broker, Descriptors: descriptors, NewSession: handlers.NewSession, Logger: n.loggerOf(logging.Network),
		HandshakeFailed: handlers.HandshakeFailed,
	})
	b.server.Store(server)
	n.onClose(func() error {
		stop()
		return server.Close()
	})
	server.ServeStreams(n.settings.Broker.InterBrokerListener, b.lobby) // the one listener that every broker has
	for _, listener := range n.listeners {
		server.Serve(listener.Name, n.security.encrypt(listener.Name, handlers.Pace(listener.Name, listener.socket)))
	}
}

func (n *Node) newMirrors(b *broker) *mirror.Service {
	peer.AdoptOffsets.Handle(b.calls, b.groups.AdoptOffsets)
	mirrors := mirror.New(mirror.Options{
		NodeID: n.settings.Broker.NodeID, View: b.member, Controller: n.active, Replicas: b.replicas, Brokers: b.calls,
		Logger: n.logger,
	})
	n.onStop(mirrors.Close)
	return mirrors
}

// shareDescriptors divides the limit on open files, so that clients cannot take what segments need.
func shareDescriptors(wantedFiles int) (files, sockets int, err error) {
	var limit unix.Rlimit
	err = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	total := int(min(limit.Cur, 1<<30))
	total -= min(ownDescriptors, total/2)
	if files = total / 3; wantedFiles > 0 {
		files = min(wantedFiles, total*9/10)
	}
	return files, total - files, err
}
