package apis

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coord/queues"
	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/quota"
	"github.com/klamm-io/klamm/internal/wire"
	"github.com/klamm-io/klamm/netio"
)

// clientIDStart is past the key, the version, the correlation id and the length of the client id.
const clientIDStart = 10

// errLater leaves a request to be offered again.
var errLater = errors.New("the request must wait")

// request is one frame, routed. Rest is all that follows the client id; both are valid as long as the frame.
type request struct {
	wire.Header
	clientID, rest []byte
	route          *route
	from           *session
	began          time.Time
	trace
}

// dropFrame is for a request that outlasts its frame, which the budget then no longer counts.
func (r *request) dropFrame() { r.clientID, r.rest = nil, nil }

func (r *request) malformed(cause error) error {
	return fmt.Errorf("malformed %s v%d: %w", r.route.name, r.Version, cause)
}

// session is one connection's requests. Produces follow each other without waiting for their replies; any other
// request runs alone. So replies leave in the order of the requests.
type session struct {
	server *Server
	conn   *netio.Conn
	// now is read once for all the frames of one read.
	now time.Time
	// heldSince is when the next request was first put off, if it was.
	heldSince time.Time
	// missedAt is when a wait for a topic last ran out.
	missedAt time.Time
	// caller is who made the latest call.
	caller wire.Caller
	// identity and pass are never nil. They change only while no request is under way.
	identity *auth.Identity
	pass     *auth.Pass
	login    login
	meter    quota.Meter
	presence presence
	// gone tells the telemetry receiver that the connection has closed. It is nil until that has heard of it.
	gone *atomic.Bool

	producer *producer
	fetcher  *fetcher
	shares   *queues.Client
	call     *pendingCall
}

func newSession(server *Server, conn *netio.Conn) *session {
	s := &session{server: server, conn: conn}
	s.presence.opened = time.Now()
	s.arrive()
	server.census.add(s)
	return s
}

// Receive implements netio.Session.
func (s *session) Receive(frame []byte) (taken bool, err error) {
	if s.call != nil || s.fetcher.busy() {
		return false, nil
	}
	if s.login.watchful.Load() {
		return s.admit(frame)
	}
	return s.dispatch(frame, false)
}

// dispatch starts a request, or its refusal if it needs a login that the connection lacks.
func (s *session) dispatch(frame []byte, refused bool) (taken bool, err error) {
	header, rest, err := wire.ReadHeader(frame)
	if err != nil {
		return false, fmt.Errorf("malformed request header: %w", err)
	}
	if !s.producer.admits(header.Key == int16(kmsg.Produce)) {
		return false, nil
	}
	route := s.server.route(header.Key)
	switch {
	case route == nil:
		return false, fmt.Errorf("API %d (%s) is not served", header.Key, kmsg.NameForKey(header.Key))
	case header.Version < route.oldest || header.Version > route.last && route.key != kmsg.ApiVersions:
		return false, fmt.Errorf("%s v%d is not served: only v%d to v%d are",
			route.name, header.Version, route.oldest, route.last)
	case route.maxBytes > 0 && len(frame) > route.maxBytes:
		return false, fmt.Errorf("a %s request of %d bytes is over its limit of %d", route.name, len(frame), route.maxBytes)
	}
	if s.now.IsZero() {
		s.now = time.Now()
	}
	clientID := frame[clientIDStart : len(frame)-len(rest)]
	s.pass.BeginRequest()
	start := route.start
	if refused {
		start = (*session).refuseStranger
	} else if !s.withinQuota(route.key, clientID) {
		return false, nil
	}
	r := request{Header: header, clientID: clientID, rest: rest, route: route, from: s, began: s.now}
	if s.heldSince.IsZero() {
		s.presence.count(header.Key, header.Version, clientID)
		s.heldSince = s.now
	} else {
		r.held = s.now.Sub(s.heldSince)
	}
	if err = start(s, r); errors.Is(err, errLater) {
		return false, nil
	}
	s.heldSince = time.Time{}
	return true, err
}

// pause runs work that blocks, after which the clock is read again.
func (s *session) pause(work func()) {
	s.now = time.Time{}
	s.conn.Offload(work)
}

// Advance implements netio.Session.
func (s *session) Advance() error {
	now := s.now
	if s.now = (time.Time{}); now.IsZero() {
		now = time.Now()
	}
	s.muteDebtor(now)
	switch {
	case s.call != nil:
		return s.finishCall(now)
	case s.login.turn != nil:
		return s.finishTurn(now)
	case s.fetcher.busy():
		s.fetcher.advance(now)
	case s.producer != nil:
		return s.producer.advance(now)
	}
	return nil
}

// Memory implements netio.Session.
func (s *session) Memory() int { return s.producer.memory() + s.fetcher.memory() }

// Close implements netio.Session.
func (s *session) Close() {
	s.server.census.remove(s)
	s.producer.close()
	s.fetcher.close()
	s.call.close()
	if s.shares != nil {
		s.shares.Close()
	}
	s.login.stopExpiry()
	if s.gone != nil {
		s.gone.Store(true)
	}
}
