package apis

import (
	"context"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/apis/internal/access"
	"github.com/klamm-io/klamm/internal/wire"
)

// parking is the part of a call that waits for other clients, which can take minutes. Offloaded work would hold its
// frame and its turn all that time, and a large group's joins would then keep each other out.
type parking struct {
	wait     func(context.Context) kmsg.Response
	cancel   context.CancelFunc // nil until the wait begins
	response atomic.Pointer[kmsg.Response]
}

// parkingCall is call for a handler that returns a wait for its answer. The wait must keep nothing of the request.
func parkingCall[Request any, Pointer requestPointer[Request], Response kmsg.Response](
	rule access.Rule[Pointer, access.Wait[Response]],
	handle func(context.Context, wire.Caller, Pointer) access.Wait[Response],
) guarded {
	next := func(c access.Call, message Pointer) access.Wait[Response] {
		return handle(c.Context, c.Caller, message)
	}
	return guarded{decodeAnd(func(s *session, message Pointer) kmsg.Response {
		wait := rule(s.accessCall(), message, next)
		s.call.parking = &parking{wait: func(ctx context.Context) kmsg.Response { return wait(ctx) }}
		return nil
	})}
}

// advanceParked begins the wait, and once it is over has the reply encoded off the event loop.
func (s *session) advanceParked(p *parking) {
	if response := p.response.Load(); response != nil {
		p.cancel()
		(*response).SetVersion(s.call.Version)
		s.offload(s.call.request, func() (kmsg.Response, error) {
			s.throttle(*response, 0)
			return *response, nil
		})
	} else if p.cancel == nil {
		var ctx context.Context
		ctx, p.cancel = context.WithCancel(s.server.stopping)
		s.call.dropFrame()
		go func() {
			p.response.Store(new(p.wait(ctx)))
			s.conn.Wake()
		}()
	}
}

// close ends a call, if there is one, whose client has gone.
func (c *pendingCall) close() {
	if c == nil {
		return
	}
	if c.parking != nil && c.parking.cancel != nil {
		c.parking.cancel()
	}
	for _, file := range c.files {
		file.Release()
	}
}
