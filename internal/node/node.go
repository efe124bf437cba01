// Package node wires the parts of a broker together, and starts and stops them in order.
package node

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/apis"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/logging"
	"github.com/klamm-io/klamm/internal/member"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/netio"
	"github.com/klamm-io/klamm/segstore"
)

// ownDescriptors is what the catalogs, the metadata log and the HTTP listener may need of the limit on open files.
const ownDescriptors = 256

// Options is what a node needs.
type Options struct {
	Settings *config.Settings
	Files    disk.FS
	Network  peer.Network // nil for TCP
	Log      io.Writer
}

// Node is a running broker and controller.
type Node struct {
	files   disk.FS
	logger  *slog.Logger
	level   slog.LevelVar
	metrics *metrics.Set

	listeners  []Listener
	httpAddr   string
	controller *controller.Controller
	store      *segstore.Store
	replicas   *replica.Manager
	member     *member.Member
	network    atomic.Pointer[netio.Server]
	ready      atomic.Bool

	failed  chan error
	closers []func() error
	close   func() error
}

// Start returns once the node serves clients. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Node, error) {
	began, settings := time.Now(), options.Settings.Broker
	n := &Node{files: options.Files, metrics: metrics.NewSet(), failed: make(chan error, 1)}
	n.close = sync.OnceValue(n.closeAll)
	n.level.Set(settings.LogLevel)
	n.logger = logging.New(options.Log, settings.LogJSON, &n.level)
	for _, notice := range options.Settings.Notices() {
		n.logger.Info(notice)
	}
	if err := n.start(ctx, options.Settings); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	n.ready.Store(true)
	for _, listener := range n.listeners {
		n.logger.Info("Listening", "listener", listener.Name, "bound", listener.Bound, "advertised", listener.Advertised)
	}
	n.logger.Info("Ready", "node", settings.NodeID, "cluster", n.member.Image().ClusterID, "dirs", settings.LogDirs,
		"took", time.Since(began).Round(time.Millisecond))
	return n, nil
}

func (n *Node) start(ctx context.Context, settings *config.Settings) (err error) {
	broker := settings.Broker
	clusterID, err := n.claimDirectories(broker)
	if err != nil {
		return err
	}
	if err := errors.Join(n.bind(broker), n.serveHTTP(broker)); err != nil {
		return err
	}
	files, sockets, err := shareDescriptors(broker.Storage.MaxOpenFiles)
	if err != nil {
		return err
	}
	n.controller, err = controller.Open(controller.Options{
		Files: n.files, Dir: filepath.Join(broker.MetadataDir, metadataName), Settings: settings, ClusterID: clusterID, Logger: n.logger,
	})
	if err != nil {
		return err
	}
	n.onClose(n.controller.Close)
	if n.store, err = segstore.Open(segstore.Options{Files: n.files, Settings: broker, MaxOpenFiles: files, Logger: n.logger}); err != nil {
		return err
	}
	n.onClose(n.store.Close)
	n.replicas = replica.NewManager(n.store)
	n.member, err = member.Start(ctx, member.Options{
		Settings: settings, Controller: n.controller, Endpoints: n.endpoints(), Logger: n.logger, Apply: n.apply,
	})
	if err != nil {
		return err
	}
	n.onClose(func() error { n.member.Close(); return nil })
	return n.serveClients(sockets)
}

func (n *Node) serveClients(descriptors int) error {
	stopping, stop := context.WithCancel(context.Background())
	handlers := apis.NewServer(stopping, apis.Options{
		Member: n.member, Controller: n.controller, Replicas: n.replicas, Store: n.store, Metrics: n.metrics,
	})
	network, err := netio.NewServer(netio.Options{
		Settings: n.member.Settings().Broker, Descriptors: descriptors, NewSession: handlers.NewSession, Logger: n.logger,
	})
	if err != nil {
		stop()
		return err
	}
	n.network.Store(network)
	n.onClose(func() error {
		stop()
		defer n.metrics.UnregisterAllMetrics() // the library keeps a list of all summaries
		return network.Close()
	})
	for _, listener := range n.listeners {
		network.Serve(listener.Name, listener.socket)
	}
	n.metrics.RegisterMetricsWriter(n.writeState)
	go n.watch(stopping)
	return nil
}

func (n *Node) apply(delta *meta.Delta, settings *config.Settings) {
	n.level.Set(settings.Broker.LogLevel)
	n.store.Reconfigure(settings.Broker)
	n.replicas.Apply(delta, settings)
	if network := n.network.Load(); network != nil {
		network.Reconfigure(settings.Broker)
	}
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

func (n *Node) watch(stopping context.Context) {
	var cause error
	select {
	case <-stopping.Done():
		return
	case <-n.controller.Done():
		cause = n.controller.Err()
	case <-n.member.Done():
		cause = errors.Join(n.member.Err(), n.controller.Err())
	case <-n.store.Failed():
		cause = errors.New("every log directory is offline")
	}
	if cause != nil {
		n.ready.Store(false)
		n.failed <- cause
	}
}

// Failed delivers the error of a node that can no longer do its work, and should be closed.
func (n *Node) Failed() <-chan error { return n.failed }

func (n *Node) onClose(closer func() error) { n.closers = append(n.closers, closer) }

// Close stops the node cleanly. It may be called more than once.
func (n *Node) Close() error { return n.close() }

func (n *Node) closeAll() error {
	wasReady := n.ready.Swap(false)
	var errs []error
	for _, closer := range slices.Backward(n.closers) {
		errs = append(errs, closer())
	}
	if wasReady {
		n.logger.Info("Stopped")
	}
	return errors.Join(errs...)
}
