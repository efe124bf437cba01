package peer

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/wire"
)

// HelloKey is the API key of a node's first request to another, after which the connection leaves Kafka's protocol.
// The request is version 0, with the header that has no tags.
const HelloKey = 10000

const (
	// A connection speaks the highest version that both ends know.
	oldestVersion, newestVersion = 1, 1

	maxHelloBytes = 4 << 10
	// A refused node keeps dialling, so the same refusal is logged only this often.
	refusalLogInterval = 30 * time.Second
	maxLoggedRefusals  = 100
)

// Purpose is what a connection is for.
type Purpose string

// The purposes. The first two go to a controller listener, the others to a broker's inter-broker listener.
const (
	ForControl     Purpose = "control"
	ForRaft        Purpose = "raft"
	ForReplication Purpose = "replication"
	ForBrokerCalls Purpose = "broker"
	ForGuest       Purpose = "guest"
)

func (p Purpose) isForController() bool { return p == ForControl || p == ForRaft }

// NoNode is the id of a caller that is a tool.
const NoNode = -1

type hello struct {
	Oldest    int     `json:"oldest"`
	Newest    int     `json:"newest"`
	ClusterID string  `json:"clusterId"` // empty until the node has learned it
	NodeID    int32   `json:"nodeId"`
	Purpose   Purpose `json:"purpose"`
}

type welcome struct {
	Version   int      `json:"version"`
	ClusterID string   `json:"clusterId"`
	NodeID    int32    `json:"nodeId"`
	Address   string   `json:"address,omitempty"` // where the node's controller is reached; older releases leave it out
	Refusal   *failure `json:"refusal,omitempty"`
}

// A Host is one node's end of its connections to others.
type Host struct {
	network   Network
	nodeID    int32
	logger    *slog.Logger
	clusterID atomic.Pointer[string]
	// ControllerAddress is what the node's controller advertises, if it has one. It is set before the first Accept.
	ControllerAddress string

	toControllers, toBrokers Securer

	mu       sync.Mutex
	refusals map[string]time.Time // when each was last logged
}

// NewHost returns a host that belongs to no cluster yet, and so talks to any.
func NewHost(network Network, nodeID int32, logger *slog.Logger) *Host {
	h := &Host{network: network, nodeID: nodeID, logger: logger, refusals: map[string]time.Time{}}
	h.SetClusterID("")
	h.SecureWith(Unsecured{}, Unsecured{})
	return h
}

// SecureWith says how controller listeners and inter-broker listeners are dialled. It comes before the first dial.
func (h *Host) SecureWith(toControllers, toBrokers Securer) {
	h.toControllers, h.toBrokers = toControllers, toBrokers
}

// SetClusterID makes the host refuse, and be refused by, the nodes of other clusters.
func (h *Host) SetClusterID(id string) { h.clusterID.Store(&id) }

// Dial returns a connection to a node, or with NoNode to whichever answers, that is past its hello. A node of another
// cluster gives kerr.InconsistentClusterID.
func (h *Host) Dial(ctx context.Context, node int32, address string, purpose Purpose) (net.Conn, error) {
	link := link{host: h, address: address, purpose: purpose}
	err := link.connectTo(ctx, node)
	return link.socket, err
}

func (h *Host) dial(ctx context.Context, address string, purpose Purpose) (net.Conn, welcome, error) {
	began := time.Now()
	connecting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	raw, err := h.network.Dial(connecting, address)
	if err != nil {
		return nil, welcome{}, err
	}
	socket, reply, err := h.introduce(ctx, raw, address, purpose, patience-time.Since(began))
	if _, refused := errors.AsType[securityRefusal](err); refused {
		// The text may hold the time of day, so it is no part of the key.
		h.logOnce(address, "Cannot secure the connection to another node", address, err)
	}
	if err == nil && reply.Refusal != nil {
		err = reply.Refusal.err()
		h.logRefusal("Another node refused this one", address, err)
	}
	if err != nil {
		hangUp(raw)
		return nil, reply, fmt.Errorf("%s: %w", address, err)
	}
	return socket, reply, nil
}

