package sim

import (
	"context"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// connectTimeout is when a kernel gives up on a host that does not answer.
const connectTimeout = 2 * time.Minute

// A route is one direction between two hosts.
type route struct{ from, to string }

// An impairment is what faults do to a route. Those of overlapping faults add up.
type impairment struct {
	cuts  int
	delay time.Duration
}

// network is TCP in memory. A cut holds bytes back rather than dropping them, since TCP sends them again.
type network struct {
	mu          sync.Mutex // also guards every listener, socket and pipe
	random      *rand.Rand
	latency     time.Duration // the most that a sound route takes
	impairments map[route]impairment
	listeners   map[string]*listener
	pipes       map[*pipe]struct{}
	// dark is the hosts without power, which neither answer nor refuse.
	dark map[string]bool
	// mended is closed, and replaced, whenever a dial that had no answer may get one.
	mended chan struct{}
}

func newNetwork(random *rand.Rand, latency time.Duration) *network {
	return &network{
		random: random, latency: latency, impairments: map[route]impairment{}, listeners: map[string]*listener{},
		pipes: map[*pipe]struct{}{}, dark: map[string]bool{}, mended: make(chan struct{}),
	}
}

// impair lasts until mend is called.
func (n *network) impair(routes []route, by impairment) (mend func()) {
	add := func(sign int) {
		n.mu.Lock()
		defer n.mu.Unlock()
		for _, r := range routes {
			was := n.impairments[r]
			n.impairments[r] = impairment{was.cuts + sign*by.cuts, was.delay + time.Duration(sign)*by.delay}
		}
		n.resume()
	}
	add(1)
	return func() { add(-1) }
}

func (n *network) setLatency(latency time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.latency = latency
}

// reset breaks a host's connections, as a firewall does that has forgotten them. What was on its way is lost.
func (n *network) reset(host string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for p := range n.pipes {
		if p.from == host || p.to == host {
			p.inFlight = nil
			p.finish(syscall.ECONNRESET)
		}
	}
}

// The unexported methods from here on are called with mu held.

func (n *network) open(r route) bool {
	return r.from == r.to || n.impairments[r].cuts == 0 && !n.dark[r.from] && !n.dark[r.to]
}

func (n *network) transit(r route) time.Duration {
	if r.from == r.to {
		return 0
	}
	return time.Duration(n.random.Int64N(int64(n.latency+n.impairments[r].delay) + 1))
}

func (n *network) resume() {
	for p := range n.pipes {
		p.deliver()
	}
	close(n.mended)
	n.mended = make(chan struct{})
}

// stack is the network as one run of a program on a host has it. It implements peer.Network.
type stack struct {
	network *network
	host    string
	dead    bool
}

// attach also gives a host its power back.
func (n *network) attach(host string) *stack {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.dark, host)
	n.resume()
	return &stack{network: n, host: host}
}

// sever lets nothing more out of a run. Without power its peers hear of that only once the host is back.
func (s *stack) sever(powerless bool) {
	n := s.network
	n.mu.Lock()
	defer n.mu.Unlock()
	s.dead, n.dark[s.host] = true, n.dark[s.host] || powerless
	for _, l := range n.listeners {
		if l.owner == s {
			l.shut()
		}
	}
	for p := range n.pipes {
		if p.writer.owner == s {
			if powerless {
				p.inFlight, p.finished = nil, false
			}
			p.writer.shut(syscall.ECONNRESET)
		}
	}
}

func (s *stack) Listen(address string) (net.Listener, error) {
	n := s.network
	n.mu.Lock()
	defer n.mu.Unlock()
	bound, err := net.ResolveTCPAddr("tcp", address)
	switch {
	case err != nil:
		return nil, err
	case s.dead:
		return nil, syscall.ENETDOWN
	case n.listeners[address] != nil:
		return nil, syscall.EADDRINUSE
	}
	n.listeners[address] = &listener{owner: s, address: bound, changed: sync.NewCond(&n.mu)}
	return n.listeners[address], nil
}

func (s *stack) Dial(ctx context.Context, address string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, syscall.ETIMEDOUT)
	defer cancel()
	n, there, back := s.network, route{s.host, host}, route{host, s.host}
	n.mu.Lock()
	defer n.mu.Unlock()
	handshake := time.After(n.transit(there) + n.transit(back))
	for mended := (<-chan struct{})(nil); ; handshake, mended = nil, n.mended {
		n.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-handshake:
		case <-mended:
		}
		n.mu.Lock()
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case s.dead:
			return nil, syscall.ENETDOWN
		case !n.open(there) || !n.open(back):
		case n.listeners[address] == nil:
			return nil, os.NewSyscallError("connect", syscall.ECONNREFUSED)
		default:
			return n.listeners[address].connect(s), nil
		}
	}
}

type listener struct {
	owner   *stack
	address *net.TCPAddr
	backlog []*socket
	closed  bool
	changed *sync.Cond
}

func (l *listener) connect(from *stack) *socket {
	dialled, accepted := socketPair(from, l.owner, l.address)
	l.backlog = append(l.backlog, accepted)
	l.changed.Broadcast()
	return dialled
}

func (l *listener) shut() {
	if !l.closed {
		delete(l.owner.network.listeners, l.address.String())
	}
	for _, waiting := range l.backlog {
		waiting.shut(syscall.ECONNRESET)
	}
	l.closed, l.backlog = true, nil
	l.changed.Broadcast()
}

func (l *listener) Accept() (net.Conn, error) {
	l.owner.network.mu.Lock()
	defer l.owner.network.mu.Unlock()
	for len(l.backlog) == 0 {
		if l.closed {
			return nil, net.ErrClosed
		}
		l.changed.Wait()
	}
	accepted := l.backlog[0]
	l.backlog = l.backlog[1:]
	return accepted, nil
}

func (l *listener) Close() error {
	l.owner.network.mu.Lock()
	defer l.owner.network.mu.Unlock()
	l.shut()
	return nil
}

func (l *listener) Addr() net.Addr { return l.address }
