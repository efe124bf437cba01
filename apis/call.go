package apis

import (
	"context"
	"runtime"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/apis/internal/access"
	"github.com/klamm-io/klamm/internal/peer"
	"github.com/klamm-io/klamm/internal/wire"
)

// pendingCall is a request that is off the hot path: kmsg decodes it, and a goroutine answers it.
type pendingCall struct {
	request
	reply []byte
	err   error
	turn  turn // to build a wide reply
	// parking is set by a call whose answer comes later.
	parking *parking
	polling *polling
	// files are sent within the reply.
	files     []splice
	fileBytes int
}

type requestPointer[Request any] interface {
	*Request
	kmsg.Request
}

// call serves an API by a handler, which sees only what the rule lets through.
func call[Request any, Pointer requestPointer[Request], Response kmsg.Response](
	rule access.Rule[Pointer, Response], handle func(context.Context, wire.Caller, Pointer) Response,
) guarded {
	next := func(c access.Call, message Pointer) Response {
		response := handle(c.Context, c.Caller, message)
		access.AuditChanges(c, message, response)
		return response
	}
	return guarded{decodeAnd(func(s *session, message Pointer) kmsg.Response {
		s.call.await(s.server.replies.toBuild(message))
		response := rule(s.accessCall(), message, next)
		response.SetVersion(s.call.Version)
		return response
	})}
}

// await takes a turn that lasts until the reply is encoded.
func (c *pendingCall) await(t turn) {
	_ = t.take(context.Background()) // it fails only with its context
	c.turn = t
}

// decodeAnd makes a start function that decodes and answers on a goroutine. A call that parks has no answer yet.
func decodeAnd[Request any, Pointer requestPointer[Request]](
	answer func(*session, Pointer) kmsg.Response,
) func(*session, request) error {
	return func(s *session, r request) error {
		s.identify(&r)
		s.offload(r, func() (kmsg.Response, error) {
			message, r := Pointer(new(Request)), &s.call.request
			if err := decode(r, message); err != nil {
				return nil, r.malformed(err)
			}
			response := answer(s, message)
			if s.login.admitted {
				s.throttle(response, time.Since(r.began))
			}
			return response, nil
		})
		return nil
	}
}

func (s *session) accessCall() access.Call {
	return access.Call{Context: s.server.stopping, Caller: s.caller, Image: s.server.view.Image()}
}

// refuse returns the API's own reply with one code on every item, or nil if the request expects none. It decodes the
// request, so it is not for an event loop.
func (a *api) refuse(r *request, code *kerr.Error) (kmsg.Response, error) {
	if a.key == peer.HelloKey {
		return helloRefusal{reason: wire.Errorf(code,
			"This listener needs a SASL login: check listener.security.protocol.map and sasl.mechanism.*.protocol.")}, nil
	}
	message := a.key.Request()
	if err := decode(r, message); err != nil {
		return nil, r.malformed(err)
	}
	if produce, ok := message.(*kmsg.ProduceRequest); ok && produce.Acks == 0 {
		return nil, nil
	}
	return access.Refuse(message, code), nil
}

// identify brings the caller up to date. It allocates only for a connection's first call, or a new client id.
func (s *session) identify(r *request) {
	s.caller.API, s.caller.Pass = r.route.name, s.pass
	if s.caller.Host == "" {
		s.caller.Listener, s.caller.OnController = s.conn.Listener(), s.server.role == onController
		s.caller.Host = "/" + s.conn.Remote().Addr().Unmap().String()
		s.caller.Mutations, s.caller.ReplyBytes = s.meter.ChargeMutations, s.server.replies.wideBytes
	}
	if s.caller.ClientID != string(r.clientID) {
		s.caller.ClientID = string(r.clientID)
	}
}

// decode ignores bytes that are left over, since librdkafka sends some.
func decode(r *request, message kmsg.Request) (err error) {
	body := r.rest
	if message.SetVersion(r.Version); message.IsFlexible() {
		if body, err = wire.SkipTags(body); err != nil {
			return err
		}
	}
	return message.ReadFrom(body)
}

// offload makes a request the session's call, and has a goroutine answer it.
func (s *session) offload(r request, answer func() (kmsg.Response, error)) {
	pending := &pendingCall{request: r}
	s.call = pending
	s.pause(func() {
		growStack()
		pending.reply, pending.err = pending.serve(answer)
	})
}

// serve returns no reply for a call that has parked, or that expects none.
func (c *pendingCall) serve(answer func() (kmsg.Response, error)) ([]byte, error) {
	server := c.from.server
	decoding, err := server.requests.toDecode(&c.request)
	if err == nil {
		err = decoding.take(server.stopping)
	}
	if err != nil {
		return nil, err
	}
	defer func() {
		c.turn.end()
		decoding.end()
	}()
	if c.parkedAt.IsZero() {
		c.queued = time.Since(c.began)
	} else {
		c.remote += time.Since(c.parkedAt)
	}
	switch response, err := answer(); {
	case response == nil:
		c.parkedAt = time.Now()
		return nil, err
	case decoding == turn{} && c.turn == turn{}: // it is not worth measuring
		return encode(&c.request, response, smallReplyBytes)
	default:
		return server.replies.encode(&c.request, response)
	}
}

// growStack gives a new goroutine the stack that an offset commit needs. Growing it takes time for each frame in use,
// which deep in the call came to a tenth of a commit's CPU.
//
//go:noinline
func growStack() {
	var room [5 << 10]byte
	runtime.KeepAlive(&room)
}

func (s *session) finishCall(now time.Time) error {
	done := s.call
	if done.parking != nil {
		s.advanceParked(done.parking)
		return nil
	}
	if done.polling != nil {
		s.advancePolling(done.polling, now)
		return nil
	}
	if s.call = nil; done.err != nil {
		return done.err
	}
	if done.fileBytes > 0 {
		wire.EndReply(done.reply, done.fileBytes)
	}
	out, sent := s.conn.Output(), 0
	for _, file := range done.files {
		out.Bytes, sent = append(out.Bytes, done.reply[sent:file.after]...), file.after
		out.AppendFile(&file.Range)
	}
	if len(out.Bytes) == 0 && len(done.reply) > cap(out.Bytes) {
		out.Bytes = done.reply // the event loop has no time to copy a large one
	} else {
		out.Bytes = append(out.Bytes, done.reply[sent:]...)
	}
	done.answered(now)
	return nil
}
