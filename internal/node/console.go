package node

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/web"
	"github.com/klamm-io/klamm/internal/web/console"
)

// openConsole returns nil on a node that is only a controller, which takes no clients, and if the console is off.
func (n *Node) openConsole() http.Handler {
	settings := n.settings.Broker
	if !settings.IsBroker || settings.Security.Console.Mode == config.ConsoleOff {
		return nil
	}
	options := console.Options{
		Console: settings.Security.Console, NodeID: settings.NodeID, Cluster: consoleWay{n}, Logger: n.logger,
	}
	host, _, _ := net.SplitHostPort(settings.HTTPListener) // the setting has been checked
	options.Hosts = append(slices.Clone(options.Hosts), host)
	for _, listener := range settings.Listeners {
		options.Hosts = append(options.Hosts, listener.AdvertisedHost)
	}
	opened := web.NewConsole(n.security.http, options)
	n.onStop(opened.Close)
	return opened
}

// consoleWay implements console.Cluster.
type consoleWay struct{ *Node }

func (w consoleWay) Serving() error {
	if hindrance := w.hindrance.Load(); hindrance != nil {
		return *hindrance
	}
	return nil
}

// Dial reaches registered brokers only, and each where its peers do.
func (w consoleWay) Dial(ctx context.Context, address string, as *auth.Identity) (net.Conn, error) {
	b, settings := w.broker, w.settings.Broker
	if address == console.Here {
		return b.lobby.Dial(as)
	}
	for _, other := range b.member.Image().Brokers() {
		isNamed := slices.ContainsFunc(other.Endpoints, func(e meta.Endpoint) bool { return e.Address() == address })
		switch endpoint, takesPeers := other.Endpoint(settings.ListenerToDial(other.PeerListener)); {
		case !isNamed || other.Fenced && other.ID != settings.NodeID: // its address may be another's by now
		case other.ID == settings.NodeID:
			return b.lobby.Dial(as)
		case takesPeers:
			return w.host.DialAs(ctx, other.ID, endpoint.Address(), as)
		}
	}
	return nil, fmt.Errorf("no running broker has the address %s", address)
}

func (w consoleWay) Loads(ctx context.Context) map[int32][]peer.Load {
	var (
		asking sync.WaitGroup
		mu     sync.Mutex
		all    = map[int32][]peer.Load{}
	)
	for _, other := range w.broker.member.Image().Brokers() {
		if other.Fenced {
			continue
		}
		asking.Go(func() {
			if loads, err := peer.ReadLoad.Call(ctx, w.broker.calls, other, struct{}{}); err == nil {
				mu.Lock()
				defer mu.Unlock()
				all[other.ID] = loads
			}
		})
	}
	asking.Wait()
	return all
}
