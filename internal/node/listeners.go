package node

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/web"
)

// Listener is an address that the node listens on.
type Listener struct {
	Name string
	// Bound is where the socket is, and Advertised where others are told to go.
	Bound, Advertised string

	socket   net.Listener
	endpoint meta.Endpoint
}

// Listeners returns the listeners of the broker role, in the order of the setting.
func (n *Node) Listeners() []Listener { return n.listeners }

// ControllerListeners returns the listeners of the controller role. A single node needs none.
func (n *Node) ControllerListeners() []Listener { return n.controllerListeners }

// HTTPAddress is where the HTTP listener is bound, or empty if there is none.
func (n *Node) HTTPAddress() string { return n.httpAddr }

// bind opens the listeners early, so that a busy port fails the start at once. Clients wait in their backlogs.
func (n *Node) bind() (err error) {
	if n.listeners, err = n.listen(n.settings.Broker.Listeners); err == nil {
		n.controllerListeners, err = n.listen(n.settings.Broker.ControllerListeners)
	}
	return err
}

func (n *Node) listen(all []config.Listener) (listeners []Listener, err error) {
	for _, wanted := range all {
		socket, err := n.network.Listen(net.JoinHostPort(wanted.Host, strconv.Itoa(wanted.Port)))
		if err != nil {
			return nil, fmt.Errorf("listeners: cannot open %s: %w", wanted.Name, err)
		}
		n.onClose(func() error {
			if err := socket.Close(); !errors.Is(err, net.ErrClosed) { // a server that has taken it closes it first
				return err
			}
			return nil
		})
		port := cmp.Or(wanted.AdvertisedPort, wanted.Port)
		if port == 0 {
			bound, err := netip.ParseAddrPort(socket.Addr().String())
			if err != nil {
				return nil, err
			}
			port = int(bound.Port())
		}
		listeners = append(listeners, Listener{
			Name:       wanted.Name,
			Bound:      socket.Addr().String(),
			Advertised: net.JoinHostPort(wanted.AdvertisedHost, strconv.Itoa(port)),
			socket:     socket,
			endpoint:   meta.Endpoint{Listener: wanted.Name, Host: wanted.AdvertisedHost, Port: int32(port)},
		})
	}
	return listeners, nil
}

// serveHTTP comes before recovery and the quorum, so that a liveness probe does not kill a node that waits for either.
func (n *Node) serveHTTP() error {
	settings := n.settings.Broker
	if settings.HTTPListener == "" {
		return nil
	}
	socket, err := n.network.Listen(settings.HTTPListener)
	if err != nil && settings.HTTPListenerIsDefault {
		n.logger.Warn("Running without metrics and health checks: set klamm.http.listener to a free address", "error", err)
		return nil
	}
	if err != nil {
		return fmt.Errorf("klamm.http.listener: %w", err)
	}
	n.httpAddr = socket.Addr().String()
	n.onClose(web.Serve(socket, web.Options{
		Logger: n.logger, Ready: n.Ready, WriteMetrics: n.writeMetrics, Profiles: n.profiles,
		Access: n.security.http, TLS: n.security.servers[web.ListenerName], Console: n.openConsole(),
	}))
	return nil
}
