package node

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"

	"github.com/VictoriaMetrics/metrics"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/web"
)

// Listener is an address that the node serves clients on.
type Listener struct {
	Name string
	// Bound is where the socket is, and Advertised where clients are told to go.
	Bound, Advertised string

	socket   net.Listener
	endpoint meta.Endpoint
}

// Listeners returns the node's listeners, in the order of the setting.
func (n *Node) Listeners() []Listener { return n.listeners }

// HTTPAddress is where the HTTP listener is bound, or empty if there is none.
func (n *Node) HTTPAddress() string { return n.httpAddr }

// bind opens the listeners early, so that a busy port fails the start at once. Clients wait in their backlogs.
func (n *Node) bind(settings *config.Broker) error {
	for _, wanted := range settings.Listeners {
		socket, err := net.Listen("tcp", net.JoinHostPort(wanted.Host, strconv.Itoa(wanted.Port)))
		if err != nil {
			return fmt.Errorf("listeners: cannot open %s: %w", wanted.Name, err)
		}
		n.onClose(func() error {
			if err := socket.Close(); !errors.Is(err, net.ErrClosed) { // a server that has taken it closes it first
				return err
			}
			return nil
		})
		port := cmp.Or(wanted.AdvertisedPort, socket.Addr().(*net.TCPAddr).Port)
		n.listeners = append(n.listeners, Listener{
			Name:       wanted.Name,
			Bound:      socket.Addr().String(),
			Advertised: net.JoinHostPort(wanted.AdvertisedHost, strconv.Itoa(port)),
			socket:     socket,
			endpoint:   meta.Endpoint{Listener: wanted.Name, Host: wanted.AdvertisedHost, Port: int32(port)},
		})
	}
	return nil
}

func (n *Node) endpoints() (endpoints []meta.Endpoint) {
	for _, listener := range n.listeners {
		endpoints = append(endpoints, listener.endpoint)
	}
	return endpoints
}

// serveHTTP comes before recovery, so that a liveness probe does not kill a node that has much to scan.
func (n *Node) serveHTTP(settings *config.Broker) error {
	if settings.HTTPListener == "" {
		return nil
	}
	socket, err := net.Listen("tcp", settings.HTTPListener)
	if err != nil && settings.HTTPListenerIsDefault {
		n.logger.Warn("Running without metrics and health checks: set klamm.http.listener to a free address", "error", err)
		return nil
	}
	if err != nil {
		return fmt.Errorf("klamm.http.listener: %w", err)
	}
	n.httpAddr = socket.Addr().String()
	n.onClose(web.Serve(socket, web.Options{Logger: n.logger, Ready: n.checkReady, WriteMetrics: func(w io.Writer) {
		n.metrics.WritePrometheus(w)
		metrics.WriteProcessMetrics(w)
		metrics.WriteFDMetrics(w)
	}}).Close)
	return nil
}

func (n *Node) checkReady() error {
	if !n.ready.Load() {
		return errors.New("the node is starting or stopping")
	}
	return nil
}
