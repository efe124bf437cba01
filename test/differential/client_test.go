package differential_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/test/internal/broker"
)

// client is a script's hold on one connection. It panics when it cannot go on, and is for one goroutine.
type client struct {
	*session
	*connection
	masked []string
}

// session is one run of a script against one cluster.
type session struct {
	*masker
	cluster *cluster
	// rand gives both sides the same numbers, as long as they draw alike.
	rand        *rand.Rand
	steps       []step
	connections []*connection
	// own are the harness's connections to each node, which have every right.
	own map[int32]*client
}

// connection dials when it is first used, and again after either end has closed it.
type connection struct {
	address       string
	clientID      string
	socket        net.Conn
	correlationID int32
}

func newClient(side *cluster, prefix string, seed uint64) *client {
	s := &session{masker: newMasker(side, prefix), cluster: side, rand: rand.New(rand.NewPCG(seed, 0)), own: map[int32]*client{}}
	for id := range side.Addresses {
		s.own[id] = s.dial(id, plaintext)
	}
	return s.dial(1, plaintext)
}

// dial returns a client on another connection, which writes to the same transcript.
func (s *session) dial(node int32, listener string) *client {
	c := &connection{address: s.cluster.Addresses[node][listener], clientID: "differential"}
	s.connections = append(s.connections, c)
	return &client{session: s, connection: c, masked: s.cluster.setup.masked}
}

func (s *session) closeAll() {
	for _, c := range s.connections {
		c.close()
	}
}

// oracle returns a client of Kafka, whichever side this is. It is only for peek.
func (s *session) oracle(listener string) *client {
	c := newClient(s.cluster.oracle, s.prefix, 0).dial(1, listener)
	s.connections = append(s.connections, c.connection)
	return c
}

// name makes a name this run's own. Transcripts show it without the prefix, and leave out what other runs have named.
func (s *session) name(name string) string { return s.prefix + name }

// masking returns a client on the same connection that does not compare these fields.
func (c *client) masking(fields ...string) *client {
	return &client{session: c.session, connection: c.connection, masked: slices.Concat(c.masked, fields)}
}

// send records the reply to a request. After a closed connection, which is recorded too, it returns an empty reply.
func (c *client) send(label string, version int16, request kmsg.Request) kmsg.Response {
	return c.start(label, version, request).reply()
}

// sendEach sends a request at each version from first to last.
func (c *client) sendEach(label string, first, last int16, request kmsg.Request) {
	for version := first; version <= last; version++ {
		c.send(label, version, request)
	}
}

// ask is send for a script that reads the reply.
func ask[Reply any](c *client, label string, version int16, request kmsg.Request) *Reply {
	return any(c.send(label, version, request)).(*Reply)
}

// peek sends a request, and records nothing.
func (c *client) peek(version int16, request kmsg.Request) kmsg.Response {
	reply, _ := c.start("", version, request).read()
	return reply
}

func peek[Reply any](c *client, version int16, request kmsg.Request) *Reply {
	return any(c.peek(version, request)).(*Reply)
}

// note records any value, masked like a reply.
func (c *client) note(label string, value any) {
	c.steps = append(c.steps, step{label: label, reply: c.render(len(c.steps), value, c.masked)})
}

// pending is a request whose reply has not been read.
type pending struct {
	client        *client
	step          step
	response      kmsg.Response
	correlationID int32
	mayChange     bool
}

// start sends a request whose reply comes later, or never.
func (c *client) start(label string, version int16, request kmsg.Request) pending {
	request.SetVersion(version)
	c.noticeRequest(request)
	c.correlationID++
	c.write(kmsg.NewRequestFormatter(kmsg.FormatterClientID(c.clientID)).AppendRequest(nil, request, c.correlationID))
	api := &apiVersion{kmsg.Key(request.Key()), version}
	return pending{c, step{label: label, api: api}, request.ResponseKind(), c.correlationID, mayChangeMetadata(request)}
}

// reply reads and records the reply, and lets a change of the metadata take effect.
func (p pending) reply() kmsg.Response {
	response, rendered := p.read()
	p.record(rendered)
	return response
}

func (p pending) record(reply *node) {
	p.step.reply = reply
	p.client.steps = append(p.client.steps, p.step)
	if p.mayChange && reply.holds(noError) {
		p.client.settle()
	}
}

func (p pending) read() (kmsg.Response, *node) {
	c, response := p.client, p.response
	frame, open := c.readFrame()
	if !open {
		return response, &node{value: "closed"}
	}
	if id := int32(binary.BigEndian.Uint32(frame)); id != p.correlationID {
		panic(fmt.Sprintf("%s: got the reply to request %d, not %d", p.step.title(), id, p.correlationID))
	}
	body := frame[4:]
	if p.step.api.key == kmsg.ApiVersions {
		if bytes.HasPrefix(body, []byte{0, 35}) { // UNSUPPORTED_VERSION comes in the first layout
			response.SetVersion(0)
		}
	} else if response.IsFlexible() {
		body = body[1:] // no broker tags a header
	}
	if err := response.ReadFrom(body); err != nil {
		return response, &node{value: "malformed"}
	}
	rendered := c.render(len(c.steps), response, c.masked)
	// Decoding forgives spare bytes, which some clients do not.
	if len(body) > 0 && decodes(response, body[:len(body)-1]) {
		rendered.add("SpareBytes", &node{value: "true"})
	}
	return response, rendered
}

func decodes(like kmsg.Response, body []byte) bool {
	response := kmsg.ResponseForKey(like.Key())
	response.SetVersion(like.GetVersion())
	return response.ReadFrom(body) == nil
}

// write sends bytes as they are. A closed connection shows at the next read.
func (c *connection) write(frame []byte) {
	if c.socket == nil {
		socket, err := net.DialTimeout("tcp", c.address, broker.Patience)
		if err != nil {
			panic(err)
		}
		c.socket = socket
	}
	_ = c.socket.SetDeadline(time.Now().Add(broker.Patience))
	_, _ = c.socket.Write(frame)
}

// readFrame returns what follows the next size, unless the broker has closed the connection.
func (c *connection) readFrame() (frame []byte, open bool) {
	if c.socket == nil {
		return nil, false
	}
	var size uint32
	err := binary.Read(c.socket, binary.BigEndian, &size)
	if err == nil {
		frame = make([]byte, size)
		_, err = io.ReadFull(c.socket, frame)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		panic(err)
	}
	if err != nil {
		c.close()
	}
	return frame, err == nil
}

func (c *connection) close() {
	if c.socket != nil {
		_ = c.socket.Close() // nothing is left to write
		c.socket = nil
	}
}

// pick draws one of the choices.
func pick[T any](c *client, choices ...T) T { return choices[c.rand.IntN(len(choices))] }

// between draws a version, or any other number, from first to last.
func between[T int | int16 | int32 | int64](c *client, first, last T) T {
	return first + T(c.rand.Int64N(int64(last-first)+1))
}
