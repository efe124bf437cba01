package peer

import (
	"context"
	"encoding/json"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/wire"
)

// answerLead is how much sooner than its caller a callee gives up, so that its reason arrives in time.
const answerLead = 100 * time.Millisecond

type request struct {
	Method        string          `json:"method"`
	TimeoutMillis int64           `json:"timeoutMs,omitempty"`
	Args          json.RawMessage `json:"args"`
}

func encodeRequest(ctx context.Context, method string, args any) ([]byte, error) {
	encoded, err := json.Marshal(args)
	if err != nil {
		return nil, err
	}
	call := request{Method: method, Args: encoded}
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		call.TimeoutMillis = max(1, (left - min(answerLead, left/10)).Milliseconds())
	}
	return json.Marshal(call)
}

// ServeControl answers the calls that arrive on a connection.
func ServeControl(ctx context.Context, local Local, socket net.Conn) {
	serveCalls(ctx, socket, func(ctx context.Context, call request) (any, error) {
		handle := handlers[call.Method]
		if handle == nil {
			return nil, wire.Errorf(kerr.UnsupportedVersion, "The controller's release has no call %.64q.", call.Method)
		}
		return handle(ctx, local, call.Args)
	})
}

type callHandler func(context.Context, request) (any, error)

func serveCalls(ctx context.Context, socket net.Conn, handle callHandler) {
	serveFrames(ctx, socket, func(frame []byte) error {
		if len(frame) == 0 {
			return writeFrame(socket, nil)
		}
		return respond(ctx, socket, func(ctx context.Context) (any, error) { return dispatch(ctx, handle, frame) })
	})
}

func dispatch(ctx context.Context, handle callHandler, frame []byte) (any, error) {
	var call request
	if err := json.Unmarshal(frame, &call); err != nil {
		return nil, wire.Errorf(kerr.InvalidRequest, "The call cannot be read: %v.", err)
	}
	if call.TimeoutMillis > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(call.TimeoutMillis)*time.Millisecond)
		defer cancel()
	}
	return handle(ctx, call)
}
