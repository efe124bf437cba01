package apis

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/apis/internal/admin"
	"github.com/klamm-io/klamm/internal/wire"
)

// Requests above this size take turns, so that together they are never more than one of the largest.
const largeRequestBytes = 16 << 10

// wideReplyTurns is how many wide replies are built at a time. Only once built do they count against the budget.
const wideReplyTurns = 2

// pendingCall is a request that is off the hot path: kmsg decodes it, and a goroutine answers it.
type pendingCall struct {
	request
	reply []byte
	err   error
	wide  bool // it holds one of the turns
}

// isWide reports whether a small request can have a reply as large as the cluster. None of these waits for anything.
func isWide(message kmsg.Request) bool {
	switch message := message.(type) {
	case *kmsg.DescribeConfigsRequest, *kmsg.ListConfigResourcesRequest:
		return true
	case *kmsg.MetadataRequest:
		return message.Topics == nil || message.Version == 0 && len(message.Topics) == 0
	default:
		return false
	}
}

// call makes a row's start function of a handler.
func call[Request any, Pointer interface {
	*Request
	kmsg.Request
}, Response kmsg.Response](handle func(context.Context, admin.Caller, Pointer) Response) func(*session, request) error {
	return func(s *session, r request) error {
		s.offload(r, func() (kmsg.Response, error) {
			message := Pointer(new(Request))
			if err := decode(&r, message); err != nil {
				return nil, r.malformed(err)
			}
			if s.call.wide = isWide(message); s.call.wide {
				s.server.wideReplies <- struct{}{}
			}
			caller := admin.Caller{Listener: s.conn.Listener(), OnController: s.server.role == onController}
			response := handle(s.server.stopping, caller, message)
			response.SetVersion(r.Version)
			return response, nil
		})
		return nil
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

func (s *session) offload(r request, answer func() (kmsg.Response, error)) {
	pending, server := &pendingCall{request: r}, s.server
	s.call, s.now = pending, time.Time{}
	s.conn.Offload(func() {
		if size := int64(len(r.rest)); size > largeRequestBytes {
			if pending.err = server.largeRequests.Acquire(server.stopping, size); pending.err != nil {
				return
			}
			defer server.largeRequests.Release(size)
		}
		defer func() {
			if pending.wide {
				<-server.wideReplies
			}
		}()
		var response kmsg.Response
		if response, pending.err = answer(); pending.err == nil {
			// A client must be able to read the ApiVersions header before it knows any version.
			tagged := response.IsFlexible() && r.route.key != kmsg.ApiVersions
			pending.reply = response.AppendTo(wire.BeginReply(nil, r.CorrelationID, tagged))
			wire.EndReply(pending.reply, 0)
		}
	})
}

func (s *session) finishCall(now time.Time) error {
	done := s.call
	if s.call = nil; done.err != nil {
		return done.err
	}
	if out := s.conn.Output(); len(out.Bytes) == 0 && len(done.reply) > cap(out.Bytes) {
		out.Bytes = done.reply // the event loop has no time to copy a large one
	} else {
		out.Bytes = append(out.Bytes, done.reply...)
	}
	done.answered(now)
	return nil
}
