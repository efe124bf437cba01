package peer

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"time"

	"github.com/klamm-io/klamm/internal/await"
)

// A connection carries one call at a time. An empty frame from the caller asks whether the other end is alive, and
// an empty frame back says that it is; the callee also sends them while it works.
const (
	aliveInterval = 500 * time.Millisecond
	// A caller gives up an unused connection long before the callee does.
	poolIdleTime   = time.Minute
	serverIdleTime = 10 * time.Minute
	// doubtTime is the least for which a connection is kept to a controller that advertises another address than was dialled.
	doubtTime = 5 * time.Second
)

// An answer ends a call.
type answer struct {
	Result json.RawMessage `json:"result,omitempty"`
	Error  *failure        `json:"error,omitempty"`
}

func (a answer) decode(result any) error {
	if a.Error != nil {
		return a.Error.err()
	}
	return json.Unmarshal(a.Result, result)
}

// A link is a connection to one address that is dialled when needed and dropped at its first error. It is for one
// goroutine at a time.
type link struct {
	host    *Host
	address string
	purpose Purpose

	socket  net.Conn // nil while there is none
	welcome welcome
	// The address was last dialled at the first time, and has led to the same controller since the second.
	dialled, steady time.Time
}

// connect also replaces a connection that is in doubt, but only by one that stands: DNS may be down while the peer is up.
func (l *link) connect(ctx context.Context) error {
	if l.socket != nil && !l.isInDoubt() {
		return nil
	}
	socket, reply, err := l.host.dial(ctx, l.address, l.purpose)
	if l.dialled = time.Now(); err != nil && l.socket != nil {
		return nil
	}
	if reply.Address != l.welcome.Address {
		l.steady = l.dialled
	}
	l.close()
	l.socket, l.welcome = socket, reply
	return err
}

// connectTo refuses another node than the one that is wanted, which stale DNS leads to when nodes swap addresses.
func (l *link) connectTo(ctx context.Context, node int32) error {
	if err := l.connect(ctx); err != nil || node == NoNode || l.welcome.NodeID == node {
		return err
	}
	l.close()
	return fmt.Errorf("%s leads to node %d, not to node %d", l.address, l.welcome.NodeID, node)
}

// isInDoubt reports whether a controller's name is due to be looked up again. Controllers are known only by their
// addresses, so an alias cannot be told from stale DNS, whose connection would be healthy and wrong for ever. Caches
// expire, though, so the longer the answer has been the same, the less often it is asked for.
func (l *link) isInDoubt() bool {
	return l.purpose.isForController() && l.welcome.Address != "" && l.welcome.Address != l.address &&
		time.Since(l.dialled) >= max(doubtTime, l.dialled.Sub(l.steady)/4)
}

func (l *link) use(ctx context.Context, work func(net.Conn) error) error {
	socket := l.socket
	err := during(ctx, socket, func() error { return work(socket) })
	if err != nil {
		l.close()
	}
	return err
}

func (l *link) ping(ctx context.Context) error {
	return l.use(ctx, func(socket net.Conn) error {
		err := writeFrame(socket, nil)
		if err == nil {
			_, err = readFrame(socket, 0, patience)
		}
		return err
	})
}

// ask fails if no answer came. The request may have been carried out all the same.
func (l *link) ask(ctx context.Context, request []byte) (reply answer, err error) {
	err = l.use(ctx, func(socket net.Conn) error {
		var frame []byte
		err := writeFrame(socket, request)
		for err == nil && len(frame) == 0 {
			frame, err = readFrame(socket, maxFrameBytes, patience)
		}
		if err != nil {
			return err
		}
		return json.Unmarshal(frame, &reply)
	})
	return reply, err
}

func (l *link) close() {
	if l.socket != nil {
		hangUp(l.socket)
		l.socket = nil
	}
}

// serveFrames returns when the connection or the context ends, or handle fails. The caller learns of each by itself.
func serveFrames(ctx context.Context, socket net.Conn, handle func(frame []byte) error) {
	_ = during(ctx, socket, func() error {
		for {
			frame, err := readFrame(socket, maxFrameBytes, serverIdleTime)
			if err == nil {
				err = handle(frame)
			}
			if err != nil {
				return err
			}
		}
	})
}

// respond answers a call with what work returns. The work is cancelled if the caller goes away. Only a slow call
// takes a second goroutine, since two calls lie on the path of every transaction.
func respond(ctx context.Context, socket net.Conn, work func(context.Context) (any, error)) error {
	working, cancel := context.WithCancel(ctx)
	defer cancel()
	kept := make(chan error, 1)
	keeper := time.AfterFunc(aliveInterval, func() {
		defer cancel()
		kept <- keepAlive(working, socket)
	})
	frame := encodeAnswer(work(working))
	if cancel(); !keeper.Stop() {
		if err := <-kept; err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return ctx.Err() // this node is stopping, which the caller must not take for the call's answer
	}
	return writeFrame(socket, frame)
}

func keepAlive(ctx context.Context, socket net.Conn) error {
	for {
		if err := writeFrame(socket, nil); err != nil || !await.Sleep(ctx, aliveInterval) {
			return err
		}
	}
}

func encodeAnswer(result any, err error) []byte {
	var frame []byte
	if err == nil {
		frame, err = json.Marshal(struct {
			Result any `json:"result"`
		}{result})
	}
	if err == nil {
		err = checkFrameSize(len(frame), maxFrameBytes)
	}
	if err != nil {
		frame, _ = json.Marshal(answer{Error: failureOf(err)}) // numbers and strings always encode
	}
	return frame
}
