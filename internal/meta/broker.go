package meta

import (
	"net"
	"strconv"

	"github.com/klamm-io/klamm/internal/meta/record"
	"github.com/klamm-io/klamm/internal/uuid"
)

// Broker is the state of a broker's latest run.
type Broker struct {
	ID           int32
	Epoch        int64
	Incarnation  uuid.UUID // chosen by the run, so that its registration can be retried
	Rack         string
	Endpoints    []Endpoint
	PeerListener string // the listener on which other nodes reach it
	Directories  []uuid.UUID
	Levels       Levels

	Fenced   bool   // it leads nothing, is in no ISR and is hidden from clients
	Stopping bool   // it has handed over what it could, and takes on nothing more in this run
	Cordoned bool   // all of its directories are, so it is given no new replicas
	CatchUp  uint64 // the index that it must apply before it is unfenced
}

// Endpoint is the address that a broker advertises for one listener.
type Endpoint struct {
	Listener, Host string
	Port           int32
}

// Address is the endpoint as host:port.
func (e Endpoint) Address() string { return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))) }

// Active reports whether the broker may be elected or join an ISR. A nil broker may not.
func (b *Broker) Active() bool { return b != nil && !b.Fenced && !b.Stopping }

// Endpoint finds the broker's address on a listener.
func (b *Broker) Endpoint(listener string) (Endpoint, bool) {
	for _, endpoint := range b.Endpoints {
		if endpoint.Listener == listener {
			return endpoint, true
		}
	}
	return Endpoint{}, false
}

func brokerOf(r *record.Broker) (*Broker, error) {
	incarnation, err := idOf(r.GetIncarnation())
	if err != nil {
		return nil, err
	}
	broker := &Broker{
		ID: r.GetId(), Epoch: r.GetEpoch(), Incarnation: incarnation, Rack: r.GetRack(),
		PeerListener: r.GetPeerListener(), Levels: levelsOf(r.GetLevels()), CatchUp: r.GetCatchUp(),
		Fenced: r.GetFenced(), Stopping: r.GetStopping(), Cordoned: r.GetCordoned(),
	}
	for _, e := range r.GetEndpoints() {
		endpoint := Endpoint{Listener: e.GetListener(), Host: e.GetHost(), Port: e.GetPort()}
		broker.Endpoints = append(broker.Endpoints, endpoint)
	}
	for _, raw := range r.GetDirectories() {
		id, err := idOf(raw)
		if err != nil {
			return nil, err
		}
		broker.Directories = append(broker.Directories, id)
	}
	return broker, nil
}