// introduce secures a connection, and then waits for the answer to its hello.
func (h *Host) introduce(
	ctx context.Context, raw net.Conn, address string, purpose Purpose, wait time.Duration,
) (socket net.Conn, reply welcome, err error) {
	securer := h.toBrokers
	if purpose.isForController() {
		securer = h.toControllers
	}
	if socket, err = securer.Secure(ctx, raw, address); err != nil {
		return nil, reply, err
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	err = during(ctx, socket, func() (err error) {
		reply, err = h.greet(socket, purpose)
		return err
	})
	return socket, reply, err
}

func (h *Host) greet(socket net.Conn, purpose Purpose) (reply welcome, err error) {
	body, err := json.Marshal(hello{oldestVersion, newestVersion, *h.clusterID.Load(), h.nodeID, purpose})
	if err != nil {
		return reply, err
	}
	header := binary.BigEndian.AppendUint16(nil, HelloKey)
	header = append(header, 0, 0, 0, 0, 0, 0, 0xff, 0xff) // version 0, correlation id 0, no client id
	if err := writeFrame(socket, append(header, body...)); err != nil {
		return reply, err
	}
	const correlationBytes = 4
	frame, err := readFrame(socket, maxHelloBytes, patience)
	if err != nil {
		return reply, fmt.Errorf("no answer to the hello: %w", err)
	}
	if len(frame) < correlationBytes || json.Unmarshal(frame[correlationBytes:], &reply) != nil {
		return reply, errors.New("the answer to the hello is not Klamm's")
	}
	if reply.Refusal != nil {
		return reply, nil // the other end may have hung up already
	}
	return reply, socket.SetDeadline(time.Time{})
}

// Services is what a listener does with a connection, by its purpose. Each returns when the connection is over.
type Services map[Purpose]func(net.Conn)

// Accept answers a hello and then serves the connection. The caller closes it.
func (h *Host) Accept(services Services, correlationID int32, request []byte, socket net.Conn) {
	reply := welcome{ClusterID: *h.clusterID.Load(), NodeID: h.nodeID, Address: h.ControllerAddress}
	greeting, refusal := reply.judge(services, request)
	if refusal != nil {
		from, _, _ := net.SplitHostPort(socket.RemoteAddr().String())
		h.logRefusal("Refused another node", from, refusal)
	}
	reply.Version, reply.Refusal = min(greeting.Newest, newestVersion), failureOf(refusal)
	body, err := json.Marshal(reply)
	if err == nil {
		err = writeFrame(socket, append(binary.BigEndian.AppendUint32(nil, uint32(correlationID)), body...))
	}
	if errors.Join(refusal, err, socket.SetDeadline(time.Time{})) == nil {
		services[greeting.Purpose](socket)
	}
}

// RefuseHello returns the answer, after the correlation id, to a hello that may not reach Accept. It tells nothing of
// the cluster.
func RefuseHello(reason error) []byte {
	body, _ := json.Marshal(welcome{NodeID: NoNode, Refusal: failureOf(reason)}) // plain fields cannot fail
	return body
}

// judge says why the node that sends this welcome must refuse a hello, if it must.
func (w welcome) judge(services Services, request []byte) (greeting hello, refusal error) {
	switch {
	case len(request) > maxHelloBytes || json.Unmarshal(request, &greeting) != nil:
		refusal = wire.Errorf(kerr.InvalidRequest, "The hello is not JSON of at most %d bytes.", maxHelloBytes)
	case greeting.Oldest > newestVersion || greeting.Newest < oldestVersion:
		refusal = wire.Errorf(kerr.UnsupportedVersion,
			"Node %d speaks versions %d to %d between nodes, and node %d speaks %d to %d.",
			greeting.NodeID, greeting.Oldest, greeting.Newest, w.NodeID, oldestVersion, newestVersion)
	case greeting.ClusterID != "" && w.ClusterID != "" && greeting.ClusterID != w.ClusterID:
		refusal = wire.Errorf(kerr.InconsistentClusterID, "Node %d belongs to cluster %.64q, and node %d to cluster %q.",
			greeting.NodeID, greeting.ClusterID, w.NodeID, w.ClusterID)
	case services[greeting.Purpose] == nil:
		refusal = wire.Errorf(kerr.MismatchedEndpointType,
			"This listener of node %d takes no %.32q connections: controllers are reached on the listener in "+
				"controller.listener.names, and brokers on inter.broker.listener.name.", w.NodeID, greeting.Purpose)
	}
	return greeting, refusal
}

func (h *Host) logRefusal(message, address string, reason error) {
	h.logOnce(address+reason.Error(), message, address, reason)
}

func (h *Host) logOnce(key, message, address string, reason error) {
	now := time.Now()
	h.mu.Lock()
	for old, logged := range h.refusals {
		if now.Sub(logged) >= refusalLogInterval {
			delete(h.refusals, old)
		}
	}
	_, repeated := h.refusals[key]
	fresh := !repeated && len(h.refusals) < maxLoggedRefusals
	if fresh {
		h.refusals[key] = now
	}
	h.mu.Unlock()
	if fresh {
		h.logger.Warn(message, "address", address, "reason", reason)
	}
}

// during runs I/O on a connection, and closes the connection if the context ends first.
func during(ctx context.Context, socket net.Conn, work func() error) error {
	stop := context.AfterFunc(ctx, func() { hangUp(socket) })
	err := work()
	if !stop() {
		return context.Cause(ctx)
	}
	return err
}
