package node

import (
	"context"
	"fmt"
	"net"
	"slices"

	"github.com/klamm-io/klamm/apis"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/logging"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/netio"
)

// controllerConnections is how many connections the controller listeners take: each broker needs a handful.
const controllerConnections = 8192

// startControl opens the node's controller, if it has one, and its way to the active controller. It waits for nobody.
func (n *Node) startControl(mayFound bool) error {
	settings := n.settings.Broker
	if settings.Quorum.Alone && n.dirs.isNew() {
		if err := n.dirs.formatAlone(); err != nil {
			return err
		}
	}
	n.host.SetClusterID(n.dirs.clusterID)
	options := peer.ClientOptions{Host: n.host, Bootstrap: settings.Quorum.Bootstrap}
	if len(n.controllerListeners) > 0 {
		options.Address = n.controllerListeners[0].Advertised
		n.host.ControllerAddress = options.Address
	}
	if settings.Quorum.Alone {
		options.Bootstrap = nil // they are other names for this node
	}
	if settings.IsController {
		if err := n.openController(mayFound, options.Address); err != nil {
			return err
		}
		options.Local = n.controller
		n.security.controllerOpen.Store(true)
	}
	n.active = peer.NewClient(options)
	n.onStop(n.active.Close)
	n.watchers.Go(func() { n.fail(n.host.CheckCluster(n.running, options.Bootstrap)) })
	if len(n.controllerListeners) == 0 {
		return nil
	}
	n.watchers.Go(n.borrowLogins)
	return n.serveControllerListeners()
}

func (n *Node) openController(mayFound bool, address string) (err error) {
	firstUsers, err := n.dirs.firstUsers(mayFound)
	if err != nil {
		return err
	}
	if b := n.settings.Broker; len(firstUsers) == 0 && b.Security.FirstUsers != "" && !b.Quorum.Alone {
		n.logger.Warn("Remove klamm.first.users: the cluster has been founded, and a controller that lost its disk " +
			"would accept them again until it found the others")
	}
	transport := peer.NewRaftTransport(n.host)
	n.onStop(transport.Close)
	n.controller, err = controller.Open(controller.Options{
		Files: n.files, Dir: metadataPath(n.settings.Broker), Settings: n.settings, ClusterID: n.dirs.clusterID,
		JoinOnly: !mayFound, Address: address, Transport: transport, Dial: n.network.Dial, Logger: n.loggerOf(logging.Controller),
		FirstLevel: n.dirs.formatted[n.settings.Broker.MetadataDir].FirstLevel, FirstUsers: firstUsers,
	})
	if err != nil {
		return err
	}
	n.onClose(n.closeController)
	n.watch(n.controller.Done(), n.controller.Err)
	return nil
}

// closeController may be called again.
func (n *Node) closeController() error {
	if n.patient.Err() != nil {
		return n.controller.Abort()
	}
	return n.controller.Close()
}

func (n *Node) serveControllerListeners() error {
	serving, stop := context.WithCancel(context.Background())
	view := &controllerView{controller: n.controller, static: n.settings}
	services := peer.Services{
		peer.ForControl: func(socket net.Conn) { peer.ServeControl(serving, n.controller, socket) },
		peer.ForRaft:    func(socket net.Conn) { peer.ServeRaft(serving, n.controller, socket) },
	}
	handlers := apis.NewControllerServer(serving, apis.ControllerOptions{
		View: view, Controller: n.active, Metrics: n.metrics, Diagnostics: n.diagnostics, Doors: n.security.doors, Guard: n.security.controllerGuard,
		AcceptPeer: func(_ string, correlationID int32, hello []byte, socket net.Conn) {
			n.host.Accept(services, correlationID, hello, socket)
		},
	})
	// Limits that are meant for clients must not shut the quorum out, and no event loop is used.
	settings := *n.settings.Broker
	settings.Listeners, settings.Network.EventLoops = settings.ControllerListeners, 1
	settings.Network.MaxConnections, settings.Network.MaxConnectionsPerIP = controllerConnections, controllerConnections
	settings.Network.MaxConnectionsByIP = nil
	server := netio.NewServer(netio.Options{
		Settings: &settings, Descriptors: controllerConnections, NewSession: handlers.NewSession, Logger: n.loggerOf(logging.Network),
		HandshakeFailed: handlers.HandshakeFailed,
	})
	n.onClose(func() error {
		_ = n.closeController() // its handover needs the listeners, and its own closer reports the error
		stop()
		return server.Close()
	})
	for _, listener := range n.controllerListeners {
		server.ServeStreams(listener.Name, n.security.encrypt(listener.Name, listener.socket))
	}
	if !settings.IsBroker {
		n.watchers.Go(func() { view.follow(n.running, n.configureLogging) })
	}
	return nil
}

// learnCluster formats a new node, with the id that the quorum gives.
func (n *Node) learnCluster(ctx context.Context) error {
	d := n.dirs
	if d.isNew() {
		err := n.waitFor("a quorum, to learn the cluster's id", func() error {
			id, err := n.active.ClusterID(ctx)
			if err == nil && d.clusterID != "" && d.clusterID != id {
				return fmt.Errorf("this node belongs to cluster %s, and the quorum to cluster %s", d.clusterID, id)
			}
			d.clusterID = id
			return err
		})
		if err != nil {
			return err
		}
		n.host.SetClusterID(d.clusterID)
		if err := d.formatBlank(); err != nil {
			return err
		}
	}
	if n.controller == nil || n.settings.Broker.Quorum.Alone || slices.Contains(d.blank, d.settings.MetadataDir) {
		return nil
	}
	if err := d.describeToKafkaTools(n.controller.Status().Self); err != nil {
		n.logger.Warn("Cannot write the file that Kafka's tools read", "error", err)
	}
	return nil
}
