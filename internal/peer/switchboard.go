package peer

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/semaphore"

	"github.com/klamm-io/klamm/internal/meta"
	"github.com/klamm-io/klamm/internal/wire"
)

// maxBrokerCalls is how many calls of one method may be under way to one broker, each on its own connection. More
// wait for their turn. Methods share no turns, so a call that waits for another method's cannot starve it.
const maxBrokerCalls = 64

// A Switchboard carries one broker's calls to brokers, itself included, and takes theirs.
type Switchboard struct {
	// PickListener is given the listener that a broker names for its peers, and returns the one to dial: by default,
	// the same. It is set before the first call.
	PickListener func(theirs string) string

	host     *Host
	pool     pool
	handlers sync.Map // of func(context.Context, Args) (Result, error), by the method's name
	decoders sync.Map // of callHandler, likewise
	turns    sync.Map // of *semaphore.Weighted, by lane
}

type lane struct {
	method string
	broker int32
}

// NewSwitchboard returns a switchboard that handles no method yet.
func NewSwitchboard(host *Host) *Switchboard {
	return &Switchboard{
		host: host, pool: pool{purpose: ForBrokerCalls, maxIdle: maxBrokerCalls, idle: map[string][]idleLink{}},
		PickListener: func(theirs string) string { return theirs },
	}
}

// Close closes the connections. No call may be running.
func (s *Switchboard) Close() { s.pool.close() }

// Serve answers the calls that arrive on a connection.
func (s *Switchboard) Serve(ctx context.Context, socket net.Conn) {
	serveCalls(ctx, socket, func(ctx context.Context, call request) (any, error) {
		decoder, found := s.decoders.Load(call.Method)
		if !found {
			return nil, s.lacks(call.Method)
		}
		return decoder.(callHandler)(ctx, call)
	})
}

func (s *Switchboard) lacks(method string) error {
	return wire.Errorf(kerr.UnsupportedVersion, "The release of broker %d has no call %.64q.", s.host.nodeID, method)
}

// A BrokerMethod is one call between brokers, for both ends. It must be safe to carry out twice.
type BrokerMethod[Args, Result any] string

// Handle sets what this broker does with the call.
func (m BrokerMethod[Args, Result]) Handle(s *Switchboard, handle func(context.Context, Args) (Result, error)) {
	s.handlers.Store(string(m), handle)
	s.decoders.Store(string(m), callHandler(func(ctx context.Context, call request) (any, error) {
		var args Args
		if err := json.Unmarshal(call.Args, &args); err != nil {
			return nil, wire.Errorf(kerr.InvalidRequest, "The arguments of %s cannot be read: %v.", m, err)
		}
		return handle(ctx, args)
	}))
}

// Call asks a broker, with no socket if it is this one. It fails with kerr.NetworkException if no answer came, when
// the call may have been carried out all the same, and with kerr.BrokerNotAvailable if the broker is nil.
func (m BrokerMethod[Args, Result]) Call(
	ctx context.Context, s *Switchboard, to *meta.Broker, args Args,
) (result Result, err error) {
	if to == nil {
		return result, kerr.BrokerNotAvailable
	}
	if to.ID == s.host.nodeID {
		handle, found := s.handlers.Load(string(m))
		if !found {
			return result, s.lacks(string(m))
		}
		return handle.(func(context.Context, Args) (Result, error))(ctx, args)
	}
	reply, err := s.send(ctx, to, string(m), args)
	if err != nil {
		return result, wire.Errorf(kerr.NetworkException, "Broker %d did not answer: %v.", to.ID, err)
	}
	err = reply.decode(&result)
	return result, err
}

func (s *Switchboard) send(ctx context.Context, to *meta.Broker, method string, args any) (answer, error) {
	endpoint, found := to.Endpoint(s.PickListener(to.PeerListener))
	if !found {
		return answer{}, errors.New("it advertises no inter-broker listener")
	}
	turns := s.turnsOf(lane{method, to.ID})
	if err := turns.Acquire(ctx, 1); err != nil {
		return answer{}, err
	}
	defer turns.Release(1)
	request, err := encodeRequest(ctx, method, args)
	if err != nil {
		return answer{}, err
	}
	link := s.pool.take(s.host, endpoint.Address())
	defer s.pool.put(link)
	if link.socket != nil && link.welcome.NodeID == to.ID {
		// The broker may have restarted since the connection was last used, so a failure here is not the last word.
		if reply, err := link.ask(ctx, request); err == nil {
			return reply, nil
		}
	}
	link.close() // it may be to a broker that had this address before
	if err := link.connectTo(ctx, to.ID); err != nil {
		return answer{}, err
	}
	return link.ask(ctx, request)
}

func (s *Switchboard) turnsOf(l lane) *semaphore.Weighted {
	turns, found := s.turns.Load(l)
	if !found {
		turns, _ = s.turns.LoadOrStore(l, semaphore.NewWeighted(maxBrokerCalls))
	}
	return turns.(*semaphore.Weighted)
}
