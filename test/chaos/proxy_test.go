package chaos_test

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// A route is one direction between two nodes.
type route struct{ from, to int }

// wiring is the network between nodes. A cut holds bytes back and tells nobody, as a pulled cable does.
type wiring struct {
	mu      sync.Mutex
	changed sync.Cond
	cuts    map[route]int
}

func newWiring() *wiring {
	w := &wiring{cuts: map[route]int{}}
	w.changed.L = &w.mu
	return w
}

func (w *wiring) cut(routes []route) (mend func()) {
	add := func(cuts int) {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, r := range routes {
			w.cuts[r] += cuts
		}
		w.changed.Broadcast()
	}
	add(1)
	return func() { add(-1) }
}

func (w *wiring) awaitOpen(r route) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.cuts[r] > 0 {
		w.changed.Wait()
	}
}

// carry passes bytes on until either end closes, and then closes the far end.
func (w *wiring) carry(r route, from, to net.Conn, first []byte) {
	defer func() { _ = to.Close() }()
	buffer := make([]byte, 32<<10)
	for data, err := first, error(nil); ; {
		w.awaitOpen(r)
		if _, failure := to.Write(data); failure != nil || err != nil {
			return
		}
		var n int
		n, err = from.Read(buffer)
		data = buffer[:n]
	}
}

// proxy is the address by which other nodes know one of a node's listeners.
type proxy struct {
	wiring          *wiring
	node            int
	address, target string
	listener        net.Listener
}

func (w *wiring) newProxy(t testing.TB, node int) *proxy {
	return &proxy{wiring: w, node: node, address: broker.FreeAddress(t), target: broker.FreeAddress(t)}
}

// open and close follow the node's process, so that a dial to a dead node is refused.
func (p *proxy) open(t testing.TB) {
	listener, err := net.Listen("tcp", p.address)
	broker.Must(t, err)
	p.listener = listener
	go func() {
		for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
			go p.serve(caller)
		}
	}()
}

func (p *proxy) close() { _ = p.listener.Close() }

func (p *proxy) serve(caller net.Conn) {
	defer func() { _ = caller.Close() }()
	hello, from, err := readHello(caller)
	if err != nil {
		return
	}
	p.wiring.awaitOpen(route{from, p.node})
	callee, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	var carrying sync.WaitGroup
	carrying.Go(func() { p.wiring.carry(route{from, p.node}, caller, callee, hello) })
	p.wiring.carry(route{p.node, from}, callee, caller, nil)
	carrying.Wait()
}

// readHello finds out who calls, since on loopback all come from one address. If the format of a node's first request
// changes, no cluster forms here.
func readHello(caller net.Conn) (frame []byte, node int, err error) {
	const sizeBytes, headerBytes = 4, 10
	frame = make([]byte, sizeBytes+headerBytes)
	if _, err := io.ReadFull(caller, frame); err != nil {
		return nil, 0, err
	}
	body, err := io.ReadAll(io.LimitReader(caller, int64(binary.BigEndian.Uint32(frame))-headerBytes))
	if err != nil {
		return nil, 0, err
	}
	var hello struct {
		NodeID *int `json:"nodeId"`
	}
	if err := json.Unmarshal(body, &hello); err != nil || hello.NodeID == nil {
		return nil, 0, io.ErrUnexpectedEOF
	}
	return slices.Concat(frame, body), *hello.NodeID, nil
}
