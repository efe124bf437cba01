// Package node wires the parts of a broker and a controller together, and starts and stops them in order.
package node

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/klamm-io/klamm/apis"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/logging"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/tier/objects"
	"github.com/klamm-io/klamm/internal/timing"
)

// Options is what a node needs.
type Options struct {
	Settings *config.Settings
	Files    disk.FS
	Network  peer.Network // nil for TCP
	Log      io.Writer
	Objects  objects.Store    // nil for that of klamm.tier.url
	Profiles http.HandlerFunc // nil for none on the HTTP listener
	// Waiting, unless nil, is told what a start that lasts is waiting for, and "" when a wait is over.
	Waiting func(awaited string)
}

// Node is a running broker, controller, or both.
type Node struct {
	settings     *config.Settings // without dynamic ones
	files        disk.FS
	network      peer.Network
	objects      objects.Store
	profiles     http.HandlerFunc
	logger       *slog.Logger
	diagnostics  apis.Diagnostics
	metrics      *metrics.Set
	requestTimes timing.Family

	security                       security
	dirs                           *directories
	listeners, controllerListeners []Listener
	httpAddr                       string
	host                           *peer.Host
	active                         *peer.Client           // the active controller, wherever it is
	controller                     *controller.Controller // nil without that role
	broker                         *broker                // nil without that role
	// joinedAt is how much of the metadata log was committed when this run found the quorum.
	joinedAt uint64
	// borrowed is the active controller's metadata, while this node's controller may be behind it.
	borrowed atomic.Pointer[meta.Image]

	// hindrance is why the node is not ready. Once it is nil, the fields above no longer change.
	hindrance atomic.Pointer[error]
	waiting   func(awaited string)
	started   bool

	running  context.Context // ends at a failure, which is its cause, or when the parts begin to stop
	end      context.CancelCauseFunc
	failed   chan error
	watchers sync.WaitGroup

	patient context.Context // ends at Abort
	abort   context.CancelFunc
	closers []func() error
	close   func() error
}

// Start returns once the node does its work: a broker serves clients, and a controller has caught up with its quorum.
// The context bounds only the start, which may wait for other nodes for as long as it lasts.
func Start(ctx context.Context, options Options) (*Node, error) {
	began, n := time.Now(), newNode(options)
	for _, notice := range options.Settings.Notices() {
		if notice.IsWarning {
			n.logger.Warn(notice.String())
		} else {
			n.logger.Info(notice.String())
		}
	}
	starting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.running, cancel)()
	if err := n.start(starting); err != nil {
		return nil, n.CloseAfter(cmp.Or(context.Cause(n.running), ctx.Err(), err))
	}
	n.started = true
	n.hindrance.Store(nil)
	for _, listener := range slices.Concat(n.listeners, n.controllerListeners) {
		n.logger.Info("Listening", "listener", listener.Name, "bound", listener.Bound, "advertised", listener.Advertised)
	}
	n.logger.Info("Ready", "node", n.settings.Broker.NodeID, "cluster", n.dirs.clusterID,
		"dirs", UsedPaths(n.settings.Broker), "took", time.Since(began).Round(time.Millisecond))
	return n, nil
}

func newNode(options Options) *Node {
	settings := options.Settings.Broker
	n := &Node{
		settings: options.Settings,
		files:    options.Files,
		objects:  options.Objects,
		profiles: options.Profiles,
		waiting:  options.Waiting,
		network:  cmp.Or[peer.Network](options.Network, peer.TCP{}),
		metrics:  metrics.NewSet(),
		failed:   make(chan error, 1),
	}
	n.running, n.end = context.WithCancelCause(context.Background())
	n.patient, n.abort = context.WithCancel(context.Background())
	n.close = sync.OnceValue(n.closeAll)
	n.hindrance.Store(new(errInTransit))
	n.startLogging(options.Log)
	n.host = peer.NewHost(n.network, settings.NodeID, n.loggerOf(logging.Network))
	return n
}

func (n *Node) start(ctx context.Context) (err error) {
	settings := n.settings.Broker
	if err := n.secure(); err != nil {
		return err
	}
	if n.dirs, err = claimDirectories(n.files, settings, settings.ClusterID, "CLUSTER_ID"); err != nil {
		return err
	}
	n.onClose(n.dirs.release)
	mayFound, err := n.dirs.mayFound()
	if err != nil {
		return err
	}
	if err := errors.Join(n.bind(), n.serveHTTP()); err != nil {
		return err
	}
	if err := n.startControl(mayFound); err != nil {
		return err
	}
	if err := n.learnCluster(ctx); err != nil {
		return err
	}
	if !settings.IsBroker {
		return n.catchUp(ctx)
	}
	return n.startBroker(ctx)
}

// watch fails the node with what a part says once it is done.
func (n *Node) watch(done <-chan struct{}, cause func() error) {
	n.watchers.Go(func() {
		select {
		case <-done:
			n.fail(cause())
		case <-n.running.Done():
		}
	})
}

func (n *Node) fail(cause error) {
	if cause == nil || n.running.Err() != nil {
		return
	}
	n.end(cause)
	select {
	case n.failed <- cause:
	default:
	}
}

// Failed delivers the error of a node that can no longer do its work, and should be closed.
func (n *Node) Failed() <-chan error { return n.failed }

func (n *Node) onClose(closer func() error) { n.closers = append(n.closers, closer) }

func (n *Node) onStop(stop func()) { n.onClose(func() error { stop(); return nil }) }

// Close hands the node's leaderships to others, if that can be done, and stops it cleanly. It may be called more than
// once.
func (n *Node) Close() error { return n.close() }

// CloseAfter is Close for a node that may have failed. It names the failure once, though a part repeats it as it closes.
func (n *Node) CloseAfter(failure error) error {
	err := n.Close()
	if errors.Is(err, failure) {
		return err
	}
	return errors.Join(failure, err)
}

// Abort is Close with no handover, and cuts short one that has begun. A later Close returns its error.
func (n *Node) Abort() {
	n.abort()
	_ = n.close()
}

func (n *Node) closeAll() error {
	defer n.abort()
	n.hindrance.Store(new(errInTransit))
	if n.started && n.broker != nil && n.patient.Err() == nil {
		n.broker.member.HandOver(n.patient)
	}
	n.end(errInTransit)
	n.watchers.Wait()
	var errs []error
	for _, closer := range slices.Backward(n.closers) {
		errs = append(errs, closer())
	}
	if n.started {
		n.logger.Info("Stopped")
	}
	return errors.Join(errs...)
}
