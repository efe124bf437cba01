package netio

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/klamm-io/klamm/internal/config"
)

// roster is the open connections, counted against their limits.
type roster struct {
	descriptors int

	mu         sync.Mutex
	conns      map[*Conn]struct{}
	byListener map[string]int
	byAddress  map[netip.Addr]int
	refused    int64
}

func (r *roster) init(descriptors int) {
	r.descriptors = descriptors
	r.conns, r.byListener, r.byAddress = map[*Conn]struct{}{}, map[string]int{}, map[netip.Addr]int{}
}

// enrol adds a connection, or names the limit that it would pass.
func (r *roster) enrol(conn *Conn, settings *config.Broker) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.checkLocked(conn, settings); err != nil {
		r.refused++
		return err
	}
	r.conns[conn] = struct{}{}
	r.byListener[conn.listener]++
	r.byAddress[conn.remote.Addr()]++
	return nil
}

func (r *roster) checkLocked(conn *Conn, settings *config.Broker) error {
	network, address := &settings.Network, conn.remote.Addr()
	if len(r.conns) >= r.descriptors {
		return fmt.Errorf("the limit on open files leaves room for %d connections; raise it (ulimit -n)", r.descriptors)
	}
	if len(r.conns) >= network.MaxConnections {
		return fmt.Errorf("max.connections is %d", network.MaxConnections)
	}
	for _, listener := range settings.Listeners {
		if listener.Name == conn.listener && r.byListener[conn.listener] >= listener.MaxConnections {
			return fmt.Errorf("the listener's max.connections is %d", listener.MaxConnections)
		}
	}
	limit, overridden := network.MaxConnectionsByIP[address.String()]
	if !overridden {
		limit = network.MaxConnectionsPerIP
	}
	if r.byAddress[address] >= limit {
		return fmt.Errorf("max.connections.per.ip is %d for this address", limit)
	}
	return nil
}

func (r *roster) remove(conn *Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.conns, conn)
	r.byListener[conn.listener]--
	address := conn.remote.Addr()
	if r.byAddress[address]--; r.byAddress[address] == 0 {
		delete(r.byAddress, address)
	}
}

func (r *roster) all() []*Conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.conns))
}

func (r *roster) counts() (byListener map[string]int, refused int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.byListener), r.refused
}
